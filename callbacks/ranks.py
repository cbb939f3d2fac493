"""Keeps the processes of one run in step."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import pytorch_lightning as pl
import torch
import torch.distributed as dist
from torch import Tensor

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
        result = work() if trainer.is_global_zero else None
    except (DisentextError, Stopped):
        trainer.strategy.broadcast((False, None))
        raise
    succeeded, shared = trainer.strategy.broadcast((True, result))
    if not succeeded:
        leave()
    return cast(T, shared)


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


def average(tensors: Sequence[Tensor]) -> Iterable[Tensor]:
    """The mean of each tensor over all ranks, in one exchange."""
    if not dist.is_initialized():
        return tensors
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    dist.all_reduce(flat)
    parts = flat.div_(dist.get_world_size()).split([tensor.numel() for tensor in tensors])
    return (part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True))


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
        means = average([buffer.double() for buffer in buffers])
        for buffer, mean in zip(buffers, means, strict=True):
            buffer.copy_(mean)
