"""Taking a step by replay: one graph for each shape of batch, and the checks that earn it trust."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.callbacks.capture.obstacles import NotCaptured, NoWaiting, refuse
from disentext.files import cause_of

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule, Terms

Place = tuple[dict[str, Any], str]  # A dictionary that holds a setting, and its key there.

# A step may depend on something in Python that changes only later. A prime finds what is periodic.
CHECK_EVERY = 499
TOLERANCE = 0.02  # Relative. A GPU adds in no fixed order, so two steps never quite agree.


class FixedStep:
    """A method's own `training_step`, in the form that a graph can record.

    A graph would freeze a Python number, so the step gets views of one tensor in their place. Those
    numbers are the module's floats, such as β, its count of batches, and the learning rates.
    Between steps they are numbers again, so schedules, logs and checkpoints know nothing of this.
    """

    def __init__(self, module: BaseModule, training_step: Callable[[Batch, Any], Any]) -> None:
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


class Snapshot:
    """All that a training step changes, so that a step can be undone or compared with another."""

    def __init__(self, module: BaseModule) -> None:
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


class CudaRecorder:
    """Records steps as CUDA graphs. This class alone needs a GPU.

    Its graphs share their memory: only one runs at a time, and none keeps anything there.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()

    def rehearse(self, step: Callable[[], Terms]) -> Terms:
        """Take the step, and fail if it waits for the device, while that is still harmless."""
        before = torch.cuda.get_sync_debug_mode()
        with self._on_own_stream(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Synchronization debug mode")
            torch.cuda.set_sync_debug_mode("error")
            try:
                return step()
            finally:
                torch.cuda.set_sync_debug_mode(before)

    def record(self, step: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """Without taking the step, give a function that replays it."""
        graph, generator = torch.cuda.CUDAGraph(), torch.cuda.default_generators[self.device.index]
        spare = generator.clone_state()
        # Lightning's autocast keeps no cache of cast weights, which a graph could not share.
        recording = torch.cuda.graph(graph, self.pool, self.stream, "thread_local")
        try:
            with self._on_own_stream(), recording:
                result = step()
        except Exception:
            generator.graphsafe_set_state(spare)  # Its own may be stuck in the recording.
            raise

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        """The default stream cannot be recorded."""
        torch.cuda.synchronize(self.device)
        try:
            with torch.cuda.stream(self.stream):
                yield
        finally:
            torch.cuda.synchronize(self.device)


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
