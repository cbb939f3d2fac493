"""A stand-in for CUDA graphs on a CPU. Like them, it replays the same operations on the same
memory, with every Python value as it was when they were recorded.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from disentext.callbacks import Capture
from disentext.callbacks.capture.replay import Snapshot


class Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        # Detached, a tensor keeps today's shape, whatever view of it is taken in place later.
        inputs = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}))
        result = func(*args, **(kwargs or {}))
        if func.namespace == "aten" and not (func.is_view or torch.Tag.inplace_view in func.tags):
            outputs = tree_map_only(torch.Tensor, torch.Tensor.detach, result)
            self.operations.append((func, *inputs, outputs))
        return result

    @torch.no_grad()
    def play(self):
        for func, args, kwargs, outputs in self.operations:
            new = tree_leaves(func(*args, **kwargs))
            for recorded, value in zip(tree_leaves(outputs), new, strict=True):
                if isinstance(recorded, torch.Tensor) and recorded.data_ptr() != value.data_ptr():
                    recorded.copy_(value)


class OnTape(Capture):
    def __init__(self, mode="on"):
        super().__init__(mode)
        self.graphs = self.replays = 0

    def recorder(self, module):
        return self

    def rehearse(self, step):
        return step()

    def record(self, step):
        before = Snapshot(self.module)
        with Tape() as tape:
            result = step()
        before.restore()
        self.graphs += 1

        def replay():
            self.replays += 1
            tape.play()
            return result

        return replay
