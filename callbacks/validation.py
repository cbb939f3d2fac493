"""What is measured on dev at each validation, over all ranks."""

from typing import Any

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torchmetrics import SumMetric

from disentext.backbone.batch import Batch
from disentext.datamodules.module import SPARE
from disentext.evaluation.divergences import Divergences
from disentext.evaluation.selection import SelectionClassifier, TransferScore


class StyleMeans(pl.Callback):
    """Sets each style's vector to the mean code of its training sentences (DRLST's Eq. 14)."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit

    def on_validation_start(self, trainer: Any, module: Any) -> None:
        if module.fixed_styles:
            return
        data, (styles, dim) = trainer.datamodule, module.style_vectors.shape
        totals = torch.zeros(styles, dim + 1, dtype=torch.float64, device=module.device)
        for batch in data.shard(data.corpus.train, self.limit):
            if batch.rows[0] != SPARE:
                batch = batch.to(module.device)
                codes = module.encode(batch)[0].mean.double()
                totals.index_add_(0, batch.labels, F.pad(codes, (0, 1), value=1))
        totals = trainer.strategy.reduce(totals, reduce_op="sum")
        module.style_vectors.copy_(totals[:, :-1] / totals[:, -1:].clamp(min=1))


class DevCallback(pl.Callback):
    """Calls `see` on each real dev batch, and `finish` after the last."""

    def on_validation_batch_end(
        self, trainer: Any, module: Any, outputs: Any, batch: Batch, *_: Any
    ) -> None:
        if batch.rows[0] != SPARE:
            self.see(module, batch, outputs)

    def on_validation_epoch_end(self, trainer: Any, module: Any) -> None:
        values = self.finish(module)
        module.log_dict({f"dev/{key}": float(value) for key, value in values.items()}, logger=False)

    def see(self, module: Any, batch: Batch, outputs: Any) -> None:
        raise NotImplementedError

    def finish(self, module: Any) -> dict[str, Any]:
        raise NotImplementedError


class DevScore(DevCallback):
    """Reconstruction, and the joint transfer score that picks the best weights.

    Accuracy comes from the selection classifier. The judges of the test set play no part.
    """

    def __init__(self, classifier: SelectionClassifier, texts: list[str]) -> None:
        self.classifier, self.texts = classifier, texts

    def on_validation_epoch_start(self, trainer: Any, module: Any) -> None:
        self.vocabulary = trainer.datamodule.corpus.vocabulary
        self.transfer = TransferScore().to(module.device)
        self.nll, self.tokens = (SumMetric("ignore").to(module.device) for _ in range(2))

    def see(self, module: Any, batch: Batch, outputs: Any) -> None:
        sources = [self.texts[row] for row in batch.rows.tolist()]
        rewrites = list(map(self.vocabulary.text, outputs.rewrites, sources))
        hits = self.classifier.predict(rewrites) == outputs.targets.cpu().numpy()
        self.transfer.update(sources, rewrites, hits)
        self.nll.update(outputs.nll)
        self.tokens.update(len(batch.targets))

    def finish(self, module: Any) -> dict[str, Any]:
        return {**self.transfer.compute(), "nll": self.nll.compute() / self.tokens.compute()}


class DivergenceLogging(DevCallback):
    """MAD, ED, WD and MMD between the styles, for both codes (IDEL's Tables 2 and 3)."""

    def on_validation_epoch_start(self, trainer: Any, module: Any) -> None:
        self.metrics = {code: Divergences().to(module.device) for code in ("style", "content")}

    def see(self, module: Any, batch: Batch, outputs: Any) -> None:
        for code, metric in self.metrics.items():
            metric.update(getattr(outputs, code), batch.labels, batch.rows)

    def finish(self, module: Any) -> dict[str, Any]:
        return {
            f"{code}_{name}": value
            for code, metric in self.metrics.items()
            for name, value in metric.compute().items()
        }
