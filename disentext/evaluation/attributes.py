"""A classifier for each of several attributes."""

from collections.abc import Callable, Sequence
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
    """Each attribute's classifier learns from the sentences that have its label."""
    if not styles.several:
        return fit(texts, labels, fingerprint)

    def fit_one(name: str, values: np.ndarray) -> Any:
        rows = np.flatnonzero(values != OPEN)
        return fit(lambda: _at(texts(), rows), values[rows], f"{fingerprint}:{name}")

    return EachAttribute(styles, list(map(fit_one, styles.attributes, styles.values[labels].T)))


def _at(texts: Sequence[str], rows: np.ndarray) -> list[str]:
    return [texts[row] for row in rows]
