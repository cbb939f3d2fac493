"""`train.capture`: a training step of fixed shapes, replayed as a CUDA graph.

A step is many small kernels, and Python takes longer to launch them than a GPU to run them. A
graph records them once and launches them all together.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
import torch.distributed as dist
from pytorch_lightning.utilities.model_helpers import is_overridden
from pytorch_lightning.utilities.types import STEP_OUTPUT

from disentext.backbone.batch import Batch
from disentext.callbacks.capture.obstacles import NotCaptured
from disentext.callbacks.capture.proven import interference, is_proven
from disentext.callbacks.capture.replay import CudaRecorder, FixedStep, Recorder, Replayer
from disentext.errors import unknown

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)

MODES = ("auto", "on", "off")


class Capture(pl.Callback):
    """Replays the module's `training_step` as CUDA graphs, one for each shape of batch.

    `mode` is "on", "off", or "auto" for on where that is proven. On a CPU, "on" takes the same
    steps without a graph. A step that cannot be captured runs the ordinary way.
    """

    def __init__(self, mode: str = "auto") -> None:
        if mode not in MODES:
            raise unknown("capture", mode, MODES)
        self.mode = mode
        self.replayer: Replayer | None = None
        self.attempted = False  # Whether it has set out to capture, even if it then gave up.

    def recorder(self, module: BaseModule) -> Recorder | None:
        """What records graphs on the module's device, or None on a device that has none."""
        return CudaRecorder(module.device) if module.device.type == "cuda" else None

    def on_train_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        """Take the place of the module's `training_step`, if it is to be captured."""
        if self.mode == "off" or (self.mode == "auto" and not is_proven(module)):
            return
        recorder = self.recorder(module)
        if self.mode == "auto" and not recorder:
            return
        self.attempted = True
        self.module, self.ordinary_step = module, module.training_step
        if reason := self.obstacle(trainer, module):
            self.give_up(reason, logging.INFO if self.mode == "auto" else logging.WARNING)
        else:
            self.replayer = Replayer(FixedStep(module, self.ordinary_step), recorder)
            vars(module)["training_step"] = self.training_step

    def obstacle(self, trainer: pl.Trainer, module: BaseModule) -> str | None:
        """Why this run cannot be captured at all, if it cannot."""
        others = [c for c in trainer.callbacks if c is not self]  # type: ignore[attr-defined]
        if dist.is_initialized():
            return "the devices would have to record and check their graphs together"
        if trainer.accumulate_grad_batches > 1 or trainer.precision == "16-mixed":
            return "with accumulation or a loss scale, not every batch takes the same step"
        if any(is_overridden("on_before_optimizer_step", owner) for owner in (*others, module)):
            return "a replay would not call on_before_optimizer_step"
        return interference(module, others) if self.mode == "auto" else None

    def training_step(self, batch: Batch, batch_idx: int) -> STEP_OUTPUT:
        """Take a captured step or, if that fails, an ordinary one."""
        assert self.replayer
        try:
            terms = self.replayer(batch, batch_idx)
        except NotCaptured as reason:  # The weights and optimisers are as before this batch.
            self.give_up(str(reason))
        else:
            # No weight has a gradient, so this only moves `global_step` on.
            self.module.counted_step(self.module.trainer.optimizers[0])
            return terms
        self.module.reseed()
        return self.ordinary_step(batch, batch_idx)

    def give_up(self, reason: str, level: int = logging.WARNING) -> None:
        """Take ordinary steps from now on, and log why."""
        self.unwrap()
        if self.module.trainer.is_global_zero:
            method, step = self.module.blueprint.method, self.module.global_step
            log.log(level, "From step %d, %s runs without capture: %s", step, method, reason)

    def unwrap(self, *_: Any) -> None:
        """Give the module its own `training_step` back."""
        if self.replayer:
            self.replayer = None
            del self.module.training_step

    on_train_end = on_exception = unwrap
