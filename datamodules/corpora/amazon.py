"""Amazon reviews (He and McAuley 2016), as prepared by Fu et al. (2018)."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from disentext.datamodules import pins
from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import fetch, git_blob_id, is_published
from disentext.datamodules.rows import POLARITIES, Notes, Row, Source
from disentext.datamodules.text.lines import read_lines
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.errors import DisentextError

TOKENIZER = Tokenizer("amazon")


def source(config: DataConfig) -> Source:
    """Amazon, with the test set that `config` chooses. Missing files are downloaded."""
    files, rewrites = fetch(pins.AMAZON), fetch(pins.AMAZON_REFERENCES)
    referenced = config.test_set == "references"

    def rows(notes: Notes) -> Iterator[Row]:
        test = [row for row, _ in _referenced(rewrites)]
        # Li et al. drew their test set from their own split of these reviews. Its sentences are
        # kept out of training with either test set, so that one model serves both.
        held_out = {row.text for row in test}
        for row in _labelled("train", files[0:2], notes):
            if row.text in held_out:
                notes.skip("a sentence of the test set", str(files[0]))
            else:
                yield row
        yield from _labelled("dev", files[2:4], notes)
        if not referenced:
            test = sorted(_labelled("test", files[4:6], notes), key=lambda row: row.style)
        yield from test

    return Source(
        "amazon",
        "Amazon" if all(map(is_published, files[:2], pins.AMAZON)) else "Amazon stand-in",
        [git_blob_id(path) for path in files + rewrites],
        rows,
        (lambda: [[rewrite] for _, rewrite in _referenced(rewrites)]) if referenced else None,
        TOKENIZER,
        opinion_lexicon=True,
        clean_dev=True,
        max_vocabulary=30_000,
        max_length=20,
    )


def _labelled(split: str, files: list[Path], notes: Notes) -> Iterator[Row]:
    sentences, labels = files
    for number, (line, label) in enumerate(zip_longest(*map(read_lines, files)), 1):
        if line is None or label is None or label.strip() not in ("0", "1"):
            raise DisentextError(
                f"{labels}, line {number}: it must have a 0 or a 1 for each line of {sentences}"
            )
        if text := " ".join(line.split()):
            yield Row(split, POLARITIES[int(label)], text)
        else:
            notes.skip("no text", f"{sentences}, line {number}")


def _referenced(files: list[Path]) -> Iterator[tuple[Row, str]]:
    """Li et al.'s (2018) test sentences with their rewrites, which were published as typed."""
    for style, path in zip(POLARITIES, files, strict=True):
        for number, line in enumerate(read_lines(path), 1):
            sentence, tab, rewrite = line.partition("\t")
            if not (tab and sentence.strip()):
                raise DisentextError(
                    f"{path}, line {number}: it must have a sentence, a tab and a rewrite"
                )
            row = Row("test", style, " ".join(sentence.split()))
            yield row, " ".join(TOKENIZER.tokenize(rewrite))
