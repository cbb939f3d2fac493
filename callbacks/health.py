"""Notices a run that has gone wrong."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl

from disentext.callbacks.annealing import progress
from disentext.callbacks.finishing import in_training
from disentext.callbacks.losses import logged
from disentext.errors import DisentextError

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)


class HealthCheck(pl.Callback):
    """Stops on NaN, and warns about a model that copies, ignores its input or has collapsed."""

    def __init__(self) -> None:
        self.warnings: dict[str, str] = {}

    def on_validation_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        if not in_training(trainer):
            return
        self.check_terms(module, logged(trainer, "train/"))
        # Not kept, as the model may recover: the weights that are chosen get a verdict at the end.
        dev = logged(trainer, "dev/")
        if "dev/acc" in dev and progress(trainer, module) >= 0.5 and trainer.is_global_zero:
            corpus = module.data.corpus
            baselines = corpus.baselines(corpus.dev_rows(module.blueprint.train.dev_size))
            if warning := baselines.warning(dev["dev/acc"], dev["dev/self_bleu"]):
                log.warning("Warning at step %d: %s", trainer.global_step, warning)

    def check_terms(self, module: BaseModule, row: Mapping[str, float]) -> None:
        """Warns once about each symptom in a row of logged terms."""
        if "train/loss" not in row:
            return
        step = module.global_step
        if not all(map(math.isfinite, row.values())):
            raise diverged(step)
        # Early on, the estimator is still learning and the codes are still empty.
        if progress(module.trainer, module) < 0.25:
            return
        for name, advice in symptoms(row, module.blueprint.model.variational).items():
            if name not in self.warnings:
                self.warnings[name] = f"step {step}: {advice}"
                if module.trainer.is_global_zero:
                    log.warning("Warning at %s", self.warnings[name])

    def state_dict(self) -> dict[str, Any]:
        return {"warnings": self.warnings}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.warnings = state["warnings"]


def symptoms(row: Mapping[str, float], variational: bool) -> dict[str, str]:
    """What looks wrong in a row of logged terms: some advice, by the symptom's name."""
    advice = {}
    if variational and (kl := row.get("train/kl_content", math.inf)) < 1:
        advice["collapse"] = (
            f"posterior collapse, with {kl:.2f} nats in the content code. An empty code seldom "
            "recovers: start again with a lower loss.kl_content, or a longer loss.kl_warmup"
        )
    if (bound := row.get("train/bound", 0)) < -0.5:
        advice["negative_bound"] = (
            f"the bound is negative ({bound:.2f}), so the encoder is outrunning its estimator; "
            "raise loss.estimator_steps"
        )
    if (share := row.get("train/estimator_saturation", 0)) > 0.5:
        advice["stuck_variance"] = (
            f"{share:.0%} of the estimator's variances are stuck at their limit, so the bound "
            "is unreliable; raise loss.bound"
        )
    return advice


def require_finite(module: pl.LightningModule) -> None:
    """Stop the run if any weight is infinite or NaN."""
    if not all(weight.isfinite().all() for weight in module.state_dict().values()):
        raise diverged(module.global_step)


def diverged(step: int) -> DisentextError:
    """The error that ends a run whose numbers are no longer finite."""
    return DisentextError(
        f"training diverged to NaN by step {step}; any good checkpoint is kept. Train again with "
        "a lower train.learning_rate or with train.clip, and with another --out"
    )
