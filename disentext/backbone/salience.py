"""How much each word marks a style. Counts are styles × words, as an array or a tensor."""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:  # Reading a corpus needs no torch.
    from torch import Tensor

    from disentext.backbone.batch import PackedSentences
    from disentext.styles import Styles

Counts = TypeVar("Counts", np.ndarray, "Tensor")


def word_counts(split: "PackedSentences", styles: int, size: int) -> np.ndarray:
    """How often each of `styles` styles uses each of the vocabulary's `size` words."""
    cells = np.repeat(split.labels, np.diff(split.offsets)) * size + split.tokens
    return np.bincount(cells, minlength=styles * size).reshape(styles, size)


def contrasted(counts: np.ndarray, styles: "Styles", attribute: int) -> np.ndarray:
    """Counts for one attribute's values, among sentences that are alike in the other attributes.

    Where complaints are mostly in the past tense, plain totals would make `was` a negative word.
    A group of such sentences counts by how evenly it is divided among the values.
    """
    if not styles.several:
        return counts
    by_value = np.moveaxis(counts.reshape(*np.add(styles.sizes, 1), -1), attribute, 0)[1:]
    groups = by_value.reshape(styles.sizes[attribute], -1, counts.shape[1]).astype(float)
    sizes = groups.sum(2, keepdims=True)
    weights = sizes.sum(0) - np.square(sizes).sum(0) / sizes.sum(0).clip(min=1)
    rates = (groups / sizes.clip(min=1) * weights).sum(1)
    if not rates.any(1).all():  # The others tell some value, so nothing can set it apart.
        return styles.totals(counts, attribute)
    return rates / rates.sum(1, keepdims=True) * weights.sum()


def shares(counts: Counts) -> Counts:
    """Each style's share of all words, as a column."""
    return counts.sum(1)[:, None] / counts.sum()


def salience(counts: Counts, smoothing: float) -> Counts:
    """How many times as frequent each word is in each style as in all the others.

    `smoothing` is added to each count, so that a rare word marks no style by chance.
    """
    share = shares(counts)
    in_style, others = counts / share, (counts.sum(0) - counts) / (1 - share)
    return (in_style + smoothing / share.min()) / (others + smoothing / share.min())
