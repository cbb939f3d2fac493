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

from disentext.evaluation.benchmark import Spelt
from disentext.evaluation.pretrained import inference_judge, likelihood_judge
from disentext.evaluation.ratings import ASPECTS
from disentext.evaluation.text_metrics import Panel
from disentext.files import digest, read_json

WEIGHTS = Path(__file__).with_name("quality.json")
LANGUAGE_MODEL = "openai-community/gpt2"
MEANINGS = ("flipped", "kept")  # What a change of style does to the meaning.

Signals = Mapping[str, np.ndarray]
Weights = dict[str, dict[str, float]]  # For each regression, by signal, and a "bias".


class Quality:
    """The pretrained judges that `quality` is read from, and its weights for one `meaning`."""

    def __init__(
        self, panel: Panel, detokenize: Callable[[str], str], ignored: Set[str], meaning: str
    ) -> None:
        """The `ignored` words, of style and grammar, are no things to lose."""
        self.embed, self.ignored, self.meaning = panel.content, ignored, meaning
        self.inference = inference_judge(detokenize)
        self.likelihood = likelihood_judge(LANGUAGE_MODEL, detokenize)
        self.weights: Weights = read_json(WEIGHTS)[meaning]["weights"]
        judges = (
            panel.names["style"],
            panel.names["content"],
            self.inference.signature,
            self.likelihood.signature,
        )
        self.signature = "|".join(
            [*judges, f"meaning:{meaning}", f"weights:{digest(self.weights)[:8]}"]
        )

    def signals(
        self,
        sources: Sequence[str],
        outputs: Sequence[str],
        joint: Signals,
        spelt: Spelt | None,
    ) -> Signals:
        """What the judges find in each rewrite, by the names that the weights have.

        Texts are tokenised, and `joint` has the pretrained joint score's factors.
        """
        pairs = list(zip(sources, outputs, strict=True))
        contradiction, entailment, neutral = self.inference(pairs).T
        if self.meaning == "kept":
            entailment = (entailment + self.inference([pair[::-1] for pair in pairs])[:, 1]) / 2
        (before, length_before), (after, length) = (
            self.likelihood(side).T for side in (sources, outputs)
        )
        lost, invented = self._missing(pairs), self._missing([pair[::-1] for pair in pairs])
        if spelt:
            numbers = list(zip(*(map(_numbers, side) for side in spelt[:2]), strict=True))
            lost = lost + [bool(old - new) for old, new in numbers]
            invented = invented + [bool(new - old) for old, new in numbers]
        return {
            "written": np.array([bool(output) for output in outputs]),
            "target": _log_odds(joint["style"]),
            "target_before": _log_odds(joint["style_before"]),
            "similarity": np.log(joint["content"] + 0.05),
            "contradiction": _log_odds(contradiction),
            "consistent": 1 - contradiction if self.meaning == "kept" else np.ones(len(pairs)),
            "neutral": _log_odds(neutral),
            "entailment": _log_odds(entailment),
            "lost": lost,
            "invented": invented,
            "loss": after / length,
            "loss_gain": after / length - before / length_before,
            "total_loss_gain": after - before,
        }

    def _missing(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """For the word of each first text that the second lacks most: 1 less its best cosine there.

        So a synonym or an opposite costs little, and another dish or name costs much.
        """
        words = sorted({word for pair in pairs for text in pair for word in text.split()})
        vectors, distances = dict(zip(words, self.embed(words), strict=True)), []
        for first, second in ((set(a.split()), set(b.split())) for a, b in pairs):
            gone = [w for w in first - second if w.lower() not in self.ignored and w[0].isalnum()]
            nearest = (max((vectors[w] @ vectors[v] for v in second), default=0) for w in gone)
            distances.append(1 - min(nearest, default=1))
        return np.array(distances)


def predict(signals: Signals, weights: Weights) -> dict[str, np.ndarray]:
    """The three grades' probabilities and `quality`. All are 0 for an empty output."""
    probabilities = grade_probabilities(weights, signals)
    scores = {f"quality_{aspect}": probabilities[aspect] for aspect in ASPECTS}
    scores["quality"] = _logistic(weights["usable"], logarithms(probabilities))
    return {name: values * signals["written"] for name, values in scores.items()}


def _numbers(text: str) -> set[str]:
    return {number.replace(",", "") for number in re.findall(r"\d+(?:[.,]\d+)*", text)}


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
