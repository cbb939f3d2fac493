"""Which sentences each training step sees: a pure function of the seed and the step.

A run can therefore resume at any step, on any rank, with no loader state to save.
"""

import math
from functools import lru_cache

import numpy as np

from disentext.backbone.batch import WHOLE_WORDS, Batch, Tokens, in_chunks
from disentext.datamodules.corpus import Split


class Plan:
    """Shuffled passes over a split, one after another.

    Each `bucket` batches' worth of shuffled sentences is sorted by length before it is cut up,
    which leaves little padding. With a bucket of 1 the batches are plain random ones.
    """

    def __init__(self, lengths: np.ndarray, batch_size: int, bucket: int, seed: int) -> None:
        self.lengths, self.bucket, self.seed = lengths, bucket, seed
        self.per_epoch = math.ceil(len(lengths) / batch_size)
        self._batches_of = lru_cache(maxsize=1)(self._shuffle)

    def rows(self, step: int, rank: int = 0, ranks: int = 1) -> np.ndarray:
        """One rank's share of a step's batch. The whole does not depend on how many there are."""
        epoch, place = divmod(step, self.per_epoch)
        rows = self._batches_of(epoch)[place]
        return rows[rank % len(rows) :: ranks]

    def _shuffle(self, epoch: int) -> list[np.ndarray]:
        rng = np.random.default_rng([self.seed, epoch])
        mixed = np.array_split(rng.permutation(len(self.lengths)), self.per_epoch)
        batches: list[np.ndarray] = []
        for group in in_chunks(mixed, self.bucket):
            rows = np.concatenate(group)
            rows = rows[np.argsort(self.lengths[rows], kind="stable")]
            batches += np.array_split(rows, len(group))
        return [batches[i] for i in rng.permutation(len(batches))]


def take(split: Split, rows: np.ndarray, tokens: Tokens = WHOLE_WORDS) -> Batch:
    """The batch of these rows of a split."""
    ids = np.asarray(split.tokens)  # Slices of a plain array cost a tenth of a memmap's.
    spans = zip(split.offsets[rows].tolist(), split.offsets[rows + 1].tolist(), strict=True)
    return Batch.of([ids[start:stop] for start, stop in spans], split.labels[rows], rows, tokens)


def by_length(rows: np.ndarray, lengths: np.ndarray, tokens: int = 2048) -> list[np.ndarray]:
    """Batches for inference: similar lengths together, and about `tokens` words in each."""
    rows = rows[np.argsort(lengths[rows], kind="stable")][::-1]
    batches, start = [], 0
    while start < len(rows):
        size = max(tokens // max(int(lengths[rows[start]]), 8), 1)
        batches.append(rows[start : start + size])
        start += size
    return batches
