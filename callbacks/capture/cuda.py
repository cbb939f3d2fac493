"""Recording with CUDA graphs. This file alone needs a GPU."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Terms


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
