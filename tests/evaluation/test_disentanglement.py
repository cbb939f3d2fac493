"""MIG, SAP, DCI and the mutual information, against closed forms."""

import numpy as np
import pytest
from scipy.stats import entropy

from disentext.evaluation.disentanglement import concentration, disentanglement, mutual_information
from studies.ground_truth import SEEN, bits, plant


def estimate(first, second, seen):
    measure = mutual_information(first, second, seen)["mutual_information"]
    return measure.score(measure.rows.sum(0))


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_planted_leak_closes_the_gaps_by_its_size(share):
    content, styles = plant(share, "plain", np.random.default_rng(0))
    codes = np.c_[styles, content[:, [0, -1]]]
    factors = np.c_[styles, content[:, 0] > 0]
    scores = disentanglement(codes, factors, SEEN, [slice(1), slice(1, None)], 1)
    for units in scores.values():
        assert units["mig"] == pytest.approx(1 - bits(share), abs=0.02)
        assert units["sap"] == pytest.approx((1 - share) / 2, abs=0.04)
        assert units["dci_informativeness"] > 0.99
    # A whole leak shares the style's importance evenly between two dimensions of three.
    expected = (1 + 1 - np.log(2) / np.log(3)) / 2 if share == 1 else 1
    if share in (0, 1):
        assert scores["by_dimension"]["dci_completeness"] == pytest.approx(expected, abs=0.04)
        assert scores["by_dimension"]["dci"] > 0.95


def test_a_style_code_of_several_dimensions_is_judged_whole_by_code():
    rng = np.random.default_rng(0)
    factors = rng.integers(2, size=(600, 2))
    codes = factors[:, [0, 0, 1]] + rng.normal(0, 0.01, (600, 3))
    factors[::7, 0] = -1
    scores = disentanglement(codes, factors, 400, [slice(2), slice(2, None)], 1)
    assert scores["by_dimension"]["mig"] < 0.01 and scores["by_code"]["mig"] > 0.95
    assert scores["by_code"]["dci_completeness"] > 0.9


def test_dcis_formula():
    assert concentration(np.eye(3)) == pytest.approx(1)
    assert concentration(np.ones((3, 3))) == pytest.approx(0)
    mixed = 2 / 3 * (1 - entropy([0.75, 0.25], base=2)) + 1 / 3
    assert concentration(np.array([[0.75, 0.25], [0, 0.5]])) == pytest.approx(mixed)


@pytest.mark.parametrize("correlation", [0, 0.8])
def test_the_mutual_information_of_gaussians(correlation):
    first, noise = np.random.default_rng(0).normal(size=(2, 3000, 2))
    second = correlation * first + np.sqrt(1 - correlation**2) * noise
    assert estimate(first, second, 2000) == pytest.approx(-np.log2(1 - correlation**2), abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(("share", "form"), [(0.5, "faint"), (1, "entangled")])
def test_the_mutual_information_of_a_planted_leak(share, form):
    content, styles = plant(share, form, np.random.default_rng(0))
    assert 0.6 * bits(share) < estimate(styles[:, None], content, SEEN) < bits(share) + 0.05
