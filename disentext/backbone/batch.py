"""A padded batch of sentences, and what the models must know about its token ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Tokens:
    """The special ids, where words begin, and which ids are common.

    The defaults describe a vocabulary of whole words: the five special tokens, and then the
    words by falling frequency.
    """

    pad: int = 0
    bos: int = 1
    eos: int = 2
    unk: int = 3
    mask: int = 4
    continuations: frozenset[int] = frozenset()  # Subwords that go on with the word before them.
    by_frequency: Sequence[int] | None = None  # Every id: the special ones, then commonest first.

    @property
    def special(self) -> tuple[int, ...]:
        """The ids that are no words."""
        return self.pad, self.bos, self.eos, self.unk, self.mask

    def commonest(self, size: int) -> Sequence[int]:
        """The ids of a vocabulary of this size: the special ones first, then by frequency."""
        return self.by_frequency or range(size)

    def commonest_ids(self, size: int, count: int | None, device: torch.device) -> Tensor:
        """The first `count` of `commonest`. For whole words, nothing is copied from the host."""
        if self.by_frequency is None:
            return torch.arange(size, device=device)[:count]
        return torch.tensor(self.by_frequency[:count], device=device)

    def ranks(self, ids: Tensor) -> Tensor:
        """Each id's place in `commonest`."""
        return ids if self.by_frequency is None else self._ranks.to(ids.device)[ids]

    def starts_word(self, ids: Tensor) -> Tensor:
        """True at each token that begins a word."""
        if not self.continuations:
            return torch.ones_like(ids, dtype=torch.bool)
        return torch.isin(ids, self._continuations.to(ids.device), invert=True)

    def is_whole_word(self, ids: Tensor) -> Tensor:
        """True at each token that is a word by itself. The last dimension runs along the text."""
        starts = self.starts_word(ids)
        return starts & F.pad(starts[..., 1:], (0, 1), value=True)

    def word_starts(self, ids: Tensor) -> Tensor:
        """For each token of a padded batch, the place at which its word begins."""
        places = torch.arange(ids.shape[1], device=ids.device)
        return (places * self.starts_word(ids)).cummax(1).values

    @cached_property
    def _continuations(self) -> Tensor:
        return torch.tensor(sorted(self.continuations))

    @cached_property
    def _ranks(self) -> Tensor:
        return torch.tensor(self.by_frequency).argsort()


WHOLE_WORDS = Tokens()


class PackedSentences(Protocol):
    """Sentence `i` is `tokens[offsets[i] : offsets[i + 1]]`, in the style `labels[i]`."""

    tokens: np.ndarray
    offsets: np.ndarray
    labels: np.ndarray


class Batch(NamedTuple):
    """Padded sentences of token ids, with their styles and what a decoder must predict.

    Everything that depends on the lengths is worked out on the host, so a step never waits.

    In a `fixed` batch no shape depends on the lengths: the padding is scored too, and counts for
    nothing. That is more arithmetic, but a step on it can be replayed as a CUDA graph.
    """

    words: Tensor  # (sentences, longest), without the start and end tokens
    lengths: Tensor
    labels: Tensor
    rows: Tensor  # Each sentence's place in its split.
    real: Tensor  # Where the real tokens lie among the flattened decoder steps.
    targets: Tensor  # The token to predict at each of those places.
    tokens: Tokens
    weights: Tensor | None = None  # (styles, vocabulary): how much a target counts, if not fully.
    fixed: bool = False

    @classmethod
    def of(
        cls,
        sentences: Sequence[Sequence[int] | np.ndarray],
        labels: Sequence[int] | np.ndarray | None = None,
        rows: np.ndarray | None = None,
        tokens: Tokens = WHOLE_WORDS,
    ) -> "Batch":
        """Pad some sentences. By default every label is 0, and the rows count from 0."""
        count = len(sentences)
        lengths = np.fromiter(map(len, sentences), np.int64, count)
        steps = np.arange(max(lengths.max(), 1) + 1)
        padded = np.full((count, len(steps)), tokens.pad)
        padded[steps < lengths[:, None]] = np.concatenate(sentences)
        words = padded[:, :-1].copy()
        padded[np.arange(count), lengths] = tokens.eos
        real = np.flatnonzero(steps <= lengths[:, None])
        labels = np.zeros(count) if labels is None else labels
        rows = np.arange(count) if rows is None else rows
        parts = words, lengths, labels, rows, real, padded.ravel()[real]
        tensors = (torch.from_numpy(np.array(part, np.int64)) for part in parts)
        return cls._make([*tensors, tokens, None, False])

    def rebuilt(
        self, words: Tensor, lengths: Tensor, rows: Tensor | slice = slice(None)
    ) -> "Batch":
        """Some of this batch's rows, with other words. It waits for the device, unless `fixed`."""
        words, lengths = words[rows], lengths[rows]
        targets = _closed(words, lengths, self.tokens).flatten()
        if self.fixed:
            real = torch.arange(len(targets), device=words.device)
        else:
            real = (~padding(lengths + 1, words.shape[1] + 1)).flatten().nonzero()[:, 0]
            targets = targets[real]
        parts = words, lengths, self.labels[rows], self.rows[rows], real, targets
        return Batch(*parts, self.tokens, self.weights, self.fixed)

    def at(self, rows: Tensor) -> "Batch":
        """Some of the sentences, at the same width."""
        return self.rebuilt(self.words, self.lengths, rows)

    def in_fixed_shape(self) -> "Batch":
        """Padded to the next of a few widths: 2, 4, … 16, then 20, 24, … 32, then 40, and so on."""
        width = self.words.shape[1]
        grain = 2 ** max((width - 1).bit_length() - 3, 1)
        words = F.pad(self.words, (0, -width % grain), value=self.tokens.pad)
        return self._replace(fixed=True).rebuilt(words, self.lengths)

    def sentences(self) -> list[list[int]]:
        """Each sentence's ids, without the padding."""
        return [row[:n] for row, n in zip(self.words.tolist(), self.lengths.tolist(), strict=True)]

    @property
    def size(self) -> int:
        """The number of sentences."""
        return len(self.words)

    @property
    def is_word(self) -> Tensor:
        """True at each place of `words` that is no padding."""
        return ~padding(self.lengths, self.words.shape[1])

    @property
    def inputs(self) -> Tensor:
        """What a teacher-forced decoder reads: the start token, then the words."""
        return F.pad(self.words, (1, 0), value=self.tokens.bos)

    @property
    def closed(self) -> Tensor:
        """The words, then the end token, then padding."""
        return _closed(self.words, self.lengths, self.tokens)

    def to(self, device: torch.device) -> "Batch":
        """The same batch on a device."""
        return Batch._make(
            part.to(device, non_blocking=True) if isinstance(part, Tensor) else part
            for part in self
        )

    def per_sentence(self, values: Tensor) -> Tensor:
        """Add up one value per real token within each sentence."""
        owners = self.real // (self.words.shape[1] + 1)
        if self.fixed:
            values = values.masked_fill(self.targets == self.tokens.pad, 0)
        if self.weights is not None:
            values = values * self.weights[self.labels[owners], self.targets]
        return values.new_zeros(self.size).index_add(0, owners, values)


def _closed(words: Tensor, lengths: Tensor, tokens: Tokens) -> Tensor:
    return F.pad(words, (0, 1), value=tokens.pad).scatter(1, lengths[:, None], tokens.eos)


def padding(lengths: Tensor, width: int) -> Tensor:
    """True past each sentence's end. An empty sentence keeps one place to attend to."""
    return torch.arange(width, device=lengths.device) >= lengths.clamp(min=1)[:, None]


def in_chunks(items: Any, size: int) -> list[Any]:
    """A list or an array cut into slices of `size` items. The last may have fewer."""
    return [items[start : start + size] for start in range(0, len(items), size)]
