"""Jobs as Slurm arrays, through submitit."""

import getpass
import logging
import math
import os
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from submitit.core.utils import FailedJobError, FailedSubmissionError

from disentext.errors import DisentextError
from disentext.experiments.launch.job import CANCELLED, Job, Packed, outcome_of, work
from disentext.experiments.launch.local import LocalPool
from disentext.experiments.launch.sbatch import ASKS_FOR_GPU, MAX_ARRAY, SbatchOptions
from disentext.files import write_json, write_text
from disentext.signals import requeueing

log = logging.getLogger(__name__)

T = TypeVar("T")
STALE = 70  # Seconds.
NO_GPU = (
    ". These jobs ask for a GPU: name a partition that has some with --slurm partition=NAME, or "
    "train without one with --profile cpu"
)


class SlurmPool:
    """Submits jobs, and watches the queue until they have left it.

    A file beside each run holds its Slurm id, so a launcher that was killed, or whose terminal
    closed, can be started again and takes over the jobs that are still in the queue.
    """

    def __init__(self, folder: Path, workers: int | None, options: Mapping[str, Any]) -> None:
        if missing := [name for name in ("sbatch", "srun", "squeue") if not shutil.which(name)]:
            raise DisentextError(
                f"Slurm's {missing[0]} is not on the PATH; use a login node, or --launcher local"
            )
        self.sbatch = sbatch = SbatchOptions(folder, workers, options)
        self.workers, self.devices, self.nodes = sbatch.workers, sbatch.devices, sbatch.nodes
        self.active: dict[str, list[Job]] = {}  # By the id of the Slurm job that holds them.
        self.gone: dict[str, float] = {}  # When each was first missed from the queue.
        self.changed = time.monotonic()

    def submit(self, jobs: Sequence[Job]) -> None:
        """Take over the jobs that are in the queue already, and submit the others."""
        ids = {job.out: _id_file(job).read_text().strip() for job in jobs if _id_file(job).exists()}
        queued = self.queued() if ids else set()
        if queued is None:
            raise DisentextError("squeue fails, so earlier jobs cannot be found; try again later")
        new = defaultdict(list)  # By whether they ask for a GPU, since an array asks for one thing.
        for job in jobs:
            if ids.get(job.out) in queued:
                self.active.setdefault(ids[job.out], []).append(job)
            else:
                new[job.config.profile in ASKS_FOR_GPU].append(job)
        if adopted := queued.intersection(ids.values()):
            log.info("Taking over Slurm jobs %s", ", ".join(sorted(adopted)))
        for gpu, alike in new.items():
            for array in _chunks(_chunks(alike, self.sbatch.runs_per_job), MAX_ARRAY):
                self.submit_array(array, gpu)

    def submit_array(self, groups: Sequence[list[Job]], gpu: bool) -> None:
        """Submit one array, with a Slurm job for each group of runs."""
        executor, needs_gpu = self.sbatch.executor(gpu), self.sbatch.asks_for_gpu(gpu)
        tasks = [
            partial(_work_side_by_side, [job.begin() for job in held], needs_gpu)
            if len(held) > 1
            else partial(_work, held[0].begin(), needs_gpu, self.devices, self.nodes)
            for held in groups
        ]
        try:
            with self.sbatch.environment():
                names = [task.job_id for task in executor.submit_array(tasks)]
        except (FailedJobError, FailedSubmissionError, OSError) as error:
            mend = NO_GPU if needs_gpu else ""
            raise DisentextError(f"sbatch failed: {' '.join(str(error).split())}{mend}") from error
        self.active |= zip(names, groups, strict=True)
        self.changed = time.monotonic()
        for name in names:
            for job in self.active[name]:
                write_text(_id_file(job), f"{name}\n")
        runs = sum(map(len, groups))
        log.info("Submitted %d to Slurm as job %s", runs, names[0].partition("_")[0])

    def queued(self) -> set[str] | None:
        """The ids of the user's jobs in the queue, or None if squeue fails.

        submitit would ask sacct, which not every cluster has.
        """
        command = ["squeue", "--all", "--array", "--noheader", "--format=%i"]
        reply = subprocess.run(
            [*command, f"--user={getpass.getuser()}"],
            capture_output=True,
            text=True,
            env={key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")},
        )
        if reply.returncode:
            log.warning("squeue failed: %s", reply.stderr.strip())
            return None
        return set(reply.stdout.split())

    def wait(self) -> list[Job]:
        """Wait a while, and give the jobs that have ended."""
        # The longer nothing has happened, the less often the controller is asked.
        time.sleep(min(1 + (time.monotonic() - self.changed) / 20, 30))
        queued = self.queued()
        gone = [] if queued is None else [name for name in self.active if name not in queued]
        ended = [name for name in gone if self.has_reported(name)]
        jobs = [job for name in ended for job in self.active.pop(name)]
        for job in jobs:
            _id_file(job).unlink(missing_ok=True)
        return jobs

    def has_reported(self, name: str) -> bool:
        """Whether a job that has left the queue has written its outcomes, or never will.

        NFS may go on saying for a minute that a file is absent, so a missing one is awaited.
        """
        since = self.gone.setdefault(name, time.monotonic())
        reported = all(job.outcome.exists() for job in self.active[name])
        return reported or time.monotonic() - since > STALE

    def cancel(self, jobs: Sequence[Job]) -> None:
        """Stop some jobs. A Slurm job that holds other runs too is told to stop these alone."""
        outs, names = {job.out for job in jobs}, []
        for name, held in self.active.items():
            if all(job.out in outs for job in held):
                names.append(name)
                continue
            for job in held:
                if job.out in outs and not job.outcome.exists():
                    write_json(job.outcome, {"error": CANCELLED})
        if names:
            self.gone |= dict.fromkeys(names, -math.inf)  # Nothing is awaited of these.
            subprocess.run(["scancel", "--quiet", *names])

    def close(self) -> None:
        """Cancel every job, and wait up to a minute for them to save."""
        self.cancel([job for held in self.active.values() for job in held])
        deadline = time.monotonic() + 60
        self.changed = time.monotonic()
        while self.active and time.monotonic() < deadline:
            self.wait()


def _chunks(items: list[T], size: int) -> list[list[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _id_file(job: Job) -> Path:
    return Path(f"{job.out}.slurm")


def _work(*arguments: Any) -> None:
    with requeueing():  # In place of submitit's handlers, which cannot save from all ranks.
        os.environ.setdefault("OMP_NUM_THREADS", os.environ.get("SLURM_CPUS_PER_TASK", "1"))
        work(*arguments, first=os.environ["SLURM_PROCID"] == "0")


def _work_side_by_side(runs: Sequence[Packed], needs_gpu: bool) -> None:
    """One Slurm job's runs, on the cores and GPUs that it was given."""
    with requeueing(), closing(LocalPool(None, needs_gpu)) as pool:
        # The others ended before the job was requeued, or were cancelled while it waited.
        left = [Job.unpack(run) for run in runs if not outcome_of(run["out"]).exists()]
        pool.submit(left)
        while left:
            pool.cancel([job for job in left if job.error() == CANCELLED])
            ended = {job.out for job in pool.wait()}
            left = [job for job in left if job.out not in ended]
