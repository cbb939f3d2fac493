"""Keeps the processes of one run in step."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pytorch_lightning as pl
import torch
import torch.distributed as dist

from disentext.errors import DisentextError
from disentext.signals import Stopped

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

T = TypeVar("T")


def on_first(trainer: pl.Trainer, work: Callable[[], T]) -> T:
    """Do `work` on rank 0, and give every rank its result. If it fails, they all stop."""
    if trainer.world_size == 1:
        return work()
    try:
        with without_other_ranks():
            result = work() if trainer.is_global_zero else None
    except (DisentextError, Stopped):
        trainer.strategy.broadcast((False, None))
        raise
    succeeded, shared = trainer.strategy.broadcast((True, result))
    if not succeeded:
        leave()
    return cast(T, shared)


@contextmanager
def without_other_ranks() -> Iterator[None]:
    """Hide the other ranks. A torchmetrics metric would otherwise wait for them for ever."""
    world, dist.group.WORLD = dist.group.WORLD, None
    try:
        yield
    finally:
        dist.group.WORLD = world


def leave() -> None:
    """End a rank other than the first, which has the message and the exit status.

    With any other status, Lightning would kill the first rank before it had tidied up.
    """
    raise SystemExit(0)


def gather(trainer: pl.Trainer, value: T) -> list[T]:
    """Every rank's `value`, in rank order."""
    values = [value] * trainer.world_size
    if trainer.world_size > 1:
        dist.all_gather_object(values, value)
    return values


class AverageBuffers(pl.Callback):
    """Makes running statistics, such as batch norm's, follow the batches of all ranks."""

    def on_fit_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        saved = module.state_dict()
        self.names = [n for n, b in module.named_buffers() if n in saved and b.is_floating_point()]

    @torch.no_grad()
    def on_train_batch_end(self, trainer: pl.Trainer, module: BaseModule, *_: Any) -> None:
        if trainer.world_size == 1:
            return
        buffers = [module.get_buffer(name) for name in self.names]
        # In double precision, the mean of equal values is that very value.
        flat = torch.cat([buffer.flatten().double() for buffer in buffers])
        dist.all_reduce(flat)
        means = flat.div_(trainer.world_size).split([buffer.numel() for buffer in buffers])
        for buffer, mean in zip(buffers, means, strict=True):
            buffer.copy_(mean.view(buffer.shape))
