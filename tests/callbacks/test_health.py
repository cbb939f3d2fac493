from disentext.callbacks.health import symptoms


def test_each_symptom_is_named():
    healthy = {"train/kl_content": 40, "train/bound": 0.1, "train/estimator_saturation": 0}
    sick = {"train/kl_content": 0.1, "train/bound": -5, "train/estimator_saturation": 0.9}
    assert not symptoms(healthy, True)
    assert set(symptoms(sick, True)) == {"collapse", "negative_bound", "stuck_variance"}
    assert "collapse" not in symptoms(sick, False)
