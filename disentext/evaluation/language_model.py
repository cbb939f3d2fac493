"""A trigram model with interpolated modified Kneser-Ney smoothing, estimated as KenLM does."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disentext.files import cached, digest, read_json, write_json

VERSION = 1
MAX_SENTENCES = 1_000_000
UNKNOWN, START, END = range(3)


class TrigramModel:
    """A language model of tokenised sentences, kept as sorted arrays of n-grams.

    An n-gram's key is its context's number times the vocabulary size, plus its last word. A
    bigram's context is numbered as a word, and a trigram's by its place among the bigrams.
    """

    def __init__(self, words: Sequence[str], tables: dict[str, Any]) -> None:
        self.ids = {word: i for i, word in enumerate(words, start=END + 1)}
        self.size = len(words) + END + 1
        self.tables = tables

    @classmethod
    def fit(cls, texts: Sequence[str]) -> "TrigramModel":
        """Estimate it from sentences."""
        model = cls(sorted({word for text in texts for word in text.split()}), {})
        size, tokens = model.size, model._encode(texts)
        inside = tokens[1:] != START
        pairs = tokens[:-1] * size + tokens[1:]
        bigrams, raw = np.unique(pairs[inside], return_counts=True)
        whole = inside[:-1] & inside[1:]
        triples = np.searchsorted(bigrams, pairs[:-1][whole]) * size + tokens[2:][whole]
        trigrams, counts3 = np.unique(triples, return_counts=True)

        # Below the top order an n-gram counts the different words before it, if it can have any.
        tails = np.searchsorted(bigrams, bigrams[trigrams // size] % size * size + trigrams % size)
        counts2 = np.where(bigrams // size == START, raw, np.bincount(tails, minlength=len(raw)))
        counts1 = np.bincount(bigrams % size, minlength=size)

        direct, spare = _discount(counts1, np.zeros(size, dtype=int), 1)
        model.tables = {"unigram": direct + spare / (size - 1), "keys2": bigrams, "keys3": trigrams}
        model.tables["own2"], model.tables["spare2"] = _discount(counts2, bigrams // size, size)
        model.tables["own3"], model.tables["spare3"] = _discount(
            counts3, trigrams // size, len(raw)
        )
        return model

    @classmethod
    def fit_cached(cls, texts: Callable[[], Sequence[str]], fingerprint: str) -> "TrigramModel":
        """Fit once per training set. `texts` is called only then."""

        def build(folder: Path) -> None:
            sentences = texts()
            model = cls.fit(sentences[:: -(-len(sentences) // MAX_SENTENCES)])
            write_json(folder / "words.json", list(model.ids))
            np.savez(folder / "tables.npz", **model.tables)

        def load(folder: Path) -> "TrigramModel":
            with np.load(folder / "tables.npz", allow_pickle=False) as tables:
                return cls(read_json(folder / "words.json"), dict(tables))

        return cached("trigrams", digest(VERSION, fingerprint), build, load)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Per sentence: its negative log-likelihood in nats, and its tokens with the end token."""
        lengths = np.array([len(text.split()) + 1 for text in texts])
        losses = np.add.reduceat(
            -np.log(self.token_probabilities(texts)), lengths.cumsum() - lengths
        )
        return np.stack([losses, lengths], axis=1)

    def token_probabilities(self, texts: Sequence[str]) -> np.ndarray:
        """The probability of each word and each end of a sentence, in one array."""
        tables, tokens = self.tables, self._encode(texts)
        previous, word = tokens[:-1], tokens[1:]
        bigram, seen = _find(tables["keys2"], previous * self.size + word)
        p = seen * tables["own2"][bigram] + tables["spare2"][previous] * tables["unigram"][word]
        trigram, seen3 = _find(tables["keys3"], bigram[:-1] * self.size + word[1:])
        longer = seen3 * tables["own3"][trigram] + tables["spare3"][bigram[:-1]] * p[1:]
        p[1:] = np.where(seen[:-1], longer, p[1:])
        return p[word != START]

    def _encode(self, texts: Sequence[str]) -> np.ndarray:
        framed = ((START, *(self.ids.get(w, UNKNOWN) for w in text.split()), END) for text in texts)
        return np.fromiter((token for tokens in framed for token in tokens), dtype=np.int64)


def _discount(counts: np.ndarray, context: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each n-gram's own probability, and what each context leaves for the order below."""
    n, k = np.bincount(counts.clip(max=5), minlength=6)[1:5], np.arange(1, 4)
    with np.errstate(all="ignore"):
        discounts = k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]
    if not np.all((discounts > 0) & (discounts <= k)):
        discounts = k / 2  # KenLM's fallback, for small or artificial corpora.
    taken = np.r_[0, discounts][counts.clip(max=3)]
    total = np.bincount(context, counts, size)
    spare = np.where(total > 0, np.bincount(context, taken, size) / total.clip(min=1), 1)
    return (counts - taken) / total[context], spare


def _find(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return places, keys[places] == wanted


def perplexity(sums: np.ndarray) -> np.ndarray:
    """From a negative log-likelihood and a number of tokens, along the last axis."""
    return np.exp(sums[..., 0] / sums[..., 1])
