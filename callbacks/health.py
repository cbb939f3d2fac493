"""Notices a run that has gone wrong."""

import logging
import math
from typing import Any

import pytorch_lightning as pl

from disentext.errors import DisentextError
from disentext.evaluation.failures import Yardsticks

log = logging.getLogger(__name__)


class HealthCheck(pl.Callback):
    """Stops on NaN, and warns once about each other symptom. `watch` reads the history's rows."""

    def __init__(self, yardsticks: Yardsticks | None = None) -> None:
        self.yardsticks = yardsticks or Yardsticks()
        self.warnings: dict[str, str] = {}

    def watch(self, module: Any, row: dict[str, float]) -> None:
        step, steps = module.batches_done, module.trainer.datamodule.plan.steps
        # Not kept, as the model may recover: the weights that are chosen get a verdict at the end.
        if "dev/acc" in row and steps / 2 <= step < steps and module.trainer.is_global_zero:
            warning = self.yardsticks.warning(row["dev/acc"], row["dev/self_bleu"])
            if warning:
                log.warning("Warning at step %d: %s", step, warning)
        if "train/loss" not in row:
            return
        if not all(map(math.isfinite, row.values())):
            raise diverged(step)
        # Early on, the estimator is still learning and the codes are still empty.
        if step < steps / 4:
            return
        for name, advice in symptoms(row, module.given.model.variational).items():
            if name not in self.warnings:
                self.warnings[name] = f"step {step}: {advice}"
                if module.trainer.is_global_zero:
                    log.warning("Warning at %s", self.warnings[name])

    def state_dict(self) -> dict[str, Any]:
        return {"warnings": self.warnings}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.warnings = state["warnings"]


def symptoms(row: dict[str, float], variational: bool) -> dict[str, str]:
    found = {}
    if variational and (kl := row.get("train/kl_content", math.inf)) < 1:
        found["collapse"] = (
            f"posterior collapse, with {kl:.2f} nats in the content code; lower loss.kl_content"
        )
    if (bound := row.get("train/bound", 0)) < -0.5:
        found["negative_bound"] = (
            f"the bound is negative ({bound:.2f}), so the encoder is outrunning its estimator; "
            "raise loss.estimator_steps"
        )
    if (share := row.get("train/estimator_saturation", 0)) > 0.5:
        found["stuck_variance"] = (
            f"{share:.0%} of the estimator's variances are stuck at their limit, so the bound "
            "is unreliable; raise loss.bound"
        )
    return found


def diverged(step: int) -> DisentextError:
    return DisentextError(
        f"training diverged to NaN by step {step}; the last good checkpoint is kept. "
        "Try a lower train.learning_rate, or set train.clip"
    )
