"""One update of one optimiser, with the Trainer's accumulation, clipping and loss scale.

Lightning leaves all three to a module that has several optimisers, as most methods do.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.callbacks.ranks import average

if TYPE_CHECKING:
    from disentext.lightning_modules.base.module import BaseModule


def update(module: BaseModule, optimizer: Optimizer, loss: Tensor) -> None:
    """Step on `loss`, with this optimiser's weights alone, averaged over all ranks.

    DDP's own hooks would send every weight's gradient at each of a batch's updates. Only the first
    optimiser accumulates batches: adversaries and estimators are small, and must keep up.
    """
    trainer, optimizer = module.trainer, getattr(optimizer, "optimizer", optimizer)
    batches = trainer.accumulate_grad_batches if optimizer is trainer.optimizers[0] else 1
    scaler = getattr(trainer.precision_plugin, "scaler", None)
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    scaled = scaler.scale(loss) if scaler else loss
    gradients = torch.autograd.grad(scaled, weights, materialize_grads=True)
    # Each optimiser's step may change the scale, so what is accumulated has none.
    scale = scaler.get_scale() if scaler else 1
    for weight, gradient in zip(weights, average(gradients), strict=True):
        share = gradient if batches * scale == 1 else gradient / (batches * scale)
        weight.grad = share.contiguous() if weight.grad is None else weight.grad + share
    if batches > 1 and not module.ends_step:
        return
    _clip(weights, trainer, module.blueprint.train.clip)
    for weight in weights if scaler else ():
        weight.grad = weight.grad * scale
    # Lightning's wrapper adds one to `global_step`, so only one of a batch's updates uses it.
    if module.ends_step and not module.in_fixed_step and module.global_step == module.batches_done:
        counted_step(module, optimizer)
    else:
        trainer.strategy.optimizer_step(optimizer, lambda: None)
    optimizer.zero_grad()
    torch.clear_autocast_cache()  # It holds bf16 copies of the weights before this step.


def counted_step(module: BaseModule, optimizer: Optimizer) -> None:
    """A step of an optimiser that adds one to `global_step`."""
    wrappers: Any = module.optimizers()
    wrappers = wrappers if isinstance(wrappers, list) else [wrappers]
    wrappers[module.trainer.optimizers.index(optimizer)].step()


def _clip(weights: list[Tensor], trainer: Any, preset: float | None) -> None:
    """By the Trainer's limit if it has one, and otherwise by the preset's norm."""
    limit = preset if trainer.gradient_clip_val is None else trainer.gradient_clip_val
    if limit and trainer.gradient_clip_algorithm == "value":
        nn.utils.clip_grad_value_(weights, limit)
    elif limit:
        nn.utils.clip_grad_norm_(weights, limit, foreach=True)
