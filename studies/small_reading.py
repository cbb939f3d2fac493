"""`make study-small-reading`: the blind reading of the small corpora, and `quality` beside it."""

import sys
from pathlib import Path

import numpy as np

from disentext.errors import DisentextError
from disentext.evaluation import quality
from disentext.evaluation.ratings import ASPECTS, USABLE, auc
from disentext.experiments.reports.table import Cell, Table, estimate
from disentext.experiments.scoring import rated
from disentext.experiments.scoring.outputs import open_corpus
from disentext.files import read_json, write_text
from studies.small_corpora import CORPORA, graded_signals, saved

OUT = Path("results/small-reading.md")
COLUMNS = "Text", "System", "Lines", "Usable", *map(str.title, ASPECTS), "Caught", "Quality", "AUC"


def small_grades(split: str) -> dict[str, rated.Rated]:
    """For each small corpus, the blind reading of its "dev" or "test" rewrites.

    A rewrite that was called failed has `failed` among its systems.
    """
    table = rated.read_table(Path(__file__).with_name("grades") / f"small-{split}.csv")
    return {
        str(name): rated.Rated.of(str(name), rows)
        for name, rows in table.groupby("corpus", sort=False)
    }


def rows_of(name: str, graded: rated.Rated) -> list[list[Cell]]:
    """A row for each system on one text."""
    systems, shares, scores = graded.by_system(), graded.shares(), None
    failed, old_style = systems.pop("failed", None), graded.grades[:, 0] < USABLE
    if name in CORPORA:
        weights = read_json(quality.WEIGHTS)[open_corpus(saved(name)).meaning]["weights"]
        scores = quality.predict(graded_signals(name, graded), weights)["quality"]
    rows: list[list[Cell]] = []
    for system, written in systems.items():
        flags = failed is not None and (failed & written).any()
        rows.append(
            [
                name,
                system,
                int(written.sum()),
                estimate(shares[system], "usable"),
                *map(shares[system].get, ASPECTS),
                100 * float(np.mean(failed[written & old_style])) if flags else None,  # type: ignore[index]
                None if scores is None else 100 * float(scores[written].mean()),
                None if scores is None or rows else auc(scores, graded.usable),
            ]
        )
    return rows


def table() -> Table:
    """The blind reading of the test rewrites."""
    rows = [row for both in small_grades("test").items() for row in rows_of(*both)]
    note = (
        "Model-labelled percentages of grades of 4 or 5, from shuffled sheets without names. "
        "A usable rewrite has all three, and a failed line was read as its source. Caught is the "
        "percentage of the lines with a style under 4 that were called failed. AUC is how well "
        "Quality finds a text's usable rewrites. cpu profile; seed 0."
    )
    digits = dict.fromkeys(COLUMNS, 0) | {"AUC": 2}
    return Table("A blind reading, with all defaults", COLUMNS, rows, [note], digits)


if __name__ == "__main__":
    try:
        write_text(OUT, (made := table()).markdown())
    except DisentextError as error:
        sys.exit(str(error))
    print(made.text())
