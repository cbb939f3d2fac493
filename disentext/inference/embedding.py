"""From texts to their style codes and content codes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from disentext.datamodules.batching import by_length
from disentext.inference.rewriter import (
    BATCH_TOKENS,
    evaluating,
    seeded,
)

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule


class Codes(NamedTuple):
    """The style code and the content code: of one text, or with a row for each."""

    style: np.ndarray
    content: np.ndarray


class Embedder(Protocol):
    """Takes texts and gives codes."""

    parts: dict[str, slice]  # Where each attribute lies in the style code.
    sizes: tuple[int, int]  # Of the two codes.
    style_codes: dict[str, np.ndarray] | None  # Each style's mean, where it is known.
    warning: str | None  # What a user must know about these codes.

    def encode(self, texts: Iterable[str], tokenized: bool) -> Iterator[Codes]:
        """The codes of some lines at a time. A line without words gets zeros."""


class SentenceEmbedder:
    """The embedder of a module that reads tokenised sentences. A line gets their average."""

    def __init__(self, module: BaseModule, warning: str | None = None) -> None:
        self.module, self.warning, self.parts = module, warning, module.parts.slices
        vectors = module.style_vectors.cpu().numpy().copy()
        self.sizes = vectors.shape[1], module.blueprint.model.content_dim
        self.style_codes: dict[str, np.ndarray] | None = {
            style: vectors[module.styles.index(style)] for style in module.styles.choices
        }

    def codes(
        self, sentences: Sequence[str], *, sample: bool = False, written: bool = False
    ) -> Codes:
        """The codes of tokenised or `written` sentences: their means, or one seeded sample."""
        codes = Codes(*(np.empty((len(sentences), size), np.float32) for size in self.sizes))
        tokens = [sentence.split() for sentence in sentences]
        lengths = np.array(list(map(len, tokens)), np.int64)
        with seeded(0 if sample else None), evaluating(self.module):
            for rows in by_length(np.arange(len(tokens)), lengths, BATCH_TOKENS):
                if written:
                    batch = self.module.batch_of_texts([sentences[row] for row in rows])
                else:
                    batch = self.module.batch_of_tokens([tokens[row] for row in rows])
                both = self.module.encode(batch)
                for array, code in zip(codes, both, strict=True):
                    array[rows] = (code.sample() if sample else code.mean).cpu().numpy()
        return codes

    def encode(self, texts: Iterable[str], tokenized: bool) -> Iterator[Codes]:
        """The codes of some lines at a time. A line without words gets zeros."""
        # Codes that are decoded into subwords must hold the capitals and the numbers.
        written = self.module.decodes and self.module.blueprint.model.subwords
        reader = self.module.text_reader.for_text(tokenized)
        for lines in reader.stream(texts):
            sentences = list(map(reader.readable, lines))
            counts = np.array(list(map(len, sentences)), np.int64)
            owners = np.repeat(np.arange(len(lines)), counts)
            read = [s.shown if written else " ".join(s.tokens) for s in chain(*sentences)]
            codes = self.codes(read, written=written)
            means = Codes(*(np.zeros((len(lines), size), np.float32) for size in self.sizes))
            for mean, code in zip(means, codes, strict=True):
                np.add.at(mean, owners, code / counts[owners, None])
            yield means
