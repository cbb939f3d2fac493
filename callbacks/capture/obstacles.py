"""What a step may not do if it is to be replayed. A replay runs no Python."""

import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

READS_VALUES = {"item", "tolist", "numpy", "equal", "__bool__", "__int__", "__float__", "__index__"}
SHAPED_BY_VALUES = {"nonzero", "argwhere", "unique", "masked_select", "bincount"}
COPIES_FROM_HOST = {"tensor", "new_tensor"}
TORCH = Path(torch.__file__).parent


class NotCaptured(Exception):
    """A step cannot be captured, and runs the ordinary way. The message says why."""


def refuse(name: str) -> Callable[..., NoReturn]:
    """A stand-in for one of the module's methods, whose work a replay would silently leave out."""

    def stand_in(*_: Any, **__: Any) -> NoReturn:
        raise NotCaptured(f"its step calls self.{name}, which a replay would not")

    return stand_in


class NoWaiting(TorchFunctionMode):
    """Raises where the host and the device would wait for each other, and names the line."""

    def __torch_function__(
        self, func: Callable, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if obstacle := _waiting(getattr(func, "__name__", ""), args):
            frames = [(Path(f.filename), f.lineno) for f in traceback.extract_stack()[:-1]]
            # On a CPU the optimisers read their count of steps. On a GPU they are `capturable`.
            if not any(file.is_relative_to(TORCH / "optim") for file, _ in frames):
                file, line = [frame for frame in frames if not frame[0].is_relative_to(TORCH)][-1]
                raise NotCaptured(f"its step {obstacle} ({file.name}, line {line})")
        return func(*args, **(kwargs or {}))


def _waiting(name: str, args: Sequence[Any]) -> str | None:
    indexing = name in ("__getitem__", "__setitem__")
    index = (args[1] if isinstance(args[1], tuple) else (args[1],)) if indexing else ()
    if name in READS_VALUES:
        return "reads a tensor's value"
    if name in SHAPED_BY_VALUES or any(_is_mask(part) for part in index):
        return "makes a tensor whose shape depends on the data"
    if name in COPIES_FROM_HOST or any(isinstance(part, list) for part in index):
        return "copies from the host"
    return None


def _is_mask(index: Any) -> bool:
    return isinstance(index, Tensor) and index.dtype == torch.bool
