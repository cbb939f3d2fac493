import numpy as np
import pytest
from scipy.stats import ttest_1samp, ttest_ind

from disentext.experiments.papers.claims import Claim, judge, margin
from disentext.experiments.papers.tables import TABLES


@pytest.mark.parametrize("seed", range(5))
def test_the_margin_is_that_of_students_tests(seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.normal(size=rng.integers(2, 6)).tolist() for _ in range(2))
    low, high = ttest_ind(a, b).confidence_interval()
    assert margin([a, b, [9.0]], len(a), len(b)) == pytest.approx((high - low) / 2)
    low, high = ttest_1samp(a, 0).confidence_interval()
    assert margin([a], len(a)) == pytest.approx((high - low) / 2)


@pytest.mark.parametrize(
    ("higher", "lower", "verdict"),
    [
        ("good", "bad", "holds"),
        ("bad", "good", "does not hold"),
        ("close", "good", "within noise"),
        (60.0, "good", "holds"),
        ("good", "missing", "not run"),
    ],
)
def test_verdicts(higher, lower, verdict):
    scores = {"good": [40.0, 41.0, 42.0], "close": [43.0], "bad": [20.0], "missing": []}
    assert judge(Claim("", "", "", higher, lower), scores)[-1] == verdict


def test_a_difference_too_small_to_show_settles_nothing():
    scores = {"a": [1999.999, 1999.999], "b": [1999.99, 1999.99]}
    assert judge(Claim("", "", "", "a", "b"), scores)[-1] == "within noise"


def test_single_seeds_settle_nothing():
    assert judge(Claim("", "", "", "a", "b"), {"a": [90.0], "b": [1.0]})[-1] == "needs more seeds"


@pytest.mark.parametrize("key", ["transfer.gm", "generation.gm"])
def test_idel_is_weighed_against_every_row_of_its_table(key):
    rivals = {c.lower for c in TABLES["claims"].claims if (c.key, c.higher) == (key, "IDEL")}
    assert rivals >= TABLES["table1"].rows.keys() - {"IDEL", "IDEL⁻"}


def test_each_claim_names_rows_that_are_trained():
    table = TABLES["claims"]
    sides = {side for claim in table.claims for side in (claim.higher, claim.lower)}
    assert {side for side in sides if isinstance(side, str)} <= table.rows.keys()
