"""Weights that change over a run. Each is a function of the share of the run that is done."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl

from disentext.callbacks.progress import is_open_ended, progress
from disentext.errors import require_at_least, require_share

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule


class Schedule(pl.Callback):
    """Calls `apply` before each batch, with the run's progress from 0 to 1."""

    def on_train_batch_start(self, trainer: pl.Trainer, module: BaseModule, *_: Any) -> None:
        self.apply(module, progress(trainer, module))

    def apply(self, module: BaseModule, progress: float) -> None:
        raise NotImplementedError


class _WarmUp(Schedule):
    def __init__(self, warmup: float = 0.25) -> None:
        self.warmup = warmup
        require_at_least(0, self, "warmup")

    def done(self, progress: float) -> float:
        return min(progress / self.warmup, 1.0) if self.warmup else 1.0


class BetaAnnealing(_WarmUp):
    """IDEL's Appendix C: β rises to `loss.beta` in ten steps, over the first `warmup` of a run."""

    def apply(self, module: BaseModule, progress: float) -> None:
        module.beta = (
            math.floor(10 * self.done(progress) + 1e-9) / 10 * module.loss_options.last_beta
        )


class KLAnnealing(_WarmUp):
    """A sigmoid from 0 to exactly 1 over the first `warmup` of a run (Bahuleyan et al. 2018)."""

    def apply(self, module: BaseModule, progress: float) -> None:
        module.kl_weight = (1 + math.tanh(6 * self.done(progress) - 3) / math.tanh(3)) / 2


class RateDecay(Schedule):
    """The autoencoder's learning rate falls in a line to zero over the last `share` of a run.

    In an open-ended run it stays as it is.
    """

    def __init__(self, share: float) -> None:
        self.share = share
        require_share(self, "share")

    def on_fit_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        """This comes before a checkpoint restores the rates as they had decayed."""
        self.rates = [group["lr"] for group in trainer.optimizers[0].param_groups]

    def apply(self, module: BaseModule, progress: float) -> None:
        if self.share and not is_open_ended(module.trainer):
            groups = module.trainer.optimizers[0].param_groups
            for group, rate in zip(groups, self.rates, strict=True):
                group["lr"] = rate * min((1 - progress) / self.share, 1.0)
