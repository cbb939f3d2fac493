"""Tables and a figure of what a model does with each attribute, and of its codes as features."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from disentext.evaluation.features import NEIGHBOURS
from disentext.evaluation.probes import KINDS
from disentext.experiments.reports.figures import Drawing
from disentext.experiments.reports.table import Cell, Table, estimate

Result = Mapping[str, Any]
Matrix = Mapping[str, Mapping[str, float | None]]  # By code, then by attribute.
MATRIX_TITLE = "What each part of the code reveals about each attribute"
NO_GUARANTEE = "A stronger probe may read more: this is no guarantee of privacy or fairness."


def changes_table(scores: Result, strengths: Any = None) -> Table:
    """A row for each attribute that was to change, and under it one for each direction."""
    attributes, rows = scores["attributes"], []
    kept = [key for key in next(iter(attributes.values())) if key.startswith("kept:")]
    for name, overall in attributes.items():
        label = f"{name}, at strength {strengths[name]:g}" if name in (strengths or ()) else name
        ways = {k: v for k, v in scores["directions"].items() if k.startswith(f"{name}=")}
        for heading, row in {label: overall, **ways}.items():
            shown = heading.replace(f"{name}=", "")
            rows.append([shown, estimate(row, "acc"), *map(row.get, (*kept, "self_bleu"))])
    columns = "to change", "changed", *(f"{key[5:]} kept" for key in kept), "self-BLEU"
    note = "An attribute is kept if its judge reads it in the rewrite as in the source."
    return Table("Changing one attribute", columns, rows, [note])


def matrix_table(matrix: Matrix) -> Table:
    """What probes read of each attribute from each part of the code."""
    rows = [[code, *row.values()] for code, row in matrix.items()]
    note = "The balanced accuracy of the better of a linear probe and an MLP."
    return Table(MATRIX_TITLE, ["code", *matrix["content"]], rows, [note])


def matrix_figure(matrix: Matrix) -> Drawing:
    """The probes' accuracies as a heat map."""
    return Drawing(partial(_draw, matrix), 2.0)


def save_matrix(matrix: Matrix, stem: Path) -> None:
    """Write the heat map and its numbers."""
    table = matrix_table(matrix)
    matrix_figure(matrix).save(stem, table.title, [table.columns, *table.rows])


def _draw(matrix: Matrix, figure: Any) -> None:
    axes, values = figure.subplots(), np.array([[*row.values()] for row in matrix.values()], float)
    axes.imshow(values, cmap="Blues", vmin=np.nanmin(values, initial=50), vmax=100, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            colour = "white" if value > 80 else "black"
            axes.text(column, row, f"{value:.0f}", color=colour, ha="center", va="center")
    axes.set_xticks(range(values.shape[1]), matrix["content"])
    axes.set_yticks(range(len(values)), matrix)


def features_table(result: Result) -> Table:
    """What probes read from the content code, and what a search still finds with it."""
    features = result["features"]
    rows: list[list[Cell]] = [
        [
            f"{name} ({'removed' if name in features['removed'] else 'should stay'}), {kind} probe",
            estimate(probes, kind),
            probes["chance"],
        ]
        for name, probes in features["probes"].items()
        for kind in KINDS
    ]
    if "neighbours" in features:
        rows.append([f"{NEIGHBOURS} nearest neighbours kept", features["neighbours"], None])
    if "finds_rewrite" in features:
        label = f"finds its rewrite, among {features['rewrites']}"
        rows.append([label, estimate(features, "finds_rewrite"), None])
    note = f"The probes learnt from {features['probe_sentences']:,} sentences. {NO_GUARANTEE}"
    title = f"The content code as features: {result['data']}"
    return Table(title, ["", "percent (95% interval)", "by chance"], rows, [note])
