"""A few dev sentences, rewritten at each validation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytorch_lightning as pl

from disentext.evaluation.selection import next_style
from disentext.lightning_modules.inference.rewriter import Rewriter

if TYPE_CHECKING:
    from disentext.lightning_modules.base import TransferModule


class SampleRewrites(pl.Callback):
    """Keeps the latest rewrites in `rows`, for the callbacks that record or show them."""

    def __init__(self, count: int = 8) -> None:
        self.count = count
        self.rows: list[dict[str, str]] = []

    def on_validation_epoch_end(self, trainer: pl.Trainer, module: TransferModule) -> None:
        if not trainer.is_global_zero:
            return
        sources, labels = module.data.corpus.dev_sample(self.count)
        targets = next_style(labels, len(module.styles))
        rewrites = Rewriter(module).rewrite(sources, targets)
        self.rows = [
            {"source": source, "to": module.styles[target], "rewrite": rewrite}
            for source, target, rewrite in zip(sources, targets, rewrites, strict=True)
        ]
