"""`disentext table` and `disentext compare`: any stored runs side by side, with seeds grouped.

Runs are found and grouped by their records alone, so no outside method is imported for that.
"""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from disentext.datamodules.corpus import Corpus
from disentext.errors import DisentextError, unknown
from disentext.evaluation.metrics import column
from disentext.evaluation.statistics import compare_methods
from disentext.experiments.reports.frame import Runs, read_run
from disentext.experiments.reports.table import Cell, Interval, Table
from disentext.experiments.runs.opening import models_under, open_model
from disentext.experiments.runs.stored import StoredModel
from disentext.experiments.scoring.outputs import build_evaluator, describe, read_outputs
from disentext.experiments.scoring.run import evaluate_run
from disentext.experiments.settings import flatten
from disentext.files import write_columns, write_json, write_text

log = logging.getLogger(__name__)

# The metrics that are tested together, against a baseline and in the papers' claims.
TESTED = {name: column(f"transfer.{name}") for name in ("acc", "bleu", "self_bleu", "gm", "joint")}
COLUMNS = *TESTED.values(), column("self_bleu_at_85"), column("leakage.style_in_content")
PROTOCOLS = {"mean": "its label or mean code", "example": "a random training sentence"}
SHOWN = 4  # How many further differences between the rows a note spells out.


@dataclass
class Group:
    """Finished runs that differ only in their seed."""

    title: str
    settings: dict[str, Any]  # Dotted, without the seed.
    runs: dict[int, StoredModel] = field(default_factory=dict)  # By their seeds.

    @property
    def method(self) -> str:
        """The name of its method."""
        return self.settings["method"]

    def label(self, groups: Sequence["Group"]) -> str:
        """Its title, with the settings and the method's name if those tell it from other groups."""
        namesakes = [group for group in groups if group.title == self.title]
        preset = self.method, self.settings["profile"]
        keys = differing(g for g in namesakes if (g.method, g.settings["profile"]) == preset)
        if "profile" in differing(groups):
            keys.insert(0, "profile")
        shown = ", ".join(f"{key}={_short(self.settings.get(key))}" for key in keys)
        label = f"{self.title} ({shown})" if shown else self.title
        return f"{label} [{self.method}]" if "method" in differing(namesakes) else label


def find_groups(
    paths: Iterable[Path], methods: Sequence[str], data: Mapping[str, Any]
) -> dict[str, Group]:
    """The finished, evaluated models at or under some paths, in groups by their labels.

    A model that has no scores is evaluated now. `methods` and `data` are as for a `StoredModel`.
    """
    finished: dict[Path, StoredModel] = {}
    for path in paths:
        models = [open_model(folder, methods, data) for folder in models_under(path)]
        if not any(model.finished for model in models):
            raise DisentextError(f"there is no finished run under {path}")
        for model in models:
            if model.finished:
                finished.setdefault(model.path.resolve(), model)
            else:
                log.warning("%s is not finished, and is left out", model.path)
    if not (runs := [run for run in finished.values() if not run.is_eraser]):
        raise DisentextError(
            f"{min(finished)} has no rewrites to compare; `disentext report` shows it"
        )
    if len(runs) < len(finished):
        log.warning("Leaving out the erasers, which write no text; `report` shows them")

    groups: dict[str, Group] = {}
    for run in runs:
        settings = flatten(run.record["config"])
        seed, _ = settings.pop("seed"), settings.pop("data.source")
        key = json.dumps([run.title, run.record["data"]["fingerprint"], settings], sort_keys=True)
        first = groups.setdefault(key, Group(run.title, settings)).runs.setdefault(seed, run)
        if first is not run:  # It would pass for one more seed, with no variance.
            log.warning("%s repeats the run in %s, and is left out", run.path, first.path)
        elif not run.evaluation():
            evaluate_run(run)
    labelled = {group.label([*groups.values()]): group for group in groups.values()}
    if len(labelled) < len(groups):  # The same settings, on a corpus that has changed.
        shared_corpus(groups.values())
    return labelled


def differing(groups: Iterable[Group]) -> list[str]:
    """The keys of the settings in which some of the groups differ."""
    first, *others = (group.settings for group in groups)
    keys = dict.fromkeys(key for settings in (first, *others) for key in settings)
    return [key for key in keys if any(other.get(key) != first.get(key) for other in others)]


def _short(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def shared_corpus(groups: Iterable[Group]) -> Corpus:
    """The corpus that all the groups' runs must have been trained on."""
    first, *others = (run for group in groups for run in group.runs.values())
    corpus = first.corpus()
    for run in others:
        if not run.was_trained_on(corpus):
            raise DisentextError(
                f"{first.path} and {run.path} were trained on different data, so their scores do "
                "not compare"
            )
    return corpus


def outputs_file(run: StoredModel) -> Path:
    """An evaluated run's rewrites of the test set, by its paper's protocol."""
    return run.folder / "outputs" / "transfer.txt"


def seeds_of(
    paths: Sequence[Path], methods: Sequence[str], data: Mapping[str, Any]
) -> Group | None:
    """One side of `disentext compare`. It is None if the paths are files of outputs."""
    if not any(path.is_dir() or path.suffix == ".ckpt" for path in paths):
        return None
    first, *others = groups = find_groups(paths, methods, data)
    if others:
        raise DisentextError(
            f"one side holds both {first} and {others[0]}; give it only seeds of one method, or "
            "use `disentext table --baseline`"
        )
    return groups[first]


def compare(corpus: Corpus, sides: Sequence[Sequence[Any]], **judges: Any) -> dict[str, Any]:
    """A test of every metric between two sides. Each has each seed's outputs."""
    texts = [[read_outputs(corpus, outputs) for outputs in side] for side in sides]
    evaluator = build_evaluator(corpus, **judges)
    first, second = (list(map(evaluator.measures, side)) for side in texts)
    return describe(corpus, evaluator) | compare_methods(first, second, evaluator.directions)


class RunsTable:
    """The scores of some groups, and the tests of each against the group named `baseline`."""

    def __init__(self, groups: Mapping[str, Group], baseline: str | None = None) -> None:
        self.groups = groups
        self.runs = Runs({k: list(map(read_run, g.runs.values())) for k, g in groups.items()})
        self.signature, self.data = self.runs.signature(), self.runs.all[0]["data"]
        self.baseline = baseline and self._label_of(baseline)
        self.tests = self._test(self.baseline) if self.baseline else {}

    def tables(self) -> list[Table]:
        """The table of scores, and that of the differences if there is a baseline."""
        return [self._scores(), self._differences()] if self.tests else [self._scores()]

    def json(self) -> dict[str, Any]:
        """The table of scores, with each row's runs and tests."""
        tests = {"baseline": self.baseline, "tests": self.tests} if self.baseline else {}
        runs = {k: [str(run.path) for run in g.runs.values()] for k, g in self.groups.items()}
        return self._scores().json() | {"signature": self.signature, "runs": runs} | tests

    def save(self, folder: Path) -> None:
        """Write the tables in every format, and the figure of the rows' curves."""
        for name, table in zip(("table", "differences"), self.tables(), strict=False):
            table.save(folder / name)
            write_text(folder / f"{name}.txt", table.text())
            write_columns(folder / f"{name}.csv", table.flat())
        write_json(folder / "table.json", self.json())
        for label, seeds in self.runs.records.items():
            if not all("curve" in record for record in seeds):
                log.warning(
                    "The figure leaves out runs of %s that have no curve; evaluate them again",
                    label,
                )
        if plot := self.runs.curves(self.data):
            plot.save(folder / "curves")

    def _label_of(self, name: str) -> str:
        """The row that has this label, or else this method or title."""
        if name in self.groups:
            return name
        labels = [
            label
            for label, group in self.groups.items()
            if name.casefold() in (group.method.casefold(), group.title.casefold())
        ]
        if len(labels) > 1:
            rows = "; ".join(labels)
            raise DisentextError(f"{name} has several rows, so give one's whole name: {rows}")
        if not labels:
            raise unknown("baseline", name, self.groups)
        return labels[0]

    def _test(self, baseline: str) -> dict[str, Any]:
        corpus = shared_corpus(self.groups.values())
        evaluator = build_evaluator(corpus)
        measures = {
            label: [
                evaluator.measures(read_outputs(corpus, outputs_file(run)), only=TESTED)
                for run in group.runs.values()
            ]
            for label, group in self.groups.items()
        }
        base = measures.pop(baseline)
        return {k: compare_methods(row, base, evaluator.directions) for k, row in measures.items()}

    def _scores(self) -> Table:
        runs = self.runs
        rows: list[list[Cell]] = [
            [runs.flagged(label), len(seeds), *runs.cells(label, COLUMNS)]
            for label, seeds in runs.records.items()
        ]
        sentences = [
            f"Test set, at strength 1. The style comes from {self._protocols()}.",
            "± is the standard deviation over seeds.",
            f"Profile {runs.provenance('profile')}; {runs.provenance('hardware')}.",
        ]
        if unsaid := [
            key
            for key in differing(self.groups.values())
            if key.startswith(("model", "train")) and key not in " ".join(self.groups)
        ]:
            more = f" and {len(unsaid) - SHOWN} more" if len(unsaid) > SHOWN else ""
            sentences.append(f"The rows also differ in {', '.join(unsaid[:SHOWN])}{more}.")
        note = " ".join([*sentences, *runs.legend(), f"Signature: {self.signature}"])
        return Table(f"Style transfer: {self.data}", ["Method", "Seeds", *COLUMNS], rows, [note])

    def _protocols(self) -> str:
        """Where the target style comes from, and for which methods if they differ in that."""
        titles: dict[str, dict[str, None]] = {}
        for label, group in self.groups.items():
            protocol = PROTOCOLS[self.runs.records[label][0]["protocol"]]
            titles.setdefault(protocol, {})[group.title] = None
        if len(titles) == 1:
            return protocol
        return "; ".join(f"{source} for {', '.join(names)}" for source, names in titles.items())

    def _differences(self) -> Table:
        verdicts = {"first is higher": "higher", "second is higher": "lower"}
        rows: list[list[Cell]] = [
            [
                label,
                TESTED[name].heading,
                Interval(test["difference"], *test["interval"]),
                test["p"],
                verdicts.get(test["verdict"], test["verdict"]),
            ]
            for label, tests in self.tests.items()
            for name, test in tests["metrics"].items()
        ]
        scopes = dict.fromkeys(tests["scope"] for tests in self.tests.values())
        note = "The verdict allows for testing five metrics, by Holm's method; p does not."
        columns = "Method", "Metric", "Difference (95% interval)", "p", "Verdict"
        title = f"Each method less {self.baseline}"
        return Table(title, columns, rows, [" ".join([*scopes, note])], {"p": 3})
