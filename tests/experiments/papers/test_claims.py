import numpy as np
import pytest
from scipy.stats import ttest_1samp, ttest_ind

from disentext.evaluation.metrics import column
from disentext.experiments.papers.claims import CLAIMS, Claim, decide
from disentext.experiments.papers.tables import TABLES


def outcome(higher, lower, scores):
    claim = Claim("", higher, lower, column("generation.gm"))
    values = {row: scores[row] for row in claim.rows}
    return decide(claim, values, {row: [{}] * len(values[row]) for row in values})


@pytest.mark.parametrize("seed", range(5))
def test_by_seeds_alone_the_margin_is_that_of_welchs_test(seed):
    rng = np.random.default_rng(seed)
    scores = {row: rng.normal(size=rng.integers(2, 6)).tolist() for row in "ab"}
    low, high = ttest_ind(*scores.values(), equal_var=False).confidence_interval()
    assert outcome("a", "b", scores)[2].error == pytest.approx((high - low) / 2, abs=1e-3)
    low, high = ttest_1samp(scores["a"], 0).confidence_interval()
    assert outcome(60.0, "a", scores)[2].error == pytest.approx((high - low) / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("higher", "lower", "verdict"),
    [
        ("good", "bad", "holds"),
        ("bad", "good", "does not hold"),
        ("close", "good", "within noise"),
        (60.0, "good", "holds"),
        ("close", "bad", "needs more seeds"),
        (60.0, "bad", "needs more seeds"),
    ],
)
def test_verdicts(higher, lower, verdict):
    scores = {"good": [40.0, 41.0, 42.0], "close": [43.0], "bad": [20.0]}
    assert outcome(higher, lower, scores)[-1] == verdict


def test_a_difference_too_small_to_show_settles_nothing():
    scores = {"a": [1999.999, 1999.999], "b": [1999.99, 1999.99]}
    assert outcome("a", "b", scores)[-1] == "within noise"


@pytest.mark.parametrize("key", ["transfer.gm", "generation.gm"])
def test_idel_is_weighed_against_every_row_of_its_table(key):
    rivals = {claim.lower for claim in CLAIMS if (claim.column.key, claim.higher) == (key, "IDEL")}
    assert rivals >= TABLES["table1"].rows.keys() - {"IDEL", "IDEL⁻"}


def test_each_claim_names_rows_that_are_trained():
    assert {row for claim in CLAIMS for row in claim.rows} <= TABLES["claims"].rows.keys()
