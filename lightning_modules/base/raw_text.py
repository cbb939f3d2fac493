"""A module's methods for raw text, which are those of a loaded run."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.inference.model import Model

if TYPE_CHECKING:
    from disentext.lightning_modules.base import TransferModule


def as_model(module: "TransferModule") -> Model:
    try:
        alone = module.trainer.world_size == 1
    except RuntimeError:  # It has no Trainer.
        alone = False
    if alone:  # Training may have been interrupted.
        module.catch_up()
    return Model(module)


def also_for_text(method: Callable[..., Any]) -> Callable[..., Any]:
    """A method's `encode` takes a batch and its `generate` codes. A user gives them strings."""

    @functools.wraps(method)
    def either(module: "TransferModule", *args: Any, **options: Any) -> Any:
        if any(isinstance(value, Batch | Tensor) for value in (*args, *options.values())):
            return method(module, *args, **options)
        return getattr(as_model(module), method.__name__)(*args, **options)

    return either
