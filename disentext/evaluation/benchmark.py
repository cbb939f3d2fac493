"""A corpus as the metrics see it."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from disentext.errors import DisentextError
from disentext.evaluation.judges import StyleJudge, style_judge
from disentext.evaluation.selection import Meets, balanced_sample
from disentext.styles import Styles

T = TypeVar("T")
POOL = 2000


@dataclass(frozen=True)
class Benchmark:
    """What the metrics need of a corpus. All text is tokenised."""

    styles: Styles
    train_fingerprint: str
    train: Callable[[], Sequence[str]]
    train_labels: np.ndarray
    dev: Sequence[str]
    dev_labels: np.ndarray
    test: Sequence[str]
    test_labels: np.ndarray
    style_words: Set[str]
    stop_words: Set[str]
    vectors: Mapping[str, np.ndarray]
    vectors_name: str

    def judge(self, kind: str) -> StyleJudge:
        """The "lstm" or "cnn" judge of style. It is trained on first use, and then cached."""
        return style_judge(kind, self.styles, self.train, self.train_labels, self.train_fingerprint)

    def dev_sample(self, size: int) -> list[str]:
        """Up to `size` dev sentences, balanced over the styles."""
        return [self.dev[i] for i in balanced_sample(self.dev_labels, size)]

    def pool(self) -> tuple[str, list[str]]:
        """BLEU's references, and where they are from. A test sentence there would reward a copy."""
        test = set(self.test)
        if test.isdisjoint(pool := self.dev_sample(POOL)):
            return "dev", pool
        name, texts, labels = "dev-without-test", self.dev, self.dev_labels
        if test.issuperset(texts):
            name, texts, labels = "train-without-test", self.train(), self.train_labels
        rows = np.flatnonzero([text not in test for text in texts])
        if not len(rows):
            raise DisentextError(
                "every training and dev sentence is in the test set too, so there is nothing "
                "unseen to score; give the test set sentences of its own"
            )
        return name, [texts[i] for i in rows[balanced_sample(labels[rows], POOL)]]


def draw(
    texts: Sequence[T], labels: np.ndarray, styles: np.ndarray, meets: Meets = np.equal
) -> list[T]:
    """A seeded random sentence of each of `styles`. None is repeated until all have been used."""
    rng, rows = np.random.default_rng(0), np.zeros(len(styles), dtype=int)
    for style in np.unique(styles):
        places = np.flatnonzero(styles == style)
        fitting = np.flatnonzero(meets(labels, style))
        rows[places] = np.resize(rng.permutation(fitting), len(places))
    return [texts[i] for i in rows.tolist()]
