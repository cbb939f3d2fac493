"""The signals that ask a process to stop, and requeueing after Slurm's warning."""

import logging
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

log = logging.getLogger(__name__)

# Slurm sends one of these before a job's time is up, if `sbatch --signal` asked for it.
WARNINGS = (signal.SIGUSR1, signal.SIGUSR2)
STOPS = (signal.SIGINT, signal.SIGTERM, *WARNINGS)


class Stopped(SystemExit):
    """A signal ended the work. The exit status is the shell's usual 128 + its number."""

    def __init__(self, number: int) -> None:
        super().__init__(128 + number)
        self.number = number


def stop(number: int, frame: Any = None) -> NoReturn:
    """The signal handler that ends the work by raising `Stopped`."""
    raise Stopped(number)


def listen(handler: Callable[[int, Any], None]) -> dict[signal.Signals, Any]:
    """Send the stop signals to `handler`, and give their earlier ones. Only the main thread can."""
    main = threading.current_thread() is threading.main_thread()
    return {number: signal.signal(number, handler) for number in STOPS if main}


@contextmanager
def handling(handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Send the stop signals to `handler` within the block."""
    before = listen(handler)
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, signal.SIG_DFL if previous is None else previous)


@contextmanager
def requeueing() -> Iterator[None]:
    """A stop signal ends the block. After a warning, the Slurm job goes back into the queue.

    SIGTERM does not requeue: it is `scancel`, or a pre-emption, which Slurm requeues itself.
    """
    try:
        with handling(stop):
            yield
    except Stopped as stopped:
        job, task = os.environ.get("SLURM_JOB_ID"), os.environ.get("SLURM_PROCID", "0")
        if job and task == "0" and stopped.number in WARNINGS:
            _requeue(job)
        raise


def _requeue(job: str) -> None:
    # The last task of an array has the id of the whole array, which would requeue them all.
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        job = f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    log.info("Requeueing Slurm job %s", job)
    try:
        subprocess.run(["scontrol", "requeue", job], check=True, timeout=60)
    except (OSError, subprocess.SubprocessError) as error:
        log.error("Slurm job %s was not requeued (%s); submit it again to resume", job, error)
