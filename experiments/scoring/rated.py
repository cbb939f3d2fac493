"""Rewrites that readers have rated: our model-labelled sets, and three public ones."""

import csv
import itertools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules.corpus import Corpus
from disentext.datamodules.rows import POLARITIES
from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError
from disentext.evaluation.bootstrap import mean_of, summarise
from disentext.evaluation.evaluator import Evaluator
from disentext.evaluation.ratings import ASPECTS, USABLE
from disentext.experiments.scoring.outputs import tokenise

OURS = Path(__file__).with_name("grades")
CORRUPTED = "corrupted:"  # What the name of a deliberate corruption begins with.


@dataclass(frozen=True)
class Rated:
    """A row for each rating. Several systems may have written one output."""

    corpus: str
    sources: Sequence[str]
    outputs: Sequence[str]
    targets: Sequence[str]
    systems: Sequence[Sequence[str]]
    grades: np.ndarray  # Style, content and fluency.
    good: float = USABLE  # The least grade of a usable rewrite.

    @property
    def usable(self) -> np.ndarray:
        return self.grades.min(1) >= self.good

    def by_system(self) -> dict[str, np.ndarray]:
        """Which rows each system wrote."""
        names = sorted({name for own in self.systems for name in own})
        return {name: np.array([name in own for own in self.systems]) for name in names}

    def judged_by(self, evaluator: Evaluator, corpus: Corpus) -> tuple[Evaluator, list[str]]:
        """The evaluator of these pairs, and the outputs as it takes them."""
        targets = np.array([corpus.styles.index(name) for name in self.targets])
        sources = tokenise(corpus, self.sources)
        return evaluator.on_pairs(sources, targets, [[]] * len(sources)), tokenise(
            corpus, self.outputs
        )


def ours(name: str) -> Rated:
    """A blind reading of rewrites of Yelp's sentences: "dev", "test" or "test-pretrained"."""
    table = _columns(OURS / f"yelp-{name}.csv", ",")
    systems = [names.split() for names in table["systems"]]
    return Rated(
        "yelp", table["source"], table["output"], table["target"], systems, _grades(table, ASPECTS)
    )


def small(name: str) -> dict[str, Rated]:
    """For each small corpus, a blind reading of "dev" or "test" rewrites.

    A rewrite that was called failed has `failed` among its systems.
    """
    table, found = _columns(OURS / f"small-{name}.csv", ","), {}
    for corpus in dict.fromkeys(table["corpus"]):
        chosen = [own == corpus for own in table["corpus"]]
        own = {key: list(itertools.compress(cells, chosen)) for key, cells in table.items()}
        texts = own["source"], own["output"], own["target"], [s.split() for s in own["systems"]]
        found[corpus] = Rated(corpus, *texts, _grades(own, ASPECTS))
    return found


def second_reading() -> np.ndarray:
    """Another reader's grades of the dev rewrites: NaN for those that were read once."""
    return _grades(_columns(OURS / "yelp-dev.csv", ","), [f"second_{name}" for name in ASPECTS])


def shares(rated: Rated) -> dict[str, Any]:
    """For each system, the percentage of usable rewrites, and of good grades, with intervals."""
    good = dict(zip(ASPECTS, (rated.grades >= rated.good).T, strict=True)) | {
        "usable": rated.usable
    }
    return {
        system: summarise(
            {name: mean_of(100.0 * own[rows]) for name, own in good.items()},
            np.array(rated.targets)[rows].tolist(),
        )
        | {"sentences": int(rows.sum())}
        for system, rows in rated.by_system().items()
    }


def _li(path: Path) -> Rated:
    table = _columns(path)
    systems = [names.split("+") for names in table["systems"]]
    grades = _grades(table, ("target_sentiment", "content", "grammar"))
    return Rated("yelp", table["source"], table["output"], table["target_style"], systems, grades)


def _mir(path: Path) -> Rated:
    """Its grades are means over raters. Three of its systems lack fluency, and are left out."""
    table, scales = _columns(path), ("style_intensity", "content", "naturalness_output")
    graded = np.isfinite(_grades(table, scales)).all(1)
    table = {name: list(itertools.compress(cells, graded)) for name, cells in table.items()}
    targets = [POLARITIES[1 - int(label)] for label in table["source_label"]]
    grades = _grades(table, scales)
    systems = [[name] for name in table["system"]]
    return Rated("yelp", table["source"], table["output"], targets, systems, grades, 3.5)


def _dale(path: Path) -> Rated:
    """Each rewrite's grades, of 0, 0.5 or 1, are averaged over its raters."""
    table, rewrites = _columns(path), defaultdict(list)
    keys = zip(table["source"], table["output"], table["system"], strict=True)
    for key, grades in zip(keys, _grades(table, ASPECTS), strict=True):
        rewrites[key].append(grades)
    sources, outputs, systems = zip(*rewrites, strict=True)
    means = np.array([np.mean(own, 0) for own in rewrites.values()])
    return Rated(
        "paradetox", sources, outputs, ["neutral"] * len(means), [[s] for s in systems], means, 0.75
    )


# By their places in the data directory.
PUBLIC: dict[str, tuple[str, Callable[[Path], Rated]]] = {
    "human-ratings/yelp.tsv": ("Li et al. (2018), crowd ratings of Yelp rewrites", _li),
    "human-ratings/mir2019_yelp.tsv": ("Mir et al. (2019), crowd ratings of Yelp rewrites", _mir),
    "human-ratings/dale2021_detox.tsv": (
        "Dale et al. (2021), ratings of detoxified comments",
        _dale,
    ),
}


def public(path: Path, read: Callable[[Path], Rated]) -> Rated:
    try:
        return read(path)
    except (KeyError, ValueError) as error:
        raise DisentextError(f"{path} lacks a column, or has a broken row: {error}") from error


def _columns(path: Path, separator: str = "\t") -> dict[str, Sequence[str]]:
    quoting: Any = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    head, *rows = filter(None, csv.reader(read_lines(path), delimiter=separator, quoting=quoting))
    return dict(zip(head, zip(*rows, strict=True), strict=True))


def _grades(table: Mapping[str, Sequence[str]], names: Sequence[str]) -> np.ndarray:
    return np.array([[float(cell or "nan") for cell in table[name]] for name in names]).T
