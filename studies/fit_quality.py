"""`make fit-quality`: fit the weights of `quality` to the graded rewrites of Yelp's dev split."""

import sys

from disentext.errors import DisentextError
from disentext.evaluation import quality
from disentext.experiments.scoring import rated
from disentext.experiments.scoring.outputs import build_evaluator, open_corpus
from disentext.files import write_json


def fit() -> None:
    corpus, graded = open_corpus("yelp"), rated.ours("dev")
    evaluator, outputs = graded.judged_by(build_evaluator(corpus, pretrained=True), corpus)
    weights = quality.fit(evaluator.quality_signals(outputs), graded.grades)
    write_json(
        quality.WEIGHTS,
        {"fitted_to": f"{len(outputs):,} model-labelled rewrites", "weights": weights},
    )
    print(quality.WEIGHTS.read_text())


if __name__ == "__main__":
    try:
        fit()
    except DisentextError as error:
        sys.exit(str(error))
