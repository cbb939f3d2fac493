"""When `disentext train` validates: a given number of times, the last of them at the end."""

from typing import Any

import pytorch_lightning as pl


class ValidationStops(pl.Callback):
    """A fixed `val_check_interval` would miss the end of a run that it does not divide.

    The Trainer must count batches across epochs, with `check_val_every_n_epoch=None`.
    """

    def __init__(self, steps: int, count: int) -> None:
        self.stops = sorted({-(-steps * i // count) for i in range(1, count + 1)})

    def on_train_batch_start(self, trainer: pl.Trainer, *_: Any) -> None:
        trainer.val_check_batch = next(stop for stop in self.stops if stop > trainer.global_step)


def validation_follows(trainer: pl.Trainer) -> bool:
    """Whether the batch that has just ended is followed by one of the stops."""
    return trainer.global_step == trainer.val_check_batch
