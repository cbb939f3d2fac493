"""`quality`: the probability that a reader finds a rewrite usable.

Pretrained judges give *signals*. A logistic regression for each of the rubric's three grades turns
them into the chance that it is 4 or 5, and a fourth turns those chances into `quality`. The weights
are fitted to graded rewrites of Yelp's dev split, and to nothing else.
"""

from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from disentext.evaluation.joint import Panel
from disentext.evaluation.pretrained import inference_judge, likelihood_judge
from disentext.evaluation.ratings import ASPECTS, USABLE
from disentext.files import digest, read_json

WEIGHTS = Path(__file__).with_name("quality.json")
LANGUAGE_MODEL = "openai-community/gpt2"
MEANINGS = ("flipped", "kept")
# Each regression's grade, and its signals.
REGRESSIONS = {
    "style": ("style", ("target", "contradiction")),
    "content": ("content", ("similarity", "lost", "invented", "loss_gain", "neutral")),
    "wording": ("content", ("similarity", "lost", "invented", "loss_gain")),
    "fluency": ("fluency", ("loss", "loss_gain", "total_loss_gain")),
}

Signals = Mapping[str, np.ndarray]
Weights = dict[str, dict[str, float]]  # For each regression, by signal, and a "bias".
Numbers = Sequence[tuple[Set[str], Set[str]]]  # Those that each source and its rewrite spell.


class Quality:
    def __init__(
        self, panel: Panel, plain: Callable[[str], str], ignored: Set[str], meaning: str
    ) -> None:
        """`plain` detokenises. The `ignored` words, of style and grammar, are no things to lose."""
        self.embed, self.ignored, self.meaning = panel.content, ignored, meaning
        self.inference = inference_judge(plain)
        self.likelihood = likelihood_judge(LANGUAGE_MODEL, plain)
        self.weights: Weights = read_json(WEIGHTS)["weights"]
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
        numbers: Numbers | None,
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
        if numbers:
            lost = lost + [bool(old - new) for old, new in numbers]
            invented = invented + [bool(new - old) for old, new in numbers]
        return {
            "written": np.array([bool(output) for output in outputs]),
            "target": _log_odds(joint["style"]),
            "similarity": np.log(joint["content"] + 0.05),
            "contradiction": _log_odds(contradiction),
            "neutral": _log_odds(neutral),
            "entailment": entailment,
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


def predict(signals: Signals, weights: Weights, meaning: str) -> dict[str, np.ndarray]:
    """The three chances and `quality`. All are 0 for an empty output."""
    chances = {name: _chance(weights[name], signals) for name in REGRESSIONS}
    if meaning == "kept":  # Contradiction is then no sign of the style, and entailment is needed.
        chances["style"] = expit(signals["target"])
        chances["content"] = chances["wording"] * signals["entailment"]
    found = {f"quality_{aspect}": chances[aspect] for aspect in ASPECTS}
    found["quality"] = _chance(weights["usable"], _logs(chances))
    return {name: values * signals["written"] for name, values in found.items()}


def fit(signals: Signals, grades: np.ndarray) -> Weights:
    """`grades` has a row of three for each rewrite of a style that flips the meaning."""
    good = dict(zip(ASPECTS, (grades >= USABLE).T, strict=True))
    weights = {
        name: _regress({signal: signals[signal] for signal in used}, good[aspect])
        for name, (aspect, used) in REGRESSIONS.items()
    }
    chances = {aspect: _chance(weights[aspect], signals) for aspect in ASPECTS}
    return weights | {"usable": _regress(_logs(chances), grades.min(1) >= USABLE)}


def cross_validate(signals: Signals, grades: np.ndarray, sources: Sequence[str]) -> np.ndarray:
    """Each rewrite's `quality`, by weights that were fitted without any rewrite of its source."""
    from sklearn.model_selection import GroupKFold

    quality = np.zeros(len(grades))
    for seen, unseen in GroupKFold(10).split(grades, groups=sources):
        weights = fit({name: values[seen] for name, values in signals.items()}, grades[seen])
        quality[unseen] = predict(signals, weights, "flipped")["quality"][unseen]
    return quality


def _regress(signals: Signals, outcome: np.ndarray) -> dict[str, float]:
    from sklearn.linear_model import LogisticRegression

    table = np.column_stack(list(signals.values()))
    mean, scale = table.mean(0), table.std(0)
    model = LogisticRegression().fit((table - mean) / scale, outcome)
    slopes = model.coef_[0] / scale
    values = [*slopes, model.intercept_[0] - slopes @ mean]
    return {name: round(float(v), 4) for name, v in zip([*signals, "bias"], values, strict=True)}


def _chance(weights: Mapping[str, float], signals: Signals) -> np.ndarray:
    return expit(sum(w * (1 if name == "bias" else signals[name]) for name, w in weights.items()))


def _logs(chances: Signals) -> Signals:
    return {aspect: np.log(chances[aspect].clip(min=1e-9)) for aspect in ASPECTS}


def _log_odds(chance: np.ndarray) -> np.ndarray:
    return logit(chance.clip(1e-4, 1 - 1e-4))
