"""Saves and stops on Ctrl-C, SIGTERM or Slurm's warning."""

from __future__ import annotations

import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
import torch
import torch.distributed as dist
from pytorch_lightning.callbacks import Checkpoint

from disentext.callbacks.checkpoints import Checkpoints
from disentext.callbacks.ranks import leave
from disentext.callbacks.stops import validation_follows
from disentext.signals import Stopped, handling

if TYPE_CHECKING:
    from disentext.lightning_modules.base import TransferModule

log = logging.getLogger(__name__)


class Preemption(Checkpoint):
    """A signal only sets a flag, on which all ranks act between batches.

    As a `Checkpoint`, it is called once the other callbacks have finished with the batch.
    """

    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints = checkpoints
        self.received = 0

    @contextmanager
    def listening(self, trainer: pl.Trainer) -> Iterator[None]:
        """Put the signals off until a batch ends, or failing that, until this block does."""
        # Lightning's handler hangs if one rank is signalled, and has no public switch.
        trainer._signal_connector.register_signal_handlers = lambda: None
        with handling(self.note):
            yield
        if self.received:
            self.stop(trainer, self.received)

    def note(self, number: int, frame: Any) -> None:
        if number == self.received == signal.SIGINT:  # A second Ctrl-C does not wait.
            raise Stopped(number)
        self.received = self.received or number

    def on_train_batch_end(self, trainer: pl.Trainer, module: TransferModule, *_: Any) -> None:
        if not validation_follows(trainer):
            self.save_and_stop(trainer, module)

    def on_validation_end(self, trainer: pl.Trainer, module: TransferModule) -> None:
        if trainer.global_step < trainer.max_steps:
            self.save_and_stop(trainer, module)

    def save_and_stop(self, trainer: pl.Trainer, module: TransferModule) -> None:
        number = self.received
        if trainer.world_size > 1:
            numbers = torch.tensor(number, device=module.device)
            dist.all_reduce(numbers, dist.ReduceOp.MAX)
            number = int(numbers)
        if number:
            self.checkpoints.save(trainer, module)
            if trainer.is_global_zero:
                name, step = signal.Signals(number).name, trainer.global_step
                log.info("%s: saved at step %d. The same command resumes the run", name, step)
            self.stop(trainer, number)

    def stop(self, trainer: pl.Trainer, number: int) -> None:
        if not trainer.is_global_zero:
            leave()
        raise Stopped(number)
