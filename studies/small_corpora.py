"""Real corpora, made into what a user would have: a small table, and no examples."""

import csv
from pathlib import Path
from typing import Any, NamedTuple

from disentext.datamodules import download, pins
from disentext.datamodules.corpora import paradetox
from disentext.datamodules.text.edits import plain
from disentext.datamodules.text.lines import read_lines
from disentext.evaluation.quality import Signals
from disentext.experiments.scoring.outputs import build_evaluator, open_corpus
from disentext.experiments.scoring.rated import Rated, read_table
from disentext.files import digest, write_csv

EACH, HELD_OUT = 2000, paradetox.HELD_OUT
RUNS = Path("runs/small-corpora")


class Line(NamedTuple):
    """A held-out sentence, the style that it is asked for, and its human rewrites."""

    source: str
    target: str
    references: list[str]


class Small(NamedTuple):
    """A corpus as a user would have it, and its held-out lines by split."""

    rows: list[tuple[str, ...]]  # Of a table. With none, the corpus is a built-in one.
    held_out: dict[str, list[Line]]
    columns: tuple[str, ...] = ("text", "label")


def _unpaired(
    origin: str, target: str, pairs: list[tuple[str, list[str]]], held_out: int = HELD_OUT
) -> Small:
    """No sentence of its table is the rewrite of another."""
    lines, rest = [Line(old, target, new) for old, new in pairs], pairs[2 * held_out :]
    each = min(EACH, len(rest) // 2)
    rows: list[Any] = [(old, origin) for old, _ in rest[:each]]
    rows += [(new[0], target) for _, new in rest[each : 2 * each]]
    return Small(rows, {"test": lines[:held_out], "dev": lines[held_out : 2 * held_out]})


def _records(file: str, quoting: Any = csv.QUOTE_MINIMAL) -> list[dict[str, str]]:
    return list(csv.DictReader(read_lines(download.require(file)), delimiter="\t", quoting=quoting))


def _pairs(file: str, origin: str, target: str) -> list[tuple[str, list[str]]]:
    """A table's pairs that differ, in a fixed random order."""
    pairs = {row[origin]: [row[target]] for row in _records(file) if row[origin] != row[target]}
    return sorted(pairs.items(), key=digest)


def detoxified() -> Small:
    """From ParaDetox: toxic comments and neutral ones."""
    (file,) = download.fetch([pins.PARADETOX])
    return _unpaired("toxic", "neutral", paradetox.pairs(file, tokenised=False))


def bible() -> Small:
    """Verses in archaic English and in plain English."""
    verses = {row["KJV"]: [row["BBE"]] for row in _records("bible/verses.tsv", csv.QUOTE_NONE)}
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
    rows: list[Any] = [(spelt(texts[row]), names[yelp.train.labels[row]]) for row in chosen]
    return Small(rows, {"test": lines(yelp.test), "dev": lines(yelp.dev)})


def reading_levels() -> Small:
    """News sentences at an advanced and at an elementary level, unpaired."""
    pairs = _pairs("reading_levels/pairs.tsv", "advanced", "elementary")
    return _unpaired("advanced", "elementary", pairs, 50)


def german() -> Small:
    """Informal German sentences, each with its formal version."""
    pairs = _pairs("formality_de/pairs.tsv", "informal", "formal")
    lines = [Line(old, "formal", new) for old, new in pairs[:50]]
    return Small([(old, *new) for old, new in pairs[50:]], {"test": lines}, ("informal", "formal"))


def films() -> Small:
    """Whole film reviews, each with an edit that turns its sentiment."""
    rows, columns = _records("imdb_edits/edits.tsv"), ("source", "target", "reference")
    lines = [Line(r["source"], r["target"], [r["reference"]]) for r in rows if r["split"] == "test"]
    table = [tuple(map(row.__getitem__, columns)) for row in rows if row["split"] != "test"]
    return Small(table, {"test": lines}, columns)


def aspects() -> Small:
    """CEBaB's restaurant reviews, each with an edit that turns one of its four aspects."""
    rows = sorted(_records("cebab_edits/test.tsv"), key=digest)
    return Small([], {"test": [Line(r["source"], r["target"], [r["reference"]]) for r in rows]})


CORPORA = {"ParaDetox": detoxified, "Bible": bible, "Yelp": reviews}
# The defaults were set on the dev parts of those and of CEBaB, and never on the last three.
ALL = CORPORA | {
    "CEBaB": aspects,
    "Reading levels": reading_levels,
    "IMDb": films,
    "German": german,
}


def saved(name: str, folder: Path = RUNS) -> Path:
    """Write one of the corpora as a CSV file, and give its path."""
    corpus = ALL[name]()
    write_csv(file := folder / f"{name}.csv", [corpus.columns, *corpus.rows])
    return file


def small_grades(split: str) -> dict[str, Rated]:
    """For each small corpus, the blind reading of its "dev" or "test" rewrites.

    A rewrite that was called failed has `failed` among its systems.
    """
    table = read_table(Path(__file__).with_name("grades") / f"small-{split}.csv")
    return {
        str(name): Rated.of(str(name), rows) for name, rows in table.groupby("corpus", sort=False)
    }


def graded_signals(name: str, graded: Rated) -> Signals:
    """What `quality` reads from some graded rewrites of a corpus's sentences."""
    corpus = open_corpus(saved(name))
    evaluator, outputs = graded.judged_by(build_evaluator(corpus, pretrained=True), corpus)
    return evaluator.quality_signals(outputs)
