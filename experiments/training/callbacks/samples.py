"""A few dev sentences, rewritten at each validation."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytorch_lightning as pl

from disentext.inference.calibration import HeldOut

if TYPE_CHECKING:
    from disentext.datamodules.corpus import Corpus
    from disentext.lightning_modules.base import BaseModule

COUNT = 8


class SampleRewrites(pl.Callback):
    """Keeps the latest rewrites in `rows`, for the callbacks that record or show them."""

    def __init__(self) -> None:
        self.rows: list[dict[str, str]] = []

    def on_validation_epoch_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        if trainer.is_global_zero:
            self.rows = sample_rewrites(module, module.data.corpus)


def sample_rewrites(module: BaseModule, corpus: Corpus) -> list[dict[str, str]]:
    """A few dev sentences as the module reads them, each with its target and its rewrite."""
    dev = HeldOut.dev_sample(module.rewriter, corpus, COUNT)
    return [
        {"source": source, "to": module.styles[target], "rewrite": rewrite}
        for source, target, rewrite in zip(dev.texts, dev.targets, dev.rewrites(), strict=True)
    ]
