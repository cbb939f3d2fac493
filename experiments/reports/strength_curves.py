"""Accuracy against content kept, as the strength grows."""

from collections.abc import Mapping, Sequence
from typing import Any

from disentext.evaluation.curve import LEVEL
from disentext.experiments.reports.figures import Plot, Series

Curve = Sequence[Mapping[str, Any]]  # A point for each strength.
CONTENT, ACCURACY = "Content kept (self-BLEU)", "Style accuracy"


def curve_series(label: str, curves: Sequence[Curve]) -> Series:
    """The mean of some seeds' curves, at the strengths that all have, marked at strength 1."""
    points = [{point["strength"]: point for point in curve} for curve in curves]
    shared = sorted(set.intersection(*map(set, points)))
    x, y = ([[curve[s][key] for s in shared] for curve in points] for key in ("self_bleu", "acc"))
    marked = [shared.index(1)] if 1 in shared else None
    return Series(label, x, y, marked=marked, notes=[f"strength {s:g}" for s in shared])


def curves_plot(title: str, series: Sequence[Series]) -> Plot:
    """Accuracy against self-BLEU, with a dotted line at the level where methods are compared."""
    return Plot(title, CONTENT, ACCURACY, series, level=LEVEL)
