"""A corpus as the metrics see it."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Benchmark:
    """What the metrics need of a corpus. All text is tokenised."""

    styles: Sequence[str]
    fingerprint: str
    train_fingerprint: str
    train: Callable[[], Sequence[str]]
    train_labels: np.ndarray
    dev: Sequence[str]
    dev_labels: np.ndarray
    sources: Sequence[str]
    labels: np.ndarray
    references: Sequence[Sequence[str]]  # For each source; there may be none.
    style_words: Set[str]
    stop_words: Set[str]
    vectors: Mapping[str, np.ndarray]
    vectors_name: str
    leaky_fingerprint: str | None = None


def draw(texts: Sequence[str], labels: np.ndarray, styles: np.ndarray) -> list[str]:
    """A seeded random sentence of each of `styles`. None is repeated until all have been used."""
    rng, rows = np.random.default_rng(0), np.zeros(len(styles), dtype=int)
    for style in np.unique(styles):
        places = np.flatnonzero(styles == style)
        rows[places] = np.resize(rng.permutation(np.flatnonzero(labels == style)), len(places))
    return [texts[i] for i in rows.tolist()]
