"""Rewriting a corpus's own sentences, to score a model and to choose its default strength."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from disentext.backbone.encoder import FittedPrior
from disentext.datamodules.corpus import Corpus, Split
from disentext.datamodules.text.edits import plain
from disentext.evaluation.selection import score_rewrites
from disentext.inference.embedding import SentenceEmbedder
from disentext.inference.reading import Sentence
from disentext.inference.rewriter import Rewriter, Strength, Target
from disentext.styles import OPEN

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

PRIOR_SAMPLE = 4000  # Training sentences, at most.
STRENGTHS = (1.0, 1.25, 1.5, 1.75, 2.0, 2.25, 2.5, 2.75, 3.0, 3.5, 4.0)
ENOUGH = 0.87  # Of the accuracy that real sentences get.
ENOUGH_EACH_WAY = 0.92  # The same with several attributes, for each value that one may get.


class HeldOut:
    """Some rows of the dev or test set, each to be rewritten into its target style.

    A rewriter of natural text gets them as they were written, and the others get the corpus's
    tokens. `tokenized` says whether the rewrites are bare, and so in tokens.
    """

    def __init__(self, rewriter: Rewriter, corpus: Corpus, split: Split, rows: Any) -> None:
        self.rewriter, self.corpus, self.rows = rewriter, corpus, rows
        self.targets, self.tokenized = split.targets[rows], rewriter.scored_bare
        self.texts = self.sources = split.texts(rows)  # As it reads them, and tokenised.
        if rewriter.reads_natural_text:
            raw, sources = split.raw(), zip(rows, self.sources, strict=True)
            self.texts = [
                raw[row] or plain(text.split(), corpus.tokenizer) for row, text in sources
            ]

    @classmethod
    def dev_sample(cls, rewriter: Rewriter, corpus: Corpus, limit: int) -> "HeldOut":
        """The sentences that validation sees, if `limit` is its `train.dev_size`."""
        return cls(rewriter, corpus, corpus.dev, corpus.dev_rows(limit))

    def rewrites(self, strength: Strength = 1.0, examples: Sequence[str] = ()) -> list[str]:
        """Each row's rewrite. With `examples`, each takes its style from one, in tokens."""
        targets = map(Target, labels := self.targets.tolist())
        if examples:
            sentences = ((Sentence(example, self.corpus.tokenizer),) for example in examples)
            targets = map(Target, labels, sentences)
        results = self.rewriter.rewrite(self.texts, targets, strength, tokenized=self.tokenized)
        return [result.rewrite for result in results]

    def tokenised_rewrites(self, strength: Strength = 1.0) -> list[str]:
        """The rewrites as the metrics read them."""
        rewrites = self.rewrites(strength)
        return rewrites if self.tokenized else list(map(self.corpus.tokenize, rewrites))

    def scores(self, strength: Strength = 1.0) -> dict[str, Any]:
        """The strength with its accuracy by the selection classifier, self-BLEU and joint score."""
        classifier, meets = self.corpus.selection_classifier, self.corpus.styles.meets
        rewrites = self.tokenised_rewrites(strength)
        scores = score_rewrites(classifier, self.sources, rewrites, self.targets, meets)
        return {"strength": strength} | scores

    def least_strength(self, share: float) -> dict[str, Any]:
        """On dev, the scores at the least strength with this share of real text's accuracy.

        If no strength reaches that, they are those of the best.
        """
        enough, tried = share * self.corpus.baselines(self.rows).real_acc, []
        for strength in STRENGTHS:
            tried.append(self.scores(strength))
            if tried[-1]["acc"] >= enough:
                return tried[-1]
        return max(tried, key=lambda point: point["score"])


def dev_curve(
    rewriter: Rewriter, corpus: Corpus, limit: int, strengths: Iterable[float]
) -> list[dict[str, float]]:
    """The scores of at most `limit` dev sentences, at each strength."""
    return list(map(HeldOut.dev_sample(rewriter, corpus, limit).scores, strengths))


def calibrate(rewriter: Rewriter, corpus: Corpus, limit: int) -> dict[str, Any]:
    """The default strength with its scores on `limit` dev sentences, and the baselines' there.

    The gap between two styles' mean codes is an average over sentences, some of them neutral, so
    it is often too small to turn a strongly worded one. Each attribute gets a strength of its own.
    """
    styles, rows = corpus.styles, corpus.dev_rows(limit)
    dev = HeldOut(rewriter, corpus, corpus.dev, rows)
    strengths = dict.fromkeys(styles.attributes, 1.0)
    # On a scale, more than 1 would only overshoot the degree that is asked for.
    places = [
        place for place in styles.places if rewriter.calibrated and place not in styles.graded
    ]
    if styles.several:
        for place in places:
            name, asked = list(strengths)[place], styles.values[dev.targets, place]
            for value in np.unique(asked[asked != OPEN]):
                one_way = HeldOut(rewriter, corpus, corpus.dev, rows[asked == value])
                least = one_way.least_strength(ENOUGH_EACH_WAY)["strength"]
                strengths[name] = max(strengths[name], least)
        default = dev.scores(strengths)
    else:
        default = dev.least_strength(ENOUGH) if places else dev.scores()
    return {"default": default, "yardsticks": corpus.baselines(rows)._asdict()}


def fit_prior(module: "BaseModule", corpus: Corpus) -> FittedPrior | None:
    """The Gaussian that `generate` draws content codes from, for a method that decodes them.

    A light KL term leaves the codes in a small part of N(0, I), and the rest decodes badly.
    """
    if not module.decodes:
        return None
    train = module.blueprint.train
    limit = min(filter(None, (PRIOR_SAMPLE, train.style_sample, train.sentences)))
    rows, written = corpus.sample(corpus.train, limit), module.blueprint.model.subwords
    texts = corpus.written(corpus.train, rows) if written else corpus.train.texts(rows)
    codes = SentenceEmbedder(module).codes(texts, written=written)
    return FittedPrior.of(torch.from_numpy(codes.content))
