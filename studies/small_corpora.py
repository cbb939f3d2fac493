"""`make study-small-corpora`: methods on a corpus as small as a user's, against a copy.

Two parallel corpora are made into what a user would have: 4,000 sentences of each style, none the
rewrite of another, and eight example pairs. The rewrites of held-out sentences are then scored
as `disentext score --pairs` scores them.
"""

import argparse
import csv
import sys
from pathlib import Path
from typing import Any, NamedTuple

import disentext
from disentext.datamodules import download, pins
from disentext.datamodules.corpora import paradetox
from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError
from disentext.experiments.reports.table import Cell, Table, estimate
from disentext.experiments.scoring.pairs import Pairs
from disentext.experiments.scoring.score import score
from disentext.experiments.training import machine
from disentext.files import digest, write_csv, write_text

EACH, EXAMPLES, HELD_OUT = 4000, 8, paradetox.HELD_OUT
PRETRAINED = ["prompt", "idel-pretrained"]  # The methods that take examples.
COLUMNS = {"acc": "ACC", "self_bleu": "self-BLEU", "ref_bleu": "ref-BLEU"}


class Parallel(NamedTuple):
    styles: tuple[str, str]  # Of the sources, and of their rewrites.
    pairs: list[tuple[str, list[str]]]  # Test, then dev, then the rest.


def detoxified() -> Parallel:
    return Parallel(("toxic", "neutral"), paradetox.pairs(*download.fetch([pins.PARADETOX])))


def bible() -> Parallel:
    lines = read_lines(download.require("bible/verses.tsv"))
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    verses = {row["KJV"]: [row["BBE"]] for row in rows}
    return Parallel(("archaic", "plain"), sorted(verses.items(), key=digest))


CORPORA = {"ParaDetox": detoxified, "Bible": bible}


def study(name: str, method: str, split: str, size: int, folder: Path) -> dict[str, Any]:
    (origin, target), pairs = CORPORA[name]()
    held_out, rest = pairs[HELD_OUT * (split == "dev") :][:size], pairs[2 * HELD_OUT :]
    rows = [(text, origin) for text, _ in rest[:EACH]]
    rows += [(rewrites[0], target) for _, rewrites in rest[EACH : 2 * EACH]]
    write_csv(corpus := folder / f"{name}.csv", [("text", "label"), *rows])
    examples = [[text, rewrites[0], target] for text, rewrites in rest[2 * EACH :][:EXAMPLES]]
    settings = {"loss.examples": examples} if method in PRETRAINED else {}
    model = disentext.train(
        corpus, method=method, profile="cpu", out=folder / name / method, settings=settings
    )

    sources, references = (list(side) for side in zip(*held_out, strict=True))
    outputs: Any = model.transfer(sources, target)
    scored = Pairs(sources, outputs, [target] * len(sources), references, [name] * len(sources))
    return score(corpus, scored, per_sentence=folder / name / f"{method}-{split}.csv")


def table(methods: list[str], split: str, size: int, folder: Path) -> Table:
    rows: list[list[Cell]] = []
    for name in CORPORA:
        results = {method: study(name, method, split, size, folder) for method in methods}
        results["copy the input"] = results[methods[0]]["reference_rows"]["copy"]
        rows += [
            [name, system, *(estimate(own, key) for key in COLUMNS)]
            for system, own in results.items()
        ]
    note = (
        f"{size} {split} sentences of each, at the default strength, with 95% intervals. "
        f"cpu profile; seed 0; {machine.describe()}."
    )
    return Table(
        f"{EACH:,} unpaired sentences of each style",
        ["Corpus", "System", *COLUMNS.values()],
        rows,
        [note],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make study-small-corpora", description=__doc__)
    parser.add_argument("--methods", nargs="+", default=PRETRAINED)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--sentences", type=int, default=200, help=f"at most {HELD_OUT}")
    parser.add_argument("--runs", type=Path, default=Path("runs/small-corpora"))
    parser.add_argument("--out", type=Path, default=Path("runs/results/small-corpora.md"))
    args = parser.parse_args()
    try:
        made = table(args.methods, args.split, min(args.sentences, HELD_OUT), args.runs)
    except DisentextError as error:
        sys.exit(str(error))
    write_text(args.out, made.markdown())
    print(made.text())
