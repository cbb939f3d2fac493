"""A prepared corpus: sentences as memory-mapped word ids."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress, groupby, permutations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from disentext.backbone.salience import word_counts
from disentext.datamodules import download
from disentext.datamodules.rows import Row, Source
from disentext.datamodules.text import facts, kinds, lexicon
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.sentences import all_tokens
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.files import cached, digest, read_json
from disentext.styles import OPEN, Styles

if TYPE_CHECKING:  # They need torch, which reading a corpus does not.
    from disentext.backbone.subwords import Subwords
    from disentext.evaluation.failures import Baselines
    from disentext.evaluation.selection import SelectionClassifier

KIND_SAMPLE = 2000
FORMAT = 8  # Part of the cache key: raise it whenever reading or preparation changes.


class Split:
    """Train, dev or test, opened from the files of a prepared corpus.

    Sentence `i` is `tokens[offsets[i] : offsets[i + 1]]`, in the style `labels[i]`. Sentences with
    the same number above 0 in `pairs` are rewrites of one another.
    """

    def __init__(
        self, folder: Path, name: str, styles: Styles, references: list[list[str]] | None = None
    ) -> None:
        self.folder, self.name, self.styles = folder, name, styles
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
        return Split, (self.folder, self.name, self.styles, self._references)

    def rewrites(self) -> Iterator[tuple[int, int]]:
        """In a parallel corpus, the row of each sentence with that of each of its rewrites."""
        for _, rows in groupby(np.flatnonzero(self.pairs).tolist(), self.pairs.__getitem__):
            yield from (
                (a, b) for a, b in permutations(rows, 2) if self.labels[a] != self.labels[b]
            )

    @cached_property
    def targets(self) -> np.ndarray:
        """The style that each sentence is asked for when it is scored."""
        targets = self.styles.targets(self.labels)
        if self.styles.several and self.pairs.any():  # Ask for what its human rewrite has changed.
            rows, rewrites = np.transpose(list(self.rewrites()))
            changes = self.styles.difference(self.labels[rows], self.labels[rewrites])
            asks = (self.styles.values[changes] != OPEN).any(1)  # Some edits only drop a label.
            targets[rows[asks]] = changes[asks]
        return targets

    @cached_property
    def references(self) -> list[list[str]] | None:
        """Each sentence's human rewrites into its target style, if the split has any."""
        if not self.pairs.any():
            return self._references
        wanted = self.styles.changed(self.labels, self.targets)
        texts, references = self.texts(), [list[str]() for _ in self.labels]
        for source, rewrite in self.rewrites():
            if self.labels[rewrite] == wanted[source]:
                references[source].append(texts[rewrite])
        return references

    @property
    def lengths(self) -> np.ndarray:
        """How many tokens each sentence has."""
        return np.diff(self.offsets)

    def ids(self, row: int) -> list[int]:
        """The word ids of one sentence."""
        return self.tokens[self.offsets[row] : self.offsets[row + 1]].tolist()

    def texts(self, rows: Iterable[int] | None = None) -> list[str]:
        """All or some of the tokenised sentences, with their own words where `tokens` has <unk>."""
        texts = self._lines("texts")
        return texts if rows is None else [texts[row] for row in rows]

    def raw(self) -> list[str]:
        """The sentences as they were written. They are empty in a corpus that comes tokenised."""
        return self._lines("raw")

    def balanced(self, chosen: np.ndarray, limit: int) -> np.ndarray:
        """At most `limit` of the rows where `chosen` is true, balanced over styles."""
        from disentext.evaluation.selection import balanced_sample

        rows = np.flatnonzero(chosen)
        return rows[balanced_sample(self.labels[rows], limit)]

    def _lines(self, kind: str) -> list[str]:
        return (self.folder / f"{self.name}.{kind}").read_bytes().decode().split("\n")[:-1]


@dataclass(frozen=True, eq=False)
class Corpus:
    """Labelled sentences in three splits. A label is an index into `styles`.

    `fingerprint` names the content and its preparation, wherever the files were.
    `train_fingerprint` leaves out the test set. `leaky_fingerprint` is that of the same files with
    their test sentences still in dev, which stored runs may have; it is None if dev held none.
    `report` is what `disentext data` shows, and `unseen` has the styles that are held out.
    """

    name: str
    description: str
    styles: Styles
    fingerprint: str
    train_fingerprint: str
    max_length: int
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    train: Split
    dev: Split
    test: Split
    opinion_lexicon: bool
    as_rewriting: bool
    leaky_fingerprint: str | None
    report: dict[str, Any] = field(repr=False)
    unseen: list[Row] = field(repr=False)

    @classmethod
    def open(cls, folder: Path, source: Source) -> "Corpus":
        """The corpus that was prepared from `source` into `folder`."""
        stored = read_json(folder / "corpus.json")
        train = Split(folder, "train", styles := Styles.from_dict(stored))
        return cls(
            name=source.name,
            description=source.description(len(train)),
            styles=styles,
            fingerprint=stored["fingerprint"],
            train_fingerprint=stored["train_fingerprint"],
            max_length=stored["max_length"],
            tokenizer=Tokenizer(**stored["tokenizer"], language=stored["report"]["language"]),
            vocabulary=Vocabulary(stored["words"]),
            train=train,
            dev=Split(folder, "dev", styles),
            test=Split(folder, "test", styles, stored["references"]),
            report=stored["report"],
            unseen=list(map(Row._make, stored["unseen"])),
            opinion_lexicon=stored["opinion_lexicon"],
            as_rewriting=source.as_rewriting,
            leaky_fingerprint=stored["leaky_fingerprint"],
        )

    @cached_property
    def sides(self) -> list[tuple[str, ...]]:
        """For each attribute, the known style that each value resembles, such as "polite".

        A value that resembles none has an empty name.
        """
        if self.tokenizer.language != "en":  # The kinds' examples are English.
            return [("",) * size for size in self.styles.sizes]
        classifier_of_all: Any = self.selection_classifier
        rows = self.sample(self.train, KIND_SAMPLE)
        sample, values = self.train.texts(rows), self.styles.values[self.train.labels[rows]]

        def known(text: str) -> str:
            return " ".join(word for word in self.tokenize(text).split() if word in self.vocabulary)

        def kinds_of(classifier: Any, labels: np.ndarray, size: int) -> tuple[str, ...]:
            if len({*labels} - {OPEN}) < size:
                return ("",) * size
            margins = classifier.margins(sample)
            real = np.stack([margins[labels == value].mean(0) for value in range(size)])
            return kinds.find_sides(lambda new: classifier.margins([*map(known, new)]), real)

        classifiers = classifier_of_all.classifiers if self.styles.several else [classifier_of_all]
        return list(map(kinds_of, classifiers, values.T, self.styles.sizes))

    @property
    def meaning(self) -> str:
        """Whether a change of style leaves what a sentence says "kept", or "flipped"."""
        flipping = sum(map(kinds.flips_meaning, self.sides))
        return "flipped" if flipping > len(self.sides) / 2 else "kept"

    @property
    def longest(self) -> int:
        """The most tokens in a sentence as it is trained on."""
        return min(self.report["splits"]["train"]["longest"], self.max_length)

    def tokenize(self, text: str) -> str:
        """Tokenise any text as the corpus's own sentences were, with spaces between the tokens."""
        if self.as_rewriting:
            return " ".join(all_tokens(text, self.tokenizer))
        return " ".join(self.tokenizer.tokenize(text))

    def plain(self, text: str) -> str:
        """Tokens as natural text, for a pretrained model. The token for numbers becomes one."""
        return natural(text.split(), self.tokenizer, source="2")

    def written(self, split: Split, rows: np.ndarray) -> list[str]:
        """Sentences as natural text: as their writers had them, where that is known."""
        raw, texts = split.raw(), split.texts()
        return [raw[row] or self.plain(texts[row]) for row in rows]

    def in_subwords(self, split: Split, subwords: "Subwords", longest: int) -> Split:
        """A split with the ids of its natural text. Training sentences are cut to `longest`."""
        limit = longest if split is self.train else None

        def build(folder: Path) -> None:
            rows = np.arange(len(split))
            sentences = [ids[:limit] for ids in subwords.ids(self.written(split, rows))]
            np.save(folder / "tokens.npy", np.fromiter(chain(*sentences), np.int32))
            np.save(folder / "offsets.npy", np.cumsum([0, *map(len, sentences)]))

        def load(folder: Path) -> Split:
            spelt = copy.copy(split)
            spelt.tokens = np.asarray(np.load(folder / "tokens.npy", "c"))
            spelt.offsets = np.load(folder / "offsets.npy")
            return spelt

        key = digest(str(split.folder), split.name, subwords.identity, limit)
        return cached("subwords", key, build, load)

    def sample(self, split: Split, limit: int | None) -> np.ndarray:
        """A fixed sample of a split's rows, balanced over styles.

        A model loses the words past the longest training sentence, so longer dev sentences would
        only blur the choice of weights. They are left out, though each style keeps its shortest
        quarter. One that is long enough to exhaust memory always goes.
        """
        lengths = split.lengths
        reach = np.full(len(self.styles), self.longest)
        for style in np.unique(split.labels):
            quartile = np.quantile(lengths[split.labels == style], 0.25, method="higher")
            reach[style] = max(self.longest, min(quartile, 4 * self.max_length), lengths.min())
        return split.balanced(lengths <= reach[split.labels], limit or len(split))

    def for_probes(self, limit: int) -> np.ndarray:
        """Training rows for probes to learn from. No eraser sees them, or a copy of one."""
        held, texts = self._last_quarter(), self.train.texts()
        elsewhere = {*compress(texts, ~held), *self.dev.texts(), *self.test.texts()}
        return self.train.balanced(held & [text not in elsewhere for text in texts], limit)

    def apart_from_probes(self, limit: int) -> np.ndarray:
        """Training rows for an eraser to learn from, which `for_probes` never gives."""
        return self.train.balanced(~self._last_quarter(), limit)

    def _last_quarter(self) -> np.ndarray:
        """True at the last quarter of each style's training rows.

        They are taken together because neighbouring rows are often from one document.
        """
        labels, held = self.train.labels, np.zeros(len(self.train), bool)
        for rows in (np.flatnonzero(labels == style) for style in np.unique(labels)):
            held[rows[len(rows) - len(rows) // 4 :]] = True
        return held

    def dev_rows(self, limit: int) -> np.ndarray:
        """The dev rows that validation sees, if `limit` is its `train.dev_size`."""
        return self.sample(self.dev, limit)

    @cached_property
    def selection_classifier(self) -> "SelectionClassifier":
        """The quick style classifier that scores validations and chooses the best weights.

        With several attributes, it has only `predict`.
        """
        from disentext.evaluation.attributes import for_each_attribute
        from disentext.evaluation.selection import SelectionClassifier

        train = self.train.texts, self.train.labels, self.train_fingerprint
        return for_each_attribute(SelectionClassifier.fit_cached, self.styles, *train)

    def baselines(self, rows: np.ndarray) -> "Baselines":
        """What copies and real text score on some dev rows."""
        from disentext.evaluation.failures import Baselines

        sentences = self.dev.texts(rows), self.dev.labels[rows], self.dev.targets[rows]
        return Baselines.measure(self.selection_classifier, self.styles, *sentences)

    def style_words(self) -> frozenset[str]:
        """Hu and Liu's lexicon for the published corpora; otherwise, words that mark a style."""
        if self.opinion_lexicon:
            return download.opinion_lexicon()
        words = self.vocabulary.words
        return frozenset().union(*(lexicon.style_words(words, counts) for counts in self._counts()))

    @cached_property
    def style_marks(self) -> frozenset[str]:
        """The tokens that carry the style, and so are no facts that a rewrite must keep."""
        sentences = np.bincount(self.train.labels, minlength=len(self.styles))
        marks = (
            facts.style_marks(
                self.vocabulary.words, counts, self.styles.totals(sentences, attribute)
            )
            for attribute, counts in enumerate(self._counts())
        )
        return frozenset().union(*marks)

    def stop_words(self) -> frozenset[str]:
        """Punctuation and function words, in the corpus's language."""
        words = self.vocabulary.words
        return frozenset.intersection(
            *(lexicon.stop_words(words, counts) for counts in self._counts())
        )

    def _counts(self) -> list[np.ndarray]:
        """For each attribute, how often each of its values uses each word."""
        counts = word_counts(self.train, len(self.styles), len(self.vocabulary))
        return [self.styles.totals(counts, place) for place in self.styles.places]
