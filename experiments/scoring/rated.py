"""Rewrites that have been rated: our model-labelled sets, and three public ones."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from disentext.datamodules.corpus import Corpus
from disentext.datamodules.rows import POLARITIES
from disentext.datamodules.text.lines import read_lines
from disentext.evaluation.evaluator import Evaluator
from disentext.evaluation.ratings import ASPECTS, USABLE
from disentext.evaluation.statistics import mean_of, summarise
from disentext.evaluation.task import Task
from disentext.experiments.scoring.pairs import Pairs
from disentext.experiments.scoring.tasks import pairs_task

GRADES = Path(__file__).with_name("grades")
CORRUPTED = "corrupted:"  # What the name of a deliberate corruption begins with.


@dataclass(frozen=True)
class Rated:
    """Rated rewrites, with a row for each rating. Several systems may have written one output."""

    corpus: str
    sources: Sequence[str]
    outputs: Sequence[str]
    targets: Sequence[str]
    systems: Sequence[Sequence[str]]
    grades: np.ndarray  # Style, content and fluency.
    good: float = USABLE  # The least grade of a usable rewrite.

    @classmethod
    def of(cls, corpus: str, table: pd.DataFrame, good: float = USABLE) -> "Rated":
        """From the columns source, output, target, systems and the three aspects.

        The names under `systems` are parted by spaces.
        """
        sources, outputs, targets = (list(table[name]) for name in ("source", "output", "target"))
        systems = list(table["systems"].str.split())
        return cls(corpus, sources, outputs, targets, systems, grades_of(table), good)

    @property
    def usable(self) -> np.ndarray:
        """Whether each rewrite has three good grades."""
        return self.grades.min(1) >= self.good

    def by_system(self) -> dict[str, np.ndarray]:
        """Which rows each system wrote."""
        names = sorted({name for row in self.systems for name in row})
        return {name: np.array([name in row for row in self.systems]) for name in names}

    def task(self, corpus: Corpus) -> Task:
        """The task of rewriting these sources, which are sentences of a corpus."""
        pairs = Pairs.named(zip(self.sources, self.outputs, self.targets, strict=True))
        return pairs_task(pairs, corpus, as_written=False)

    def judged_by(self, evaluator: Evaluator, corpus: Corpus) -> tuple[Evaluator, Sequence[str]]:
        """The evaluator of these pairs, and their outputs."""
        return evaluator.on(self.task(corpus)), self.outputs

    def shares(self) -> dict[str, Any]:
        """For each system, the percentage of usable rewrites and of good grades, with intervals."""
        good = dict(zip(ASPECTS, (self.grades >= self.good).T, strict=True), usable=self.usable)
        return {
            system: summarise(
                {name: mean_of(100.0 * hits[rows]) for name, hits in good.items()},
                np.array(self.targets)[rows].tolist(),
            )
            | {"sentences": int(rows.sum())}
            for system, rows in self.by_system().items()
        }


def ours(name: str) -> Rated:
    """A blind reading of rewrites of Yelp's sentences: "dev", "test" or "test-pretrained"."""
    return Rated.of("yelp", read_table(GRADES / f"yelp-{name}.csv"))


def read_table(path: Path) -> pd.DataFrame:
    """The cells of a CSV file, or of a TSV file without quoting, as text."""
    layout: Any = {"delimiter": "\t", "quoting": csv.QUOTE_NONE} if path.suffix == ".tsv" else {}
    head, *rows = filter(None, csv.reader(read_lines(path), **layout))
    return pd.DataFrame([dict(zip(head, row, strict=True)) for row in rows])


def grades_of(table: pd.DataFrame, prefix: str = "") -> np.ndarray:
    """Each row's grades of style, content and fluency. A blank one is NaN."""
    return table[[prefix + aspect for aspect in ASPECTS]].replace("", "nan").to_numpy(float)


def _li(table: pd.DataFrame) -> Rated:
    names = {"target_style": "target", "target_sentiment": "style", "grammar": "fluency"}
    table["systems"] = table["systems"].str.replace("+", " ")
    return Rated.of("yelp", table.rename(columns=names, errors="raise"))


def _mir(table: pd.DataFrame) -> Rated:
    """Its grades are means over raters. Three of its systems lack fluency, and are left out."""
    names = {"system": "systems", "style_intensity": "style", "naturalness_output": "fluency"}
    table = table.rename(columns=names, errors="raise")
    table["target"] = [POLARITIES[1 - int(label)] for label in table["source_label"]]
    return Rated.of("yelp", table[np.isfinite(grades_of(table)).all(1)], 3.5)


def _dale(table: pd.DataFrame) -> Rated:
    """Each rewrite's grades, of 0, 0.5 or 1, are averaged over its raters."""
    table[[*ASPECTS]] = grades_of(table)
    means = table.groupby(["source", "output", "system"], as_index=False, sort=False)[[*ASPECTS]]
    table = means.mean().rename(columns={"system": "systems"}).assign(target="neutral")
    return Rated.of("paradetox", table, 0.75)


# Each public set's title and reader, by its place in the data directory.
PUBLIC: dict[str, tuple[str, Callable[[pd.DataFrame], Rated]]] = {
    "human-ratings/yelp.tsv": ("Li et al. (2018), crowd ratings of Yelp rewrites", _li),
    "human-ratings/mir2019_yelp.tsv": ("Mir et al. (2019), crowd ratings of Yelp rewrites", _mir),
    "human-ratings/dale2021_detox.tsv": (
        "Dale et al. (2021), ratings of detoxified comments",
        _dale,
    ),
}
