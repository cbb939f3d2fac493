"""`quality`: the probability that a reader finds a rewrite usable.

Pretrained judges give *signals*. A logistic regression for each of the rubric's three grades turns
them into the chance that it is 4 or 5, and a fourth turns those chances into `quality`. Styles that
flip the meaning and styles that keep it have their own weights, fitted to graded dev rewrites.
"""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from disentext.evaluation.benchmark import Spelt
from disentext.evaluation.joint import Panel
from disentext.evaluation.pretrained import inference_judge, likelihood_judge
from disentext.evaluation.ratings import ASPECTS, USABLE
from disentext.files import digest, read_json

WEIGHTS = Path(__file__).with_name("quality.json")
LANGUAGE_MODEL = "openai-community/gpt2"
_WORDING = "similarity", "lost", "invented", "loss_gain"
_FLUENCY = "loss", "loss_gain", "total_loss_gain"
# The signals of each grade, by what a change of style does to the meaning.
MEANINGS = {
    "flipped": (("target", "contradiction"), (*_WORDING, "neutral"), _FLUENCY),
    "kept": (("target", "target_before"), (*_WORDING, "entailment"), _FLUENCY),
}

Signals = Mapping[str, np.ndarray]
Weights = dict[str, dict[str, float]]  # For each regression, by signal, and a "bias".


class Quality:
    def __init__(
        self, panel: Panel, plain: Callable[[str], str], ignored: Set[str], meaning: str
    ) -> None:
        """`plain` detokenises. The `ignored` words, of style and grammar, are no things to lose."""
        self.embed, self.ignored, self.meaning = panel.content, ignored, meaning
        self.inference = inference_judge(plain)
        self.likelihood = likelihood_judge(LANGUAGE_MODEL, plain)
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
        """`joint` has the pretrained joint score's factors. Texts are tokenised."""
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
            "consistent": 1 - contradiction * (self.meaning == "kept"),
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
    """The three chances and `quality`. All are 0 for an empty output."""
    chances = _chances(weights, signals)
    found = {f"quality_{aspect}": own for aspect, own in chances.items()}
    found["quality"] = _chance(weights["usable"], _logs(chances))
    return {name: values * signals["written"] for name, values in found.items()}


def fit(
    signals: Signals, grades: np.ndarray, meaning: str = "flipped", given: Weights | None = None
) -> Weights:
    """`grades` has a row of three for each rewrite. A regression that is `given` stays as it is."""
    each = zip(ASPECTS, MEANINGS[meaning], (grades >= USABLE).T, strict=True)
    weights = {
        aspect: _regress({name: signals[name] for name in used}, good)
        for aspect, used, good in each
    } | (given or {})
    chances = _chances(weights, signals)
    return weights | {"usable": _regress(_logs(chances), grades.min(1) >= USABLE)}


def cross_validate(
    signals: Signals, grades: np.ndarray, sources: Sequence[str], meaning: str = "flipped"
) -> np.ndarray:
    """Each rewrite's `quality`, by weights that were fitted without any rewrite of its source."""
    from sklearn.model_selection import GroupKFold

    quality = np.zeros(len(grades))
    for seen, unseen in GroupKFold(10).split(grades, groups=sources):
        weights = fit({name: own[seen] for name, own in signals.items()}, grades[seen], meaning)
        quality[unseen] = predict(signals, weights)["quality"][unseen]
    return quality


def _numbers(text: str) -> set[str]:
    return {found.replace(",", "") for found in re.findall(r"\d+(?:[.,]\d+)*", text)}


def _regress(signals: Signals, outcome: np.ndarray) -> dict[str, float]:
    from sklearn.linear_model import LogisticRegression

    table = np.column_stack(list(signals.values()))
    mean, scale = table.mean(0), table.std(0)
    model = LogisticRegression().fit((table - mean) / scale, outcome)
    slopes = model.coef_[0] / scale
    values = [*slopes, model.intercept_[0] - slopes @ mean]
    return {name: round(float(v), 4) for name, v in zip([*signals, "bias"], values, strict=True)}


def _chances(weights: Weights, signals: Signals) -> dict[str, np.ndarray]:
    """Too few graded rewrites contradict a meaning that should be kept, so that is not fitted."""
    chances = {aspect: _chance(weights[aspect], signals) for aspect in ASPECTS}
    return chances | {"content": chances["content"] * signals["consistent"]}


def _chance(weights: Mapping[str, float], signals: Signals) -> np.ndarray:
    return expit(sum(w * (1 if name == "bias" else signals[name]) for name, w in weights.items()))


def _logs(chances: Signals) -> Signals:
    return {aspect: np.log(chances[aspect].clip(min=1e-9)) for aspect in ASPECTS}


def _log_odds(chance: np.ndarray) -> np.ndarray:
    return logit(chance.clip(1e-4, 1 - 1e-4))
