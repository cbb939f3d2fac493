"""Figures that compare methods at equal accuracy, each with a table of its numbers."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from disentext.evaluation.curve import LEVEL
from disentext.experiments.papers.beside_paper import ScoreTable
from disentext.experiments.papers.results import Results, lookup
from disentext.experiments.reports.table import Table
from disentext.experiments.runs import marks
from disentext.files import atomic_write

Rows = dict[str, list[dict[str, Any]]]  # Each row's results, one for each seed.


@dataclass(frozen=True)
class PlottedTable(ScoreTable):
    def draw(self, figure: Any, rows: Rows) -> None:
        raise NotImplementedError

    def save(self, results: Results, data: str) -> Table | None:
        from matplotlib.figure import Figure

        table = super().save(results, data)
        found = {label: results.read(data, variant) for label, variant in self.rows.items()}
        rows = {
            marks.marked(label, marks.of_results(seeds)): seeds
            for label, seeds in found.items()
            if seeds and all("curve" in result for result in seeds)
        }
        if table and rows:
            figure = Figure(figsize=(7.5, 4.8), layout="constrained")
            self.draw(figure, rows)
            corpus = next(iter(rows.values()))[0]["data"]
            title = f"{textwrap.fill(self.title, 80)}\n{corpus}; {results.profile} profile"
            figure.suptitle(title, parse_math=False, fontsize=10)
            with atomic_write(Path(f"{results.stem(data, self.name)}.png")) as file:
                figure.savefig(file, format="png", dpi=120)
        return table


class StrengthCurves(PlottedTable):
    """Each method's accuracy against its self-BLEU, as the strength grows."""

    def draw(self, figure: Any, rows: Rows) -> None:
        axes = figure.subplots()
        for label, seeds in rows.items():
            curves = [
                {p["strength"]: (p["self_bleu"], p["acc"]) for p in r["curve"]} for r in seeds
            ]
            strengths = sorted(set.intersection(*map(set, curves)))
            points = np.mean([[curve[s] for s in strengths] for curve in curves], 0)
            at_one = [i for i, strength in enumerate(strengths) if strength == 1]
            axes.plot(*points.T, "o-", markevery=at_one, label=label)
        axes.axhline(LEVEL, color="grey", linestyle=":", linewidth=1)
        axes.set(xlabel="Content kept (self-BLEU)", ylabel="Style accuracy", ylim=(0, 101))
        axes.grid(alpha=0.3)
        axes.legend(title="The dot is strength 1", fontsize=9, title_fontsize=9)


class BoundWeights(PlottedTable):
    """The last two columns against the weight of IDEL's bound. Each dot is a seed."""

    def draw(self, figure: Any, rows: Rows) -> None:
        ordered = sorted(rows.values(), key=lambda seeds: _weight(seeds[0]))
        shown = list(self.columns.items())[-2:]
        for axes, (name, column) in zip(figure.subplots(1, 2), shown, strict=True):
            values = [np.array([lookup(r, column.key) for r in own], float) for own in ordered]
            axes.plot([seeds.mean() for seeds in values], color="C0")
            for place, seeds in enumerate(values):
                axes.plot([place] * len(seeds), seeds, "o", color="C0")
            axes.set_xticks(range(len(ordered)), [f"{_weight(own[0]):g}" for own in ordered])
            axes.set(xlabel="The bound's weight", ylabel=name)
            axes.grid(alpha=0.3)


def _weight(result: dict[str, Any]) -> float:
    config = result["config"]
    return 0 if config["method"] == "idel-minus" else config["loss"]["bound"]
