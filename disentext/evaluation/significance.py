"""Whether two methods differ, counting both their seeds and the choice of test sentences.

A bootstrap over three seeds is far too confident: it cannot know how badly three values estimate
a variance. So the seeds go into Welch's t-test, whose small number of degrees of freedom does
know, and only the sentences are resampled.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from disentext.evaluation.bootstrap import Measures, contrast, number, resample

LEVEL = 0.05
Scores = Mapping[str, np.ndarray]  # For each metric: the score, and then that of each resample.


def compare_methods(
    first: Sequence[Measures], second: Sequence[Measures], groups: Sequence[str]
) -> dict[str, Any]:
    """Each side has the measures of one run for each seed. `groups` are as in `resample`."""
    a, b = ([resample(run, groups) for run in side] for side in (first, second))
    directions = {
        key: contrast_seeds(*([run[1][key] for run in side] for side in (a, b))) for key in a[0][1]
    }
    return {
        "metrics": contrast_seeds(*([run[0] for run in side] for side in (a, b))),
        "directions": directions,
        "seeds": [len(first), len(second)],
        "scope": scope(len(first), len(second)),
    }


def scope(first: int, second: int) -> str:
    """What a test between so many seeds can speak about."""
    if first == second == 1:
        return "With one seed each, this is about these two runs, and not about the methods."
    if 1 in (first, second):
        return (
            "One side has one seed, so this is about that run, and not about its method, unless "
            "that varies between seeds no more than the other does."
        )
    return f"The test counts the seeds ({first} and {second}) and the choice of test sentences."


def contrast_seeds(first: Sequence[Scores], second: Sequence[Scores]) -> dict[str, Any]:
    """For each metric: both means, their difference, its 95% interval, p and a verdict."""
    if len(first) == len(second) == 1:
        tests = contrast(first[0], second[0])
    else:
        sides = {
            m: [np.array([run[m] for run in side]) for side in (first, second)] for m in first[0]
        }
        tests = {
            m: welch(*own) for m, own in sides.items() if np.isfinite(np.vstack(own)[:, 0]).all()
        }
    clear = holm({name: test["p"] for name, test in tests.items()})
    for name, test in tests.items():
        higher = "first is higher" if test["difference"] > 0 else "second is higher"
        test["verdict"] = higher if name in clear else "no winner"
    return tests


def welch(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """Each side has a row for each seed: its score, then its score on each shared resample."""
    from scipy.stats import t

    gap = first.mean(0) - second.mean(0)
    repeated = [side for side in (first, second) if len(side) > 1]
    # A side with one seed borrows the other's variance.
    weights = [1 / len(side) + (len(repeated) == 1) for side in repeated]
    by_seeds = np.array(
        [w * side[:, 0].var(ddof=1) for w, side in zip(weights, repeated, strict=True)]
    )
    # The seeds' variance already holds the luck of each seed with these sentences.
    own_luck = sum(
        w * np.nanvar((side - side.mean(0))[:, 1:], axis=1).sum() / (len(side) - 1)
        for w, side in zip(weights, repeated, strict=True)
    )
    variance = by_seeds.sum() + max(np.nanvar(gap[1:]) - own_luck, 0)
    doubt = sum(v**2 / (len(side) - 1) for v, side in zip(by_seeds, repeated, strict=True))
    freedom = variance**2 / doubt if doubt else np.inf  # Satterthwaite's.
    error = np.sqrt(variance)
    p = 2 * t.sf(abs(gap[0]) / error, freedom) if error else float(gap[0] == 0)
    margin = t.ppf(1 - LEVEL / 2, freedom) * error
    return {
        "first": number(first[:, 0].mean()),
        "second": number(second[:, 0].mean()),
        "difference": number(gap[0]),
        "interval": [number(gap[0] - margin), number(gap[0] + margin)],
        "p": number(p),
    }


def holm(p_values: Mapping[str, float]) -> set[str]:
    """The tests that stay significant when all of them together may err only 5% of the time."""
    clear: set[str] = set()
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] > LEVEL / (len(p_values) - len(clear)):
            break
        clear.add(name)
    return clear
