"""Logs what a method's `training_step` reports."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
from torch import Tensor

from disentext.callbacks.capture import Capture

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule


class LossLogging(pl.Callback):
    """The loss, its terms, β, the KL weight and the learning rate, under `train/`.

    Where capture was attempted, `train/captured` is 1 for as long as it lasts, and then 0.
    """

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: BaseModule, terms: Mapping[str, Tensor], *_: Any
    ) -> None:
        self.log_terms(module, terms)

    def log_terms(self, module: BaseModule, terms: Mapping[str, Any]) -> dict[str, Any]:
        """Log a step's terms with the scheduled values, and give the row that was logged."""
        rate = module.trainer.optimizers[0].param_groups[0]["lr"]
        scheduled = {"beta": module.beta, "kl_weight": module.kl_weight, "learning_rate": rate}
        row = {f"train/{name}": value for name, value in {**terms, **scheduled}.items()}
        for callback in module.trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(callback, Capture) and callback.attempted:
                row["train/captured"] = float(callback.replayer is not None)
        for name, value in row.items():
            module.log(name, value, prog_bar=name == "train/loss")
        return row


def logged(trainer: pl.Trainer, prefix: str = "") -> dict[str, float]:
    """The latest value of each logged metric whose name starts with `prefix`."""
    metrics = trainer.callback_metrics.items()
    return {name: float(value) for name, value in metrics if name.startswith(prefix)}
