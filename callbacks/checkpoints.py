"""The checkpoints that a run directory resumes from.

They hold the step, the weights, and the state of the optimisers and callbacks. Unlike Lightning's
own, they do not depend on where in its loops a run stood, or on the version of Lightning.
"""

from __future__ import annotations

import logging
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from disentext.callbacks.health import finite_weights
from disentext.callbacks.ranks import on_first
from disentext.callbacks.stops import validation_follows
from disentext.errors import DisentextError
from disentext.files import require_format
from disentext.tensor_files import load_tensors, save_tensors

if TYPE_CHECKING:
    from disentext.lightning_modules.base import TransferModule

log = logging.getLogger(__name__)

FORMAT = 1


class Checkpoints(Checkpoint):
    """Saves every `every` batches or `minutes`. Lightning calls it after the other callbacks.

    It also saves one batch before each validation, so that the validation can be abandoned at
    any moment, and again after it.
    Two checkpoints are kept, so a damaged one falls back to the one before.
    """

    def __init__(self, folder: Path, every: int, minutes: float) -> None:
        self.folder, self.every, self.minutes = folder, every, minutes
        self.last, self.saved_at = 0, time.monotonic()

    def newest(self) -> Path | None:
        """The one to give `fit` as its `ckpt_path`."""
        for path in self._saved():
            try:
                state = load_tensors(path)
            except DisentextError as error:
                log.warning("%s; going back to the checkpoint before it, or the start", error)
                continue
            require_format(state, path, FORMAT)
            return path
        return None

    def on_train_start(self, trainer: pl.Trainer, module: TransferModule) -> None:
        self.last = trainer.global_step

    def on_train_batch_end(self, trainer: pl.Trainer, module: TransferModule, *_: Any) -> None:
        if validation_follows(trainer):  # A resume from here would skip the validation.
            return
        step, late = trainer.global_step, time.monotonic() - self.saved_at >= 60 * self.minutes
        late = trainer.strategy.reduce_boolean_decision(late, all=False)
        if late or step % self.every == 0 or step + 1 == trainer.val_check_batch:
            self.save(trainer, module)

    def on_validation_end(self, trainer: pl.Trainer, module: TransferModule) -> None:
        if trainer.global_step < trainer.max_steps:
            self.save(trainer, module)

    def save(self, trainer: pl.Trainer, module: TransferModule) -> None:
        if (step := trainer.global_step) == self.last:
            return
        state = {
            "format": FORMAT,
            "step": step,
            "weights": finite_weights(module),
            "optimizers": [optimizer.state_dict() for optimizer in trainer.optimizers],
            "callbacks": {c.state_key: c.state_dict() for c in trainer.callbacks},  # type: ignore[attr-defined]
        }

        def write() -> None:
            save_tensors(self._file(step), state)
            for old in set(self._saved()) - {self._file(step), self._file(self.last)}:
                old.unlink()

        on_first(trainer, write)
        self.last, self.saved_at = step, time.monotonic()

    @staticmethod
    def step_of(path: Path) -> int:
        return int(path.stem.removeprefix("step-"))

    def _file(self, step: int) -> Path:
        return self.folder / f"step-{step:09d}.pt"

    def _saved(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.pt"), reverse=True)


class CheckpointReader(TorchCheckpointIO):
    """Gives Lightning such a file as a checkpoint of its own, with a new epoch about to start."""

    def __init__(self, trainer: pl.Trainer) -> None:
        self.trainer = trainer

    def load_checkpoint(self, path: str | Path, *_: Any, **__: Any) -> dict[str, Any]:
        state, loop = load_tensors(Path(path)), self.trainer.fit_loop.state_dict()
        for counter in "batch_progress", "manual_optimization.optim_step_progress":
            totals = loop[f"epoch_loop.{counter}"]["total"]
            totals.update(dict.fromkeys(totals, state["step"]))
        loop["epoch_loop.state_dict"]["_batches_that_stepped"] = state["step"]
        return {
            "pytorch-lightning_version": pl.__version__,
            "state_dict": state["weights"],
            "optimizer_states": state["optimizers"],
            "lr_schedulers": [],
            "callbacks": {key: own for key, own in state["callbacks"].items() if own},
            "loops": {"fit_loop": loop},
        }
