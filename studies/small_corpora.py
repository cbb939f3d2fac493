"""`make study-small-corpora`: all defaults, on corpora as small as a user's.

Three corpora are made into what a user would have: a table of 4,000 sentences, none the rewrite
of another, and no examples. Held-out sentences are rewritten and scored. With their human rewrites
they also go on a shuffled sheet, for a blind reading.
"""

import argparse
import csv
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import disentext
from disentext.datamodules import download, pins
from disentext.datamodules.corpora import paradetox
from disentext.datamodules.text.edits import plain
from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError
from disentext.evaluation.quality import Signals
from disentext.experiments.reports.table import Cell, Table, estimate
from disentext.experiments.runs.directory import Run
from disentext.experiments.scoring.outputs import build_evaluator, open_corpus
from disentext.experiments.scoring.pairs import Pairs
from disentext.experiments.scoring.rated import Rated
from disentext.experiments.scoring.score import score
from disentext.experiments.training import machine
from disentext.files import digest, write_csv, write_text

EACH, HELD_OUT = 2000, paradetox.HELD_OUT
RUNS = Path("runs/small-corpora")
COLUMNS = {"acc": "ACC", "self_bleu": "self-BLEU", "ref_bleu": "ref-BLEU"}


class Line(NamedTuple):
    """A held-out sentence, the style that it is asked for, and its human rewrites."""

    source: str
    target: str
    references: list[str]


class Small(NamedTuple):
    """A corpus as a user would have it, and its held-out lines by split."""

    rows: list[tuple[str, str]]  # Each sentence with its label.
    held_out: dict[str, list[Line]]


def _unpaired(origin: str, target: str, pairs: list[tuple[str, list[str]]]) -> Small:
    lines, rest = [Line(old, target, new) for old, new in pairs], pairs[2 * HELD_OUT :]
    rows = [(old, origin) for old, _ in rest[:EACH]]
    rows += [(new[0], target) for _, new in rest[EACH : 2 * EACH]]
    return Small(rows, {"test": lines[:HELD_OUT], "dev": lines[HELD_OUT : 2 * HELD_OUT]})


def detoxified() -> Small:
    """From ParaDetox: toxic comments and neutral ones."""
    (file,) = download.fetch([pins.PARADETOX])
    return _unpaired("toxic", "neutral", paradetox.pairs(file, tokenised=False))


def bible() -> Small:
    """Verses in archaic English and in plain English."""
    lines = read_lines(download.require("bible/verses.tsv"))
    rows = csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    verses = {row["KJV"]: [row["BBE"]] for row in rows}
    return _unpaired("archaic", "plain", sorted(verses.items(), key=digest))


def reviews() -> Small:
    """From Yelp: bad reviews and good ones, as natural text."""
    yelp, names = open_corpus("yelp"), ["bad", "good"]

    def spelt(text: str) -> str:
        return plain(yelp.tokenize(text).split(), yelp.tokenizer)

    def lines(split: Any) -> list[Line]:
        columns = split.texts(), split.targets, split.references or [[]] * len(split)
        held_out = (
            Line(spelt(a), names[k], [*map(spelt, b)]) for a, k, b in zip(*columns, strict=True)
        )
        return sorted(held_out, key=digest)

    texts, chosen = yelp.train.texts(), yelp.sample(yelp.train, 2 * EACH)
    rows = [(spelt(texts[row]), names[yelp.train.labels[row]]) for row in chosen]
    return Small(rows, {"test": lines(yelp.test), "dev": lines(yelp.dev)})


CORPORA = {"ParaDetox": detoxified, "Bible": bible, "Yelp": reviews}


def saved(name: str, folder: Path = RUNS) -> Path:
    """Write one of the corpora as a CSV file, and give its path."""
    write_csv(file := folder / f"{name}.csv", [("text", "label"), *CORPORA[name]().rows])
    return file


def graded_signals(name: str, graded: Rated) -> Signals:
    """What `quality` reads from some graded rewrites of a corpus's sentences."""
    corpus = open_corpus(saved(name))
    evaluator, outputs = graded.judged_by(build_evaluator(corpus, pretrained=True), corpus)
    return evaluator.quality_signals(outputs)


def study(name: str, method: str | None, split: str, size: int, folder: Path) -> list[list[Cell]]:
    """The rows of the table."""
    corpus = saved(name, folder)
    lines, out = CORPORA[name]().held_out[split][:size], folder / name / (method or "default")
    model = disentext.train(corpus, method=method, profile="cpu", out=out)

    began, written = time.process_time(), dict[tuple[str, str], Any]()
    for target in sorted({line.target for line in lines}):
        sources = [line.source for line in lines if line.target == target]
        written |= {(new.source, target): new for new in model.rewrite(sources, target)}
    seconds, results = (
        (time.process_time() - began) / len(lines),
        [written[line[:2]] for line in lines],
    )

    pairs = list(zip(lines, results, strict=True))
    sheet = [(*line[:2], new.rewrite, model.method, new.status) for line, new in pairs]
    sheet += [(*line[:2], line.references[0], "human", "") for line in lines if line.references]
    head = "source", "target", "output", "systems", "status"
    write_csv(out.with_name(f"{out.name}-{split}.csv"), [head, *sorted(sheet, key=digest)])

    sources, targets, references = map(list, zip(*lines, strict=True))
    outputs = [new.rewrite for new in results]
    result = score(corpus, Pairs(sources, outputs, targets, references, [name] * len(lines)))
    failed = 100 * sum(new.status == "failed" for new in results) / len(results)
    costs = [failed, seconds, Run(out).metrics["processor_seconds"] / 60]
    copy = result["reference_rows"]["copy"]
    return [
        [name, model.method, *(estimate(result, key) for key in COLUMNS), *costs],
        [name, "copy the input", *(estimate(copy, key) for key in COLUMNS), None, None, None],
    ]


def table(rows: list[list[Cell]], split: str, size: int) -> Table:
    """The rows of all the studies, under their heading."""
    note = (
        f"{size} {split} sentences of each, with all defaults and 95% intervals. Failed is the "
        f"percentage that `transfer` calls so. cpu profile; seed 0; {machine.describe()}."
    )
    columns = [
        "Corpus",
        "System",
        *COLUMNS.values(),
        "Failed",
        "Seconds a sentence",
        "Minutes to train",
    ]
    digits = {"Failed": 0, "Minutes to train": 0}
    return Table(f"After {2 * EACH:,} unpaired sentences", columns, rows, [note], digits)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make study-small-corpora", description=__doc__)
    parser.add_argument("--methods", nargs="+", default=[None], help="default: train's choice")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--sentences", type=int, default=100, help=f"at most {HELD_OUT}")
    parser.add_argument("--runs", type=Path, default=RUNS)
    parser.add_argument("--out", type=Path, default=Path("runs/results/small-corpora.md"))
    args = parser.parse_args()
    sample = args.split, min(args.sentences, HELD_OUT)
    try:
        studies = (
            study(name, method, *sample, args.runs) for name in CORPORA for method in args.methods
        )
        made = table([row for rows in studies for row in rows], *sample)
    except DisentextError as error:
        sys.exit(str(error))
    write_text(args.out, made.markdown())
    print(made.text())
