"""`disentext table`: one table and one figure of any runs."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError, unknown
from disentext.evaluation.curve import LEVEL
from disentext.evaluation.significance import compare_methods
from disentext.experiments.reports.strength_curves import curve_series, curves_plot
from disentext.experiments.reports.table import (
    Cell,
    Interval,
    Table,
    lookup,
    over_seeds,
    shared_signature,
)
from disentext.experiments.runs import marks
from disentext.experiments.runs.groups import Group, differing, group_runs
from disentext.experiments.runs.stored import StoredModel
from disentext.experiments.scoring.between_runs import evaluation, outputs_file, shared_corpus
from disentext.experiments.scoring.outputs import build_evaluator, read_outputs
from disentext.files import write_columns, write_json, write_text

log = logging.getLogger(__name__)

TESTED = {"ACC": "acc", "BLEU": "bleu", "S-BLEU": "self_bleu", "GM": "gm", "Joint": "joint"}
COLUMNS = {heading: f"transfer.{key}" for heading, key in TESTED.items()} | {
    f"S-BLEU at {LEVEL}%": f"self_bleu_at_{LEVEL}",
    "Probe": "leakage.style_in_content",
}
PROTOCOLS = {"mean": "its label or mean code", "example": "a random training sentence"}
SHOWN = 4  # How many further differences a note spells out.


class RunsTable:
    """A row for each group of seeds."""

    def __init__(self, runs: Iterable[StoredModel], baseline: str | None = None) -> None:
        runs = list(runs)
        if (writers := [run for run in runs if not run.is_eraser]) and writers != runs:
            log.warning("Leaving out the erasers, which write no text; `report` shows them")
        self.groups = group_runs(writers or runs)
        self.baseline = self._named(baseline) if baseline else None
        self.results = [[evaluation(run) for run in group.runs] for group in self.groups]
        self.signature = shared_signature(
            {
                str(run.path): result
                for group, results in zip(self.groups, self.results, strict=True)
                for run, result in zip(group.runs, results, strict=True)
            }
        )
        self.marks = [marks.of_evaluations(results) for results in self.results]
        self.labels = list(map(marks.marked, (group.label for group in self.groups), self.marks))
        self.data = self.results[0][0]["data"]
        self.tests = self._test(self.baseline) if self.baseline else {}

    def tables(self) -> list[Table]:
        return [self._scores(), *([self._differences()] if self.tests else [])]

    def json(self) -> dict[str, Any]:
        tests = {"baseline": self.baseline.label, "tests": self.tests} if self.baseline else {}
        runs = {group.label: [str(run.path) for run in group.runs] for group in self.groups}
        return self._scores().json() | {"signature": self.signature, "runs": runs} | tests

    def save(self, folder: Path) -> None:
        for name, table in zip(("table", "differences"), self.tables(), strict=False):
            table.save(folder / name)
            write_text(folder / f"{name}.txt", table.text())
            write_columns(folder / f"{name}.csv", table.flat())
        write_json(folder / "table.json", self.json())
        for label, results in zip(self.labels, self.results, strict=True):
            if not all("curve" in result for result in results):
                log.warning(
                    "The figure leaves out runs of %s that have no curve; evaluate them again",
                    label,
                )
        series = [
            curve_series(label, [result["curve"] for result in results if "curve" in result])
            for label, results in zip(self.labels, self.results, strict=True)
        ]
        if plot := curves_plot(f"{self.data}. The markers are at strength 1.", series):
            plot.save(folder / "curves")

    def _named(self, name: str) -> Group:
        exact = [group for group in self.groups if group.label == name]
        wanted = name.casefold()
        found = exact or [
            g for g in self.groups if wanted in (g.method.casefold(), g.title.casefold())
        ]
        if len(found) > 1:
            rows = "; ".join(group.label for group in found)
            raise DisentextError(f"{name} has several rows, so give one's whole name: {rows}")
        if not found:
            raise unknown("baseline", name, (group.label for group in self.groups))
        return found[0]

    def _test(self, baseline: Group) -> dict[str, Any]:
        corpus = shared_corpus([run for group in self.groups for run in group.runs])
        evaluator = build_evaluator(corpus)

        def measures(group: Group) -> list[dict[str, Any]]:
            texts = (read_outputs(corpus, outputs_file(run)) for run in group.runs)
            every = (evaluator.measures(outputs, references=False) for outputs in texts)
            return [{key: own[key] for key in TESTED.values()} for own in every]

        theirs = measures(baseline)
        return {
            group.label: compare_methods(measures(group), theirs, evaluator.directions)
            for group in self.groups
            if group is not baseline
        }

    def _scores(self) -> Table:
        rows: list[list[Cell]] = [
            [
                label,
                len(own),
                *(over_seeds([lookup(r, key) for r in own]) for key in COLUMNS.values()),
            ]
            for label, own in zip(self.labels, self.results, strict=True)
        ]
        return Table(
            f"Style transfer: {self.data}", ["Method", "Seeds", *COLUMNS], rows, [self._note()]
        )

    def _note(self) -> str:
        protocols: dict[str, list[str]] = {}
        for group, results in zip(self.groups, self.results, strict=True):
            protocols.setdefault(results[0]["protocol"], []).append(group.title)
        sources = (
            f"{PROTOCOLS[name]}" + f" for {', '.join(dict.fromkeys(titles))}" * (len(protocols) > 1)
            for name, titles in protocols.items()
        )
        provenance = [result["provenance"] for results in self.results for result in results]
        profiles, hardware = (
            sorted({str(p[key]) for p in provenance}) for key in ("profile", "hardware")
        )
        labels = " ".join(group.label for group in self.groups)
        unsaid = [
            k for k in differing(self.groups) if k[:5] in ("model", "train") and k not in labels
        ]
        more = f" and {len(unsaid) - SHOWN} more" if len(unsaid) > SHOWN else ""
        sentences = [
            f"Test set, at strength 1. The style comes from {'; '.join(sources)}.",
            "± is the standard deviation over seeds.",
            f"Profile {', '.join(profiles)}; {', '.join(hardware)}.",
            *([f"The rows also differ in {', '.join(unsaid[:SHOWN])}{more}."] if unsaid else []),
            *marks.legend(mark for own in self.marks for mark in own),
            f"Signature: {self.signature}",
        ]
        return " ".join(sentences)

    def _differences(self) -> Table:
        assert self.baseline
        verdicts = {"first is higher": "higher", "second is higher": "lower"}
        rows: list[list[Cell]] = [
            [
                label,
                heading,
                Interval(own["difference"], *own["interval"]),
                own["p"],
                verdicts.get(own["verdict"], own["verdict"]),
            ]
            for label, test in self.tests.items()
            for heading, key in TESTED.items()
            if (own := test["metrics"].get(key))
        ]
        scopes = dict.fromkeys(test["scope"] for test in self.tests.values())
        note = "The verdict allows for testing five metrics, by Holm's method; p does not."
        columns = "Method", "Metric", "Difference (95% interval)", "p", "Verdict"
        title = f"Each method less {self.baseline.label}"
        return Table(title, columns, rows, [" ".join([*scopes, note])], {"p": 3})
