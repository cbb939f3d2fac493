"""Jobs as processes on this machine."""

import logging
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from disentext.devices import refuse_unusable_gpu
from disentext.experiments.config import GPU_PROFILES
from disentext.experiments.launch.gpus import Device, find_devices
from disentext.experiments.launch.job import VANISHED, Job, Packed, work
from disentext.signals import handling, stop

log = logging.getLogger(__name__)

# Imported once for all workers, which saves each of them several seconds.
PRELOAD = ["disentext.experiments.training.fit", "torch._dynamo", "sklearn.svm", "sacrebleu"]


@dataclass(eq=False)
class Worker:
    """A job that is running, with its process and its device."""

    job: Job
    process: Any
    device: Device
    crowd: int = 1  # The most runs that its device has had at once, since it started.
    cancelled: bool = False


class LocalPool:
    """A process for each job, with one thread and at most one GPU, which it may share."""

    devices = nodes = 1

    def __init__(self, workers: int | None, needs_gpu: bool = False) -> None:
        self.hardware, self.limit = find_devices(workers), workers
        has_gpu = self.hardware[0].name is not None
        self.needs_gpu = needs_gpu or has_gpu
        # CUDA does not survive a fork, and macOS's libraries may not.
        forking = sys.platform == "linux" and not has_gpu
        self.context: Any = multiprocessing.get_context("forkserver" if forking else "spawn")
        if forking:
            self.context.set_forkserver_preload(PRELOAD)
        self.waiting: list[Job] = []
        self.cancelled: list[Job] = []
        self.running: list[Worker] = []

    @property
    def workers(self) -> int:
        """How many may run at once."""
        room = sum(device.room for device in self.hardware)
        return min(room, self.limit or room)

    def submit(self, jobs: Sequence[Job]) -> None:
        """Queue some jobs. `wait` starts them."""
        if not self.needs_gpu and any(job.config.profile in GPU_PROFILES for job in jobs):
            refuse_unusable_gpu(apart=True)
        self.waiting += jobs

    def wait(self) -> list[Job]:
        """Start what there is room for, wait a moment, and give the jobs that have ended."""
        ended, self.cancelled = self.cancelled, []
        while self.waiting and len(self.running) < self.workers:
            free = [
                device
                for device in self.hardware
                if device.fits([self.waiting[0].config, *(w.job.config for w in self.on(device))])
            ]
            if not free:
                break
            self.start(self.waiting.pop(0), min(free, key=lambda device: len(self.on(device))))
        if not ended:
            multiprocessing.connection.wait([w.process.sentinel for w in self.running], 2)
        for worker in [worker for worker in self.running if not worker.process.is_alive()]:
            self.running.remove(worker)
            if not self.put_back(worker):
                ended.append(worker.job)
        return ended

    def on(self, device: Device) -> list[Worker]:
        """The workers that are running on a device."""
        return [worker for worker in self.running if worker.device is device]

    def start(self, job: Job, device: Device) -> None:
        """Start a job's process on a device."""
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        if device.name is not None:
            environment["CUDA_VISIBLE_DEVICES"] = device.name
        arguments = environment, job.begin(), self.needs_gpu
        process = self.context.Process(target=_work, args=arguments)
        process.start()
        self.running.append(Worker(job, process, device))
        for worker in (sharing := self.on(device)):
            worker.crowd = max(worker.crowd, len(sharing))

    def put_back(self, worker: Worker) -> bool:
        """Queue a job again if its neighbours crowded it out, and say whether they did.

        It waits for room, and goes on from its checkpoint.
        """
        job, device = worker.job, worker.device
        if worker.cancelled or not (error := job.error()):
            return False
        # That is how the system ends a process when the host's memory runs out.
        killed = error == VANISHED and worker.process.exitcode == -signal.SIGKILL
        if not device.shrink("out of memory" if killed else error, worker.crowd):
            return False
        log.info("%s had no room, and waits: its device now takes %d at once", job.out, device.room)
        job.outcome.unlink(missing_ok=True)
        self.waiting.insert(0, job)
        return True

    def cancel(self, jobs: Sequence[Job]) -> None:
        """Make some jobs save and stop. `wait` then gives them like any that have ended."""
        self.cancelled += [job for job in self.waiting if job in jobs]
        self.waiting = [job for job in self.waiting if job not in jobs]
        for worker in self.running:
            if worker.job in jobs and not worker.cancelled:
                worker.cancelled = True
                worker.process.terminate()

    def close(self) -> None:
        """Wait for the workers to save. A second Ctrl-C kills them."""
        try:
            self.cancel([worker.job for worker in self.running])
            for worker in self.running:
                worker.process.join()
        finally:
            for worker in self.running:
                worker.process.kill()


def _work(environment: dict[str, str], packed: Packed, needs_gpu: bool) -> None:
    from threadpoolctl import threadpool_limits

    def stop_with_launcher() -> None:
        launcher: Any = multiprocessing.parent_process()
        launcher.join()
        os.kill(os.getpid(), signal.SIGTERM)

    os.setsid()  # Ctrl-C goes to the launcher alone, which passes it on once.
    os.environ.clear()
    os.environ.update(environment)
    torch.set_num_threads(1)
    with handling(stop), threadpool_limits(1):
        threading.Thread(target=stop_with_launcher, daemon=True).start()
        work(packed, needs_gpu)
