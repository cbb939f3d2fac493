"""`make fit-quality`: fit the weights of `quality` and of `usable` to the graded dev rewrites."""

import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from disentext.errors import DisentextError
from disentext.evaluation import quality
from disentext.evaluation.quality import Signals, Weights
from disentext.evaluation.ratings import ASPECTS, USABLE
from disentext.evaluation.usable import Usable
from disentext.experiments.scoring import rated, validity
from disentext.experiments.scoring.outputs import build_evaluator, open_corpus
from disentext.files import read_json, write_json
from studies.small_corpora import graded_signals, saved, small_grades

KEEPING = "ParaDetox", "Bible"  # The graded corpora whose style keeps the meaning.
WORDING = "similarity", "lost", "invented", "loss_gain"
FLUENCY = "loss", "loss_gain", "total_loss_gain"
# The signals of each grade, by what a change of style does to the meaning.
SIGNALS = {
    "flipped": (("target", "contradiction"), (*WORDING, "neutral"), FLUENCY),
    "kept": (("target", "target_before"), (*WORDING, "entailment"), FLUENCY),
}
# The same for `usable`. Where the sources' styles are not known, it goes without "old_words".
USABLE_SIGNALS = {
    "flipped": (
        ("more", "is_target", "old_words", "copy"),
        ("cosine", "shortening", "acceptable", "more"),
        ("acceptable",),
    ),
    "kept": (
        ("more", "old_words", "copy", "overlap"),
        ("similar", "overlap"),
        ("acceptable", "similar", "overlap"),
    ),
}
Chosen = Sequence[Sequence[str]]  # The signals of each of the three grades.


def fit(
    signals: Signals,
    grades: np.ndarray,
    chosen: Chosen = SIGNALS["flipped"],
    fixed: Weights | None = None,
) -> Weights:
    """The four regressions, from a row of three grades for each rewrite. Those `fixed` stay."""
    each = zip(ASPECTS, chosen, (grades >= USABLE).T, strict=True)
    weights = {
        aspect: _regress({name: signals[name] for name in used}, good)
        for aspect, used, good in each
    } | (fixed or {})
    logarithms = quality.logarithms(quality.grade_probabilities(weights, signals))
    return weights | {"usable": _regress(logarithms, grades.min(1) >= USABLE)}


def fit_folds(
    signals: Signals,
    grades: np.ndarray,
    sources: Sequence[str],
    chosen: Chosen = SIGNALS["flipped"],
) -> list[dict[str, Any]]:
    """Ten folds of the sources, each with the weights that are fitted to the other nine."""
    return [
        {
            "sources": sorted({sources[row] for row in unseen}),
            "weights": fit({name: signals[name][seen] for name in signals}, grades[seen], chosen),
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


def usable_signals(graded: rated.Rated, data: Any, judge: Usable) -> Signals:
    """What `usable` reads from some graded rewrites of a corpus's sentences."""
    task = graded.task(open_corpus(data))
    outputs = tuple(map(task.read, graded.outputs, task.sources))
    return judge.signals(task, outputs, {*chain(*USABLE_SIGNALS[judge.meaning])})


def variants(meaning: str) -> dict[str, Chosen]:
    """The signals of `usable`, by the key of their weights."""
    alone = [[name for name in used if name != "old_words"] for used in USABLE_SIGNALS[meaning]]
    return {"usable": USABLE_SIGNALS[meaning], "usable_by_target_alone": alone}


def dev_readings(meaning: str) -> dict[str, tuple[rated.Rated, Any]]:
    """The graded dev rewrites that `usable` is fitted to, each with its corpus."""
    small = {name: (graded, saved(name)) for name, graded in small_grades("dev").items()}
    if meaning == "kept":
        return {name: small[name] for name in KEEPING}
    return {"Yelp": small["Yelp"], "Yelp, tokenised": (rated.ours("dev"), "yelp")}


def pooled(meaning: str) -> tuple[Signals, np.ndarray]:
    """The signals of `usable` and the grades, for all of `dev_readings`."""
    readings, judge = dev_readings(meaning).values(), Usable(meaning)
    each = [usable_signals(graded, data, judge) for graded, data in readings]
    signals = {key: np.concatenate([part[key] for part in each]) for key in each[0]}
    return signals, np.concatenate([graded.grades for graded, _ in readings])


def main(scores: Sequence[str]) -> None:
    """Rewrite the weights of "quality" or "usable", and the folds of `disentext validity`."""
    stored = read_json(quality.WEIGHTS)
    for meaning in quality.MEANINGS if "usable" in scores else ():
        signals, grades = pooled(meaning)
        stored[meaning] |= {k: fit(signals, grades, used) for k, used in variants(meaning).items()}
    for meaning in quality.MEANINGS if "quality" in scores else ():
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
        stored[meaning] |= {
            "fitted_to": f"{len(grades):,} model-labelled rewrites",
            "weights": fit(signals, grades, SIGNALS[meaning], fixed),
        }
    write_json(quality.WEIGHTS, stored)
    print(quality.WEIGHTS.read_text())


if __name__ == "__main__":
    try:
        main(sys.argv[1:] or ("quality", "usable"))
    except DisentextError as error:
        sys.exit(str(error))
