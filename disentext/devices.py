"""The GPUs and the memory that this process can use.

torch may count a GPU that it cannot use, such as one whose driver or architecture is too old for
its build. So that is decided here, once, by running a kernel, and nothing else asks `torch.cuda`.
"""

import json
import logging
import os
import shutil
import subprocess
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from disentext.errors import DisentextError
from disentext.files import cause_of

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

OTHER_BUILD = 'install a torch build that suits it, with make install TORCH="PIP ARGUMENTS"'
MEMBERSHIPS, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The file with a cgroup's limit, by the controller of its hierarchy: in version 2, and in 1.
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


class GPUs(NamedTuple):
    """What trying this machine's GPUs has shown."""

    usable: int
    why_none: str = ""
    present: bool = True  # Whether the machine seems to have one, usable or not.
    megabytes: Sequence[int] = ()  # Of each GPU, if they were tried `apart`.


_decided: GPUs | None = None


def gpu_count(*, apart: bool = False) -> int:
    """How many usable GPUs there are.

    A process that may start workers finds out `apart`, in another process. It would otherwise
    keep memory on a GPU, in exclusive mode all of it, and could no longer fork.
    """
    return _decide(apart).usable


def gpu_megabytes() -> Sequence[int]:
    """The memory of each usable GPU."""
    gpus = _decide(apart=True)
    return gpus.megabytes or _megabytes(gpus.usable)


def host_megabytes() -> int:
    """The machine's memory, or the share of it that a container or a Slurm job is given.

    That share is the tightest limit on this process's cgroup, or on any that contains it.
    """
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if name := LIMIT_FILES.get(controller):
            for folder in Path(group, name).parents:
                with suppress(OSError, ValueError):  # It is not mounted here, or says "max".
                    limits.append(int(Path(f"{CGROUPS}/{controller}{folder}", name).read_text()))
    return min(limits) // 2**20


def available_megabytes(device: "torch.device") -> int:
    """The room for a model on a device: what is free of that GPU, or else the host's memory."""
    import torch

    if device.type != "cuda":
        return host_megabytes()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0] // 2**20


def best_device() -> str:
    """The device to compute on: "cuda" if there is a usable GPU, or else "cpu"."""
    return "cuda" if gpu_count() else "cpu"


def require_gpu() -> None:
    """Stop, with the reason, unless there is a usable GPU."""
    if not gpu_count():
        raise DisentextError(f"this needs a GPU, but {_decide(False).why_none}")


def refuse_unusable_gpu(*, apart: bool = False) -> None:
    """Stop if there is a GPU that torch cannot use, since the CPU might take days in its place."""
    if (gpus := _decide(apart)).present and not gpus.usable:
        raise DisentextError(f"{gpus.why_none}. To train without a GPU, give --profile cpu")


def _decide(apart: bool) -> GPUs:
    import torch

    global _decided
    if _decided is None:
        if apart and torch.cuda.device_count():
            answer = subprocess.run([sys.executable, "-m", __name__], stdout=subprocess.PIPE).stdout
            _decided = (
                GPUs(*json.loads(answer)) if answer else GPUs(0, "trying it ended in a crash")
            )
        else:
            _decided = _probe()
        if _decided.present and not _decided.usable:
            log.warning("No GPU is used: %s", _decided.why_none)
    return _decided


def _probe() -> GPUs:
    import torch

    if not (count := torch.cuda.device_count()):
        hidden = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
        if torch.backends.cuda.is_built() or hidden:
            return GPUs(0, "none is visible; check nvidia-smi and CUDA_VISIBLE_DEVICES", False)
        has_driver = bool(shutil.which("nvidia-smi"))
        return GPUs(
            0, f"this torch was built without CUDA; if there is one, {OTHER_BUILD}", has_driver
        )
    # Each rank tries its own GPU, or they would all keep memory on the first.
    index = int(os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_LOCALID") or 0) % count
    try:
        with warnings.catch_warnings(action="ignore"):  # They repeat the error, at length.
            (torch.ones(1, device=f"cuda:{index}") + 1).item()
    except (RuntimeError, AssertionError) as error:
        cause = cause_of(error).partition(". ")[0]
        mend = "free it" if "out of memory" in cause or "busy" in cause else OTHER_BUILD
        return GPUs(0, f"torch {torch.__version__} cannot run on the one here ({cause}); {mend}")
    return GPUs(count)


def _megabytes(count: int) -> list[int]:
    import torch

    gpus = map(torch.cuda.get_device_properties, range(count))
    return [gpu.total_memory // 2**20 for gpu in gpus]


def has_bfloat16(device: "torch.device") -> bool:
    """Whether the device multiplies bfloat16 natively, which is two to three times as fast."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(False)
    return any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))


if __name__ == "__main__":
    probed = _probe()
    print(json.dumps(probed._replace(megabytes=_megabytes(probed.usable))))
