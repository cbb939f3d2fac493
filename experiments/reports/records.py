"""Runs' records, from which every table and report takes its numbers.

A run is read into a *record*: its evaluation, with its `config` and its `training` metrics. A
result file holds the same record, so it can stand in for a run whose weights are gone.
"""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from disentext import migrations
from disentext.errors import DisentextError
from disentext.evaluation.failures import AT_STRENGTH_1, COPIES, IGNORES, TOO_SMALL, failures_of
from disentext.evaluation.metrics import Column
from disentext.experiments.reports.figures import Plot, curve_series, curves_plot
from disentext.experiments.reports.table import Cell, Spread
from disentext.experiments.runs.stored import StoredModel
from disentext.experiments.settings import flatten

Record = dict[str, Any]

# A flag is what a reader must know before trusting a run's row.
EARLIER_PRESET, LEAKY_DEV = "earlier preset", "leaky dev"
FLAGS = {
    COPIES: "its dev accuracy is near that of a copy",
    IGNORES: "its dev self-BLEU is near that of unrelated text",
    TOO_SMALL: "its dev set has only a few sentences",
    EARLIER_PRESET: "it was trained with other settings than today's",
    LEAKY_DEV: "it is from before test sentences were taken out of dev",
}


def read_run(run: StoredModel) -> Record:
    """A run's record. It has no test scores if these weights have not been evaluated."""
    return (run.evaluation() or {}) | {
        "format": migrations.FORMAT,
        "version": run.record.get("version"),
        "config": run.record["config"],
        "training": run.metrics,
    }


class Runs:
    """The results of some runs, under labels. The runs of one label differ only in their seed.

    Attributes:
        records: Each label's records, one for each seed. A label that was not run has none.
        all: All those records.
    """

    def __init__(self, records: Mapping[str, Sequence[Record]]) -> None:
        self.records = records
        self.all = [record for seeds in records.values() for record in seeds]

    @cached_property
    def flat(self) -> dict[str, list[Record]]:
        """The `records` under dotted keys, as they were when this was first asked for."""
        return {label: list(map(flatten, seeds)) for label, seeds in self.records.items()}

    def values(self, label: str, key: str) -> list[float]:
        """Each seed's value. If a seed lacks it there are none, or only the lucky would count."""
        values: list[Any] = [record.get(key) for record in self.flat[label]]
        return values if all(isinstance(value, int | float) for value in values) else []

    def cells(self, label: str, columns: Iterable[Column]) -> list[Cell]:
        """A label's row of a table."""
        return [over_seeds(self.values(label, column.key), column.scale) for column in columns]

    def flags(self, label: str) -> list[str]:
        """The flags of any of a label's runs."""
        return flags_of(self.records[label])

    def flagged(self, label: str) -> str:
        """A label, followed by its flags."""
        return with_flags(label, self.flags(label))

    def legend(self) -> list[str]:
        """A sentence for each flag that some run has."""
        return legend(flags_of(self.all))

    def provenance(self, key: str) -> str:
        """The distinct values of the runs' `data`, `profile`, `seed` or `hardware`, in words."""
        return ", ".join(map(str, sorted({run["provenance"][key] for run in self.all})))

    def signature(self, others: Mapping[str, Record] = {}, of: str = "") -> str:
        """The signature, in all or `of` one metric, that the runs and any `others` must share."""
        named = {
            f"{label}, seed {record['config']['seed']}": (
                {"signature": record["signatures"][of]} if of else record
            )
            for label, seeds in self.records.items()
            for record in seeds
        }
        return shared_signature({**named, **others})

    def curves(self, title: str) -> Plot:
        """Accuracy against self-BLEU, with a line for each label that has a curve."""
        series = [
            curve_series(self.flagged(label), curves)
            for label, seeds in self.records.items()
            if (curves := [record["curve"] for record in seeds if "curve" in record])
        ]
        return curves_plot(f"{title}. The markers are at strength 1", series)


def over_seeds(values: Sequence[float], scale: float = 1.0) -> Cell:
    """The mean of some seeds' values, with the standard deviation if there are several."""
    scaled = [float(value * scale) for value in values]
    if len(scaled) > 1:
        return Spread(statistics.mean(scaled), float(np.std(scaled, ddof=1)))
    return scaled[0] if scaled else None


def shared_signature(results: Mapping[str, Mapping[str, Any]]) -> str:
    """The one signature that all the named results share. Scores that differ in it never mix."""
    owners = {signature: name for name, signature in migrations.signatures(results).items()}
    if len(owners) > 1:
        (first, a), (second, b), *_ = owners.items()
        raise DisentextError(
            f"{a} and {b} cannot share a table, because their signatures differ ({first} and "
            f"{second}); evaluate both on the same data with the same judges"
        )
    return next(iter(owners), "")


def flags_of(records: Iterable[Mapping[str, Any]]) -> list[str]:
    """The distinct flags of some records, or of evaluations by themselves."""
    flags: list[str] = []
    for record in records:
        flags += failures_of(record.get("training", {})) or record.get("failures", [])
        if record.get("changes"):
            flags.append(EARLIER_PRESET)
        if record.get("leaky_dev"):
            flags.append(LEAKY_DEV)
    return list(dict.fromkeys(flags))


def with_flags(text: str, flags: Sequence[str]) -> str:
    """A text followed by any flags, as in "IDEL (copies its input)"."""
    return f"{text} ({'; '.join(flags)})" if flags else text


def legend(flags: Iterable[str]) -> list[str]:
    """A sentence that explains each kind of flag among these."""
    present = {flag.removesuffix(AT_STRENGTH_1) for flag in flags}
    return [f"{flag.capitalize()}: {text}." for flag, text in FLAGS.items() if flag in present]
