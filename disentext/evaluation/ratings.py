"""Both papers' human evaluations: what raters are asked, and what is made of their answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

ASPECTS = ("style", "content", "fluency")
USABLE = 4  # By our rubric, a rewrite is usable if all three of its grades are at least this.


class Protocol(NamedTuple):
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
    return float(np.mean(grades)) if grades and max(grades) - min(grades) <= tolerance else np.nan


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
