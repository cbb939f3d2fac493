"""A run directory's Lightning checkpoints: those that it resumes from, and its best weights."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from disentext import migrations
from disentext.callbacks.health import require_finite
from disentext.callbacks.losses import logged
from disentext.callbacks.ranks import on_first
from disentext.errors import DisentextError
from disentext.experiments.runs.directory import Run
from disentext.experiments.runs.stored import blueprint_of
from disentext.privacy import portable
from disentext.tensor_files import load_tensors, save_tensors

log = logging.getLogger(__name__)


class SafeCheckpointIO(TorchCheckpointIO):
    """Writes atomically, and reads without running any code."""

    failure: DisentextError | None = None

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        """`storage_options` says whether the file is one to hand on.

        Such a file has no paths, and no state of the run's callbacks, which hold dev sentences.
        """
        if storage_options:
            settings = {"blueprint": portable(blueprint_of(checkpoint))}
            checkpoint = checkpoint | {"callbacks": {}, "hyper_parameters": settings}
        try:
            save_tensors(Path(path), checkpoint)
        except DisentextError as error:
            self.failure = error  # Raised here, it would leave the other ranks waiting.

    def load_checkpoint(self, path: str | Path, *_: Any, **__: Any) -> dict[str, Any]:
        return load_tensors(Path(path))

    def raise_failure(self) -> None:
        """Raise the error of a save that failed, now that all ranks can hear of it."""
        if self.failure:
            raise self.failure


def save_checkpoint(trainer: pl.Trainer, path: Path, to_hand_on: bool = False) -> None:
    """Save a checkpoint, unless it would hold NaN. All ranks must call this."""
    require_finite(trainer.lightning_module)
    trainer.save_checkpoint(path, weights_only=False, storage_options=to_hand_on)
    writer: Any = trainer.strategy.checkpoint_io
    on_first(trainer, writer.raise_failure)


def validates_after(trainer: pl.Trainer, step: int) -> bool:
    """Whether the batch that brings the run to `step` is followed by a validation."""
    return step % trainer.val_check_batch == 0 or step == trainer.max_steps  # type: ignore[operator]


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
        """The latest checkpoint that can be read, to give `fit` as its `ckpt_path`."""
        for path in self._saved():
            try:
                state = load_tensors(path)
            except DisentextError as error:
                log.warning("%s; going back to the checkpoint before it, or the start", error)
                continue
            migrations.checkpoint(state, path)  # It refuses a newer format.
            return path
        return None

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.last = trainer.global_step

    def on_train_batch_end(self, trainer: pl.Trainer, *_: Any) -> None:
        if validates_after(trainer, step := trainer.global_step):  # A resume would skip it.
            return
        late = time.monotonic() - self.saved_at >= 60 * self.minutes
        late = trainer.strategy.reduce_boolean_decision(late, all=False)
        if late or step % self.every == 0 or validates_after(trainer, step + 1):
            self.save(trainer)

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if trainer.global_step < trainer.max_steps:
            self.save(trainer)

    def save(self, trainer: pl.Trainer) -> None:
        """Save the present step, and delete all but the checkpoint before it."""
        if (step := trainer.global_step) == self.last:
            return
        save_checkpoint(trainer, self._file(step))
        if trainer.is_global_zero:
            for old in set(self._saved()) - {self._file(step), self._file(self.last)}:
                old.unlink()
        self.last, self.saved_at = step, time.monotonic()

    @staticmethod
    def step_of(path: Path) -> int:
        """The step that a checkpoint's name gives."""
        return int(path.stem.removeprefix("step-"))

    def _file(self, step: int) -> Path:
        return self.folder / f"step-{step:09d}.ckpt"

    def _saved(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.ckpt"), reverse=True)


class KeepBest(Checkpoint):
    """Saves the model with the highest joint dev score: the last one is often not the best.

    Its file holds that score, so a resumed run needs no other record of it.
    """

    def __init__(self, run: Run) -> None:
        self.run = run

    def on_fit_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.file, self.score = on_first(trainer, lambda: (self.run.weights_file, self.kept()))

    def kept(self) -> float:
        """The dev score of the weights that are on disk, or -inf if there are none."""
        try:
            if self.run.weights_file.exists():
                return self.run.dev_scores.get("best", {}).get("dev/score", -math.inf)
        except DisentextError as error:
            log.warning("%s; the best weights from here on take its place", error)
        return -math.inf

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if (score := logged(trainer)["dev/score"]) >= self.score:
            self.score = score
            save_checkpoint(trainer, self.file, to_hand_on=True)
