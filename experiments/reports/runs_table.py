"""`disentext table` and `disentext compare`: any stored runs side by side, with seeds grouped.

Runs are found and grouped by their records alone, so no outside method is imported for that.
"""

import json
import logging
import textwrap
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from disentext.datamodules.corpus import Corpus
from disentext.errors import DisentextError, unknown
from disentext.evaluation.evaluator import as_measure
from disentext.evaluation.metrics import COLUMNS, Column, column, columns_of, ranking_note
from disentext.evaluation.statistics import Measures, compare_methods
from disentext.experiments.reports.evaluation_tables import judges_note
from disentext.experiments.reports.records import Record, Runs, read_run
from disentext.experiments.reports.table import Cell, Interval, Table
from disentext.experiments.runs.opening import models_under, open_model
from disentext.experiments.runs.stored import StoredModel
from disentext.experiments.scoring.outputs import (
    ON_REQUEST,
    build_evaluator,
    describe,
    key_of,
    registered,
)
from disentext.experiments.scoring.run import evaluate_run
from disentext.experiments.scoring.tasks import read_systems
from disentext.experiments.settings import flatten
from disentext.files import reading, write_columns, write_json, write_text

log = logging.getLogger(__name__)

# The metrics that are tested together, against a baseline and in the papers' claims.
TESTED = {name: column(f"transfer.{name}") for name in ("acc", "bleu", "self_bleu", "gm", "joint")}
# The columns that follow the metrics by default, with their keys. A run may have no value there.
OF_THE_RUN = {"self_bleu_at_85": "self_bleu_at_85", "probe": "leakage.style_in_content"}
SECTIONS = "transfer.", "", "codes.", "leakage.", "features."  # Where a column's key may be.
PROTOCOLS = {"mean": "its label or mean code", "example": "a random training sentence"}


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
    runs: dict[Path, StoredModel] = {}
    for path in paths:
        models = [open_model(folder, methods, data) for folder in models_under(path)]
        if not any(model.finished for model in models):
            raise DisentextError(f"there is no finished run under {path}")
        for model in models:
            if not model.finished:
                log.warning("%s is not finished, and is left out", model.path)
            elif model.is_eraser:
                log.warning("%s writes no text, and is left out", model.path)
            else:
                runs.setdefault(model.path.resolve(), model)
    if not runs:
        raise DisentextError("an eraser has no rewrites to compare; `disentext report` shows it")

    groups: dict[str, Group] = {}
    for run in runs.values():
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


def added_keys(record: Record) -> list[str]:
    """The keys of the metrics that a run was evaluated with on request."""
    asked = *ON_REQUEST, "quality", "judge_usable", *record.get("columns", ())
    return [key for key in asked if key in record.get("signatures", ())]


class Comparison:
    """Some systems' rewrites of one test set, measured alike so that they can be tested.

    A system is a run, or outputs. Runs are judged as they were when they were evaluated, unless
    `judges` say otherwise. They also bring each added metric that all of them have, from the stored
    scores of their sentences, so that its code is not needed.

    Attributes:
        measures: Those of each system.
        head: What `describe` says of them.
    """

    def __init__(self, corpus: Corpus, systems: Sequence[Any], **judges: Any) -> None:
        self.systems, runs = systems, [one for one in systems if isinstance(one, StoredModel)]
        first, *_ = records = list(map(read_run, runs)) or [{}]
        options = first.get("options", {}) | {key: value for key, value in judges.items() if value}
        files = [outputs_file(system) if system in runs else system for system in systems]
        self.task, texts = read_systems(corpus, files, options.pop("directions", ()))
        for run, record in zip(runs, records, strict=False):
            # A fingerprint names its directions after a plus.
            data = record["signature"].partition("|")[0]
            if data.partition("+")[2] != self.task.fingerprint.partition("+")[2]:
                raise DisentextError(f"{run.path} has other directions; evaluate it again")
        evaluator = build_evaluator(corpus, self.task, **options)
        self.measures = [evaluator.score(outputs).measures for outputs in texts]
        self.head = describe(corpus, evaluator)
        self.head["columns"] = first.get("columns", {}) | self.head.get("columns", {})

        for key, signature in first["signatures"].items() if runs == systems else ():
            alike = all(record["signatures"].get(key) == signature for record in records)
            if alike and key not in evaluator.columns:
                self.head["signatures"][key] = signature
                for file, measures in zip(files, self.measures, strict=True):
                    with reading(file := file.with_suffix(".csv"), "evaluate its run again"):
                        values = pd.read_csv(file)[key].to_numpy(float)
                    measures[key] = as_measure(columns_of(first)[key], values)

    def test(self, first: Iterable[Any], second: Iterable[Any], only: Container[str]) -> Record:
        """Test some metrics between two sides. Each has one of the systems for each seed."""

        def tested(system: Any) -> Measures:
            return {k: v for k, v in self.measures[self.systems.index(system)].items() if k in only}

        a, b = (list(map(tested, side)) for side in (first, second))
        return compare_methods(a, b, self.task.directions, self.task.repeats)


def compare(corpus: Corpus, first: list[Any], second: list[Any], **judges: Any) -> Record:
    """A test of every metric between two sides. Each has each seed's run, or outputs."""
    both = Comparison(corpus, first + second, **judges)
    return both.head | both.test(first, second, both.measures[0])


class RunsTable:
    """The scores of some groups, and the tests of each against another.

    Args:
        baseline: The name of the group that the others are tested against.
        columns: Keys of metrics, or of anything else that an evaluation holds. The default is the
            main ones, and every metric that was added to all the runs.
        metrics: More to measure now, on the runs' stored rewrites.
        title: The table's caption, if not the corpus.
        label: What a paper refers to it by.
    """

    def __init__(
        self,
        groups: Mapping[str, Group],
        baseline: str | None = None,
        columns: Sequence[str] = (),
        metrics: Sequence[str] = (),
        title: str = "",
        label: str = "",
    ) -> None:
        self.groups, self.label = groups, label or "transfer"
        records = {k: list(map(read_run, group.runs.values())) for k, group in groups.items()}
        self.runs = Runs(records)
        self.signature, self.data = self.runs.signature(), self.runs.all[0]["data"]
        self.title = title or f"Style transfer: {self.data}"
        self.baseline = baseline and self._label_of(baseline)
        added, *others = map(added_keys, self.runs.all)
        shared = [key for key in added if all(key in keys for keys in others)]
        named = list(map(key_of, metrics))
        lacking = sorted({*columns} & {*ON_REQUEST, *registered()} - {*shared, *named})
        if baseline or metrics or lacking:
            self._measure([*metrics, *lacking])
        usual = dict.fromkeys([*TESTED, *shared, *named, *OF_THE_RUN])
        self.columns = list(map(self._column, columns or usual))
        self.tests = self._test(self.baseline) if self.baseline else {}

    def tables(self) -> list[Table]:
        """The table of scores, and that of the differences if there is a baseline."""
        return [self._scores(), self._differences()] if self.tests else [self._scores()]

    def json(self) -> dict[str, Any]:
        """The table of scores, with each row's runs and tests."""
        tests = {"baseline": self.baseline, "tests": self.tests} if self.baseline else {}
        runs = {k: [str(run.path) for run in g.runs.values()] for k, g in self.groups.items()}
        first = self.runs.all[0]["signatures"]
        signatures = {key: first[key] for c in self.columns if (key := key_of(c.key)) in first}
        head = {"signature": self.signature, "signatures": signatures, "runs": runs}
        return self._scores().json() | head | tests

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

    def _measure(self, metrics: Sequence[str]) -> None:
        """Make the `comparison` of all the runs, and add the scores by `metrics` to theirs."""
        runs = [run for group in self.groups.values() for run in group.runs.values()]
        self.comparison = Comparison(shared_corpus(self.groups.values()), runs, metrics=metrics)
        head = self.comparison.head
        for record, measures in zip(self.runs.all, self.comparison.measures, strict=True):
            record["columns"] = head["columns"]
            for key in map(key_of, metrics):
                record["transfer"][key] = measures[key].value
                record["signatures"][key] = head["signatures"][key]

    def _column(self, name: str) -> Column:
        """The column that a user has named. All the runs must have measured it in the same way."""
        if name in OF_THE_RUN:
            return column(OF_THE_RUN[name])
        key, first = key_of(name), self.runs.all[0]
        place = next((start + name for start in SECTIONS if start + name in flatten(first)), name)
        declared = COLUMNS | columns_of(first)
        for label, seeds in self.runs.records.items():
            if key not in declared or any(place not in flatten(record) for record in seeds):
                error = unknown("column", name, [*seeds[0]["signatures"], *OF_THE_RUN])
                raise DisentextError(
                    f"for {label}, {error}; or add it with --metric, here or to `evaluate`"
                )
        if key in added_keys(first):
            self.runs.signature(of=key)
        shown, section = declared[key], name.rpartition(".")[0]
        heading = shown.short or shown.heading
        return replace(shown, key=place, heading=f"{heading} ({section})" if section else heading)

    def _test(self, baseline: str) -> dict[str, Any]:
        """Each other row's tests, in the table's metrics of transfer."""
        keys = {shown.key.removeprefix("transfer.") for shown in self.columns}
        if keys.isdisjoint(self.comparison.measures[0]):
            raise DisentextError("--baseline tests metrics of the rewrites; add one to --columns")
        sides = {label: group.runs.values() for label, group in self.groups.items()}
        base = sides.pop(baseline)
        return {label: self.comparison.test(side, base, keys) for label, side in sides.items()}

    def _scores(self) -> Table:
        runs = self.runs
        rows: list[list[Cell]] = [
            [runs.flagged(label), len(seeds), *runs.cells(label, self.columns)]
            for label, seeds in runs.records.items()
        ]
        sentences = [
            f"Test set, at strength 1. The style comes from {self._protocols()}.",
            "± is the standard deviation over seeds.",
            ranking_note(self.columns),
            f"Profile {runs.provenance('profile')}; {runs.provenance('hardware')}.",
        ]
        if unsaid := [
            key
            for key in differing(self.groups.values())
            if key.startswith(("model", "train")) and key not in " ".join(self.groups)
        ]:
            listed = textwrap.shorten(", ".join(unsaid), 100, placeholder=" and more")
            sentences.append(f"The rows also differ in {listed}.")
        note = " ".join(
            [*sentences, *runs.legend(), judges_note(runs.all[0] | {"signature": self.signature})]
        )
        columns = "Method", "Seeds", *self.columns
        return Table(self.title, columns, rows, [note], label=self.label, rivals=range(len(rows)))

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
        shown = {column.key.removeprefix("transfer."): column for column in self.columns}
        rows: list[list[Cell]] = [
            [
                label,
                shown[name].heading,
                Interval(test["difference"], *test["interval"]),
                test["p"],
                verdicts.get(test["verdict"], test["verdict"]),
            ]
            for label, tests in self.tests.items()
            for name, test in tests["metrics"].items()
        ]
        scopes = dict.fromkeys(tests["scope"] for tests in self.tests.values())
        note = "The verdict allows for testing several metrics, by Holm's method; p does not."
        columns = "Method", "Metric", "Difference (95% interval)", "p", "Verdict"
        digits = {column.heading: column.digits for column in self.columns} | {"p": 3}
        title = f"Each method less {self.baseline}"
        return Table(
            title, columns, rows, [" ".join([*scopes, note])], digits, f"{self.label}-differences"
        )
