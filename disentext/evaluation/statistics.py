"""Scores, their intervals, and the one test of whether two methods differ.

A metric gives a row of counts for each sentence, and its score is a function of their sum. So any
resample of the sentences is scored by one more sum.

The test counts both the seeds and the choice of test sentences. A bootstrap over three seeds is far
too confident: it cannot know how badly three values estimate a variance. So the seeds go into
Welch's t-test, whose few degrees of freedom do know, and only the sentences are resampled.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

RESAMPLES = 1000
SIGNIFICANCE = 0.05


def ratio(sums: np.ndarray) -> np.ndarray:
    """The score of rows that hold a numerator and a denominator. NaN if the latter sums to 0."""
    return sums[..., 0] / np.where(sums[..., 1] > 0, sums[..., 1], np.nan)


@dataclass(frozen=True)
class Measure:
    """A row for each sentence, and the function that turns a sum of rows into the score."""

    rows: np.ndarray
    score: Callable[[np.ndarray], np.ndarray] = ratio

    @property
    def value(self) -> float:
        """The score of all the sentences."""
        return float(self.score(self.rows.sum(0)))


Measures = Mapping[str, Measure]
Scores = Mapping[str, np.ndarray]  # For each metric: the score, and then that of each resample.


def mean_of(values: np.ndarray, weights: np.ndarray | float = 1.0) -> Measure:
    """The weighted mean of one value for each sentence. NaN marks a sentence that has none."""
    weights = np.where(np.isnan(values), 0.0, weights)
    return Measure(np.stack([np.nan_to_num(values) * weights, weights], axis=1))


def combine(formula: Callable[..., np.ndarray], *parts: Measure) -> Measure:
    """A score made from other scores, so that they are resampled together."""
    ends = np.cumsum([part.rows.shape[1] for part in parts])[:-1]

    def score(sums: np.ndarray) -> np.ndarray:
        pieces = np.split(sums, ends, axis=-1)
        return formula(*(part.score(piece) for part, piece in zip(parts, pieces, strict=True)))

    return Measure(np.hstack([part.rows for part in parts]), score)


def summarise(
    measures: Measures, groups: Sequence[str], sentences: np.ndarray | None = None
) -> dict[str, Any]:
    """Each score with its 95% interval, overall and under "directions" for each group."""
    whole, directions = resample(measures, groups, sentences)
    return _describe(whole) | {"directions": {k: _describe(v) for k, v in directions.items()}}


def overall(measures: Measures) -> dict[str, Any]:
    """Each score with its 95% interval, for sentences that are in no groups."""
    first, *_ = measures.values()
    return _describe(resample(measures, [""] * len(first.rows))[0])


def resample(
    measures: Measures, groups: Sequence[str], sentences: np.ndarray | None = None
) -> tuple[Scores, dict[str, Scores]]:
    """The scores overall and for each group, on the rows and then on each resample of them.

    `groups` names each row's group. A resample keeps the groups' sizes, and is the same for any
    measures of the same rows. If a sentence has several rows, `sentences` gives each row's. Those
    are not independent, so whole sentences are then drawn, across the groups.
    """
    rng, names = np.random.default_rng(0), np.asarray(groups)
    together = combine(lambda *scores: np.array(scores), *measures.values())
    rows = together.rows.astype(np.float64)

    @np.errstate(invalid="ignore")  # A small group may be absent from a resample.
    def scores(sums: np.ndarray) -> Scores:
        return dict(zip(measures, together.score(sums), strict=True))

    if sentences is not None:
        distinct, sentences = np.unique(sentences, return_inverse=True)
        shared = np.array(list(draws(rng, len(distinct), RESAMPLES)))
    sums = {}
    for group in dict.fromkeys(groups):
        members = rows[names == group]
        counts = (
            draws(rng, len(members), RESAMPLES)
            if sentences is None
            else shared[:, sentences[names == group]]
        )
        sums[group] = np.array([members.sum(0), *(count @ members for count in counts)])
    return scores(np.add.reduce([*sums.values()])), {key: scores(sums[key]) for key in sums}


def draws(rng: np.random.Generator, size: int, resamples: int) -> Iterator[np.ndarray]:
    """For each resample of `size` things, how often each of them is drawn."""
    for _ in range(resamples):
        yield np.bincount(rng.integers(size, size=size), minlength=size).astype(np.uint8)


def _describe(scores: Scores) -> dict[str, Any]:
    values: dict[str, Any] = {name: number(scores[name][0]) for name in scores}
    return values | {"intervals": {name: interval(scores[name]) for name in scores}}


def interval(values: np.ndarray) -> list[float | None] | None:
    """The 95% interval of a score, from the score itself followed by its resamples."""
    if not np.isfinite(values[0]):
        return None
    return [number(end) for end in np.nanpercentile(values[1:], [2.5, 97.5])]


def standardised(table: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and deviation 1. A constant one becomes 0."""
    return (table - table.mean(0)) / table.std(0).clip(min=1e-9)


def number(value: float, digits: int = 4) -> float | None:
    """A rounded value for JSON, or None if it is not finite."""
    return round(float(value), digits) if np.isfinite(value) else None


def compare_methods(
    first: Sequence[Measures],
    second: Sequence[Measures],
    groups: Sequence[str],
    sentences: np.ndarray | None = None,
) -> dict[str, Any]:
    """Test every metric, overall and in each of `groups`. Each side has a run for each seed."""
    a, b = ([resample(run, groups, sentences) for run in side] for side in (first, second))
    directions = {
        key: contrast_seeds(*([run[1][key] for run in side] for side in (a, b))) for key in a[0][1]
    }
    return {
        "metrics": contrast_seeds(*([run[0] for run in side] for side in (a, b))),
        "directions": directions,
        "seeds": [len(first), len(second)],
        "scope": _scope(len(first), len(second)),
    }


def _scope(first: int, second: int) -> str:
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
    test = _paired_bootstrap if len(first) == len(second) == 1 else welch
    tests: dict[str, dict[str, Any]] = {}
    for name in first[0]:
        a, b = (np.array([run[name] for run in side]) for side in (first, second))
        one, other = a[:, 0].mean(), b[:, 0].mean()
        if np.isfinite(one - other):
            means = {"first": number(one), "second": number(other)}
            tests[name] = means | {"difference": number(one - other)} | test(a, b)
            tests[name]["verdict"] = "first is higher" if one > other else "second is higher"
    for name in tests.keys() - holm({name: result["p"] for name, result in tests.items()}):
        tests[name]["verdict"] = "no winner"
    return tests


def _paired_bootstrap(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """The interval and p of one run against another, where there are no seeds to count.

    p is the share of resamples in which the difference moves from the observed one by at least
    the observed one's size (two-sided).
    """
    (gap,) = first - second
    resampled = gap[1:][np.isfinite(gap[1:])]
    extreme = np.sum(np.abs(resampled - gap[0]) >= abs(gap[0]) - 1e-12)
    return {"interval": interval(gap), "p": number((1 + extreme) / (1 + len(resampled)))}


def welch(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """The 95% interval and the two-sided p of the difference between two methods' means.

    Each side has a row for each seed: its score, then its score on each shared resample.
    """
    from scipy.stats import t

    gap = first.mean(0) - second.mean(0)
    repeated = [side for side in (first, second) if len(side) > 1]
    between_seeds = counted_twice = denominator = 0.0
    for side in repeated:
        weight = 1 / len(side) + (len(repeated) == 1)  # A lone seed borrows this side's variance.
        between_seeds += (part := weight * side[:, 0].var(ddof=1))
        denominator += part**2 / (len(side) - 1)
        # The variance between seeds already holds the interaction of seeds and sentences.
        interaction = np.nanvar((side - side.mean(0))[:, 1:], axis=1).sum()
        counted_twice += weight * interaction / (len(side) - 1)
    variance = between_seeds + max(np.nanvar(gap[1:]) - counted_twice, 0)
    freedom = variance**2 / denominator if denominator else np.inf  # Satterthwaite's formula.
    error = np.sqrt(variance)
    p = 2 * t.sf(abs(gap[0]) / error, freedom) if error else float(gap[0] == 0)
    margin = t.ppf(1 - SIGNIFICANCE / 2, freedom) * error
    return {"interval": [number(gap[0] - margin), number(gap[0] + margin)], "p": number(p)}


def holm(p_values: Mapping[str, float]) -> set[str]:
    """The tests that stay significant under Holm's correction, at a family-wise level of 5%."""
    significant: set[str] = set()
    for name in sorted(p_values, key=p_values.__getitem__):
        if p_values[name] > SIGNIFICANCE / (len(p_values) - len(significant)):
            break
        significant.add(name)
    return significant
