"""Of tokenised sentences: DRLST's measures of content (4.2), diversity, and the joint score.

NaN stands for a score that is undefined.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from disentext.evaluation.language_model import perplexity
from disentext.evaluation.statistics import Measure

Judge = Callable[[Sequence[str]], Any]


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
    sentences = list(zip(groups, items, strict=True))
    counts = Counter((group, item) for group, sentence in sentences for item in sentence)
    rows = [
        (100 * sum(1 / counts[group, item] for item in sentence), len(sentence) or 1)
        for group, sentence in sentences
    ]
    return Measure(np.array(rows))


@dataclass(frozen=True)
class Panel:
    """Three judges. Each takes tokenised sentences and gives a row for each."""

    style: Judge  # The probability of each style.
    content: Judge  # A unit vector.
    fluency: Judge  # The negative log-likelihood, and the number of tokens.
    names: Mapping[str, str]


class JointScore:
    """A score for each rewrite that is high only if its style, content and fluency all are.

    The rewrites are of `sources` into `targets`. `unrelated` sentences set the content's chance
    level.
    """

    def __init__(
        self, panel: Panel, sources: Sequence[str], targets: np.ndarray, unrelated: Sequence[str]
    ) -> None:
        self.panel, self.sources, self.targets = panel, sources, targets
        self.source_style = self._style(sources)
        self.source_vectors = panel.content(sources)
        self.source_perplexity = perplexity(panel.fluency(sources))
        self.background = panel.content(unrelated).mean(axis=0)

    def __call__(self, outputs: Sequence[str]) -> dict[str, np.ndarray]:
        """Each factor and their product, from 0 to 1. All are 0 for an empty output."""
        # Words put around an untouched source can sway a judge, but they have removed no style.
        style = self._style(outputs)
        padded = [_contains(*pair) for pair in zip(outputs, self.sources, strict=True)]
        style = np.where(padded, np.minimum(style, self.source_style), style)

        # A sentence that resembles every sentence has kept nothing of this one.
        vectors = self.panel.content(outputs)
        similarity, chance = (vectors * self.source_vectors).sum(axis=1), vectors @ self.background
        content = (similarity - chance) / (1 - chance).clip(min=1e-9)

        # A rewrite need be no likelier than its source: rare names cost it nothing.
        fluency = self.source_perplexity / perplexity(self.panel.fluency(outputs))

        written = np.array([bool(output) for output in outputs])
        style, content, fluency = (x.clip(0, 1) * written for x in (style, content, fluency))
        joint = style * content * fluency
        return {"style": style, "content": content, "fluency": fluency, "joint": joint}

    def _style(self, texts: Sequence[str]) -> np.ndarray:
        return self.panel.style(texts)[np.arange(len(texts)), self.targets]


def _contains(output: str, source: str) -> bool:
    return f" {' '.join(words_of(source))} " in f" {' '.join(words_of(output))} "


def tfidf(sentences: Sequence[str], style_words: Collection[str]) -> Judge:
    """The content judge that needs no download: TF-IDF of the words that do not carry style."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    def features(text: str) -> list[str]:
        # This token makes two sentences of nothing but style words alike, not undefined.
        return ["<s>", *(word for word in words_of(text) if word not in style_words)]

    count = HashingVectorizer(analyzer=features, binary=True, alternate_sign=False, norm=None)
    weigh = TfidfTransformer().fit(count.transform(sentences))
    return lambda texts: csr_array(weigh.transform(count.transform(texts)))
