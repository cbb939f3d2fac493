"""`quality`: the probability that a rater finds a rewrite usable.

Pretrained judges give *signals*. A logistic regression for each of the rubric's three grades turns
them into the probability that it is 4 or 5, and a fourth turns those three into `quality`. Styles
that flip the meaning and styles that keep it have their own weights. `make fit-quality` fits them
to graded dev rewrites.
"""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from disentext.evaluation.metrics import Metric, Values, declared
from disentext.evaluation.pretrained import (
    FLUENCY,
    content_judge,
    inference_judge,
    likelihood_judge,
)
from disentext.evaluation.ratings import ASPECTS
from disentext.evaluation.task import Task, Text, Texts, tokens_of
from disentext.evaluation.text_metrics import Classifier, JointScore, filled
from disentext.files import digest, read_json

WEIGHTS = Path(__file__).with_name("quality.json")
LANGUAGE_MODEL = "openai-community/gpt2"
MEANINGS = ("flipped", "kept")  # What a change of style does to the meaning.

Signals = Mapping[str, np.ndarray]
Weights = dict[str, dict[str, float]]  # For each regression, by signal, and a "bias".


class Quality:
    """The pretrained judges: their joint score, and `quality` by its weights for one `meaning`.

    Args:
        unrelated: As for a `JointScore`.
        ignored: Style words and stop words, which a rewrite is free to drop.
    """

    def __init__(
        self,
        style: Classifier,
        detokenize: Callable[[str], str],
        unrelated: Sequence[str],
        ignored: Set[str],
        meaning: str,
    ) -> None:
        self.style, self.ignored, self.meaning = style, ignored, meaning
        self.embed, self.fluency = content_judge(detokenize), likelihood_judge(FLUENCY, detokenize)
        self.joint = JointScore(style, self.embed, self.fluency, unrelated)
        self.inference = inference_judge(detokenize)
        self.likelihood = likelihood_judge(LANGUAGE_MODEL, detokenize)
        self.weights: Weights = read_json(WEIGHTS)[meaning]["weights"]

    def metric(self) -> Metric:
        """The columns that `--pretrained` adds."""

        def measure(task: Task, outputs: Texts) -> Values:
            joint = {f"pretrained_{key}": row for key, row in self.joint(task, outputs).items()}
            return joint | predict(self.signals(task, outputs), self.weights)

        judges = self.style, self.embed, self.inference, self.likelihood
        settings = f"meaning:{self.meaning}", f"weights:{digest(self.weights)[:8]}"
        names = {
            "pretrained_style": self.style.signature,
            "pretrained_content": self.embed.signature,
            "pretrained_fluency": self.fluency.signature,
            "quality": "|".join([*(judge.signature for judge in judges), *settings]),
        }
        columns = declared(
            "pretrained_style pretrained_content pretrained_fluency pretrained_joint "
            "quality_style quality_content quality_fluency quality"
        )
        return Metric(columns, measure, names)

    def signals(self, task: Task, outputs: Texts) -> Signals:
        """What the judges find in each rewrite, by the names that the weights have."""
        joint = self.joint(task, outputs)
        sources, rewrites = tokens_of(task.sources), tokens_of(outputs)
        contradiction, entailment, neutral = self.inference(sources, rewrites).T
        consistent = np.ones(len(outputs))
        if self.meaning == "kept":
            entailment = (entailment + self.inference(rewrites, sources)[:, 1]) / 2
            consistent -= contradiction
        before, length_before = self.likelihood(sources).T
        after, length = self.likelihood(rewrites).T
        lost, invented = self._missing(sources, rewrites), self._missing(rewrites, sources)
        if task.as_written:
            lost += list(map(_loses_number, task.sources, outputs))
            invented += list(map(_loses_number, outputs, task.sources))
        return {
            "written": filled(outputs),
            "target": _log_odds(joint["style"]),
            "target_before": _log_odds(self.style.of_targets(task.sources, task.targets)),
            "similarity": np.log(joint["content"] + 0.05),
            "contradiction": _log_odds(contradiction),
            "consistent": consistent,
            "neutral": _log_odds(neutral),
            "entailment": _log_odds(entailment),
            "lost": lost,
            "invented": invented,
            "loss": after / length,
            "loss_gain": after / length - before / length_before,
            "total_loss_gain": after - before,
        }

    def _missing(self, firsts: list[str], seconds: list[str]) -> np.ndarray:
        """How badly each second text lacks a word of the first.

        A missing word costs 1 less its best cosine with a word of the second text, and the worst
        one counts. So a synonym or an opposite costs little, and another dish or name costs much.
        """
        words = sorted({word for text in firsts + seconds for word in text.split()})
        vectors, distances = dict(zip(words, self.embed(words), strict=True)), []
        for a, b in zip(firsts, seconds, strict=True):
            first, second = set(a.split()), set(b.split())
            gone = [w for w in first - second if w.lower() not in self.ignored and w[0].isalnum()]
            nearest = (max((vectors[w] @ vectors[v] for v in second), default=0) for w in gone)
            distances.append(1 - min(nearest, default=1))
        return np.array(distances, float)


def predict(signals: Signals, weights: Weights, key: str = "quality") -> dict[str, np.ndarray]:
    """The probability of each good grade, and as `key` of all three. An empty output gets 0."""
    probabilities = grade_probabilities(weights, signals)
    scores = {f"{key}_{aspect}": probabilities[aspect] for aspect in ASPECTS}
    scores[key] = _logistic(weights["usable"], logarithms(probabilities))
    return {name: values * signals["written"] for name, values in scores.items()}


def _loses_number(first: Text, second: Text) -> bool:
    """Whether the first text has a number that the second lacks."""
    old, new = (
        {number.replace(",", "") for number in re.findall(r"\d+(?:[.,]\d+)*", text.words)}
        for text in (first, second)
    )
    return not old <= new


def grade_probabilities(weights: Weights, signals: Signals) -> dict[str, np.ndarray]:
    """For each aspect, the probability of a grade of 4 or 5.

    Too few graded rewrites contradict a meaning that should be kept, so that is not fitted.
    """
    probabilities = {aspect: _logistic(weights[aspect], signals) for aspect in ASPECTS}
    return probabilities | {"content": probabilities["content"] * signals["consistent"]}


def _logistic(weights: Mapping[str, float], signals: Signals) -> np.ndarray:
    return expit(sum(w * (1 if name == "bias" else signals[name]) for name, w in weights.items()))


def logarithms(probabilities: Signals) -> Signals:
    """The signals of the fourth regression, from the three grades' probabilities."""
    return {aspect: np.log(probabilities[aspect].clip(min=1e-9)) for aspect in ASPECTS}


def _log_odds(probability: np.ndarray) -> np.ndarray:
    return logit(probability.clip(1e-4, 1 - 1e-4))
