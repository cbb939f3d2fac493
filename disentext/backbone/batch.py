"""A padded batch of sentences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from disentext.backbone.tokens import BOS, EOS, PAD


class Batch(NamedTuple):
    """Everything that depends on the lengths is worked out on the host, so a step never waits."""

    words: Tensor  # (sentences, longest), without the start and end tokens
    lengths: Tensor
    labels: Tensor
    rows: Tensor  # Each sentence's place in its split.
    real: Tensor  # Where the real tokens lie among the flattened decoder steps.
    targets: Tensor  # The token to predict at each of those places.
    weights: Tensor | None = None  # (styles, vocabulary): how much a target counts, if not fully.

    @classmethod
    def of(
        cls,
        sentences: Sequence[Sequence[int] | np.ndarray],
        labels: Sequence[int] | np.ndarray | None = None,
        rows: np.ndarray | None = None,
    ) -> "Batch":
        count = len(sentences)
        lengths = np.fromiter(map(len, sentences), np.int64, count)
        steps = np.arange(max(lengths.max(), 1) + 1)
        padded = np.full((count, len(steps)), PAD)
        padded[steps < lengths[:, None]] = np.concatenate(sentences)
        words = padded[:, :-1].copy()
        padded[np.arange(count), lengths] = EOS
        real = np.flatnonzero(steps <= lengths[:, None])
        labels = np.zeros(count) if labels is None else labels
        rows = np.arange(count) if rows is None else rows
        parts = words, lengths, labels, rows, real, padded.ravel()[real]
        return cls(*(torch.from_numpy(np.array(part, np.int64)) for part in parts))

    def rebuilt(
        self, words: Tensor, lengths: Tensor, rows: Tensor | slice = slice(None)
    ) -> "Batch":
        """Some of this batch's rows, with other words. Unlike `of`, this waits for the device."""
        words, lengths = words[rows], lengths[rows]
        steps = torch.arange(words.shape[1] + 1, device=words.device)
        real = (steps <= lengths[:, None]).flatten().nonzero()[:, 0]
        closed = torch.nn.functional.pad(words, (0, 1)).scatter(1, lengths[:, None], EOS)
        labels, targets = self.labels[rows], closed.flatten()[real]
        return Batch(words, lengths, labels, self.rows[rows], real, targets, self.weights)

    def sentences(self) -> list[list[int]]:
        return [row[:n] for row, n in zip(self.words.tolist(), self.lengths.tolist(), strict=True)]

    @property
    def size(self) -> int:
        return len(self.words)

    @property
    def inputs(self) -> Tensor:
        """What a teacher-forced decoder reads: the start token, then the words."""
        return torch.nn.functional.pad(self.words, (1, 0), value=BOS)

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(part.to(device, non_blocking=True) for part in self if part is not None))

    def per_sentence(self, values: Tensor) -> Tensor:
        """Add up one value per real token within each sentence."""
        owners = self.real // (self.words.shape[1] + 1)
        if self.weights is not None:
            values = values * self.weights[self.labels[owners], self.targets]
        return values.new_zeros(self.size).index_add(0, owners, values)
