"""Metrics of tokenised sentences: DRLST's of content (4.2), diversity, and the joint score.

NaN stands for a score that is undefined.
"""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from disentext.evaluation.language_model import perplexity
from disentext.evaluation.statistics import Measure
from disentext.evaluation.task import Task, Texts, tokens_of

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
class Classifier:
    """A judge of style.

    Attributes:
        signature: Names the judge in the metrics' signatures.
        probabilities: Gives a row for each text, with a column for each style. Any further columns
            are for classes that are no style.
        accuracy: Its accuracy on real text, in percent, under the name that a result shows.
        verdicts: Gives whether each text has its target style. By default, that is whether the
            target is the likeliest class.
    """

    signature: str
    probabilities: Callable[[Texts], np.ndarray]
    accuracy: Mapping[str, float | None] = field(default_factory=dict)
    verdicts: Callable[[Texts, np.ndarray], np.ndarray] | None = None

    def hits(self, texts: Texts, targets: np.ndarray) -> np.ndarray:
        """Whether it puts each text in its target style. An empty one is a miss."""
        if self.verdicts:
            return self.verdicts(texts, targets) & filled(texts)
        return (self.probabilities(texts).argmax(1) == targets) & filled(texts)

    def of_targets(self, texts: Texts, targets: np.ndarray) -> np.ndarray:
        """The probability that each text has its target style."""
        return self.probabilities(texts)[np.arange(len(texts)), targets]


class JointScore:
    """A score for each rewrite that is high only if its style, content and fluency all are.

    Args:
        content: Gives a unit vector for each tokenised sentence.
        fluency: Gives the negative log-likelihood of each, and its number of tokens.
        unrelated: Sentences that set the content's chance level. Without them it is 0.
    """

    def __init__(
        self, style: Classifier, content: Judge, fluency: Judge, unrelated: Sequence[str]
    ) -> None:
        self.style, self.content, self.fluency = style, content, fluency
        self.background = content(unrelated).mean(axis=0) if unrelated else None
        self._read = functools.lru_cache(1)(self._judge)  # The sources come up again and again.

    def __call__(self, task: Task, outputs: Texts) -> dict[str, np.ndarray]:
        """Each factor and their product, from 0 to 1. All are 0 for an empty output."""
        old_style, old_vectors, old_perplexity = self._read(task, task.sources)
        style, vectors, new_perplexity = self._judge(task, outputs)

        # Words put around an untouched source can sway a judge, but they have removed no style.
        padded = list(map(_contains, tokens_of(outputs), tokens_of(task.sources)))
        style = np.where(padded, np.minimum(style, old_style), style)

        # A sentence that resembles every sentence has kept nothing of this one.
        content = (vectors * old_vectors).sum(axis=1)
        if self.background is not None:
            chance = vectors @ self.background
            content = (content - chance) / (1 - chance).clip(min=1e-9)

        # A rewrite need be no likelier than its source: rare names cost it nothing.
        fluency = old_perplexity / new_perplexity

        style, content, fluency = (
            x.clip(0, 1) * filled(outputs) for x in (style, content, fluency)
        )
        joint = style * content * fluency
        return {"style": style, "content": content, "fluency": fluency, "joint": joint}

    def _judge(self, task: Task, texts: Texts) -> tuple[Any, ...]:
        tokens, style = tokens_of(texts), self.style.of_targets(texts, task.targets)
        return style, self.content(tokens), perplexity(self.fluency(tokens))


def filled(texts: Texts) -> np.ndarray:
    """Whether each text has anything in it."""
    return np.array([bool(text.tokens) for text in texts])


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
