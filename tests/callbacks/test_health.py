from disentext.callbacks.health import symptoms


def test_each_symptom_is_named():
    healthy = {"train/kl_content": 40, "train/bound": 0.1}
    sick = {"train/kl_content": 0.1, "train/bound": -5}
    assert not symptoms(healthy, True)
    assert set(symptoms(sick, True)) == {"collapse", "negative_bound"}
    assert "collapse" not in symptoms(sick, False)
