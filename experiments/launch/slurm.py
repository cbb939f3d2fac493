"""Jobs as Slurm arrays, through submitit."""

import getpass
import logging
import os
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError
from disentext.experiments.config import GPU_PROFILES
from disentext.experiments.launch.job import Job, work
from disentext.experiments.launch.sbatch import MAX_ARRAY, SbatchOptions
from disentext.files import write_text
from disentext.signals import requeueing

log = logging.getLogger(__name__)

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
        self.active: dict[str, Job] = {}
        self.changed = time.monotonic()

    def submit(self, jobs: Sequence[Job]) -> None:
        known = {_id_file(j).read_text().strip(): j for j in jobs if _id_file(j).exists()}
        queued = self.queued() if known else set()
        if queued is None:
            raise DisentextError("squeue fails, so earlier jobs cannot be found; try again later")
        adopted = {name: job for name, job in known.items() if name in queued}
        self.active |= adopted
        if adopted:
            log.info("Taking over Slurm jobs %s", ", ".join(adopted))
        taken = {job.out for job in adopted.values()}
        for gpu in False, True:
            new = [
                j for j in jobs if j.out not in taken and (j.config.profile in GPU_PROFILES) == gpu
            ]
            for start in range(0, len(new), MAX_ARRAY):
                self.submit_array(new[start : start + MAX_ARRAY], gpu)

    def submit_array(self, jobs: Sequence[Job], gpu: bool) -> None:
        from submitit import SlurmExecutor
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        executor, needs_gpu = SlurmExecutor(self.sbatch.folder), self.sbatch.asks_for_gpu(gpu)
        executor.update_parameters(**self.sbatch.parameters(gpu))
        shape = {"devices": self.devices, "nodes": self.nodes, "needs_gpu": needs_gpu}
        tasks = [partial(_work, **job.begin(), **shape) for job in jobs]
        try:
            with self.sbatch.environment():
                names = [task.job_id for task in executor.submit_array(tasks)]
        except (FailedJobError, FailedSubmissionError, OSError) as error:
            mend = NO_GPU if needs_gpu else ""
            raise DisentextError(f"sbatch failed: {' '.join(str(error).split())}{mend}") from error
        self.active |= dict(zip(names, jobs, strict=True))
        self.changed = time.monotonic()
        for name, job in zip(names, jobs, strict=True):
            write_text(_id_file(job), f"{name}\n")
        log.info("Submitted %d to Slurm as job %s", len(jobs), names[0].partition("_")[0])

    def queued(self) -> set[str] | None:
        """Asked of squeue, because submitit asks sacct, which not every cluster has."""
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
        # The longer nothing has happened, the less often the controller is asked.
        time.sleep(min(1 + (time.monotonic() - self.changed) / 20, 30))
        queued = self.queued()
        ended = [] if queued is None else [name for name in self.active if name not in queued]
        jobs = [self.active.pop(name) for name in ended]
        for job in jobs:
            _id_file(job).unlink(missing_ok=True)
        return jobs

    def cancel(self, jobs: Sequence[Job]) -> None:
        outs = {job.out for job in jobs}
        if names := [name for name, job in self.active.items() if job.out in outs]:
            subprocess.run(["scancel", "--quiet", *names])

    def close(self) -> None:
        self.cancel(list(self.active.values()))
        deadline = time.monotonic() + 60
        self.changed = time.monotonic()
        while self.active and time.monotonic() < deadline:
            self.wait()


def _id_file(job: Job) -> Path:
    return job.out.with_name(f"{job.out.name}.slurm")


def _work(**arguments: Any) -> None:
    with requeueing():  # In place of submitit's handlers, which cannot save from all ranks.
        os.environ.setdefault("OMP_NUM_THREADS", os.environ.get("SLURM_CPUS_PER_TASK", "1"))
        work(**arguments, first=os.environ["SLURM_PROCID"] == "0")
