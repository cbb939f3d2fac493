"""ParaDetox (Logacheva et al. 2022): toxic comments, with neutral rewrites by crowd workers.

It is published as one parallel table. Here each toxic sentence goes to one split, and in train and
dev it gives either itself or its first rewrite, so that no method ever sees a pair.
"""

import csv
from collections.abc import Iterator
from pathlib import Path

from disentext.datamodules import pins
from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import fetch, git_blob_id, is_published
from disentext.datamodules.rows import Notes, Row, Source
from disentext.datamodules.text.lines import read_lines
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.files import digest

HELD_OUT = 1000  # Toxic sentences for test, and as many for dev.


def source(config: DataConfig) -> Source:
    """ParaDetox, split and unpaired. Its table is downloaded if it is missing."""
    (path,) = fetch([pins.PARADETOX])

    def rows(notes: Notes) -> Iterator[Row]:
        notes.remarks.append("this corpus holds offensive text, and a model of it can write some")
        for place, (toxic, rewrites) in enumerate(pairs(path)):
            if place < HELD_OUT:  # Only the way from toxic to neutral is tested.
                yield Row("test", "toxic", toxic)
            else:
                split = "dev" if place < 2 * HELD_OUT else "train"
                yield (
                    Row(split, "neutral", rewrites[0]) if place % 2 else Row(split, "toxic", toxic)
                )

    return Source(
        "paradetox",
        "ParaDetox" if is_published(path, pins.PARADETOX) else "ParaDetox stand-in",
        [git_blob_id(path), HELD_OUT],
        rows,
        lambda: [rewrites for _, rewrites in pairs(path)[:HELD_OUT]],
        max_length=30,
    )


def pairs(path: Path, tokenised: bool = True) -> list[tuple[str, list[str]]]:
    """Each distinct toxic sentence with all its rewrites, in a fixed random order."""
    _, *table = csv.reader((f"{line}\n" for line in read_lines(path)), delimiter="\t")
    rewrites: dict[str, tuple[str, list[str]]] = {}
    for cells in filter(None, table):
        key, *neutral = tokens = [" ".join(Tokenizer().tokenize(cell)) for cell in cells]
        if key and any(neutral):
            toxic, *neutral = tokens if tokenised else map(str.strip, cells)
            rewrites.setdefault(key, (toxic, []))[1].extend(filter(None, neutral))
    return [rewrites[key] for key in sorted(rewrites, key=digest)]
