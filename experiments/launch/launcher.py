"""Run many trainings side by side: as processes here, or as Slurm jobs."""

import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import torch

from disentext.devices import gpu_count
from disentext.errors import DisentextError, unknown
from disentext.experiments.config import default_profile
from disentext.experiments.launch.job import Job, work
from disentext.experiments.launch.preparation import prepare
from disentext.experiments.launch.slurm import SlurmPool
from disentext.experiments.training import machine
from disentext.signals import handling, stop

LAUNCHERS = ("local", "slurm")
# Imported once for all workers, which saves each of them several seconds.
PRELOAD = ["disentext.experiments.training.fit", "torch._dynamo", "sklearn.svm", "sacrebleu"]


def default_workers() -> int:
    return gpu_count(apart=True) or machine.cores()


def launched_profile(launcher: str) -> str:
    """The default profile. Slurm's jobs get a GPU, though its login node has none."""
    return "gpu" if launcher == "slurm" else default_profile(apart=True)


class LocalPool:
    """A process for each job, `workers` at a time, each with one thread and at most one GPU."""

    devices = nodes = 1

    def __init__(self, workers: int | None) -> None:
        self.workers, count = workers or default_workers(), gpu_count(apart=True)
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        self.gpus = visible.split(",")[:count] if visible else [str(i) for i in range(count)]
        # CUDA does not survive a fork, and macOS's libraries may not.
        forking = sys.platform == "linux" and not self.gpus
        self.context: Any = multiprocessing.get_context("forkserver" if forking else "spawn")
        if forking:
            self.context.set_forkserver_preload(PRELOAD)
        self.waiting: list[Job] = []
        self.cancelled: list[Job] = []
        self.running: dict[int, tuple[Job, Any]] = {}  # By slot.

    def submit(self, jobs: Sequence[Job]) -> None:
        self.waiting += jobs

    def wait(self) -> list[Job]:
        """Start what there is room for, wait a moment, and give the jobs that have ended."""
        ended, self.cancelled = self.cancelled, []
        for slot in range(self.workers):
            if self.waiting and slot not in self.running:
                self.start(slot, self.waiting.pop(0))
        if not ended:
            multiprocessing.connection.wait([p.sentinel for _, p in self.running.values()], 2)
        gone = [slot for slot, (_, process) in self.running.items() if not process.is_alive()]
        return ended + [self.running.pop(slot)[0] for slot in gone]

    def start(self, slot: int, job: Job) -> None:
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        if self.gpus:
            environment["CUDA_VISIBLE_DEVICES"] = self.gpus[slot % len(self.gpus)]
        process = self.context.Process(
            target=_work, args=(environment, job.begin() | {"needs_gpu": bool(self.gpus)})
        )
        process.start()
        self.running[slot] = job, process

    def cancel(self, jobs: Sequence[Job]) -> None:
        """They save and stop, and `wait` gives them like any others."""
        outs = {job.out for job in jobs}
        self.cancelled += [job for job in self.waiting if job.out in outs]
        self.waiting = [job for job in self.waiting if job.out not in outs]
        for job, process in self.running.values():
            if job.out in outs:
                process.terminate()

    def close(self) -> None:
        """Wait for the workers to save. A second Ctrl-C kills them."""
        try:
            self.cancel([job for job, _ in self.running.values()])
            for _, process in self.running.values():
                process.join()
        finally:
            for _, process in self.running.values():
                process.kill()


def _work(environment: dict[str, str], arguments: dict[str, Any]) -> None:
    from threadpoolctl import threadpool_limits

    def outlive_nobody() -> None:
        launcher: Any = multiprocessing.parent_process()
        launcher.join()
        os.kill(os.getpid(), signal.SIGTERM)

    if hasattr(os, "setsid"):
        os.setsid()  # Ctrl-C goes to the launcher alone, which passes it on once.
    os.environ.clear()
    os.environ.update(environment)
    torch.set_num_threads(1)
    with handling(stop), threadpool_limits(1):
        threading.Thread(target=outlive_nobody, daemon=True).start()
        work(**arguments)


Pool = LocalPool | SlurmPool


def check_launcher(launcher: str, workers: int | None) -> None:
    if launcher not in LAUNCHERS:
        raise unknown("launcher", launcher, LAUNCHERS)
    if workers is not None and workers < 1:
        raise DisentextError("--workers must be at least 1")


def common_folder(runs: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([run.absolute().parent for run in runs] or [Path()]))


def make_pool(launcher: str, folder: Path, workers: int | None, slurm: Mapping[str, Any]) -> Pool:
    """Checks the arguments, and starts nothing. Slurm's own files will go under `folder`."""
    check_launcher(launcher, workers)
    return LocalPool(workers) if launcher == "local" else SlurmPool(folder, workers, slurm)


def launch(
    jobs: Sequence[Job],
    launcher: str = "local",
    workers: int | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> Iterator[tuple[Job, str | None]]:
    """Each job as it ends, with its error if it failed. One failure does not stop the others."""
    folder = common_folder([job.out for job in jobs])
    with handling(stop), closing(make_pool(launcher, folder, workers, slurm or {})) as pool:
        prepare([job.config for job in jobs], evaluate=any(job.evaluate for job in jobs))
        pool.submit(jobs)
        left = len(jobs)
        while left:
            for job in pool.wait():
                left -= 1
                yield job, job.error()
