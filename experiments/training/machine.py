"""The machine: what it has, and how to get its full speed."""

import ctypes
import os
import platform
import re
import resource
import sys
from pathlib import Path

import torch

from disentext.devices import gpu_count


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def describe(devices: int = 1) -> str:
    """The hardware of a run on so many devices, as tables name it."""
    if gpu_count():
        return f"{devices} × {torch.cuda.get_device_name()}"
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    count = devices * torch.get_num_threads()
    noun = "core" if count == 1 else "cores"
    return f"{count} {noun} of {name[1] if name else platform.machine()}"


def peak_megabytes() -> int:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux's rusage would count the parent's peak too.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) // 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 2**20


def tune() -> None:
    """Process-wide settings for training."""
    torch.set_flush_denormal(True)  # Tiny gradients otherwise slow a CPU several times over.
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands large blocks back to the kernel, and each step then pays for
        # the page faults of getting them again.
        trim_threshold, mmap_threshold = -1, -3
        for setting in trim_threshold, mmap_threshold:
            ctypes.CDLL(None).mallopt(setting, 1 << 30)
