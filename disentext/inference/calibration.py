"""What is fitted to trained weights: the default strength, and the prior of generation."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from disentext.backbone.prior import FittedPrior
from disentext.datamodules.corpus import Corpus, Sample
from disentext.evaluation.failures import Yardsticks
from disentext.evaluation.selection import score_rewrites
from disentext.inference.rewriter import Rewriter, Strength
from disentext.styles import OPEN

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Coder

PRIOR_SAMPLE = 4000  # Training sentences, at most.
STRENGTHS = (1.0, 1.25, 1.5, 1.75, 2.0, 2.25, 2.5, 2.75, 3.0, 3.5, 4.0)
ENOUGH = 0.87  # Of the accuracy that real sentences get.
ENOUGH_EACH_WAY = 0.92  # The same with several attributes, for each value that one may get.


def dev_curve(
    model: Rewriter, corpus: Corpus, limit: int, strengths: Iterable[float]
) -> Iterator[dict[str, float]]:
    """The scores of at most `limit` dev sentences, at each strength in turn."""
    sample = corpus.dev_sample(limit)
    return ({"strength": own} | _scores(model, corpus, sample, own) for own in strengths)


def calibrate(module: "Coder", corpus: Corpus) -> dict[str, Any]:
    """The least strength with enough dev accuracy or, failing that, the best joint score.

    The gap between two styles' mean codes is an average over sentences, some of them neutral, so
    it is often too small to turn a strongly worded one. Each attribute gets a strength of its own.
    """
    model, limit = Rewriter(module), module.blueprint.train.dev_size
    styles, sample = corpus.styles, corpus.dev_sample(limit)
    if styles.several:
        strengths = {}
        for name, asked in zip(styles.attributes, styles.values[sample.targets].T, strict=True):
            ways = [sample.where(asked == value) for value in np.unique(asked[asked != OPEN])]
            found = (_least_enough(model, corpus, own, ENOUGH_EACH_WAY) for own in ways)
            strengths[name] = max((point["strength"] for point in found), default=1.0)
        default = {"strength": strengths} | _scores(model, corpus, sample, strengths)
    else:
        default = _least_enough(model, corpus, sample, ENOUGH)
    return {"default": default, "yardsticks": corpus.yardsticks(limit)._asdict()}


def _least_enough(model: Rewriter, corpus: Corpus, sample: Sample, share: float) -> dict[str, Any]:
    real = Yardsticks.measure(corpus.selection_classifier, corpus.styles, *sample).real_acc
    tried = []
    for strength in STRENGTHS:
        tried.append({"strength": strength} | _scores(model, corpus, sample, strength))
        if tried[-1]["acc"] >= share * real:
            return tried[-1]
    return max(tried, key=lambda point: point["score"])


def _scores(model: Rewriter, corpus: Corpus, sample: Sample, strength: Strength) -> dict[str, Any]:
    sources, _, targets = sample
    outputs = model.rewrite(sources, targets, strength=strength)
    classifier, meets = corpus.selection_classifier, corpus.styles.meets
    return score_rewrites(classifier, sources, outputs, targets, meets)


def fit_prior(module: "Coder", corpus: Corpus) -> FittedPrior | None:
    """A light KL term leaves the codes in a small part of N(0, I); the rest decodes badly."""
    if not Rewriter(module).module.draws_content:
        return None
    train = module.blueprint.train
    limit = min(filter(None, (PRIOR_SAMPLE, train.style_sample, train.sentences)))
    rows, texts = corpus.sample(corpus.train, limit), corpus.train.texts()
    return FittedPrior.of(torch.from_numpy(Rewriter(module).codes([texts[r] for r in rows])[1]))
