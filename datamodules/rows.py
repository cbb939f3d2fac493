"""What every kind of source is reduced to: a stream of labelled, tokenised sentences."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from disentext.datamodules.text.lines import encoding_of
from disentext.datamodules.text.tokenizer import Tokenizer

SPLITS = ("train", "dev", "test")
POLARITIES = ("negative", "positive")
BETWEEN_LABELS = "\t"  # In the style of a row with several attributes. A missing label is empty.
NO_REWRITE = "a missing rewrite"  # Unlike other causes for skipping, it leaves the rest of its row.


SPLIT_NAMES = (
    dict.fromkeys(("train", "training"), "train")
    | dict.fromkeys(("dev", "development", "tune", "val", "valid", "validation"), "dev")
    | dict.fromkeys(("test", "testing"), "test")
)


def split_named(name: str) -> str:
    """The split that a file, sheet or cell of this name stands for, or an empty string."""
    return SPLIT_NAMES.get(name.strip().lower(), "")


class Row(NamedTuple):
    """A tokenised sentence, with its split and its style."""

    split: str
    style: str
    text: str
    pair: int = 0  # Rows with the same number, above 0, are rewrites of one another.
    raw: str = ""  # The sentence as it was written, if `text` is not that.
    group: int = 0  # Rows with the same number, above 0, stay on one side of a split.


@dataclass
class Notes:
    """What a reader decided and what it left out, for the user to check."""

    language: str | None = None
    columns: dict[str, str] = field(default_factory=dict)
    attributes: list[str] = field(default_factory=list)  # Their names, if there are several.
    other_columns: list[str] = field(default_factory=list)  # They could be attributes too.
    # The encodings, separators and layouts that the files were taken to have.
    taken: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    unseen: list[Row] = field(default_factory=list)  # Of the styles that are held out.
    remarks: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    first_skipped: dict[str, str] = field(default_factory=dict)

    def take(self, kind: str, value: str) -> None:
        """Record an encoding, separator or layout that a file was taken to have."""
        if value not in self.taken[kind]:
            self.taken[kind].append(value)

    def encoding(self, path: Path, named: str | None) -> str:
        """The encoding that the user has `named`, or else the one that the file seems to have."""
        self.take("encoding", encoding := named or encoding_of(path))
        if not (named or encoding.startswith("utf")):
            self.remark_once(
                f"took the encoding to be {encoding}; if not, use --encoding", str(path)
            )
        return encoding

    def remark_once(self, remark: str, where: str) -> None:
        """Tell the user something, unless it has been said of another place already."""
        if not any(made.startswith(remark) for made in self.remarks):
            self.remarks.append(f"{remark} (first: {where})")

    def skip(self, cause: str, where: str) -> None:
        """Count a row that is left out."""
        self.skipped[cause] += 1
        self.first_skipped.setdefault(cause, where)

    def lines(self) -> Iterator[str]:
        """The remarks, and then a line for each cause of skipped rows."""
        yield from self.remarks
        for cause, count in self.skipped.items():
            what = "missing rewrite(s)" if cause == NO_REWRITE else f"row(s) with {cause}"
            yield f"skipped {count:,} {what} (first: {self.first_skipped[cause]})"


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
    clean_dev: bool = True  # Whether dev loses its test sentences.
    as_rewriting: bool = False  # Whether it hides markup and keeps addresses whole.
    min_count: int = 2
    max_vocabulary: int = 20_000
    max_length: int = 50

    def description(self, training_sentences: int) -> str:
        """How tables and reports name the corpus."""
        return f"{self.title}, {training_sentences:,} training sentences"
