"""What every kind of source is reduced to: a stream of labelled, tokenised sentences."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from disentext.datamodules.text.tokenizer import Tokenizer

SPLITS = ("train", "dev", "test")
POLARITIES = ("negative", "positive")


_SPLIT_NAMES = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
} | dict.fromkeys(("dev", "val", "valid", "validation"), "dev")


def split_named(name: str) -> str:
    """The split that a file, sheet or cell of this name stands for, or an empty string."""
    return _SPLIT_NAMES.get(name.strip().lower(), "")


class Row(NamedTuple):
    split: str
    style: str
    text: str


@dataclass
class Notes:
    """What a reader decided and what it left out, for the user to check."""

    columns: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    first_skipped: dict[str, str] = field(default_factory=dict)

    def skip(self, cause: str, where: str) -> None:
        self.skipped[cause] += 1
        self.first_skipped.setdefault(cause, where)

    def lines(self) -> Iterator[str]:
        yield from self.remarks
        for cause, count in self.skipped.items():
            yield f"skipped {count:,} row(s) with {cause} (first: {self.first_skipped[cause]})"


@dataclass(frozen=True)
class Source:
    """A corpus that has been found but not yet read, with its default limits."""

    name: str
    title: str
    identity: Any  # JSON that changes whenever the rows would.
    rows: Callable[[Notes], Iterator[Row]]
    references: Callable[[], list[list[str]]] | None = None
    tokenizer: Tokenizer = field(default_factory=Tokenizer)
    opinion_lexicon: bool = False
    clean_dev: bool = False  # Whether dev loses its test sentences. A user's splits stay as given.
    min_count: int = 2
    max_vocabulary: int = 20_000
    max_length: int = 50

    def description(self, training_sentences: int) -> str:
        return f"{self.title}, {training_sentences:,} training sentences"
