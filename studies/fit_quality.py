"""`make fit-quality`: fit the weights of `quality` to the graded dev rewrites."""

import sys

import numpy as np

from disentext.errors import DisentextError
from disentext.evaluation import quality
from disentext.experiments.scoring import rated
from disentext.experiments.scoring.outputs import build_evaluator, open_corpus
from disentext.files import read_json, write_json
from studies.small_corpora import graded_signals

KEEPING = "ParaDetox", "Bible"


def flipped() -> tuple[quality.Signals, np.ndarray]:
    corpus, graded = open_corpus("yelp"), rated.ours("dev")
    evaluator, outputs = graded.judged_by(build_evaluator(corpus, pretrained=True), corpus)
    return evaluator.quality_signals(outputs), graded.grades


def kept() -> tuple[quality.Signals, np.ndarray]:
    graded = rated.small("dev")
    each = [graded_signals(name, graded[name]) for name in KEEPING]
    signals = {key: np.concatenate([own[key] for own in each]) for key in each[0]}
    return signals, np.concatenate([graded[name].grades for name in KEEPING])


def fit(meanings: list[str]) -> None:
    stored = read_json(quality.WEIGHTS)
    for meaning in meanings:
        signals, grades = {"flipped": flipped, "kept": kept}[meaning]()
        # Fluency does not depend on the style, and Yelp's rewrites show more ways to lack it.
        shared = {"fluency": stored["flipped"]["weights"]["fluency"]} if meaning == "kept" else {}
        weights = quality.fit(signals, grades, meaning, shared)
        stored[meaning] = {
            "fitted_to": f"{len(grades):,} model-labelled rewrites",
            "weights": weights,
        }
    write_json(quality.WEIGHTS, stored)
    print(quality.WEIGHTS.read_text())


if __name__ == "__main__":
    try:
        fit(sys.argv[1:] or list(quality.MEANINGS))
    except DisentextError as error:
        sys.exit(str(error))
