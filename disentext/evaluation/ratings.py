"""Ratings of rewrites: the papers' protocols, and how raters agree with each other or a metric."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from disentext.evaluation.statistics import draws, interval, number

ASPECTS = ("style", "content", "fluency")
USABLE = 4  # By our rubric, a rewrite is usable if all three of its grades are at least this.
RESAMPLES = 500
STATISTICS = ("auc", "by_sentence", "by_system")


class Protocol(NamedTuple):
    """How a paper's human evaluation was run."""

    scale: range
    names_style: bool  # The rater names the style, unaware of the target, instead of grading it.
    tolerance: float  # Grades that lie further apart than this are not recorded.
    raters_each: int | None  # How many raters see each sentence; None for all.


PROTOCOLS = {
    "idel": Protocol(range(6), names_style=True, tolerance=2, raters_each=2),  # Appendix D
    "drlst": Protocol(range(1, 6), names_style=False, tolerance=np.inf, raters_each=None),
}


def agreed_grade(grades: Sequence[float], tolerance: float) -> float:
    """The mean of one sentence's grades; NaN if it has none or its raters disagree."""
    return float(np.mean(grades)) if grades and np.ptp(grades) <= tolerance else np.nan


def krippendorff_alpha(units: Sequence[Sequence[float]], *, ordinal: bool) -> float:
    """Agreement among raters, from each sentence's answers. NaN where nothing can be compared."""
    units = [unit for unit in units if len(unit) > 1]
    values = sorted({value for unit in units for value in unit})
    if len(values) < 2:
        return np.nan
    counts = np.array([[list(unit).count(value) for value in values] for unit in units])
    totals = counts.sum(0)
    ranks = totals.cumsum() - totals / 2
    distance = (ranks[:, None] - ranks) ** 2 if ordinal else 1 - np.eye(len(values))
    observed = np.sum((counts @ distance * counts).sum(1) / (counts.sum(1) - 1))
    expected = totals @ distance @ totals / (totals.sum() - 1)
    return float(1 - observed / expected)


def agreement_with_raters(
    scores: Mapping[str, np.ndarray],
    overall: np.ndarray,
    usable: np.ndarray,
    sources: Sequence[str],
    systems: Sequence[np.ndarray],
    gaps: Sequence[tuple[str, str]] = (),
) -> dict[str, dict[str, Any]]:
    """Each of `STATISTICS` as [value, low, high], for each score and for each gap between two.

    Rewrites of one source are not independent, so the 95% intervals resample whole sources.
    `overall` is the raters' score of each rewrite, and `systems` say which rewrites each wrote.
    """
    rng, members = np.random.default_rng(0), np.array(systems, np.float64)
    source, rows = np.unique(sources, return_inverse=True)[1], np.arange(len(sources))
    resamples = draws(rng, source.max() + 1, RESAMPLES)
    samples = [rows, *(rows.repeat(times[source]) for times in resamples)]

    def statistics(score: np.ndarray, rows: np.ndarray) -> tuple[float, float, float]:
        rows = rows[np.isfinite(score[rows])]
        means = members[:, rows] / members[:, rows].sum(1, keepdims=True).clip(min=1)
        return (
            auc(score[rows], usable[rows]),
            spearman(score[rows], overall[rows]),
            spearman(means @ score[rows], means @ overall[rows]),
        )

    tables = {
        name: np.array([statistics(scores[name], rows) for rows in samples]) for name in scores
    }
    tables |= {f"{a} - {b}": tables[a] - tables[b] for a, b in gaps}
    return {
        name: {
            statistic: [number(values[0]), *(interval(values) or (None, None))]
            for statistic, values in zip(STATISTICS, table.T, strict=True)
        }
        for name, table in tables.items()
    }


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive outscores a negative, where a tie counts half."""
    from scipy.stats import rankdata

    some, others = positive.sum(), (~positive).sum()
    beaten = rankdata(scores)[positive].sum() - some * (some + 1) / 2
    return beaten / (some * others) if some and others else np.nan


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """Spearman's rank correlation, or 0 if either side is constant."""
    from scipy.stats import rankdata

    a, b = (rankdata(values) - (len(values) + 1) / 2 for values in (first, second))
    return a @ b / max(np.sqrt((a @ a) * (b @ b)), 1e-12)
