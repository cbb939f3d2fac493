"""Where `auto` captures: steps that a real card has replayed, with no other code to change them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pytorch_lightning as pl
from pytorch_lightning import callbacks

if TYPE_CHECKING:
    from disentext.lightning_modules.base import TransferModule

# The methods for which `make test-gpu` has passed its tests of replay.
PROVEN = (
    *("ctrlgen", "caae", "arae", "bt", "drlst", "idel-minus", "idel"),
    *("idel-star", "vae", "vae-style", "vae-content", "drlst-dae"),
    *("style-embedding", "multi-decoder"),
)
ONLOOKERS = (
    callbacks.Checkpoint,
    callbacks.DeviceStatsMonitor,
    callbacks.EarlyStopping,
    callbacks.LearningRateMonitor,
    callbacks.ModelSummary,
    callbacks.ProgressBar,
    callbacks.Timer,
)


def is_proven(module: TransferModule) -> bool:
    blueprint = module.blueprint
    return _is_ours(module) and blueprint.method in PROVEN and blueprint.model.backbone == "rnn"


def meddler(module: TransferModule, others: Iterable[pl.Callback]) -> str | None:
    """What might change the step, or move a weight, in a way that a replay would miss."""
    for callback in others:
        if not _is_ours(callback) and not isinstance(callback, ONLOOKERS):
            return f"{type(callback).__name__} might change what a replay holds fixed"
    for part in module.modules():  # torch has no public list of hooks.
        if part._forward_hooks or part._forward_pre_hooks or part._backward_hooks:
            return f"a replay would not call the hook on {type(part).__name__}"
    return None


def _is_ours(thing: object) -> bool:
    return type(thing).__module__.startswith("disentext.")
