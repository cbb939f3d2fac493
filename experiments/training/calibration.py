"""How far `transfer` pushes the style code unless it is told otherwise.

The gap between two styles' mean codes is an average over sentences, some of them neutral, so
it is often too small to turn a strongly worded one. The step that does is found on dev.
"""

from collections.abc import Iterable, Iterator

from disentext.datamodules.corpus import Corpus
from disentext.evaluation.selection import next_style, score_rewrites
from disentext.lightning_modules.inference.rewriter import Rewriter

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


def calibrate(model: Rewriter, corpus: Corpus, limit: int) -> dict[str, float]:
    """The least strength with enough dev accuracy or, failing that, the best joint score."""
    enough, tried = ENOUGH * corpus.yardsticks(limit).real_acc, []
    for point in dev_curve(model, corpus, limit, STRENGTHS):
        if point["acc"] >= enough:
            return point
        tried.append(point)
    return max(tried, key=lambda point: point["score"])
