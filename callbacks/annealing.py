"""Weights that change over a run. Each is a function of the share of the run that is done."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Timer

from disentext.errors import require_at_least, require_share

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

LIGHTNINGS_EPOCHS = 1000  # What `max_epochs` becomes when a Trainer is given no limit.


class Schedule(pl.Callback):
    """Calls `apply` before each batch, with the run's progress from 0 to 1."""

    def on_train_batch_start(self, trainer: pl.Trainer, module: BaseModule, *_: Any) -> None:
        self.apply(module, progress(trainer, module))

    def apply(self, module: BaseModule, progress: float) -> None:
        """Set whatever the schedule controls."""
        raise NotImplementedError


class _WarmUp(Schedule):
    """A weight that rises over the first `warmup` share of a run."""

    def __init__(self, warmup: float = 0.25) -> None:
        self.warmup = warmup
        require_at_least(0, self, "warmup")

    def done(self, progress: float) -> float:
        """The share of the warm-up that is over, from 0 to 1."""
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

    It rises from zero over the first `warmup` share. In an open-ended run it does not fall.
    """

    def __init__(self, share: float, warmup: float = 0.0) -> None:
        self.share, self.warmup = share, _WarmUp(warmup)
        require_share(self, "share")

    def on_fit_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        """Note the full rates, before a checkpoint restores the decayed ones."""
        self.rates = [group["lr"] for group in trainer.optimizers[0].param_groups]

    def apply(self, module: BaseModule, progress: float) -> None:
        factor = self.warmup.done(progress)
        if self.share and not is_open_ended(module.trainer):
            factor = min((1 - progress) / self.share, factor)
        if self.share or self.warmup.warmup:
            groups = module.trainer.optimizers[0].param_groups
            for group, rate in zip(groups, self.rates, strict=True):
                group["lr"] = rate * factor


def is_open_ended(trainer: pl.Trainer) -> bool:
    """Whether only early stopping, or the user, will end the run."""
    unlimited = trainer.max_steps == -1 and trainer.max_epochs in (-1, LIGHTNINGS_EPOCHS)
    return unlimited and not _timers(trainer)


def progress(trainer: pl.Trainer, module: BaseModule) -> float:
    """The share of the run that is done, which is the same on all ranks.

    An open-ended run goes by its preset's length.
    """
    steps = trainer.estimated_stepping_batches
    if is_open_ended(trainer):
        steps = module.blueprint.train.steps(int(trainer.num_training_batches))
    share = trainer.global_step / steps
    for timer in _timers(trainer):
        spent = timer.time_elapsed()
        allowed = spent + (timer.time_remaining() or 0)
        share = max(share, trainer.strategy.broadcast(spent / allowed if allowed else 1.0))
    return min(share, 1.0)


def _timers(trainer: pl.Trainer) -> list[Timer]:
    timers = (c for c in trainer.callbacks if isinstance(c, Timer))  # type: ignore[attr-defined]
    return [timer for timer in timers if timer.time_remaining() is not None]
