"""Keeps the best weights of a run."""

import logging
import math

import pytorch_lightning as pl
from pytorch_lightning.callbacks import Checkpoint

from disentext.callbacks.losses import logged
from disentext.callbacks.ranks import on_first
from disentext.errors import DisentextError
from disentext.experiments.runs.directory import Run
from disentext.experiments.training.callbacks.checkpoints import save_checkpoint

log = logging.getLogger(__name__)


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
