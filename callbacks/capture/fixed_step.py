"""A method's own `training_step`, in the form that a graph can record."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.callbacks.capture.obstacles import NotCaptured, refuse

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Terms, TransferModule

Place = tuple[dict[str, Any], str]  # A dictionary that holds a setting, and its key there.


class FixedStep:
    """A method's own `training_step`, in the form that a graph can record.

    A graph would freeze a Python number, so the step gets views of one tensor in their place. Those
    numbers are the module's floats, such as β, its count of batches, and the learning rates.
    Between steps they are numbers again, so schedules, logs and checkpoints know nothing of this.
    """

    def __init__(self, module: TransferModule, training_step: Callable[[Batch, Any], Any]) -> None:
        self.module, self.training_step = module, training_step
        self.groups = [group for o in module.trainer.optimizers for group in o.param_groups]
        self.places: list[Place] = []
        # The first step of each shape is meant to run uncaptured.
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")

    def load_numbers(self, batch_idx: int) -> None:
        """Copy the present values of the step's numbers to the device."""
        if not self.places:  # Only now has each schedule set its weight.
            attributes = vars(self.module)
            floats = {name for name, value in attributes.items() if isinstance(value, float)}
            names = sorted(floats | {"beta", "kl_weight", "batches_done"})
            self.places = [
                *((attributes, name) for name in names),
                *((g, "lr") for g in self.groups),
            ]
            self.numbers = torch.zeros(len(self.places) + 1, device=self.module.device)
        values = [float(holder[key]) for holder, key in self.places]
        self.numbers.copy_(torch.tensor([*values, batch_idx]), non_blocking=True)

    def __call__(self, batch: Batch) -> Terms:
        module, (*views, batch_idx) = self.module, self.numbers.unbind()
        changes: list[tuple[Place, Any]] = list(zip(self.places, views, strict=True))
        changes += [((vars(module), "in_fixed_step"), True)]
        changes += [((vars(module), name), refuse(name)) for name in ("log", "optimizers")]
        if module.device.type == "cuda":
            changes += [((g, "capturable"), True) for g in self.groups if "capturable" in g]
            self._count_steps_on_the_device()
        with _changed(changes):
            terms = self.training_step(batch, batch_idx)
            for (holder, key), view in zip(self.places, views, strict=True):
                if holder[key] is not view:
                    raise NotCaptured(f"its step changes self.{key}; keep that in a buffer")
        if not isinstance(terms, dict) or not all(isinstance(t, Tensor) for t in terms.values()):
            raise NotCaptured("its step must return report(...)")
        return terms

    def _count_steps_on_the_device(self) -> None:
        """An optimiser that has taken ordinary steps may have counted them on the host."""
        for optimizer in self.module.trainer.optimizers:
            for weight, state in optimizer.state.items():
                if isinstance(state.get("step"), Tensor):
                    state["step"] = state["step"].to(weight.device)


@contextmanager
def _changed(changes: list[tuple[Place, Any]]) -> Iterator[None]:
    before = [(holder, key, holder[key]) for (holder, key), _ in changes if key in holder]
    for (holder, key), value in changes:
        holder[key] = value
    try:
        yield
    finally:
        for (holder, key), _ in changes:
            del holder[key]
        for holder, key, value in before:
            holder[key] = value
