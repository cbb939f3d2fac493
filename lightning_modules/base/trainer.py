"""What a method needs of its Trainer: means over the ranks, and no option that it would ignore."""

import sys
from collections.abc import Iterator
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import LearningRateFinder, StochasticWeightAveraging
from pytorch_lightning.strategies import DDPStrategy, DeepSpeedStrategy, SingleDeviceStrategy
from torch import Tensor

from disentext.callbacks.ranks import average
from disentext.errors import DisentextError

Terms = dict[str, Tensor]
PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")
# The options that `updates` carries out, with the values that Lightning demands meanwhile.
LEFT_TO_MODULE = {"accumulate_grad_batches": 1, "gradient_clip_val": None}


def report(loss: Tensor, **terms: Tensor) -> Terms:
    """What `training_step` returns: the terms to log, under `train/`."""
    return {name: value.detach() for name, value in {"loss": loss, **terms}.items()}


def over_ranks(value: Tensor) -> Tensor:
    """The mean of a statistic over all ranks, so that they all act on the same number."""
    (mean,) = average([value.detach()])
    return mean


def _class_unless_other_lightning(module: pl.LightningModule) -> type:
    """Refuse the Trainer of the `lightning` package, whose own error does not name the cause."""
    if sys._getframe(1).f_globals.get("__name__", "").startswith("lightning.pytorch."):
        raise DisentextError(
            "disentext's modules need the Trainer of pytorch_lightning, not that of lightning; "
            "write `import pytorch_lightning as pl`, and use pl.Trainer"
        )
    return type(module)


# That Trainer calls no hook. It gives up at an `isinstance`, which reads only `__class__`.
CHECKED_CLASS: Any = property(_class_unless_other_lightning, vars(object)["__class__"].__set__)


def check_trainer(trainer: pl.Trainer) -> None:
    """Refuse the first of a Trainer's options that the methods cannot honour."""
    for option, mend in _unsupported(trainer):
        raise DisentextError(f"disentext's methods cannot honour {option}; {mend}")


def _unsupported(trainer: pl.Trainer) -> Iterator[tuple[str, str]]:
    strategy = trainer.strategy
    if trainer.precision not in PRECISIONS:
        yield f"precision={trainer.precision!r}", f"use {' or '.join(map(repr, PRECISIONS))}"
    whole_replicas = isinstance(strategy, SingleDeviceStrategy | DDPStrategy)
    if not whole_replicas or isinstance(strategy, DeepSpeedStrategy):
        yield f"strategy={type(strategy).__name__}", "use one device, or 'ddp'"
    if trainer.state.fn != "fit":
        return
    if trainer.overfit_batches:  # type: ignore[attr-defined]
        yield "overfit_batches", "train on a small file with TextDataModule"
    if getattr(strategy, "_layer_sync", None):
        yield "sync_batchnorm", "their losses standardise each device's share of a batch by itself"
    if getattr(strategy, "_ddp_comm_hook", None):
        yield "ddp_comm_hook", "they average their gradients themselves"
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, LearningRateFinder | StochasticWeightAveraging):
            yield type(callback).__name__, "they set their learning rates themselves"
