"""Mirrors a run to W&B. No failure of W&B's reaches the training loop."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pytorch_lightning as pl
from pytorch_lightning.loggers import WandbLogger

from disentext.experiments.training.callbacks.samples import SampleRewrites

if TYPE_CHECKING:
    from disentext.lightning_modules.base import TransferModule

log = logging.getLogger(__name__)

STEP = "trainer/global_step"  # Lightning's name. Here it counts batches.
REWRITES = "dev/rewrites"


class SafeWandbLogger(WandbLogger):
    """Lightning's W&B logger, with a warning in place of each error, and one for all."""

    warned = False

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn any error in the block into a warning, which is given once."""
        try:
            yield
        except Exception as error:
            if not self.warned:
                log.warning("W&B failed, so its record has gaps; the local one is whole: %r", error)
            self.warned = True

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        with self.guarded():
            super().log_metrics(metrics, step)

    def log_row(self, module: TransferModule, row: Mapping[str, float]) -> None:
        """A watcher of `History`, so that W&B has the very rows of history.json."""
        self.log_metrics(row, module.global_step)


class RewriteTables(pl.Callback):
    """A table of the sample rewrites at each validation."""

    def __init__(self, mirror: SafeWandbLogger, samples: SampleRewrites) -> None:
        self.mirror, self.samples = mirror, samples

    def on_validation_end(self, trainer: pl.Trainer, module: TransferModule) -> None:
        with self.mirror.guarded():
            columns, rows = list(self.samples.rows[0]), [[*r.values()] for r in self.samples.rows]
            self.mirror.log_table(REWRITES, columns, rows, step=trainer.global_step)
