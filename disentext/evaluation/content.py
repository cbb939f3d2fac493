"""DRLST's measures of content (4.2), and diversity. Texts are tokenised; NaN means undefined."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from disentext.evaluation.bootstrap import Measure


def words_of(text: str) -> list[str]:
    """The tokens that are not punctuation."""
    return [token for token in text.split() if any(map(str.isalnum, token))]


def word_overlap(source: str, output: str, ignored: Collection[str]) -> float:
    """The Jaccard index of the two sets of words."""
    if not output:
        return 0.0
    a, b = ({word for word in words_of(text) if word not in ignored} for text in (source, output))
    return len(a & b) / len(a | b) if a or b else np.nan


def cosine_similarity(source: str, output: str, vectors: Mapping[str, np.ndarray]) -> float:
    """The cosine of the two sentences' [min; max; mean] word vectors."""
    if not output:
        return 0.0
    pooled = []
    for text in (source, output):
        rows = np.array([vectors[word] for word in sorted(set(words_of(text))) if word in vectors])
        if not len(rows):
            return np.nan
        vector = np.concatenate([rows.min(0), rows.max(0), rows.mean(0)])
        pooled.append(vector / np.linalg.norm(vector))
    return float(pooled[0] @ pooled[1])


def distinct(items: Sequence[Sequence[object]], groups: Sequence[str]) -> Measure:
    """The percentage of each group's items that are distinct. A sentence with none adds a repeat.

    An item that occurs n times gives 1/n to each occurrence, which makes the count a sum.
    """
    pairs = list(zip(groups, items, strict=True))
    counts = Counter((group, item) for group, own in pairs for item in own)
    rows = [(100 * sum(1 / counts[g, item] for item in own), len(own) or 1) for g, own in pairs]
    return Measure(np.array(rows))
