"""Yelp reviews, as prepared by Shen et al. (2017), with Li et al.'s (2018) test set."""

from collections.abc import Iterator
from pathlib import Path

from disentext.datamodules import pins
from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import fetch, find, git_blob_id, is_published
from disentext.datamodules.rows import POLARITIES, SPLITS, Notes, Row, Source
from disentext.datamodules.text.lines import read_lines
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.errors import DisentextError


def source(config: DataConfig) -> Source:
    """Yelp, with the test set that `config` chooses. Missing files are downloaded."""
    files = fetch(pins.YELP)
    published = all(map(is_published, files[:2], pins.YELP))
    if config.test_set == "paper":
        files, rewrites = files + _paper_test(files[0], published), []
    else:
        files, rewrites = files + _referenced_test(), fetch(pins.YELP_REFERENCES)

    def rows(notes: Notes) -> Iterator[Row]:
        for index, path in enumerate(files):
            for number, line in enumerate(read_lines(path), 1):
                if text := " ".join(line.split()):
                    yield Row(SPLITS[index // 2], POLARITIES[index % 2], text)
                else:
                    notes.skip("no text", f"{path}, line {number}")

    def references() -> list[list[str]]:
        return [row for label in (0, 1) for row in _aligned(files[4 + label], rewrites[label::2])]

    return Source(
        "yelp",
        "Yelp" if published else "Yelp stand-in",
        [git_blob_id(path) for path in files + rewrites],
        rows,
        references if rewrites else None,
        Tokenizer("yelp"),
        opinion_lexicon=True,
        clean_dev=True,
        min_count=1,
        max_vocabulary=10_000,
        max_length=15,
    )


def _paper_test(train: Path, published: bool) -> list[Path]:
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


def _referenced_test() -> list[Path]:
    """Li et al. and Shen et al. both call their test files `sentiment.test.*`."""
    pairs = [(path, pin) for pin in pins.YELP_PAPER_TEST if (path := find(pin.name))]
    if len(pairs) == 2 and not any(is_published(*pair) for pair in pairs):
        return [path for path, _ in pairs]
    return fetch(pins.YELP_TEST)


def _aligned(test: Path, rewrites: list[Path]) -> list[list[str]]:
    """Each test sentence's human rewrites, from files that match it line for line."""
    size = sum(1 for line in read_lines(test) if line.strip())
    columns = [[" ".join(line.split()) for line in read_lines(path)] for path in rewrites]
    for path, column in zip(rewrites, columns, strict=True):
        if len(column) != size:
            raise DisentextError(
                f"{path} has {len(column):,} lines and {test} has {size:,}; they must match"
            )
    return [list(row) for row in zip(*columns, strict=True)]
