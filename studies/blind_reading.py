"""`make study-reading`: rewrite held-out texts with all defaults, for a blind reading.

With corpora named, it trains on each and writes a shuffled sheet of its rewrites and the human
ones. A reader grades a copy that lacks `systems` and `status`. With none named, it makes the table
of the graded sheets in `grades/defaults-test.csv`.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd

import disentext
from disentext.errors import DisentextError
from disentext.evaluation.ratings import ASPECTS, USABLE
from disentext.experiments.reports.table import Cell, Table
from disentext.experiments.runs.directory import Run
from disentext.files import digest, write_csv
from studies.small_corpora import ALL, RUNS, saved

GRADES, OUT = Path(__file__).with_name("grades") / "defaults-test.csv", Path("results/reading")
LINES = 50


def write_sheet(name: str, folder: Path) -> None:
    """Train on a corpus, and rewrite its first test lines."""
    corpus, out, written = ALL[name](), folder / name, dict[tuple[str, str], Any]()
    model = disentext.train(saved(name, folder) if corpus.rows else name.lower(), out=out)
    lines, began = corpus.held_out["test"][:LINES], time.process_time()
    for target in sorted({line.target for line in lines}):
        sources = [line.source for line in lines if line.target == target]
        written |= {(new.source, target): new for new in model.rewrite(sources, target)}
    seconds = (time.process_time() - began) / len(lines)
    ours = [
        (*line[:2], written[line[:2]].rewrite, model.method, written[line[:2]].status)
        for line in lines
    ]
    humans = [(*line[:2], line.references[0], "human", "") for line in lines]
    sheet = [(name, *row) for row in sorted(ours + humans, key=digest)]
    head = "corpus", "source", "target", "output", "systems", "status"
    write_csv(folder / f"{name}-sheet.csv", [head, *sheet])
    training = Run(out).metrics["processor_seconds"]
    print(f"{name}: {training:.0f} s of a core to train, and {seconds:.1f} s for a line")


def table() -> Table:
    """The shares of usable rewrites, by corpus."""
    graded, rows = pd.read_csv(GRADES, keep_default_na=False), list[list[Cell]]()
    good = 100.0 * (graded[list(ASPECTS)] >= USABLE)
    graded["usable"] = good.min(axis=1)
    for name, sheet in graded.groupby("corpus", sort=False):
        humans, ours = sheet[sheet.systems == "human"], sheet[sheet.systems != "human"]
        called = ours[ours.status == "rewritten"].usable.mean()
        shares = humans.usable.mean(), ours.usable.mean(), *good.loc[ours.index].mean(), called
        rows.append([str(name), len(ours), *shares, 100 * (ours.status == "failed").mean()])
    columns = (
        "Corpus",
        "Texts",
        "Human",
        "Usable",
        *map(str.title, ASPECTS),
        "Of rewritten",
        "Failed",
    )
    note = (
        "Model-labelled percentages of grades of 4 or 5, from shuffled sheets without names. A "
        "usable rewrite has all three, and a failed line was read as its source. Human is the "
        "usable share of the human rewrites, and Of rewritten that of the lines which were called "
        "so. A share is good to about ±13. cpu profile; seed 0."
    )
    title = "A blind reading, with all defaults"
    return Table(title, columns, rows, [note], dict.fromkeys(columns, 0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make study-reading", description=__doc__)
    parser.add_argument("corpora", nargs="*", metavar="CORPUS", help=", ".join(ALL))
    parser.add_argument("--runs", type=Path, default=RUNS)
    args = parser.parse_args()
    try:
        for name in args.corpora:
            write_sheet(name, args.runs)
    except DisentextError as error:
        sys.exit(str(error))
    if not args.corpora:
        (made := table()).save(OUT)
        print(made.text())
