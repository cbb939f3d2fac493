"""The tables of corpora with several attributes: changing one, and taking one out of the codes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import starmap
from pathlib import Path
from typing import Any

from disentext import migrations
from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError
from disentext.experiments.papers.results import FAILED, Results
from disentext.experiments.papers.table_or_figure import TableOrFigure, method_note
from disentext.experiments.reports.attribute_tables import NO_GUARANTEE
from disentext.experiments.reports.figures import Plot, Series
from disentext.experiments.reports.table import Cell, Table, over_seeds, write_sections
from disentext.experiments.runs.directory import Run
from disentext.experiments.scoring.features import feature_judge

Seeds = list[dict[str, Any]]  # One row's results.


@dataclass(frozen=True)
class _OwnTable(TableOrFigure):
    part = ""  # Of what is kept of each run.

    def content(self, found: dict[str, Seeds]) -> tuple[list[str], list[list[Cell]], str]:
        """The columns, the rows and a note."""
        raise NotImplementedError

    def corpus(self, results: Results, data: str) -> Corpus:
        return load_corpus(results.config(data, next(iter(self.rows.values())), 0).data)

    def fetch(self, results: Results, data: str) -> None:
        if self.rows and not self.corpus(results, data).styles.several:
            raise DisentextError(
                f"{self.name} needs several attributes; name them, as in --set "
                "data.label_column=sentiment,tense"
            )

    def read(self, results: Results, data: str) -> dict[str, Seeds]:
        every = {label: results.read(data, row, self.part) for label, row in self.rows.items()}
        return {label: seeds for label, seeds in every.items() if seeds}

    def save(self, results: Results, data: str) -> Table | None:
        if not (found := self.read(results, data)):
            return None
        columns, rows, note = self.content(found)
        for label in (label for label in self.rows if label not in found):
            state = FAILED if results.has_failed(data, self.rows[label]) else "not run"
            rows.append([f"{label} ({state})", *[None] * (len(columns) - 1)])
        runs = [run for seeds in found.values() for run in seeds]
        title = f"{self.title}: {runs[0]['data'].partition(',')[0]}"
        notes = [f"{note} {method_note(results, runs)}"]
        table = Table(title, columns, rows, notes, {"Strength": 2})
        table.save(results.stem(data, self.name))
        return table


class AttributeTable(_OwnTable):
    """For each method and each way of changing an attribute, at the strength chosen on dev."""

    def content(self, found: dict[str, Seeds]) -> tuple[list[str], list[list[Cell]], str]:
        rows = [row for label, seeds in found.items() for row in self._rows(label, seeds)]
        note = (
            "Kept is how often the judges read every other attribute as in the source. Leak is the "
            "most that a probe reads of another attribute from this one's part of the style code."
        )
        return ["", "To", "Strength", "Changed", "Kept", "S-BLEU", "Leak"], rows, note

    def _rows(self, label: str, seeds: Seeds) -> Iterator[list[Cell]]:
        ways = [run["transfer_default"]["directions"] for run in seeds]
        for place, way in enumerate(sorted(ways[0])):
            source, _, target = way.rpartition(" → ")
            name = target.partition("=")[0]
            parts = [run["probe_matrix"].get(f"{name} part", {}) for run in seeds]
            leaks = [[v for other, v in own.items() if other != name and v] for own in parts]
            yield [
                "" if place else label,
                target if source else f"{target}, from no label",
                over_seeds([run["default_strength"][name] for run in seeds]),
                *(over_seeds([own[way][k] for own in ways]) for k in ("acc", "kept", "self_bleu")),
                over_seeds([max(own, default=None) for own in leaks]),
            ]


class CodesTable(_OwnTable):
    """Each method's codes without the first attribute, as features."""

    part = "features"

    def fetch(self, results: Results, data: str) -> None:
        super().fetch(results, data)
        if self.rows:
            _with_rewrites(self.corpus(results, data))

    def gather(self, results: Results, data: str, runs: Path) -> None:
        for variant, seed in ((v, seed) for v in self.rows.values() for seed in results.seeds):
            run = Run(results.run(runs, data, variant, seed), [variant.method])
            if not (run.finished and (result := run.evaluation())):
                continue
            file = results.file(data, variant, seed, self.part)
            if file.exists() and migrations.result(file)["weights"] == result["weights"]:
                continue
            judge = feature_judge(run.load(), corpus := run.corpus())
            scores = judge.scores(removed=[0], pretrained=True, rewrites_of=_with_rewrites(corpus))
            kept = "format", "weights", "data", "provenance", "leaky_dev"
            own = {"config": run.record["config"], "features": scores}
            write_sections(file, {key: result[key] for key in kept} | own)

    def content(self, found: dict[str, Seeds]) -> tuple[list[str], list[list[Cell]], str]:
        scores = {label: [_columns(run) for run in seeds] for label, seeds in found.items()}
        columns = list(next(iter(scores.values()))[0])
        rows: list[list[Cell]] = [
            [label, *(over_seeds([own[name] for own in seeds]) for name in columns)]
            for label, seeds in scores.items()
        ]
        first = next(iter(found.values()))[0]["features"]
        note = (
            f"Fresh probes learn from {first['probe_sentences']:,} sentences that no eraser saw. "
            f"A source looks for its human rewrite among {first.get('rewrites', 'none')}. IDEL and "
            "DRLST give their content code with the other attributes' parts of the style code. "
            + NO_GUARANTEE
        )
        return ["", *columns], rows, note

    def save(self, results: Results, data: str) -> Table | None:
        if table := super().save(results, data):
            series = list(starmap(_leak_against_use, self.read(results, data).items()))
            axes = "Nearest neighbours kept", "The removed attribute, by the best probe"
            Plot(table.title, *axes, series).save(results.stem(data, self.name))
        return table


def _with_rewrites(corpus: Corpus) -> Corpus:
    """English text without human rewrites borrows those of Yelp's test set."""
    borrows = not corpus.test.references and corpus.tokenizer.language == "en"
    return load_corpus(DataConfig("yelp")) if borrows else corpus


def _columns(run: dict[str, Any]) -> dict[str, float | None]:
    features = run["features"]
    (name, removed), *others = features["probes"].items()
    return {
        f"{name}, linear": removed["linear"],
        f"{name}, MLP": removed["mlp"],
        **{f"{other}, linear": own["linear"] for other, own in others},
        "Neighbours kept": features["neighbours"],
        "Finds its rewrite": features.get("finds_rewrite"),
    }


def _leak_against_use(label: str, seeds: Seeds) -> Series:
    features = [run["features"] for run in seeds]
    leaks = [[next(iter(own["probes"].values()))["best"]] for own in features]
    return Series(label, [[own["neighbours"]] for own in features], leaks, line=False)
