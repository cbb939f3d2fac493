"""What makes a model ready to use. They act before any checkpoint of a validation is saved."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
from pytorch_lightning.callbacks import WeightAveraging

from disentext.callbacks.losses import logged
from disentext.callbacks.ranks import on_first
from disentext.inference.calibration import calibrate, fit_prior

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule


class ValidateLast(pl.Callback):
    """Validates the last weights, wherever among the validations the run ends."""

    def on_train_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        self.steps = trainer.estimated_stepping_batches
        self.every_n_epochs = trainer.check_val_every_n_epoch

    def on_train_batch_end(self, trainer: pl.Trainer, module: BaseModule, *_: Any) -> None:
        if trainer.global_step >= self.steps:
            trainer.should_stop = True  # Lightning validates before it stops on request.
            trainer.check_val_every_n_epoch = self.every_n_epochs and 1

    def on_train_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        trainer.check_val_every_n_epoch = self.every_n_epochs


class _AfterValidation(pl.Callback):
    """Acts after each validation of a run or, with `last_only`, after its last."""

    def __init__(self, last_only: bool = False) -> None:
        self.last_only = last_only

    def is_due(self, trainer: pl.Trainer) -> bool:
        """Whether to act after the present validation."""
        return in_training(trainer) and (trainer.should_stop or not self.last_only)


class ChooseStrength(_AfterValidation):
    """Chooses `transfer`'s default strength on dev: at each validation, or at the last only."""

    def on_validation_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        if in_training(trainer):
            scores = {"best": {"step": trainer.global_step, **logged(trainer, "dev/")}}
            if self.is_due(trainer):
                corpus, limit = module.data.corpus, module.blueprint.train.dev_size
                with averaged_weights(module):
                    scores |= on_first(trainer, lambda: calibrate(module.rewriter, corpus, limit))
            module.dev_scores = scores


class FitPrior(_AfterValidation):
    """Fits the Gaussian that `generate` draws from: at each validation, or at the last only."""

    def on_validation_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        if self.is_due(trainer):
            self.on_train_end(trainer, module)

    def on_train_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        if module.fitted_prior is None:  # Each step discards it.
            with averaged_weights(module):
                prior = on_first(trainer, lambda: fit_prior(module, module.data.corpus))
            module.fitted_prior = prior


@contextmanager
def averaged_weights(module: BaseModule) -> Iterator[None]:
    """Give the module the weights that are validated and saved, if the Trainer averages them."""
    trainer: Any = module.trainer
    averaging = [c for c in trainer.callbacks if isinstance(c, WeightAveraging)]
    for callback in averaging:
        callback.on_validation_epoch_start(trainer, module)
    try:
        yield
    finally:
        for callback in averaging:
            callback.on_validation_epoch_end(trainer, module)


def in_training(trainer: pl.Trainer) -> bool:
    """Whether the validation is one of a run's, and no sanity check or call of `validate`."""
    return trainer.state.fn == "fit" and not trainer.sanity_checking
