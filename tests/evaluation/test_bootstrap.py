import numpy as np
import pytest
from scipy import stats

from disentext.evaluation.statistics import combine, compare_methods, mean_of, summarise

RNG = np.random.default_rng(0)
VALUES, NOISE = RNG.normal(size=(2, 400))
ONE = ["all"] * 400


def test_the_interval_of_a_mean_is_the_normal_one():
    result = summarise({"x": mean_of(VALUES)}, ONE)
    expected = stats.norm.interval(0.95, VALUES.mean(), stats.sem(VALUES))
    assert result["intervals"]["x"] == pytest.approx(expected, abs=0.01)


def test_directions_are_scored_apart_and_keep_their_sizes():
    result = summarise({"x": mean_of(np.array([1.0, 0, 1, 1]))}, ["a", "b", "a", "a"])
    assert (result["x"], result["intervals"]["x"]) == (0.75, [0.75, 0.75])
    assert {name: own["x"] for name, own in result["directions"].items()} == {"a": 1, "b": 0}


def test_rewrites_of_one_sentence_are_drawn_together():
    """Five equal rewrites of each sentence tell no more than one."""
    measures, groups = {"x": mean_of(VALUES.repeat(5))}, list("abcde") * 400
    low, high = summarise(measures, groups, np.arange(400).repeat(5))["intervals"]["x"]
    assert high - low == pytest.approx(2 * 1.96 * stats.sem(VALUES), rel=0.1)


def test_undefined_values_are_skipped_and_never_become_nan():
    result = summarise({"x": mean_of(np.array([np.nan, 2, np.nan, 4]))}, ["a", "b", "b", "b"])
    assert result["x"] == 3
    assert result["directions"]["a"] == {"x": None, "intervals": {"x": None}}


def test_parts_of_a_score_are_resampled_together():
    gap = combine(np.subtract, mean_of(VALUES + 1), mean_of(VALUES))
    assert summarise({"gap": gap}, ONE)["intervals"]["gap"] == [1, 1]


@pytest.mark.parametrize("shift", [0.0, 0.005, 0.01, 0.05])
def test_the_paired_test_agrees_with_students(shift):
    other = VALUES + 0.1 * (NOISE - NOISE.mean()) + shift
    test = compare_methods([{"x": mean_of(other)}], [{"x": mean_of(VALUES)}], ONE)["metrics"]["x"]
    assert test["difference"] == pytest.approx(shift)
    assert test["p"] == pytest.approx(stats.ttest_rel(other, VALUES).pvalue, abs=0.04)


def test_a_difference_too_small_to_store_still_has_its_sign():
    small, smaller = ([{"x": mean_of(np.full(400, value))}] for value in (2e-5, 1e-5))
    assert compare_methods(small, smaller, ONE)["metrics"]["x"]["verdict"] == "first is higher"
