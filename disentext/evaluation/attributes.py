"""A classifier for each of several attributes."""

from collections.abc import Callable, Sequence
from itertools import starmap
from statistics import geometric_mean
from typing import Any

import numpy as np

from disentext.styles import OPEN, Styles

Texts = Callable[[], Sequence[str]]


class EachAttribute:
    """Classifiers of single attributes, which together are one of styles."""

    def __init__(self, styles: Styles, classifiers: Sequence[Any]) -> None:
        self.styles, self.classifiers = styles, classifiers

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        return self.styles.label(np.stack([own.predict(texts) for own in self.classifiers], 1))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """The probability of each style. An attribute that it leaves open is certain to fit."""
        each = zip(self.classifiers, self.styles.values.T, strict=True)
        chances = [np.c_[own(texts), np.ones(len(texts))][:, values] for own, values in each]
        return np.prod(chances, axis=0)


def for_each_attribute(
    fit: Callable[[Texts, np.ndarray, str], Any],
    styles: Styles,
    texts: Texts,
    labels: np.ndarray,
    fingerprint: str,
) -> Any:
    """Each attribute's classifier learns from sentences in which the others tell it nothing."""
    if not styles.several:
        return fit(texts, labels, fingerprint)

    def fit_one(place: int, name: str) -> Any:
        rows = unconfounded(values := styles.values[labels], place)
        return fit(lambda: _at(texts(), rows), values[rows, place], f"{fingerprint}/{name}")

    return EachAttribute(styles, list(starmap(fit_one, enumerate(styles.attributes))))


def unconfounded(values: np.ndarray, place: int) -> np.ndarray:
    """Rows, some repeated, among which one column of `values` is independent of the others.

    Where every complaint is in the present tense, a classifier would take "was" for praise. So
    rows that are alike in the other attributes get as many of each value: their geometric mean.
    """
    own, rng = values[:, place], np.random.default_rng(0)
    labelled = np.flatnonzero(own != OPEN)
    kinds = np.unique(np.delete(values, place, 1)[labelled], axis=0, return_inverse=True)[1]
    chosen: list[int] = []
    for alike in (labelled[kinds == kind] for kind in np.unique(kinds)):
        groups = [alike[own[alike] == value] for value in np.unique(own[alike])]
        size = round(geometric_mean(map(len, groups))) if len(groups) > 1 else 0
        chosen += [row for group in groups for row in np.resize(rng.permutation(group), size)]
    # A value that never has a contrast cannot be told from the attributes that it goes with.
    return np.sort(chosen) if {*own[chosen]} == {*own[labelled]} else labelled


def _at(texts: Sequence[str], rows: np.ndarray) -> list[str]:
    return [texts[row] for row in rows]
