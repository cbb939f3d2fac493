"""A prepared corpus: sentences as memory-mapped word ids."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, permutations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from disentext.backbone.salience import word_counts
from disentext.datamodules import download
from disentext.datamodules.rows import Source, is_sentiment
from disentext.datamodules.text import facts, lexicon
from disentext.datamodules.text.sentences import all_tokens
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.files import read_json

if TYPE_CHECKING:  # They need torch, which reading a corpus does not.
    from disentext.evaluation.failures import Yardsticks
    from disentext.evaluation.selection import SelectionClassifier

FORMAT = 4  # Part of the cache key: raise it whenever reading or preparation changes.


class Split:
    """Sentence `i` is `tokens[offsets[i] : offsets[i + 1]]`, in the style `labels[i]`."""

    def __init__(
        self, folder: Path, name: str, styles: int, references: list[list[str]] | None = None
    ) -> None:
        self._folder, self._name, self._styles = folder, name, styles
        # Copy-on-write, because torch warns about arrays that are read-only.
        self.tokens: np.ndarray = np.asarray(np.memmap(folder / f"{name}.tokens", "<i4", "c"))
        self.offsets: np.ndarray = np.fromfile(folder / f"{name}.offsets", "<i8")
        self.labels: np.ndarray = np.fromfile(folder / f"{name}.labels", "<i8")
        self.pairs: np.ndarray = np.fromfile(folder / f"{name}.pairs", "<i8")
        self._references = references

    def __len__(self) -> int:
        return len(self.labels)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process maps the files again instead of receiving a copy."""
        return Split, (self._folder, self._name, self._styles, self._references)

    def rewrites(self) -> Iterator[tuple[int, int]]:
        """In a parallel corpus, the row of each sentence with that of each of its rewrites."""
        for _, rows in groupby(np.flatnonzero(self.pairs).tolist(), self.pairs.__getitem__):
            yield from (
                (a, b) for a, b in permutations(rows, 2) if self.labels[a] != self.labels[b]
            )

    @cached_property
    def references(self) -> list[list[str]] | None:
        """Each sentence's human rewrites in the next style, in which it is scored."""
        if not self.pairs.any():
            return self._references
        from disentext.evaluation.selection import next_style

        targets = next_style(self.labels, self._styles)
        texts, found = self.texts(), [list[str]() for _ in self.labels]
        for source, rewrite in self.rewrites():
            if self.labels[rewrite] == targets[source]:
                found[source].append(texts[rewrite])
        return found

    def texts(self) -> list[str]:
        """The tokenised sentences, with their own words where `tokens` has <unk>."""
        return (self._folder / f"{self._name}.texts").read_bytes().decode().split("\n")[:-1]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Labelled sentences in three splits. A label is an index into `styles`.

    `fingerprint` names the content and its preparation, wherever the files were.
    `train_fingerprint` leaves out the test set. `leaky_fingerprint` is that of the same files with
    their test sentences still in dev, which stored runs may have; it is None if dev held none.
    `report` is what `disentext data` shows.
    """

    name: str
    description: str
    styles: tuple[str, ...]
    fingerprint: str
    train_fingerprint: str
    max_length: int
    tokenizer: Tokenizer
    vocabulary: Vocabulary = field(repr=False)
    train: Split = field(repr=False)
    dev: Split = field(repr=False)
    test: Split = field(repr=False)
    report: dict[str, Any] = field(repr=False)
    opinion_lexicon: bool = field(repr=False)
    as_rewriting: bool = field(repr=False)
    leaky_fingerprint: str | None = field(default=None, repr=False)

    @classmethod
    def open(cls, folder: Path, source: Source) -> "Corpus":
        stored = read_json(folder / "corpus.json")
        train = Split(folder, "train", styles := len(stored["styles"]))
        return cls(
            name=source.name,
            description=source.description(len(train)),
            styles=tuple(stored["styles"]),
            fingerprint=stored["fingerprint"],
            train_fingerprint=stored["train_fingerprint"],
            max_length=stored["max_length"],
            tokenizer=Tokenizer(**stored["tokenizer"], language=stored["report"]["language"]),
            vocabulary=Vocabulary(stored["words"]),
            train=train,
            dev=Split(folder, "dev", styles),
            test=Split(folder, "test", styles, stored["references"]),
            report=stored["report"],
            opinion_lexicon=stored["opinion_lexicon"],
            as_rewriting=source.as_rewriting,
            leaky_fingerprint=stored["leaky_fingerprint"],
        )

    @property
    def meaning(self) -> str:
        """Whether a change of style leaves what a sentence says "kept", or "flipped"."""
        return "flipped" if is_sentiment(self.styles) else "kept"

    @property
    def longest(self) -> int:
        """The most tokens in a sentence as it is trained on."""
        return min(self.report["splits"]["train"]["longest"], self.max_length)

    def tokenize(self, text: str) -> str:
        """Any text, as the corpus's own sentences were."""
        if self.as_rewriting:
            return " ".join(all_tokens(text, self.tokenizer))
        return " ".join(self.tokenizer.tokenize(text))

    def sample(self, split: Split, limit: int | None) -> np.ndarray:
        """A fixed sample of a split's rows, balanced over styles.

        A model loses the words past the longest training sentence, so longer dev sentences would
        only blur the choice of weights. They are left out, though each style keeps its shortest
        quarter. One that is long enough to exhaust memory always goes.
        """
        from disentext.evaluation.selection import balanced_sample

        lengths = np.diff(split.offsets)
        reach = np.full(len(self.styles), self.longest)
        for style in np.unique(split.labels):
            quartile = np.quantile(lengths[split.labels == style], 0.25, method="higher")
            reach[style] = max(self.longest, min(quartile, 4 * self.max_length), lengths.min())
        rows = np.flatnonzero(lengths <= reach[split.labels])
        return rows[balanced_sample(split.labels[rows], limit or len(rows))]

    def dev_sample(self, limit: int) -> tuple[list[str], np.ndarray]:
        """The sentences that validation sees, and their labels."""
        rows, texts = self.sample(self.dev, limit), self.dev.texts()
        return [texts[row] for row in rows], self.dev.labels[rows]

    @cached_property
    def selection_classifier(self) -> "SelectionClassifier":
        from disentext.evaluation.selection import SelectionClassifier

        train = self.train
        return SelectionClassifier.fit_cached(train.texts, train.labels, self.train_fingerprint)

    def yardsticks(self, limit: int) -> "Yardsticks":
        """What copies and real text score on the dev sample."""
        from disentext.evaluation.failures import Yardsticks

        texts, labels = self.dev_sample(limit)
        return Yardsticks.measure(self.selection_classifier, texts, labels, len(self.styles))

    def style_words(self) -> frozenset[str]:
        """Hu and Liu's lexicon for the published corpora; otherwise, words that mark a style."""
        if self.opinion_lexicon:
            return download.opinion_lexicon()
        return lexicon.style_words(self.vocabulary.words, self._counts())

    @cached_property
    def style_marks(self) -> frozenset[str]:
        return facts.style_marks(
            self.vocabulary.words, self._counts(), np.bincount(self.train.labels)
        )

    def stop_words(self) -> frozenset[str]:
        """Punctuation and function words, in the corpus's language."""
        return lexicon.stop_words(self.vocabulary.words, self._counts())

    def _counts(self) -> np.ndarray:
        return word_counts(self.train, len(self.styles), len(self.vocabulary))
