"""Keeps the best weights of a run."""

from __future__ import annotations

import copy
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
from torch import Tensor

from disentext.callbacks.health import finite_weights
from disentext.callbacks.losses import logged
from disentext.callbacks.ranks import on_first
from disentext.tensor_files import save_tensors

if TYPE_CHECKING:
    from disentext.lightning_modules.base import TransferModule


class KeepBest(pl.Callback):
    """Saves the weights with the highest joint dev score: the last ones are often not the best."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.best: dict[str, float] = {}
        self.weights: dict[str, Tensor] | None = None

    def on_train_start(self, trainer: pl.Trainer, module: TransferModule) -> None:
        # The file may be from after the checkpoint, and a GPU will not repeat those steps exactly.
        if self.weights:
            self.save(trainer)

    def on_validation_end(self, trainer: pl.Trainer, module: TransferModule) -> None:
        row = logged(trainer, "dev/")
        if row["dev/score"] >= self.best.get("dev/score", -math.inf):
            self.weights = copy.deepcopy(finite_weights(module))  # Tied weights stay tied.
            self.best = {"step": trainer.global_step, **row}
            self.save(trainer)

    def save(self, trainer: pl.Trainer) -> None:
        on_first(trainer, lambda: save_tensors(self.path, self.weights))

    def state_dict(self) -> dict[str, Any]:
        return {"best": self.best, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best, self.weights = state["best"], state.get("weights")
