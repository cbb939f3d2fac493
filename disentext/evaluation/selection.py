"""The dev score that picks checkpoints. It shares no model with the judges of the test set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from disentext.evaluation.bleu import bleu, source_counts
from disentext.files import cached, digest

MAX_SENTENCES = 200_000
MAX_FEATURES = 2**18
MAX_WEIGHTS = 2**23
# Whether each style that a classifier finds is what a target asks for.
Meets = Callable[[np.ndarray, np.ndarray], np.ndarray]


class StylePredictor(Protocol):
    """Any classifier of tokenised sentences."""

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's likeliest style."""


@dataclass(eq=False)
class SelectionClassifier:
    """A linear SVM on hashed words and bigrams, in which every style weighs the same."""

    weights: np.ndarray
    bias: np.ndarray
    styles: np.ndarray

    @classmethod
    def fit_cached(
        cls,
        texts: Callable[[], Sequence[str]],
        labels: Sequence[int] | np.ndarray,
        fingerprint: str,
    ) -> "SelectionClassifier":
        """Fit once per training set; `texts` is called only then."""

        def load(folder: Path) -> "SelectionClassifier":
            with np.load(folder / "svm.npz", allow_pickle=False) as arrays:
                return cls(**arrays)

        def build(folder: Path) -> None:
            np.savez(folder / "svm.npz", **_fit(texts(), np.asarray(labels)))

        return cached("selection", digest(1, fingerprint), build, load)

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's likeliest style."""
        return self.styles[self.margins(texts).argmax(1)]

    def margins(self, texts: Sequence[str]) -> np.ndarray:
        """For each text and style, how far the text lies on that style's side."""
        if not len(texts):
            return np.zeros((0, len(self.styles)))
        margins = _features(texts, len(self.weights)) @ self.weights + self.bias
        return margins if len(self.bias) > 1 else np.hstack([-margins, margins])


def balanced_sample(labels: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` row numbers, seeded and sorted. Only the largest styles are thinned."""
    rng = np.random.default_rng(0)
    turn = np.empty(len(labels))
    for style in np.unique(labels):
        rows = np.flatnonzero(labels == style)
        turn[rows] = rng.permutation(len(rows))
    return np.sort(np.argsort(turn, kind="stable")[:limit])


def _features(texts: Sequence[str], size: int) -> Any:
    from sklearn.feature_extraction.text import HashingVectorizer

    return HashingVectorizer(
        token_pattern=r"\S+", ngram_range=(1, 2), n_features=size, binary=True, dtype=np.float32
    ).transform(texts)


def _fit(texts: Sequence[str], labels: np.ndarray) -> dict[str, Any]:
    from sklearn.svm import LinearSVC
    from sklearn.utils.class_weight import compute_sample_weight

    rows = balanced_sample(labels, MAX_SENTENCES)
    size = min(MAX_FEATURES, MAX_WEIGHTS // len(np.unique(labels)))
    svm = LinearSVC(C=0.5, dual=True, tol=0.05, random_state=0).fit(
        _features([texts[i] for i in rows.tolist()], size),
        labels[rows],
        sample_weight=compute_sample_weight("balanced", labels[rows]),
    )
    weights = np.ascontiguousarray(svm.coef_.T, dtype=np.float32)
    return {"weights": weights, "bias": svm.intercept_, "styles": svm.classes_}


def score_rewrites(
    classifier: StylePredictor,
    sources: Sequence[str],
    outputs: Sequence[str],
    targets: np.ndarray,
    meets: Meets = np.equal,
) -> dict[str, float]:
    """`acc`, `self_bleu` and their geometric mean, `score`. An empty output counts as a miss."""
    hits = meets(classifier.predict(outputs), targets) & [bool(text.strip()) for text in outputs]
    acc = 100 * int(hits.sum()) / len(hits)
    self_bleu = float(bleu(source_counts(outputs, sources).sum(0)))
    return {"acc": acc, "self_bleu": self_bleu, "score": (acc * self_bleu) ** 0.5}
