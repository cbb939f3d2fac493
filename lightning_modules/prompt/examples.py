"""Example rewrites for a prompt, from the corpus."""

import numpy as np
import torch
from torch import Tensor

from disentext.datamodules.corpus import Split
from disentext.styles import OPEN

MINED = 6  # Pairs that are taken from the corpus, for each style.
SEARCHED = 4000  # Sentences of a style among which pairs are sought.
SHORTEST, LONGEST = 6, 24  # The tokens of such a sentence.


def none_mined(styles: int) -> Tensor:
    return torch.zeros(styles, MINED, 2, LONGEST, dtype=torch.long)


def mine(train: Split, styles: int, unknown: int) -> Tensor:
    """Each style's example pairs, as padded ids: (styles, pairs, 2, tokens)."""
    mined, find = none_mined(styles), given_pairs if train.pairs.any() else nearest_pairs
    for style in (k for place in range(len(train.styles.sizes)) for k in train.styles.alone(place)):
        for place, rows in enumerate(find(train, style, MINED, unknown)):
            for side, ids in enumerate(sentence_ids(train, row) for row in rows):
                mined[style, place, side, : len(ids)] = torch.tensor(ids)
    return mined


def given_pairs(train: Split, target: int, count: int, unknown: int) -> list[tuple[int, int]]:
    """Of a parallel corpus: a fixed sample of those that change a usual share of their words."""
    fit = _fit(train, unknown, shortest=1)
    rows = [(a, b) for a, b in train.rewrites() if train.labels[b] == target and fit[a] and fit[b]]
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))[:SEARCHED]]
    words = [[{*sentence_ids(train, row)} for row in pair] for pair in rows]
    changed = np.array([len(old ^ new) / len(old | new) for old, new in words])
    usual = np.abs(changed - np.median(changed)) if rows else changed
    return [rows[i] for i in np.argsort(usual, kind="stable")[:count]]


def _fit(train: Split, unknown: int, shortest: int = SHORTEST) -> np.ndarray:
    """Whether each sentence can be an example."""
    lengths = np.diff(train.offsets)
    known = np.add.reduceat(train.tokens == unknown, train.offsets[:-1]) == 0
    return known & (lengths >= shortest) & (lengths <= LONGEST)


def nearest_pairs(train: Split, target: int, count: int, unknown: int) -> list[tuple[int, int]]:
    """Rows of a sentence in another style and one in `target` that share their rare words.

    They stand in for examples where there are none. No sentence is used twice, and any other
    attributes are alike in both.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    fit, rng = _fit(train, unknown), np.random.default_rng(0)
    styles, labels = train.styles, train.labels
    there = styles.meets(labels, np.array(target))
    labelled = (styles.values[labels][:, styles.values[target] != OPEN] != OPEN).all(1)
    sides = [
        rng.permutation(np.flatnonzero(fit & own))[:SEARCHED] for own in (labelled & ~there, there)
    ]
    if not all(map(len, sides)):
        return []
    vectors = TfidfVectorizer(
        analyzer=lambda row: sentence_ids(train, row), dtype=np.float32
    ).fit_transform(np.concatenate(sides))
    similarity = (vectors[: len(sides[0])] @ vectors[len(sides[0]) :].T).toarray()
    similarity[similarity > 0.95] = 0  # The same sentence shows no change.
    similarity[styles.changed(labels[sides[0]], np.array(target))[:, None] != labels[sides[1]]] = 0
    pairs: list[tuple[int, int]] = []
    while len(pairs) < count and similarity.any():
        old, new = np.unravel_index(similarity.argmax(), similarity.shape)
        pairs.append((int(sides[0][old]), int(sides[1][new])))
        # Nor is anything like it, or one stock phrase would be every example.
        similarity[(vectors[: len(sides[0])] @ vectors[old].T).toarray()[:, 0] > 0.4] = 0
        similarity[:, new] = 0
    return pairs


def sentence_ids(split: Split, row: int) -> list[int]:
    return split.tokens[split.offsets[row] : split.offsets[row + 1]].tolist()
