"""A table of scores: each of our rows beside the paper's, and then yardsticks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from disentext.datamodules.download import published_outputs
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.table_or_figure import TableOrFigure, method_note
from disentext.experiments.reports.evaluation_tables import reference_label
from disentext.experiments.reports.table import (
    Cell,
    Spread,
    Table,
    lookup,
    shared_signature,
    write_sections,
)
from disentext.experiments.runs import marks
from disentext.experiments.scoring.outputs import (
    build_evaluator,
    describe,
    open_corpus,
    read_outputs,
)
from disentext.experiments.settings import read_yaml
from disentext.files import read_record

Row = list[Cell]


class Column(NamedTuple):
    key: str  # Dotted, into a run's evaluation.
    digits: int = 1
    scale: float = 1.0


@dataclass(frozen=True)
class ScoreTable(TableOrFigure):
    columns: dict[str, Column]
    note: str = ""
    released: dict[str, str] = field(default_factory=dict)  # A row, and its authors' Yelp outputs.

    def fetch(self, results: Results, data: str) -> None:
        if self._shows_released(results, data):
            published_outputs()

    def gather(self, results: Results, data: str, runs: Path) -> None:
        if not self._shows_released(results, data):
            return
        corpus, files = open_corpus(results.data_config(data)), published_outputs()
        evaluator = build_evaluator(corpus)
        scores = {
            label: evaluator.transfer(read_outputs(corpus, files[system]))
            for label, system in self.released.items()
        }
        write_sections(self._released_file(results, data), describe(corpus, evaluator) | scores)

    def save(self, results: Results, data: str) -> Table | None:
        found = {
            f"{label}, seed {run['provenance']['seed']}": run
            for label, variant in self.rows.items()
            for run in results.read(data, variant)
        }
        if not found and not any(results.has_failed(data, row) for row in self.rows.values()):
            return None
        file = self._released_file(results, data)
        released = read_record(file) if file.exists() else {}
        signed = found | ({"the released outputs": released} if released else {})
        signature = shared_signature(signed)

        rows = list(self._rows(results, data, released))
        notes = [self.note] if self.note else []
        if any(isinstance(cell, Spread) for row in rows for cell in row):
            notes.append("± is the standard deviation over seeds.")
        if any(row[1] == "the paper's" for row in rows):
            notes.append("The paper's rows come from other data and other judges.")
        if found:
            current = (run for run in found.values() if run["signature"] == signature)
            rows += self._reference_rows(next(current, next(iter(found.values()))))
            notes += [method_note(results, found.values()), f"Signature: {signature}"]
        digits = {name: column.digits for name, column in self.columns.items()}
        columns = "", "Source", *self.columns
        table = Table(self.heading(data, found.values()), columns, rows, [" ".join(notes)], digits)
        table.save(results.stem(data, self.name))
        return table

    def _rows(self, results: Results, data: str, released: dict[str, Any]) -> Iterator[Row]:
        papers = read_yaml(Path(__file__).with_name("published.yaml"))
        published = papers.get(self.name, {}).get(data, {})
        for label in self.rows | self.released:
            group: list[Row] = []
            if variant := self.rows.get(label):
                seeds = len(found := results.read(data, variant))
                source = f"ours, {seeds} seed{'s' * (seeds > 1)}" if seeds else "ours, not run"
                source = marks.marked(source, marks.of_results(found))
                cells = (results.cell(data, variant, c.key, c.scale) for c in self.columns.values())
                group.append(["ours" if results.has_failed(data, variant) else source, *cells])
            if label in released:
                group.append(["its authors' outputs", *self._cells(released[label])])
            if label in published:
                group.append(["the paper's", *map(float, published[label])])
            yield from (["" if i else label, *row] for i, row in enumerate(group))

    def _reference_rows(self, run: dict[str, Any]) -> Iterator[Row]:
        for label, scores in run["reference_rows"].items():
            if any(cell is not None for cell in self._cells(scores)):
                yield [reference_label(label, run), "reference", *self._cells(scores)]

    def _cells(self, scores: dict[str, Any]) -> Row:
        """The columns of text that no model of ours wrote. Real text also has `generation`."""
        sections = scores | {"transfer": scores, "transfer_default": scores}
        values = ((lookup(sections, c.key), c.scale) for c in self.columns.values())
        return [value and value * scale for value, scale in values]

    def _shows_released(self, results: Results, data: str) -> bool:
        settings = results.data_config(data)
        return bool(self.released) and (settings.source, settings.test_set) == (
            "yelp",
            "references",
        )

    def _released_file(self, results: Results, data: str) -> Path:
        return results.stem(data, f"{self.name}-released.json")
