"""The papers' claims, each as a comparison that our results confirm, refute or cannot settle."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from disentext.experiments.papers.results import Results, Variant
from disentext.experiments.papers.table_or_figure import TableOrFigure, method_note
from disentext.experiments.reports.table import Cell, Spread, Table, lookup, shared_signature
from disentext.experiments.runs import marks

Seeds = Sequence[float]  # One model's score with each seed.


class Claim(NamedTuple):
    """That the row `higher` scores above `lower`, which is a row or a fixed level."""

    text: str
    measure: str
    key: str
    higher: str | float
    lower: str | float
    scale: float = 1.0

    @property
    def rows(self) -> list[str]:
        return [side for side in (self.higher, self.lower) if isinstance(side, str)]


def margin(groups: Iterable[Seeds], *sizes: int) -> float | None:
    """Student's 95% margin for a sum or difference of means of `sizes` seeds.

    The variance between seeds is pooled over `groups`, so a model with one seed borrows it.
    """
    from scipy.stats import t

    repeated = [group for group in groups if len(group) > 1]
    if not (freedom := sum(len(group) - 1 for group in repeated)):
        return None
    pooled = sum((len(group) - 1) * statistics.variance(group) for group in repeated) / freedom
    error = math.sqrt(pooled * sum(1 / size for size in sizes))
    return round(float(t.ppf(0.975, freedom)) * error, 6)  # Later digits vary with SciPy's version.


@dataclass(frozen=True)
class Claims(TableOrFigure):
    """Those of `claims` that are about its rows."""

    claims: tuple[Claim, ...]

    def with_rows(self, extra: dict[str, Variant]) -> Self:
        return self  # The papers claim nothing about them.

    def save(self, results: Results, data: str) -> Table | None:
        found = {label: results.read(data, variant) for label, variant in self.rows.items()}
        runs = {f"{k}, seed {r['provenance']['seed']}": r for k, own in found.items() for r in own}
        if not runs:
            return None
        shared_signature(runs)
        rows = [_row(claim, found) for claim in self.claims if found.keys() >= set(claim.rows)]
        note = (
            "± is a 95% margin by Student's t, from the variance between seeds pooled over the "
            "models that have several. It leaves out the choice of test sentences, and is not "
            f"corrected for many comparisons. {method_note(results, runs.values())}"
        )
        columns = "Claim", "It predicts", "Seeds", "First", "Second", "Difference", "Here"
        table = Table(self.heading(data, runs.values()), columns, rows, [note])
        table.save(results.stem(data, self.name))
        return table


def _row(claim: Claim, found: dict[str, list[dict[str, Any]]]) -> list[Cell]:
    values = {label: [lookup(run, claim.key) for run in own] for label, own in found.items()}
    # Leaving out only the seeds that lack a value would keep just the lucky ones.
    scores = {k: [] if None in own else [claim.scale * v for v in own] for k, own in values.items()}
    sides = claim.rows
    own_marks = {side: marks.of_results(found[side]) for side in sides}
    *figures, verdict = judge(claim, scores)
    if any(None in values[side] for side in sides):
        verdict = "no value"
    elif verdict != "not run" and len({marks.EARLIER_PRESET in m for m in own_marks.values()}) > 1:
        verdict = "presets differ"
    seeds = " and ".join(marks.marked(str(len(found[side])), own_marks[side]) for side in sides)
    expected = f"{claim.measure}: {claim.higher} > {claim.lower}"
    return [claim.text, expected, seeds, *figures, verdict]


def judge(claim: Claim, scores: dict[str, list[float]]) -> list[Cell]:
    """Both sides' means, their difference and the verdict."""
    sides = claim.higher, claim.lower
    sizes = [len(scores[row]) for row in claim.rows]
    if not all(sizes):
        return [None, None, None, "not run"]
    first, second = (statistics.mean(scores[s]) if isinstance(s, str) else s for s in sides)
    gap, noise = first - second, margin(scores.values(), *sizes)
    if noise is None:
        return [first, second, gap, "needs more seeds"]
    # Two scores at a measure's ceiling have no variance, and differ by less than the table shows.
    level = abs(gap) <= noise or round(gap, 1) == 0
    verdict = "within noise" if level else "holds" if gap > 0 else "does not hold"
    return [first, second, Spread(gap, noise), verdict]
