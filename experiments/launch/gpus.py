"""How many runs a GPU, or the CPU, takes at once. One small model leaves most of a GPU idle."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from disentext.devices import gpu_count, gpu_megabytes, host_megabytes
from disentext.experiments.config import RunConfig
from disentext.experiments.training import machine
from disentext.lightning_modules.options import PromptOptions

# What a run is taken to need, of its device and of the host. Where that is too little, the device
# finds out and takes fewer.
CPU_RUN_MEGABYTES, GPU_RUN_MEGABYTES = 1000, 2500
WRITER_MEGABYTES, WRITER_GPU_MEGABYTES = 7000, 9000  # A run that loads the default writer.
OUT_OF_MEMORY = re.compile("out of memory|_ALLOC_FAILED|_ALLOCATION_FAILED")
TAKEN = re.compile("busy or unavailable")  # A GPU in exclusive mode, to a second process.


@dataclass(eq=False)
class Device:
    """A GPU or the processors, with the number of runs and the memory that it has room for."""

    name: str | None  # For CUDA_VISIBLE_DEVICES. None stands for the processors.
    room: int
    megabytes: float = math.inf

    def fits(self, runs: Sequence[RunConfig]) -> bool:
        """Whether these can run here at once. A single run may always try."""
        usual = CPU_RUN_MEGABYTES if self.name is None else GPU_RUN_MEGABYTES
        writer = WRITER_MEGABYTES if self.name is None else WRITER_GPU_MEGABYTES
        needed = sum(writer if _loads_writer(run) else usual for run in runs)
        return len(runs) == 1 or (len(runs) <= self.room and needed <= self.megabytes)

    def shrink(self, error: str, crowd: int) -> bool:
        """If a run's error came from `crowd` runs sharing this device, take fewer, and say so."""
        if crowd == 1:
            return False
        if TAKEN.search(error):
            self.room = 1
        elif OUT_OF_MEMORY.search(error):
            self.room = min(self.room, crowd - 1)
        else:
            return False
        return True


def _loads_writer(run: RunConfig) -> bool:
    return isinstance(run.loss, PromptOptions) and not run.loss.served


def find_devices(workers: int | None) -> list[Device]:
    """The visible GPUs or else the CPU, each with its share of `workers` or of the machine."""
    count = gpu_count(apart=True)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    numbers = visible.split(",") if visible else [*map(str, range(count))]
    names: Sequence[str | None] = numbers[:count] or [None]
    if workers:
        return [Device(name, math.ceil(workers / len(names))) for name in names]
    cores, host = machine.cores() // len(names), host_megabytes() // len(names)
    run_megabytes = GPU_RUN_MEGABYTES if count else CPU_RUN_MEGABYTES
    sizes = (min(size, host) for size in gpu_megabytes() or [host])
    return [
        Device(name, max(min(cores, size // run_megabytes), 1), size)
        for name, size in zip(names, sizes, strict=True)
    ]


def default_workers() -> int:
    """How many runs this machine takes at once, if none of them loads a writer."""
    return sum(device.room for device in find_devices(None))
