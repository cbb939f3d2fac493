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

from disentext.callbacks.ranks import gather, leave
from disentext.experiments.training.checkpoints import Checkpoints, validates_after
from disentext.signals import Stopped, handling, listen

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)


class Preemption(Checkpoint):
    """Stops within a batch of a signal, at a point from which the run resumes exactly.

    In training, the ranks finish the batch and save. A validation, or the work after the last
    one, is abandoned, since there is a checkpoint from one batch before it. As a `Checkpoint`,
    this is called once the other callbacks have finished with a batch.
    """

    def __init__(self, checkpoints: Checkpoints) -> None:
        self.checkpoints = checkpoints
        self.received = 0
        self.at_once = False  # Whether a stop would lose nothing, and leave no rank waiting.

    @contextmanager
    def listening(self, trainer: pl.Trainer) -> Iterator[None]:
        """Take the signals that ask for a stop, for as long as the block lasts."""
        self.trainer = trainer
        with handling(self.note):
            yield

    def note(self, number: int, frame: Any) -> None:
        """The signal handler. It stops at once only where that loses nothing."""
        if number == self.received == signal.SIGINT:  # A second Ctrl-C does not wait.
            raise Stopped(number)
        first, self.received = not self.received, self.received or number
        if first and self.at_once:
            self.stop(number)

    def on_fit_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        """A method may take minutes to get ready, and there is nothing to save yet."""
        self.at_once = trainer.world_size == 1

    def on_train_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        listen(self.note)  # In place of Lightning's handler, which hangs if one rank is signalled.
        self.at_once = False

    def on_train_batch_end(self, trainer: pl.Trainer, module: BaseModule, *_: Any) -> None:
        validating = validates_after(trainer, trainer.global_step)
        self.at_once = validating and trainer.world_size == 1
        self.stop_if_signalled(module, save=not validating)

    def on_validation_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        self.batches_of_every_rank = min(gather(trainer, trainer.num_val_batches[0]))

    def on_validation_batch_end(
        self, trainer: pl.Trainer, module: BaseModule, outputs: Any, batch: Any, index: int
    ) -> None:
        if index < self.batches_of_every_rank:
            self.stop_if_signalled(module, save=False)

    def on_validation_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        self.at_once = False
        self.stop_if_signalled(module, save=trainer.global_step < trainer.max_steps)

    def abandon_on_signal(self) -> None:
        """Stop at once from now on. The first rank calls this after the last validation."""
        self.at_once = True
        if self.received:
            self.stop(self.received)

    def stop_if_signalled(self, module: BaseModule, save: bool) -> None:
        """Stop every rank if any has had a signal, after saving if asked."""
        number = self.received
        if self.trainer.world_size > 1:
            numbers = torch.tensor(number, device=module.device)
            dist.all_reduce(numbers, dist.ReduceOp.MAX)
            number = int(numbers)
        if number:
            if save:
                self.checkpoints.save(self.trainer)
            self.stop(number)

    def stop(self, number: int) -> None:
        """End this process for the signal `number`. The first rank says how to resume."""
        if not self.trainer.is_global_zero:
            leave()
        name, step = signal.Signals(number).name, self.checkpoints.last
        log.info("%s: saved at step %d. The same command resumes the run", name, step)
        raise Stopped(number)
