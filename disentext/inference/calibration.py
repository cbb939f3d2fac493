"""What is fitted to trained weights: the default strength, and the prior of generation."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import torch

from disentext.backbone.prior import FittedPrior
from disentext.datamodules.corpus import Corpus
from disentext.evaluation.selection import next_style, score_rewrites
from disentext.inference.rewriter import Rewriter

if TYPE_CHECKING:
    from disentext.lightning_modules.base import TransferModule

PRIOR_SAMPLE = 4000  # Training sentences, at most.
STRENGTHS = (1.0, 1.25, 1.5, 1.75, 2.0, 2.25, 2.5, 2.75, 3.0, 3.5, 4.0)
ENOUGH = 0.87  # Of the accuracy that real sentences get.


def dev_curve(
    model: Rewriter, corpus: Corpus, limit: int, strengths: Iterable[float]
) -> Iterator[dict[str, float]]:
    """The scores of at most `limit` dev sentences, at each strength in turn."""
    sources, labels = corpus.dev_sample(limit)
    targets = next_style(labels, len(corpus.styles))
    for strength in strengths:
        outputs = model.rewrite(sources, targets, strength=strength)
        scores = score_rewrites(corpus.selection_classifier, sources, outputs, targets)
        yield {"strength": strength} | scores


def calibrate(module: "TransferModule", corpus: Corpus) -> dict[str, Any]:
    """The least strength with enough dev accuracy or, failing that, the best joint score.

    The gap between two styles' mean codes is an average over sentences, some of them neutral, so
    it is often too small to turn a strongly worded one.
    """
    limit, tried = module.blueprint.train.dev_size, []
    yardsticks = corpus.yardsticks(limit)
    for point in dev_curve(Rewriter(module), corpus, limit, STRENGTHS):
        tried.append(point)
        if point["acc"] >= ENOUGH * yardsticks.real_acc:
            break
    else:
        point = max(tried, key=lambda point: point["score"])
    return {"default": point, "yardsticks": yardsticks._asdict()}


def fit_prior(module: "TransferModule", corpus: Corpus) -> FittedPrior | None:
    """A light KL term leaves the codes in a small part of N(0, I); the rest decodes badly."""
    if not module.draws_content:
        return None
    train = module.blueprint.train
    limit = min(filter(None, (PRIOR_SAMPLE, train.style_sample, train.sentences)))
    rows, texts = corpus.sample(corpus.train, limit), corpus.train.texts()
    return FittedPrior.of(torch.from_numpy(Rewriter(module).codes([texts[r] for r in rows])[1]))
