"""Scores, intervals and paired tests, all from rows of counts that add up over sentences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

RESAMPLES = 1000


def ratio(sums: np.ndarray) -> np.ndarray:
    return sums[..., 0] / np.where(sums[..., 1] > 0, sums[..., 1], np.nan)


@dataclass(frozen=True)
class Measure:
    """A row for each sentence, and the function that turns a sum of rows into the score."""

    rows: np.ndarray
    score: Callable[[np.ndarray], np.ndarray] = ratio


Measures = Mapping[str, Measure]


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


def summarise(measures: Measures, groups: Sequence[str]) -> dict[str, Any]:
    """Each score with its 95% interval, overall and under "directions" for each group."""
    overall, directions = resample(measures, groups)
    return _describe(overall) | {"directions": {k: _describe(v) for k, v in directions.items()}}


def resample(measures: Measures, groups: Sequence[str]) -> tuple[dict, dict[str, dict]]:
    """Scores of the sentences as they are (item 0), then of each resample within the groups."""
    rng = np.random.default_rng(0)
    rows = np.hstack([measure.rows for measure in measures.values()]).astype(np.float64)
    ends = np.cumsum([measure.rows.shape[1] for measure in measures.values()])[:-1]

    def scores(sums: np.ndarray) -> dict[str, np.ndarray]:
        pieces = zip(measures.items(), np.split(sums, ends, axis=1), strict=True)
        return {name: measure.score(piece) for (name, measure), piece in pieces}

    total, directions, names = np.zeros((1 + RESAMPLES, rows.shape[1])), {}, np.asarray(groups)
    for group in dict.fromkeys(groups):
        own = rows[names == group]
        n = len(own)
        draws = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(RESAMPLES))
        sums = np.array([own.sum(0), *(draw @ own for draw in draws)])
        total += sums
        directions[group] = scores(sums)
    return scores(total), directions


def _describe(scores: Mapping[str, np.ndarray]) -> dict[str, Any]:
    values: dict[str, Any] = {name: number(draws[0]) for name, draws in scores.items()}
    return values | {"intervals": {name: _interval(draws) for name, draws in scores.items()}}


def contrast(a: Mapping[str, np.ndarray], b: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The paired bootstrap of two runs that were scored on the same resamples of the sentences.

    p is the share of resamples in which the difference moves from the observed one by at least
    the observed one's size (two-sided).
    """
    result = {}
    for name in a:
        gap = a[name] - b[name]
        if np.isfinite(gap[0]):
            draws = gap[1:][np.isfinite(gap[1:])]
            extreme = np.sum(np.abs(draws - gap[0]) >= abs(gap[0]) - 1e-12)
            result[name] = {
                "first": number(a[name][0]),
                "second": number(b[name][0]),
                "difference": number(gap[0]),
                "interval": _interval(gap),
                "p": number((1 + extreme) / (1 + len(draws))),
            }
    return result


def _interval(draws: np.ndarray) -> list[float | None] | None:
    if not np.isfinite(draws[0]):
        return None
    return [number(end) for end in np.nanpercentile(draws[1:], [2.5, 97.5])]


def number(value: float) -> float | None:
    """A value for JSON, which has no NaN."""
    return round(float(value), 4) if np.isfinite(value) else None
