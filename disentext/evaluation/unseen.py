"""An embedding of style, judged on styles that training never saw."""

from typing import Any

import numpy as np

from disentext.evaluation.statistics import number

SHOTS, EPISODES = 5, 200


def few_shot_accuracy(vectors: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> float | None:
    """How often a text is nearest to the mean of five examples of its own style, as a percentage.

    Each episode halves a style's groups, such as an author's books. The examples come from one
    half and the texts from the other, so that a shared subject does not help. Every style counts
    alike. Nearness is the cosine about the mean of all vectors. It takes two styles, each with two
    groups.
    """
    from sklearn.preprocessing import normalize

    vectors, rng = normalize(vectors - vectors.mean(0)), np.random.default_rng(0)
    styles = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if len(styles) < 2 or any(len({*groups[rows]}) < 2 for rows in styles):
        return None
    hits = []
    for _ in range(EPISODES):
        examples, texts = [], []
        for rows in styles:
            shown = np.isin(groups[rows], rng.permutation(np.unique(groups[rows]))[::2])
            examples.append(vectors[rng.permutation(rows[shown])[:SHOTS]].mean(0))
            texts.append(rows[~shown])
        nearest = (vectors @ normalize(examples).T).argmax(1)
        hits += [np.mean(nearest[rows] == style) for style, rows in enumerate(texts)]
    return number(100 * np.mean(hits))


def character_ngrams(**options: Any) -> Any:
    """An unfitted vectoriser of one to four characters, the usual baseline of authorship."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        analyzer="char", ngram_range=(1, 4), lowercase=False, sublinear_tf=True, **options
    )
