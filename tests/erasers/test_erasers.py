import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from disentext.erasers import StyleEraser, transport
from disentext.erasers.eraser import Leace
from disentext.evaluation.probes import finds_rewrite, neighbours_kept, probes
from disentext.styles import Styles

STYLES = Styles.combining({"style": "ab", "topic": "xy"})


@pytest.fixture(scope="module")
def planted():
    """The style shifts one dimension and widens four. The topic shifts one. The last is dead."""
    rng = np.random.default_rng(0)
    values, x = rng.integers(2, size=(3000, 2)), rng.normal(size=(3000, 9))
    x[:, [0, 5]] += 4 * values
    x[:, 1:5] *= 1 + 2 * values[:, :1]
    x[:, -1] = 1e-20 * values[:, 0]
    return x.astype(np.float32), values


def read(codes, values, attribute):
    labels = STYLES.label(values)
    return probes(STYLES, codes[:800], labels[:800], codes[800:], labels[800:], attribute)


@pytest.mark.parametrize("classes", [2, 5])
def test_leace_is_that_of_its_authors(classes):
    torch.manual_seed(classes)
    z = torch.eye(classes).double()[torch.randint(classes, (500,))]
    x = (
        torch.randn(500, 12).double() @ torch.randn(12, 12).double()
        + z @ torch.randn(classes, 12).double()
    )
    theirs = LeaceEraser.fit(x, z, shrinkage=False, constrain_cov_trace=False, svd_tol=1e-8)
    ours = Leace(12, classes).double()
    ours.fit(x, z, ridge=0)
    torch.testing.assert_close(ours(x + 1), theirs(x + 1), atol=1e-6, rtol=1e-6)


def test_transport_scales_two_round_gaussians_to_their_mean_variance():
    noise = torch.randn(4000, 3, generator=torch.Generator().manual_seed(0))
    guesses = torch.arange(4000) % 2
    x = noise * (1 + 2 * guesses[:, None]) + 5 * guesses[:, None]  # Variances of 1 and 9.
    move = transport.Transport(3, 2)
    move.fit(x, guesses, ridge=0)
    for guess, scale in enumerate((5**0.5, 5**0.5 / 3)):
        np.testing.assert_allclose(move.maps[guess], scale * np.eye(3), atol=0.1)
        np.testing.assert_allclose(move(x, guesses)[guesses == guess].mean(0), x.mean(0), atol=1e-4)


@pytest.mark.parametrize(
    ("eraser", "linear", "mlp"),
    [
        ("none", (95, 100), (95, 100)),
        ("leace", (40, 58), (75, 100)),
        ("transport", (40, 58), (40, 60)),
    ],
)
def test_what_each_eraser_leaves(eraser, linear, mlp, planted):
    x, values = planted
    labels = np.array(["a", "b"], object)[values[:1500, 0]]
    labels[::10] = None
    codes = StyleEraser(eraser).fit(x[:1500], labels).transform(x[1500:])
    style, topic = (read(codes, values[1500:], attribute) for attribute in (0, 1))
    assert linear[0] < style["linear"] <= linear[1] and mlp[0] < style["mlp"] <= mlp[1]
    assert topic["linear"] > 94 and np.abs(codes - x[1500:])[:, 6:].mean() < 0.15


@pytest.mark.parametrize("eraser", ["transport", "bound"])
def test_several_attributes_are_removed_at_once(eraser, planted):
    x, values = planted
    codes = StyleEraser(eraser).fit(x[:1500], values[:1500]).transform(x[1500:])
    assert max(read(codes, values[1500:], attribute)["linear"] for attribute in (0, 1)) < 58


def test_it_passes_scikit_learns_checks(monkeypatch):
    monkeypatch.setattr(transport, "LEAST_STEPS", 1)  # The checks fit some hundred times.
    results = check_estimator(StyleEraser(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_a_probe_gains_nothing_from_an_attribute_that_goes_with_its_own():
    values = np.tile([[0, 0]] * 9 + [[1, 1]] * 9 + [[0, 1], [1, 0]], (60, 1))
    codes = values[:, 1:] + np.random.default_rng(0).normal(0, 0.01, (1200, 1))
    assert read(codes, values, 0)["linear"] == pytest.approx(50, abs=8)
    assert read(codes, values, 1)["linear"] == 100


def test_neighbours_and_rewrites_are_found_by_cosine():
    rng = np.random.default_rng(0)
    x, turn = rng.normal(size=(201, 20)), np.linalg.qr(rng.normal(size=(20, 20)))[0]
    assert neighbours_kept(x, x @ turn * rng.uniform(1, 9, (201, 1))) == 100
    assert neighbours_kept(x, rng.normal(size=x.shape)) == pytest.approx(5, abs=1.5)
    a, b, c, d = np.array([[1, 0], [1, 0.2], [0, 1], [1, -0.5]])
    found = finds_rewrite([*"abc"], np.array([a, b, c]), [*"bad"], np.array([b, a, d]))
    assert found.rows[:, 0].tolist() == [100, 100, 0]


def test_a_sample_that_is_small_for_its_width_leaves_a_linear_probe_little():
    """With all 256 directions kept, the errors of the styles' means let it read 68%."""
    rng = np.random.default_rng(0)
    labels, spread = rng.integers(2, size=9000), 1 / np.arange(1, 257) ** 0.5
    x = rng.normal(size=(9000, 256)) * spread
    x[:, 0] += 4 * labels
    codes = StyleEraser().fit(x[:1000], labels[:1000]).transform(x[1000:])
    probe = LogisticRegression(C=100, max_iter=300).fit(codes[:6000], labels[1000:7000])
    assert probe.score(codes[6000:], labels[7000:]) < 0.63
