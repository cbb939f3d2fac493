"""One graph for each shape of batch, and the checks that earn it trust."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.callbacks.capture.fixed_step import FixedStep
from disentext.callbacks.capture.obstacles import NotCaptured, NoWaiting
from disentext.callbacks.capture.snapshot import Snapshot
from disentext.files import cause_of

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Terms

# A step may depend on something in Python that changes only later. A prime finds what is periodic.
CHECK_EVERY = 499
TOLERANCE = 0.02  # Relative. A GPU adds in no fixed order, so two steps never quite agree.


class Recorder(Protocol):
    """What records steps: `CudaRecorder`, or an imitation of it in tests."""

    def rehearse(self, step: Callable[[], Terms]) -> Terms:
        """Take the step, so that whatever it sets up on first use is there."""

    def record(self, step: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """Without taking the step, give a function that takes it."""


@dataclass
class Graph:
    """A recorded step, which is called with a batch of its shape."""

    batch: Batch  # The tensors that it reads.
    replay: Callable[[], Tensor]
    names: list[str]  # Of the terms.
    checked: bool = False

    def __call__(self, batch: Batch) -> Terms:
        for recorded, new in zip(self.batch, batch, strict=True):
            if isinstance(recorded, Tensor) and isinstance(new, Tensor):
                recorded.copy_(new)
        # Cloned, because the graphs share their memory, and the next replay writes over it.
        return dict(zip(self.names, self.replay().clone(), strict=True))


class Replayer:
    """Takes training steps by graphs. If one raises `NotCaptured`, it has changed nothing.

    The first batch of a shape is a rehearsal, after which the graph is recorded. The second is
    both replayed and run, from the same state. Without a recorder, every step is run.
    """

    def __init__(self, step: FixedStep, recorder: Recorder | None) -> None:
        self.step, self.module, self.recorder = step, step.module, recorder
        self.graphs: dict[torch.Size, Graph | None] = {}

    def __call__(self, batch: Batch, batch_idx: int) -> Terms:
        batch = batch.in_fixed_shape()
        self.step.load_numbers(batch_idx)
        if batch.words.shape not in self.graphs:
            return self.first_of_its_shape(batch)
        if (graph := self.graphs[batch.words.shape]) is None:
            return self.step(batch)
        if not graph.checked or self.module.global_step % CHECK_EVERY == 0:
            return self.checked(graph, batch)
        return graph(batch)

    def first_of_its_shape(self, batch: Batch) -> Terms:
        """Take the step without a graph, and then record one for this shape."""
        inputs = Batch._make(part.clone() if isinstance(part, Tensor) else part for part in batch)

        def watched() -> Terms:
            with NoWaiting():
                return self.step(inputs)

        def stacked() -> Tensor:
            return torch.stack([term.float() for term in self.step(inputs).values()])

        with self.undone_on_failure():
            terms = self.recorder.rehearse(watched) if self.recorder else watched()
            graph = (
                Graph(inputs, self.recorder.record(stacked), [*terms]) if self.recorder else None
            )
        self.graphs[batch.words.shape] = graph
        return terms

    def checked(self, graph: Graph, batch: Batch) -> Terms:
        """Take the step both with and without its graph, and require that the two agree."""
        with self.undone_on_failure() as before:
            self.module.reseed()
            with NoWaiting():
                expected, their_movements = self.step(batch), before.movements()
            before.restore()
            self.module.reseed()
            terms = graph(batch)
            if terms.keys() != expected.keys():
                raise NotCaptured("a replay reports other terms than an ordinary step")
            pairs = [(name, terms[name], expected[name], 1e-3) for name in terms]
            moved = zip(before.movements(), their_movements, strict=True)
            for name, ours, theirs, slack in pairs + [("update", *both, 1e-7) for both in moved]:
                # A run that has diverged passes, and gets the message of the NaN check.
                gap = (ours - theirs).float().norm()
                if theirs.isfinite().all() and not gap <= TOLERANCE * theirs.float().norm() + slack:
                    raise NotCaptured(f"a replay and an ordinary step disagree on the {name}")
        graph.checked = True
        return terms

    @contextmanager
    def undone_on_failure(self) -> Iterator[Snapshot]:
        """Turn any failure into `NotCaptured`, after undoing what the block has changed.

        A fault of the step's own comes up again when it runs the ordinary way.
        """
        before = Snapshot(self.module)
        try:
            yield before
        except Exception as error:
            before.restore()
            if isinstance(error, NotCaptured):
                raise
            raise NotCaptured(f"{type(error).__name__}: {cause_of(error)}") from error
