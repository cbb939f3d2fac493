"""All that a training step changes, so that a step can be undone or compared with another."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from disentext.lightning_modules.base import TransferModule


class Snapshot:
    """All that a training step changes, so that a step can be undone or compared with another."""

    def __init__(self, module: TransferModule) -> None:
        self.module = module
        self.states = [
            (optimizer, {weight: dict(state) for weight, state in optimizer.state.items()})
            for optimizer in module.trainer.optimizers
        ]
        states = (state for _, by_weight in self.states for state in by_weight.values())
        moments = (v for state in states for v in state.values() if isinstance(v, Tensor))
        tensors = *module.parameters(), *module.buffers(), *moments
        self.values = {tensor: tensor.detach().clone() for tensor in tensors}
        self.modes = {part: part.training for part in module.modules()}
        self.trained = {weight: weight.requires_grad for weight in module.parameters()}

    @torch.no_grad()
    def restore(self) -> None:
        """Put everything back in place, since a graph knows each tensor by its address."""
        for tensor, value in self.values.items():
            tensor.copy_(value)
        for optimizer, by_weight in self.states:
            optimizer.zero_grad()
            optimizer.state.clear()
            optimizer.state.update({weight: dict(state) for weight, state in by_weight.items()})
        for part, training in self.modes.items():
            part.training = training
        for weight, trained in self.trained.items():
            weight.requires_grad_(trained)

    @torch.no_grad()
    def movements(self) -> list[Tensor]:
        """How far each optimiser's weights have moved since, and then the buffers."""
        owned = ([w for g in o.param_groups for w in g["params"]] for o, _ in self.states)
        return [*map(self._movement, owned), self._movement(self.module.buffers())]

    def _movement(self, tensors: Iterable[Tensor]) -> Tensor:
        # A buffer that a step has replaced, and not changed in place, has no earlier value.
        return torch.cat(
            [(t.float() - self.values.get(t, t * 0).float()).flatten() for t in tensors]
        )
