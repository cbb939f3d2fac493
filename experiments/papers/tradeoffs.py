"""Figures that compare methods at equal accuracy, each with a table of its numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from disentext.experiments.papers.beside_paper import ScoreTable
from disentext.experiments.papers.results import Results, Variant
from disentext.experiments.reports.figures import Plot, Series
from disentext.experiments.reports.strength_curves import curve_series, curves_plot
from disentext.experiments.reports.table import Table, lookup
from disentext.experiments.runs import marks

Rows = dict[str, list[dict[str, Any]]]  # Each row's results, one for each seed.


@dataclass(frozen=True)
class PlottedTable(ScoreTable):
    def plot(self, title: str, rows: Rows) -> Plot:
        raise NotImplementedError

    def save(self, results: Results, data: str) -> Table | None:
        table = super().save(results, data)
        found = {label: results.read(data, variant) for label, variant in self.rows.items()}
        rows = {
            marks.marked(label, marks.of_results(seeds)): seeds
            for label, seeds in found.items()
            if seeds and all("curve" in result for result in seeds)
        }
        if table and rows:
            corpus = next(iter(rows.values()))[0]["data"]
            title = f"{table.title}\n{corpus}; {results.profile} profile"
            self.plot(title, rows).save(results.stem(data, self.name))
        return table


class StrengthCurves(PlottedTable):
    """Each method's accuracy against its self-BLEU, as the strength grows."""

    def plot(self, title: str, rows: Rows) -> Plot:
        series = [curve_series(k, [result["curve"] for result in own]) for k, own in rows.items()]
        return curves_plot(f"{title}. The markers are at strength 1", series)


class BoundWeights(PlottedTable):
    """The last two columns against the weight of IDEL's bound."""

    def with_rows(self, extra: dict[str, Variant]) -> Self:
        return self  # Another method has no such weight.

    def plot(self, title: str, rows: Rows) -> Plot:
        ordered = sorted(rows.values(), key=lambda seeds: _weight(seeds[0]))
        most = max(map(len, ordered))

        def series(name: str, key: str) -> Series:
            padded = [[lookup(r, key) for r in own] + [None] * (most - len(own)) for own in ordered]
            return Series(name, range(len(ordered)), np.array(padded, float).T)

        shown = [series(name, column.key) for name, column in list(self.columns.items())[-2:]]
        weights = [f"{_weight(own[0]):g}" for own in ordered]
        return Plot(title, "The bound's weight", "Score", shown, categories=weights)


def _weight(result: dict[str, Any]) -> float:
    config = result["config"]
    return 0 if config["method"] == "idel-minus" else config["loss"]["bound"]
