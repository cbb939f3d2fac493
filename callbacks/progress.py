"""How far a run has come, by whichever of the Trainer's limits will end it first."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Timer

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

LIGHTNINGS_EPOCHS = 1000  # What `max_epochs` becomes when a Trainer is given no limit.


def is_open_ended(trainer: pl.Trainer) -> bool:
    """Whether only early stopping, or the user, will end the run."""
    unlimited = trainer.max_steps == -1 and trainer.max_epochs in (-1, LIGHTNINGS_EPOCHS)
    return unlimited and not _timers(trainer)


def progress(trainer: pl.Trainer, module: BaseModule) -> float:
    """From 0 to 1, and the same on all ranks. An open-ended run goes by its preset's length."""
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
