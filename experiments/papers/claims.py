"""The papers' claims, each as a comparison that our results confirm, refute or cannot settle.

The test is that of `disentext table --baseline`, on the same numbers.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from disentext.evaluation.metrics import Column, column
from disentext.evaluation.statistics import Scores, contrast_seeds
from disentext.experiments.papers.results import Evidence
from disentext.experiments.papers.tables import read_data
from disentext.experiments.reports.records import EARLIER_PRESET, Record, with_flags
from disentext.experiments.reports.runs_table import TESTED
from disentext.experiments.reports.table import Cell, Spread, Table

VERDICTS = {
    "first is higher": "holds",
    "second is higher": "does not hold",
    "no winner": "within noise",
}
NOTE = (
    "± is a 95% margin by Welch's t-test over seeds, as in `disentext table --baseline`. As there, "
    "the GM of transfer also counts the choice of test sentences, and its verdict allows for "
    "testing the main metrics together."
)
SEEDS_ONLY = (
    "Some runs have no resamples of their sentences, so only their seeds count; `disentext "
    "reproduce` makes them, without --no-train."
)


class Claim(NamedTuple):
    """That `higher` scores above `lower` in a column. Each is a row's label, or a fixed level."""

    text: str
    higher: str | float
    lower: str | float
    column: Column

    @property
    def rows(self) -> list[str]:
        """The labels of the rows that it is about."""
        return [side for side in (self.higher, self.lower) if isinstance(side, str)]

    @property
    def metric(self) -> str:
        """Its column's name among the metrics of transfer, or else its whole key."""
        return self.column.key.removeprefix("transfer.")


CLAIMS = [
    Claim(text, higher, lower, column(**entry))
    for text, higher, lower, columns in read_data("claims")["claims"]
    for entry in columns
]


def claims_table(runs: Evidence) -> Table:
    """The claims that are about a table's rows that were run, with a verdict on each."""
    runs.signature()  # It refuses runs of different data or judges.
    resamples = {}
    for label, row in runs.table.rows.items():
        parts = runs.results.read(runs.data, row, runs.table.part)
        resamples[label] = [_resamples_of(record, parts) for record in runs.records[label]]
    tested = [claim for claim in CLAIMS if all(map(resamples.get, claim.rows))]
    rows = [_row(claim, runs, resamples) for claim in tested]
    notes = [NOTE] if all(map(all, resamples.values())) else [NOTE, SEEDS_ONLY]
    columns = "Claim", "It predicts", "Seeds", "First", "Second", "Difference", "Here"
    return Table(runs.title, columns, rows, [*notes, runs.origin()])


def _resamples_of(record: Record, parts: Sequence[Record]) -> Scores:
    """A run's resampled scores, from the part that is of its outputs. It may have none.

    They are centred on the run's own scores, as another machine's judges differ slightly.
    """
    scores = record["transfer"]
    for resamples in (part["resamples"] for part in parts):
        if resamples["self_bleu"][0] == scores["self_bleu"]:
            draws = {name: np.array(values, float) for name, values in resamples.items()}
            return {name: draws[name] - draws[name][0] + scores[name] for name in draws}
    return {}


def _row(claim: Claim, runs: Evidence, resamples: Mapping[str, Sequence[Scores]]) -> list[Cell]:
    values = {label: runs.values(label, claim.column.key) for label in claim.rows}
    if not all(values.values()):
        outcome: list[Cell] = [None, None, None, "no value"]
    else:
        outcome = decide(claim, values, resamples)
        if len({EARLIER_PRESET in runs.flags(label) for label in values}) > 1:
            outcome[-1] = "presets differ"
    seeds = (with_flags(str(len(runs.records[label])), runs.flags(label)) for label in values)
    predicts = f"{claim.column.heading}: {claim.higher} > {claim.lower}"
    return [claim.text, predicts, " and ".join(seeds), *outcome]


def decide(
    claim: Claim, values: Mapping[str, Sequence[float]], resamples: Mapping[str, Sequence[Scores]]
) -> list[Cell]:
    """Both sides' means, their difference and the verdict, from each of its rows' seeds."""
    metric, scale = claim.metric, claim.column.scale
    # A fixed level stands as two seeds that agree, which makes the test one of a single sample.
    sides = [values[s] if isinstance(s, str) else [s, s] for s in (claim.higher, claim.lower)]
    first, second = (scale * float(np.mean(side)) for side in sides)
    if max(map(len, values.values())) == 1:
        return [first, second, first - second, "needs more seeds"]
    if all(metric in run for label in values for run in resamples[label]):
        scores = [[{m: run[m] for m in (*TESTED, metric)} for run in resamples[k]] for k in values]
    else:
        scores = [[{metric: np.full(2, value)} for value in side] for side in sides]
    test = contrast_seeds(*scores)[metric]
    margin = scale * (test["interval"][1] - test["difference"])
    # Two scores at a measure's ceiling have no variance, and differ by less than the table shows.
    verdict = VERDICTS[test["verdict"] if round(first - second, 1) else "no winner"]
    return [first, second, Spread(first - second, margin), verdict]
