"""`make fit-quality`: fit the weights of `quality` to the graded dev rewrites."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from disentext.errors import DisentextError
from disentext.evaluation import quality
from disentext.evaluation.quality import Signals, Weights
from disentext.evaluation.ratings import ASPECTS, USABLE
from disentext.experiments.scoring import rated, validity
from disentext.experiments.scoring.outputs import build_evaluator, open_corpus
from disentext.files import read_json, write_json
from studies.small_corpora import graded_signals
from studies.small_reading import small_grades

KEEPING = "ParaDetox", "Bible"  # The graded corpora whose style keeps the meaning.
WORDING = "similarity", "lost", "invented", "loss_gain"
FLUENCY = "loss", "loss_gain", "total_loss_gain"
# The signals of each grade, by what a change of style does to the meaning.
SIGNALS = {
    "flipped": (("target", "contradiction"), (*WORDING, "neutral"), FLUENCY),
    "kept": (("target", "target_before"), (*WORDING, "entailment"), FLUENCY),
}


def fit(
    signals: Signals, grades: np.ndarray, meaning: str = "flipped", fixed: Weights | None = None
) -> Weights:
    """The four regressions, from a row of three grades for each rewrite. Those `fixed` stay."""
    each = zip(ASPECTS, SIGNALS[meaning], (grades >= USABLE).T, strict=True)
    weights = {
        aspect: _regress({name: signals[name] for name in used}, good)
        for aspect, used, good in each
    } | (fixed or {})
    logarithms = quality.logarithms(quality.grade_probabilities(weights, signals))
    return weights | {"usable": _regress(logarithms, grades.min(1) >= USABLE)}


def fit_folds(signals: Signals, grades: np.ndarray, sources: Sequence[str]) -> list[dict[str, Any]]:
    """Ten folds of the sources, each with the weights that are fitted to the other nine."""
    return [
        {
            "sources": sorted({sources[row] for row in unseen}),
            "weights": fit({name: signals[name][seen] for name in signals}, grades[seen]),
        }
        for seen, unseen in GroupKFold(10).split(grades, groups=sources)
    ]


def _regress(signals: Signals, outcome: np.ndarray) -> dict[str, float]:
    table = np.column_stack(list(signals.values()))
    mean, scale = table.mean(0), table.std(0)
    model = LogisticRegression().fit((table - mean) / scale, outcome)
    slopes = model.coef_[0] / scale
    values = [*slopes, model.intercept_[0] - slopes @ mean]
    return {name: round(float(v), 4) for name, v in zip([*signals, "bias"], values, strict=True)}


def main(meanings: Sequence[str]) -> None:
    """Rewrite the weights of these meanings, and the folds that `disentext validity` uses."""
    stored = read_json(quality.WEIGHTS)
    for meaning in meanings:
        if meaning == "flipped":
            corpus, graded = open_corpus("yelp"), rated.ours("dev")
            evaluator, outputs = graded.judged_by(build_evaluator(corpus, pretrained=True), corpus)
            signals, grades, fixed = evaluator.quality_signals(outputs), graded.grades, {}
            write_json(validity.FOLDS, fit_folds(signals, grades, graded.sources))
        else:
            small = small_grades("dev")
            each = [graded_signals(name, small[name]) for name in KEEPING]
            signals = {key: np.concatenate([part[key] for part in each]) for key in each[0]}
            grades = np.concatenate([small[name].grades for name in KEEPING])
            # Fluency does not depend on the style, and Yelp's rewrites show more ways to lack it.
            fixed = {"fluency": stored["flipped"]["weights"]["fluency"]}
        stored[meaning] = {
            "fitted_to": f"{len(grades):,} model-labelled rewrites",
            "weights": fit(signals, grades, meaning, fixed),
        }
    write_json(quality.WEIGHTS, stored)
    print(quality.WEIGHTS.read_text())


if __name__ == "__main__":
    try:
        main(sys.argv[1:] or quality.MEANINGS)
    except DisentextError as error:
        sys.exit(str(error))
