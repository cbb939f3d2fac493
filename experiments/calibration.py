"""How far `transfer` pushes the style code unless it is told otherwise.

The gap between two styles' mean codes is an average over sentences, some of them neutral, so
it is often too small to turn a strongly worded one. The step that does is found on dev.
"""

import numpy as np

from disentext.datamodules.batching import sample
from disentext.datamodules.corpus import Corpus
from disentext.evaluation.selection import SelectionClassifier, TransferScore
from disentext.experiments.trained import TrainedModel

STRENGTHS = (1.0, 1.25, 1.5, 1.75, 2.0, 2.25, 2.5, 2.75, 3.0, 3.5, 4.0)
ENOUGH = 0.87  # Of the accuracy that real sentences get.


def dev_sample(corpus: Corpus, limit: int) -> tuple[list[str], np.ndarray]:
    """The sentences that validation sees, and their labels."""
    rows, texts = sample(corpus.dev, limit, corpus.max_length), corpus.dev.texts()
    return [texts[row] for row in rows], corpus.dev.labels[rows]


def calibrate(
    model: TrainedModel, corpus: Corpus, classifier: SelectionClassifier, limit: int
) -> dict[str, float]:
    """The least strength with enough dev accuracy or, failing that, the best joint score."""
    sources, labels = dev_sample(corpus, limit)
    targets = (labels + 1) % len(corpus.styles)
    enough = ENOUGH * 100 * np.mean(classifier.predict(sources) == labels)
    tried = []
    for strength in STRENGTHS:
        outputs, metric = model.rewrite(sources, targets, strength=strength), TransferScore()
        metric.update(sources, outputs, (classifier.predict(outputs) == targets).tolist())
        tried.append({"strength": strength} | {k: float(v) for k, v in metric.compute().items()})
        if tried[-1]["acc"] >= enough:
            return tried[-1]
    return max(tried, key=lambda point: point["score"])
