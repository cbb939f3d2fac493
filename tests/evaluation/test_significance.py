import numpy as np
import pytest
from scipy import stats

from disentext.evaluation.statistics import contrast_seeds, holm, welch

SENTENCES, RESAMPLES, TRIALS = 200, 200, 600


def simulated(rng, draws, seeds, shift, by_seed, by_sentence):
    """A method's runs. Sentences suit it by `by_sentence`, and each run has its own luck too."""
    scores = by_sentence * rng.normal(size=SENTENCES) + 2 * rng.normal(size=(seeds, SENTENCES))
    return (scores + shift + by_seed * rng.normal(size=(seeds, 1))) @ draws.T


def alarms(shift=0, by_seed=1, by_sentence=2, seeds=(3, 3)):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(SENTENCES, np.ones(SENTENCES) / SENTENCES, RESAMPLES)
    draws = np.vstack([np.ones(SENTENCES), counts]) / SENTENCES
    sides = (
        [
            simulated(rng, draws, n, s, by_seed, by_sentence)
            for n, s in zip(seeds, (shift, 0), strict=True)
        ]
        for _ in range(TRIALS)
    )
    return np.mean([welch(*pair)["p"] < 0.05 for pair in sides])


@pytest.mark.parametrize(
    "world",
    [{}, {"by_seed": 0.3}, {"by_seed": 0, "by_sentence": 10}, {"seeds": (1, 3)}, {"seeds": (2, 2)}],
    ids=str,
)
def test_equal_methods_raise_a_false_alarm_about_one_time_in_twenty(world):
    assert 0.015 < alarms(**world) < 0.08


def test_a_difference_of_three_deviations_is_found_most_of_the_time():
    assert alarms(shift=3) > 0.6


def test_where_sentences_play_no_part_it_is_welchs_test():
    first, second = np.array([1.0, 2.5, 2]), np.array([4.0, 3, 7, 5])
    ours = welch(*(np.tile(side[:, None], 5) for side in (first, second)))
    theirs = stats.ttest_ind(first, second, equal_var=False)
    assert ours["p"] == pytest.approx(theirs.pvalue, abs=1e-4)
    assert ours["interval"] == pytest.approx(theirs.confidence_interval(), abs=1e-4)


def test_scores_that_never_vary():
    same = [{"x": np.full(9, 100.0), "missing": np.full(9, np.nan)}] * 2
    (test,) = contrast_seeds(same, same).values()
    assert (test["p"], test["verdict"]) == (1, "no winner")


def test_holms_method():
    assert holm({"a": 0.01, "b": 0.04, "c": 0.03}) == {"a"}
    assert holm({"a": 0.01, "b": 0.04, "c": 0.02}) == {"a", "b", "c"}
