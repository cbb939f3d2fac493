"""The papers' corpora of negative and positive reviews: Yelp and Amazon."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from disentext.datamodules import pins
from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import fetch, find, git_blob_id, is_published
from disentext.datamodules.rows import POLARITIES, SPLITS, Notes, Row, Source
from disentext.datamodules.text.lines import read_lines
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.errors import DisentextError

AMAZON_TOKENIZER = Tokenizer("amazon")


def yelp(config: DataConfig) -> Source:
    """Yelp as Shen et al. (2017) prepared it, with Li et al.'s (2018) test set or their own."""
    files = fetch(pins.YELP)
    published = all(map(is_published, files[:2], pins.YELP))
    if config.test_set == "paper":
        files, rewrites = files + _yelp_paper_test(files[0], published), []
    else:
        files, rewrites = files + _yelp_referenced_test(), fetch(pins.YELP_REFERENCES)

    def rows(notes: Notes) -> Iterator[Row]:
        for index, path in enumerate(files):
            for number, line in enumerate(read_lines(path), 1):
                if text := " ".join(line.split()):
                    yield Row(SPLITS[index // 2], POLARITIES[index % 2], text)
                else:
                    notes.skip("no text", f"{path}, line {number}")

    def references() -> list[list[str]]:
        negative, positive = files[4:]
        return _references(negative, rewrites[0::2]) + _references(positive, rewrites[1::2])

    return Source(
        "yelp",
        "Yelp" if published else "Yelp stand-in",
        [git_blob_id(path) for path in files + rewrites],
        rows,
        references if rewrites else None,
        Tokenizer("yelp"),
        opinion_lexicon=True,
        min_count=1,
        max_vocabulary=10_000,
        max_length=15,
    )


def _yelp_paper_test(train: Path, published: bool) -> list[Path]:
    if not published:
        raise DisentextError(
            f"the papers' test set goes with the full Yelp corpus, and {train} is a stand-in; "
            "use the test set 'references', or set DISENTEXT_DATA to an empty folder"
        )
    files = fetch(pins.YELP_PAPER_TEST)
    for path, pin in zip(files, pins.YELP_PAPER_TEST, strict=True):
        if not is_published(path, pin):
            raise DisentextError(f"{path} is not the papers' test set; move it away to get that")
    return files


def _yelp_referenced_test() -> list[Path]:
    """Li et al. and Shen et al. both call their test files `sentiment.test.*`."""
    pairs = [(path, pin) for pin in pins.YELP_PAPER_TEST if (path := find(pin.name))]
    if len(pairs) == 2 and not any(is_published(*pair) for pair in pairs):
        return [path for path, _ in pairs]
    return fetch(pins.YELP_TEST)


def _references(test: Path, rewrites: list[Path]) -> list[list[str]]:
    """Each test sentence's human rewrites, from files that match it line for line."""
    size = sum(1 for line in read_lines(test) if line.strip())
    columns = [[" ".join(line.split()) for line in read_lines(path)] for path in rewrites]
    for path, column in zip(rewrites, columns, strict=True):
        if len(column) != size:
            raise DisentextError(
                f"{path} has {len(column):,} lines and {test} has {size:,}; they must match"
            )
    return [list(row) for row in zip(*columns, strict=True)]


def amazon(config: DataConfig) -> Source:
    """Amazon (He and McAuley 2016) as Fu et al. (2018) prepared it, with either test set."""
    files, rewrites = fetch(pins.AMAZON), fetch(pins.AMAZON_REFERENCES)
    referenced = config.test_set == "references"

    def rows(notes: Notes) -> Iterator[Row]:
        test = [row for row, _ in _amazon_test(rewrites)]
        # Li et al. drew their test set from their own split of these reviews. Its sentences are
        # kept out of training with either test set, so that one model serves both.
        held_out = {row.text for row in test}
        for row in _amazon_rows("train", files[0:2], notes):
            if row.text in held_out:
                notes.skip("a sentence of the test set", str(files[0]))
            else:
                yield row
        yield from _amazon_rows("dev", files[2:4], notes)
        if not referenced:
            test = sorted(_amazon_rows("test", files[4:6], notes), key=lambda row: row.style)
        yield from test

    return Source(
        "amazon",
        "Amazon" if all(map(is_published, files[:2], pins.AMAZON)) else "Amazon stand-in",
        [git_blob_id(path) for path in files + rewrites],
        rows,
        (lambda: [[rewrite] for _, rewrite in _amazon_test(rewrites)]) if referenced else None,
        AMAZON_TOKENIZER,
        opinion_lexicon=True,
        max_vocabulary=30_000,
        max_length=20,
    )


def _amazon_rows(split: str, files: list[Path], notes: Notes) -> Iterator[Row]:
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


def _amazon_test(files: list[Path]) -> Iterator[tuple[Row, str]]:
    """Li et al.'s (2018) test sentences with their rewrites, which were published as typed."""
    for style, path in zip(POLARITIES, files, strict=True):
        for number, line in enumerate(read_lines(path), 1):
            sentence, tab, rewrite = line.partition("\t")
            if not (tab and sentence.strip()):
                raise DisentextError(
                    f"{path}, line {number}: it must have a sentence, a tab and a rewrite"
                )
            row = Row("test", style, " ".join(sentence.split()))
            yield row, " ".join(AMAZON_TOKENIZER.tokenize(rewrite))
