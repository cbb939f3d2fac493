"""What a fresh classifier can read from codes. Probes are scored on sentences they never saw."""

import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from disentext.evaluation.statistics import Measure, mean_of, number, overall, standardised
from disentext.evaluation.text_metrics import words_of
from disentext.styles import OPEN, Styles

KINDS = ("linear", "mlp")
WORDS = 50
NEIGHBOURS = 10


def style_probe(
    kind: str, seen: np.ndarray, seen_labels: np.ndarray, unseen: np.ndarray, labels: np.ndarray
) -> Measure:
    """The accuracy of reading the style, as a mean over styles: 100/K is chance."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    # Small styles are repeated, so that the probe gains nothing by guessing the largest.
    groups = [np.flatnonzero(seen_labels == style) for style in np.unique(seen_labels)]
    rows = np.concatenate([np.resize(group, len(seen) // len(groups)) for group in groups])
    probe = LogisticRegression(max_iter=300) if kind == "linear" else _mlp(MLPClassifier, len(rows))
    hits = _predict(probe, seen[rows], seen_labels[rows], unseen) == labels
    return mean_of(100.0 * hits, 1 / np.bincount(labels)[labels])


def attribute_probe(
    kind: str, seen: np.ndarray, seen_values: np.ndarray, unseen: np.ndarray, values: np.ndarray
) -> Measure:
    """The accuracy of reading the first of two columns of values, balanced over both."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    edges = np.cumsum(_balancing(seen_values))
    rows = np.searchsorted(edges, (np.arange(len(seen)) + 0.5) / len(seen) * edges[-1])
    # A firm penalty suits a wide embedding, and a light one finds a leak in a faint direction.
    linear = [LogisticRegression(C=C, max_iter=300) for C in (4 / seen.shape[1], 1)]
    tried = linear if kind == "linear" else [_mlp(MLPClassifier, len(rows))]
    guesses = (_predict(probe, seen[rows], seen_values[rows, 0], unseen) for probe in tried)
    measures = (mean_of(100.0 * (guess == values[:, 0]), _balancing(values)) for guess in guesses)
    return max(measures, key=lambda measure: measure.rows[:, 0].sum())


def _balancing(values: np.ndarray) -> np.ndarray:
    """Weights that give each first value the same total, shared evenly among its second values."""
    pairs, pair, counts = np.unique(values, axis=0, return_inverse=True, return_counts=True)
    return 1 / (counts * np.bincount(pairs[:, 0])[pairs[:, 0]])[pair]


def word_probe(
    kind: str,
    seen: np.ndarray,
    seen_words: np.ndarray,
    unseen: np.ndarray,
    words: np.ndarray,
    labels: np.ndarray,
) -> Measure:
    """The ROC AUC of reading whether each word occurs, among sentences of one style: 50 is chance.

    Topic and style go together, so across styles even a code that is only the label would score.
    """
    from scipy.stats import rankdata
    from sklearn.linear_model import Ridge
    from sklearn.neural_network import MLPRegressor

    rows = np.zeros((len(unseen), 2))
    if not words.shape[1]:
        return Measure(rows)
    probe = Ridge() if kind == "linear" else _mlp(MLPRegressor, len(seen))
    # Rounding keeps the ties between equal codes that a matrix product's order could break.
    guesses = _predict(probe, seen, standardised(seen_words), unseen).reshape(words.shape).round(9)
    for style in np.unique(labels):
        members = np.flatnonzero(labels == style)
        for guess, has in zip(guesses[members].T, words[members].T, strict=True):
            if has.any() and not has.all():
                beaten = rankdata(guess)[has] - rankdata(guess[has])
                rows[members[has], 0] += 100 * beaten / np.sum(~has)
                rows[members[has], 1] += 1
    return Measure(rows)


def content_words(
    seen: Sequence[str], unseen: Sequence[str], ignored: Collection[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Which of the 50 commonest content words of `seen` each sentence has."""
    counts = Counter(word for text in seen for word in words_of(text) if word not in ignored)
    words = [word for word, _ in counts.most_common(WORDS)]
    sets = (set(text.split()) for text in [*seen, *unseen])
    table = np.array([[word in present for word in words] for present in sets], dtype=bool)
    return table[: len(seen)], table[len(seen) :]


def _mlp(network: type, rows: int) -> Any:
    """An MLP that trains for about a thousand steps: enough to find a leak, not to memorise."""
    epochs = min(200, 1000 // -(-rows // 200) + 1)
    return network(
        hidden_layer_sizes=128, alpha=0.1, learning_rate_init=3e-3, max_iter=epochs, random_state=0
    )


def _predict(probe: Any, seen: np.ndarray, targets: np.ndarray, unseen: np.ndarray) -> np.ndarray:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    # The number of steps is fixed on purpose.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        pipeline = make_pipeline(StandardScaler(), probe).fit(seen.astype(np.float64), targets)
    return pipeline.predict(unseen.astype(np.float64))


def probes(
    styles: Styles,
    seen: np.ndarray,
    seen_labels: np.ndarray,
    unseen: np.ndarray,
    labels: np.ndarray,
    attribute: int,
    beside: int | None = None,
) -> dict[str, Any]:
    """What each kind of probe reads of an attribute, and the best of them.

    The sentences are balanced over it and the attribute `beside` it, by default the first other,
    so that a code gains nothing by holding only that one.
    """
    others = [place for place in styles.places if place != attribute]
    columns = [attribute, beside if beside in others else next(iter(others), attribute)]
    taught, asked = (styles.values[side][:, columns] for side in (seen_labels, labels))
    learn, score = taught[:, 0] != OPEN, asked[:, 0] != OPEN
    if min(len(np.unique(side[:, 0])) for side in (taught[learn], asked[score])) < 2:
        return dict.fromkeys((*KINDS, "best", "chance"))
    arrays = seen[learn], taught[learn], unseen[score], asked[score]
    scores = overall({kind: attribute_probe(kind, *arrays) for kind in KINDS})
    chance = number(100 / len(np.unique(asked[score, 0])))
    return scores | {"best": max(scores[kind] for kind in KINDS), "chance": chance}


def neighbours_kept(before: np.ndarray, after: np.ndarray) -> float:
    """The percentage of each row's ten nearest rows `before`, by cosine, that are so `after`."""
    count = min(NEIGHBOURS, len(before) - 1)
    old, new = (_nearest(codes, count) for codes in (before, after))
    return 100 * float((old[:, :, None] == new[:, None]).any(2).mean()) if count else 100.0


def finds_rewrite(
    sources: Sequence[str], source_codes: np.ndarray, rewrites: Sequence[str], codes: np.ndarray
) -> Measure:
    """The percentage of sources whose own rewrite is the nearest of all, by cosine.

    Another source's rewrite is left out if it is the same text as this source.
    """
    new, old = np.array(rewrites, object), np.array(sources, object)
    similarity = _unit(source_codes) @ _unit(codes).T
    similarity[(old[:, None] == new) & (old != new)[:, None]] = -np.inf
    return mean_of(100.0 * (new[similarity.argmax(1)] == new))


def _nearest(codes: np.ndarray, count: int) -> np.ndarray:
    similarity = _unit(codes) @ _unit(codes).T
    np.fill_diagonal(similarity, -np.inf)
    return np.argsort(-similarity, kind="stable")[:, :count]


def _unit(codes: np.ndarray) -> np.ndarray:
    return codes / np.linalg.norm(codes, axis=1, keepdims=True).clip(min=1e-30)
