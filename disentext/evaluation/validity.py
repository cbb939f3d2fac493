"""How well some scores agree with readers, by sentence and by system."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from disentext.evaluation.bootstrap import number

RESAMPLES = 500
STATISTICS = ("auc", "by_sentence", "by_system")


def agreement_with_readers(
    scores: Mapping[str, np.ndarray],
    overall: np.ndarray,
    usable: np.ndarray,
    sources: Sequence[str],
    systems: Sequence[np.ndarray],
    gaps: Sequence[tuple[str, str]] = (),
) -> dict[str, dict[str, Any]]:
    """Each of `STATISTICS` as [value, low, high], for each score and for each gap between two.

    Rewrites of one source are not independent, so the 95% intervals resample whole sources.
    `overall` is the readers' score of each rewrite, and `systems` say which rewrites each wrote.
    """
    rng, members = np.random.default_rng(0), np.array(systems, np.float64)
    owner = np.unique(sources, return_inverse=True)[1]
    count = owner.max() + 1
    samples = [np.arange(len(owner))] + [
        np.repeat(
            np.arange(len(owner)),
            np.bincount(rng.integers(count, size=count), minlength=count)[owner],
        )
        for _ in range(RESAMPLES)
    ]

    def statistics(score: np.ndarray, rows: np.ndarray) -> tuple[float, float, float]:
        rows = rows[np.isfinite(score[rows])]
        own = members[:, rows] / members[:, rows].sum(1, keepdims=True).clip(min=1)
        return (
            auc(score[rows], usable[rows]),
            spearman(score[rows], overall[rows]),
            spearman(own @ score[rows], own @ overall[rows]),
        )

    draws = {
        name: np.array([statistics(own, rows) for rows in samples]) for name, own in scores.items()
    }
    draws |= {f"{a} - {b}": draws[a] - draws[b] for a, b in gaps}
    return {
        name: {
            statistic: [number(v) for v in (values[0], *np.nanpercentile(values[1:], [2.5, 97.5]))]
            for statistic, values in zip(STATISTICS, own.T, strict=True)
        }
        for name, own in draws.items()
    }


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive outscores a negative, where a tie counts half."""
    some, others = positive.sum(), (~positive).sum()
    beaten = rankdata(scores)[positive].sum() - some * (some + 1) / 2
    return beaten / (some * others) if some and others else np.nan


def spearman(first: np.ndarray, second: np.ndarray) -> float:
    """0 if either is constant."""
    a, b = (rankdata(values) - (len(values) + 1) / 2 for values in (first, second))
    return a @ b / max(np.sqrt((a @ a) * (b @ b)), 1e-12)
