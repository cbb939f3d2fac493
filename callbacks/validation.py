"""What is measured on the dev and test sets, over all ranks and with each sentence once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor
from torchmetrics import SumMetric

from disentext.backbone.batch import Batch
from disentext.datamodules.base import is_spare
from disentext.errors import unknown
from disentext.evaluation.bleu import BLEU_COUNTS, bleu, bleu_counts
from disentext.evaluation.divergences import Divergences
from disentext.evaluation.judges import style_judge
from disentext.evaluation.selection import StylePredictor, TransferScore

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule


class Validated(NamedTuple):
    """What `validation_step` and `test_step` give for a batch."""

    style: Tensor
    content: Tensor
    sources: list[str]  # Tokenised, as the rewrites are.
    targets: np.ndarray
    rewrites: list[str]
    nll: Tensor | None = None  # Of each sentence, for a method that reconstructs it.


class Measurement(pl.Callback):
    """Calls `begin`, then `see` on each batch, and logs what `finish` gives under dev/ or test/."""

    splits: tuple[str, ...] = ("dev", "test")

    def begin(self, module: BaseModule) -> None:
        """Start afresh, before a split's first batch."""
        raise NotImplementedError

    def see(self, module: BaseModule, batch: Batch, outputs: Validated) -> None:
        """Take in what the module made of one batch."""
        raise NotImplementedError

    def finish(self) -> Mapping[str, Tensor]:
        """The values to log, over all ranks, by their names."""
        raise NotImplementedError

    def on_validation_epoch_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        self.split = "test" if trainer.testing else "dev"
        if self.split in self.splits:
            self.begin(module)

    def on_validation_batch_end(
        self, trainer: pl.Trainer, module: BaseModule, outputs: Validated, batch: Batch, *_: Any
    ) -> None:
        if self.split in self.splits and not is_spare(batch):
            self.see(module, batch, outputs)

    def on_validation_epoch_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        if self.split in self.splits:
            values = {f"{self.split}/{name}": float(v) for name, v in self.finish().items()}
            module.log_dict(values, sync_dist=True)  # The ranks agree already.

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end


class _Score(Measurement):
    """Accuracy, self-BLEU, their geometric mean as `score`, and any NLL of a token."""

    def judge(self, module: BaseModule) -> StylePredictor:
        """The classifier by which accuracy is measured."""
        raise NotImplementedError

    def begin(self, module: BaseModule) -> None:
        self.transfer = TransferScore(self.judge(module), module.styles.meets).to(module.device)
        self.nll, self.tokens = (SumMetric("ignore").to(module.device) for _ in range(2))
        # A rank may have had no batch, which torchmetrics would warn about.
        self.transfer.update([], [], [])
        self.nll.update(0)
        self.tokens.update(0)

    def see(self, module: BaseModule, batch: Batch, outputs: Validated) -> None:
        self.transfer.update(outputs.sources, outputs.rewrites, outputs.targets)
        if outputs.nll is not None:
            self.nll.update(outputs.nll)
            self.tokens.update(len(batch.targets))

    def finish(self) -> Mapping[str, Tensor]:
        scores, nll, tokens = self.transfer.compute(), self.nll.compute(), self.tokens.compute()
        return scores | {"nll": nll / tokens} if tokens else scores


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
        train = corpus.train.texts, corpus.train.labels
        return style_judge("lstm", corpus.styles, *train, corpus.train_fingerprint)


class ReferenceScore(Measurement):
    """`dev/ref_bleu` and `test/ref_bleu`, of the sentences that a parallel corpus has pairs for."""

    def begin(self, module: BaseModule) -> None:
        split = getattr(module.data.corpus, self.split)
        self.references = split.references if split.pairs.any() else None
        self.counts = torch.zeros(BLEU_COUNTS, dtype=torch.long)
        self.strategy = module.trainer.strategy

    def see(self, module: BaseModule, batch: Batch, outputs: Validated) -> None:
        if self.references:
            for rewrite, row in zip(outputs.rewrites, batch.rows.tolist(), strict=True):
                if references := self.references[row]:
                    self.counts += torch.from_numpy(bleu_counts([rewrite], [references])[0])

    def finish(self) -> Mapping[str, Any]:
        if not self.references:
            return {}
        counts = self.strategy.reduce(self.counts.to(self.strategy.root_device), reduce_op="sum")
        return {"ref_bleu": bleu(counts.cpu().numpy())}


class DivergenceLogging(Measurement):
    """MAD, ED, WD and MMD between the styles (IDEL's Tables 2 and 3), as `dev/style_mad` and so on.

    `codes` names the codes to measure. With none, this callback does nothing.
    """

    def __init__(self, codes: tuple[str, ...] = ("style", "content")) -> None:
        for code in set(codes) - {"style", "content"}:
            raise unknown("code", code, ("style", "content"))
        self.codes = codes

    def begin(self, module: BaseModule) -> None:
        self.metrics = {code: Divergences().to(module.device) for code in self.codes}

    def see(self, module: BaseModule, batch: Batch, outputs: Validated) -> None:
        for code, metric in self.metrics.items():
            metric.update(getattr(outputs, code), batch.labels, batch.rows)

    def finish(self) -> Mapping[str, Tensor]:
        return {
            f"{code}_{name}": value
            for code, metric in self.metrics.items()
            for name, value in metric.compute().items()
        }
