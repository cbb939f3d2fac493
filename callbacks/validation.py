"""What is measured on the dev and test sets, over all ranks and with each sentence once."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping
from itertools import compress, zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.callbacks.ranks import gather
from disentext.datamodules.base import is_spare
from disentext.datamodules.corpus import Split
from disentext.errors import unknown
from disentext.evaluation.bleu import bleu, bleu_counts
from disentext.evaluation.divergences import divergences
from disentext.evaluation.judges import style_judge
from disentext.evaluation.selection import StylePredictor, score_rewrites
from disentext.inference.embedding import Codes

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule


class Validated(NamedTuple):
    """What `validation_step` and `test_step` give for a batch, with a row for each sentence."""

    style: Tensor
    content: Tensor
    rewrites: list[str]  # Tokenised.
    nll: Tensor | None = None  # For a method that reconstructs its sentences.


class Measurement(pl.Callback):
    """Keeps something of each sentence, and logs what `measure` makes of it under dev/ or test/.

    The ranks pool what they have kept, so the values do not depend on how many there are.
    """

    splits: tuple[str, ...] = ("dev", "test")

    def keep(self, outputs: Validated) -> Iterable[Any]:
        """What is needed of each sentence of a batch."""
        return outputs.rewrites

    def measure(
        self, module: BaseModule, split: Split, rows: list[int], kept: list[Any]
    ) -> Mapping[str, float]:
        """The values to log, by their names, from what was kept of these rows of a split."""
        raise NotImplementedError

    def on_validation_epoch_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        self.by_row: dict[int, Any] = {}

    def on_validation_batch_end(
        self, trainer: pl.Trainer, module: BaseModule, outputs: Validated, batch: Batch, *_: Any
    ) -> None:
        if not is_spare(batch):
            self.by_row |= zip(batch.rows.tolist(), self.keep(outputs), strict=True)

    def on_validation_epoch_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        if (name := "test" if trainer.testing else "dev") in self.splits:
            by_row = ChainMap(*gather(trainer, self.by_row))
            split, rows = getattr(module.data.corpus, name), sorted(by_row)
            for key, value in self.measure(module, split, rows, [by_row[r] for r in rows]).items():
                module.log(f"{name}/{key}", value, sync_dist=True)  # The ranks agree already.

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end


class _Score(Measurement):
    """Accuracy, self-BLEU, their geometric mean as `score`, and any NLL of a token."""

    def judge(self, module: BaseModule) -> StylePredictor:
        """The classifier by which accuracy is measured."""
        raise NotImplementedError

    def keep(self, outputs: Validated) -> Iterable[Any]:
        return zip_longest(outputs.rewrites, () if outputs.nll is None else outputs.nll.tolist())

    def measure(
        self, module: BaseModule, split: Split, rows: list[int], kept: list[Any]
    ) -> Mapping[str, float]:
        rewrites, nll = zip(*kept, strict=True)
        scores = score_rewrites(
            self.judge(module), split.texts(rows), rewrites, split.targets[rows], split.styles.meets
        )
        if None not in nll:  # Each sentence's end is a token too.
            scores["nll"] = np.nansum(nll) / np.sum(split.lengths[rows] + 1)
        return scores


class DevScore(_Score):
    """`dev/score` picks the best weights, so its accuracy is by the selection classifier."""

    splits = ("dev",)

    def judge(self, module: BaseModule) -> StylePredictor:
        return module.data.corpus.selection_classifier


class TestScore(_Score):
    """The test set's accuracy is by the evaluator's judge, as in the tables."""

    __test__ = False  # For pytest, which goes by the name.
    splits = ("test",)

    def judge(self, module: BaseModule) -> StylePredictor:
        corpus = module.data.corpus
        train = corpus.train.texts, corpus.train.labels, corpus.train_fingerprint
        return style_judge("lstm", corpus.styles, *train)


class ReferenceScore(Measurement):
    """`dev/ref_bleu` and `test/ref_bleu`, of the sentences that a parallel corpus has pairs for."""

    def measure(
        self, module: BaseModule, split: Split, rows: list[int], kept: list[Any]
    ) -> Mapping[str, float]:
        if not (split.pairs.any() and split.references):
            return {}
        references = [split.references[row] for row in rows]
        counts = bleu_counts([*compress(kept, references)], [*filter(None, references)])
        return {"ref_bleu": float(bleu(counts.sum(0)))}


class DivergenceLogging(Measurement):
    """MAD, ED, WD and MMD between the styles (IDEL's Tables 2 and 3), as `dev/style_mad` and so on.

    `codes` names the codes to measure. With none, this callback does nothing.
    """

    def __init__(self, codes: tuple[str, ...] = Codes._fields) -> None:
        for code in set(codes) - {*Codes._fields}:
            raise unknown("code", code, Codes._fields)
        self.codes = codes

    def keep(self, outputs: Validated) -> Iterable[Any]:
        return zip(
            outputs.style.float().cpu().numpy(), outputs.content.float().cpu().numpy(), strict=True
        )

    def measure(
        self, module: BaseModule, split: Split, rows: list[int], kept: list[Any]
    ) -> Mapping[str, float]:
        return {
            f"{code}_{name}": value
            for code, vectors in zip(Codes._fields, zip(*kept, strict=True), strict=True)
            if code in self.codes
            for name, value in divergences(np.array(vectors), split.labels[rows]).items()
        }
