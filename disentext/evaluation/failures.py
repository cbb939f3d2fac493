"""The two ways in which a model can score well on one axis without transferring anything."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from disentext.evaluation.bleu import bleu, source_counts
from disentext.evaluation.selection import StylePredictor
from disentext.styles import Styles

COPIES, IGNORES, TOO_SMALL = "copies its input", "ignores its input", "too small to judge"
AT_STRENGTH_1 = " at strength 1"
# How much of the way from each failure to a perfect score a model must come.
LEAST_ACCURACY, LEAST_CONTENT = 0.25, 0.1
FEWEST = 10  # Dev sentences that a verdict needs.
ERRORS = 1.645  # Chance takes an accuracy so many standard errors down once in twenty times.


class Baselines(NamedTuple):
    """What copies, real text and unrelated text score on dev, to judge a model's failure by."""

    copy_acc: float
    real_acc: float
    unrelated_self_bleu: float
    sentences: float = math.inf  # Early runs did not store it, and their scores count as exact.

    @classmethod
    def measure(
        cls,
        classifier: StylePredictor,
        styles: Styles,
        texts: Sequence[str],
        labels: np.ndarray,
        targets: np.ndarray,
    ) -> "Baselines":
        """Measure them on dev sentences, given their styles and their target styles."""
        guesses = classifier.predict(texts)
        others = np.random.default_rng(0).permutation(len(texts))
        counts = source_counts([texts[row] for row in others], texts)
        return cls(
            100 * float(np.mean(styles.meets(guesses, targets))),
            100 * float(np.mean(styles.meets(guesses, styles.before(labels, targets)))),
            float(bleu(counts.sum(0))),
            len(texts),
        )

    def failure(self, acc: float, self_bleu: float) -> str | None:
        """Which failure these dev scores show, if any."""
        if self.sentences < FEWEST:
            return TOO_SMALL
        if self_bleu < self.unrelated_self_bleu + LEAST_CONTENT * (100 - self.unrelated_self_bleu):
            return IGNORES
        least = self.copy_acc + LEAST_ACCURACY * (self.real_acc - self.copy_acc)
        if least - acc > ERRORS * math.sqrt(least * (100 - least) / self.sentences):
            return COPIES
        return None

    def warning(self, acc: float, self_bleu: float) -> str | None:
        """The failure, with its evidence and a remedy."""
        failure = self.failure(acc, self_bleu)
        if failure == TOO_SMALL:
            return f"the dev set is {failure} the model: it has {self.sentences} sentence(s)"
        if failure == IGNORES:
            return (
                f"the model {failure}: its dev self-BLEU is {self_bleu:.1f}, and unrelated text "
                f"gets about {self.unrelated_self_bleu:.1f}. After a short run or on little text, "
                "train it on more. Otherwise its content code has collapsed: lower "
                "train.learning_rate and loss.kl_content, or raise model.content_vectors"
            )
        if failure == COPIES:
            return (
                f"the model {failure}: its dev accuracy is {acc:.1f}, and a copy gets about "
                f"{self.copy_acc:.1f}; train it with the cpu or gpu profile, or with more swaps"
            )
        return None


def failures_of(dev_scores: Mapping[str, Any]) -> list[str]:
    """A model's failure, if it has one, from its `dev_scores` or its run's metrics."""
    always, at_one = _judged(dev_scores, Baselines.failure)
    return [always] if always else [at_one + AT_STRENGTH_1] if at_one else []


def warning_of(dev_scores: Mapping[str, Any]) -> str | None:
    """A model's failure, if it has one, in a full sentence with a remedy."""
    always, at_one = _judged(dev_scores, Baselines.warning)
    return always or (at_one and f"at strength 1, though not at its default strength, {at_one}")


def _judged(scores: Mapping[str, Any], verdict: Any) -> tuple[str | None, str | None]:
    """The `verdict` on a model at its default strength, and at strength 1."""
    if "default" not in scores:
        return None, None
    baselines = Baselines(**scores["yardsticks"])
    default, best = scores["default"], scores["best"]
    at_one = verdict(baselines, best["dev/acc"], best["dev/self_bleu"])
    return verdict(baselines, default["acc"], default["self_bleu"]), at_one
