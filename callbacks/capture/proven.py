"""Where `auto` captures: steps that a real GPU has replayed, with no other code to change them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pytorch_lightning as pl
from pytorch_lightning import callbacks

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

# The methods for which `make test-gpu` has passed its tests of replay.
PROVEN = (
    *("ctrlgen", "caae", "arae", "bt", "drlst", "idel-minus", "idel"),
    *("idel-star", "vae", "vae-style", "vae-content", "drlst-dae"),
    *("style-embedding", "multi-decoder"),
)
HARMLESS_CALLBACKS = (
    callbacks.Checkpoint,
    callbacks.DeviceStatsMonitor,
    callbacks.EarlyStopping,
    callbacks.LearningRateMonitor,
    callbacks.ModelSummary,
    callbacks.ProgressBar,
    callbacks.Timer,
)
# Where a module or a tensor keeps its hooks. torch has no public list of them.
HOOKS = (
    "_forward_hooks",
    "_forward_pre_hooks",
    "_backward_hooks",
    "_backward_pre_hooks",
    "_post_accumulate_grad_hooks",
)


def is_proven(module: BaseModule) -> bool:
    """Whether a GPU has replayed this step: our method, on RNNs and words, with a few classes."""
    blueprint = module.blueprint
    return (
        _is_ours(module)
        and blueprint.method in PROVEN
        and blueprint.model.backbone == "rnn"
        and not (blueprint.model.subwords or module.has_many_styles or blueprint.styles.graded)
        and not blueprint.styles.several
    )


def interference(module: BaseModule, others: Iterable[pl.Callback]) -> str | None:
    """What might change the step, or move a weight, in a way that a replay would miss."""
    for callback in others:
        if not _is_ours(callback) and not isinstance(callback, HARMLESS_CALLBACKS):
            return f"{type(callback).__name__} might change what a replay holds fixed"
    for name, part in (*module.named_modules(), *module.named_parameters()):
        if any(getattr(part, hooks, None) for hooks in HOOKS):
            return f"a replay would not call the hook on {name or 'the module'}"
    return None


def _is_ours(thing: object) -> bool:
    return type(thing).__module__.startswith("disentext.")
