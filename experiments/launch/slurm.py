"""Jobs as Slurm arrays, through submitit."""

import getpass
import logging
import os
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError
from disentext.experiments.config import GPU_PROFILES
from disentext.experiments.launch.job import Job, work
from disentext.files import write_text
from disentext.signals import requeueing

log = logging.getLogger(__name__)

NAME = "disentext"
MAX_ARRAY = 1000  # Slurm's default limit.


class SlurmPool:
    """`options` are submitit's names for sbatch's. Each task of a job is one rank of its run.

    A file beside each run holds its Slurm id, so a launcher that was killed, or whose terminal
    closed, can be started again and takes over the jobs that are still in the queue.
    """

    def __init__(self, folder: Path, workers: int | None, options: Mapping[str, Any]) -> None:
        if missing := [name for name in ("sbatch", "srun", "squeue") if not shutil.which(name)]:
            raise DisentextError(
                f"Slurm's {missing[0]} is not on the PATH; use a login node, or --launcher local"
            )
        self.folder, self.workers, self.options = folder / "slurm", workers or MAX_ARRAY, options
        self.devices, self.nodes = options.get("ntasks_per_node", 1), options.get("nodes", 1)
        if not all(type(count) is int and count > 0 for count in (self.devices, self.nodes)):
            raise DisentextError("Slurm's ntasks_per_node and nodes must be positive whole numbers")
        self.executor(gpu=False)
        self.active: dict[str, Job] = {}
        self.changed = time.monotonic()

    def executor(self, gpu: bool) -> Any:
        from submitit import SlurmExecutor

        options = {"job_name": NAME, "time": 240, "array_parallelism": self.workers, **self.options}
        extra = options.get("additional_parameters", {})
        if not isinstance(extra, Mapping):
            raise DisentextError("Slurm's additional_parameters must be a mapping, as in {a: b}")
        options["additional_parameters"] = {"requeue": True, **extra}
        if gpu and not any("gpu" in key or key == "gres" for key in (*options, *extra)):
            options["gpus_per_node"] = self.devices
        options |= {"ntasks_per_node": self.devices, "stderr_to_stdout": True}
        executor = SlurmExecutor(self.folder)
        try:
            executor.update_parameters(**options)
        except (ValueError, TypeError) as error:
            raise DisentextError(
                f"bad Slurm options ({str(error).splitlines()[0]}); use submitit's names, such as "
                "partition, time and mem, and put any others under additional_parameters"
            ) from error
        return executor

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
        from submitit.core.utils import FailedJobError, FailedSubmissionError
        from submitit.helpers import clean_env

        tasks = [partial(_work, **j.begin(), devices=self.devices, nodes=self.nodes) for j in jobs]
        try:
            # From inside a job, its own Slurm variables would leak into the new ones.
            with clean_env() if "SLURM_JOB_ID" in os.environ else nullcontext():
                names = [task.job_id for task in self.executor(gpu).submit_array(tasks)]
        except (FailedJobError, FailedSubmissionError, OSError) as error:
            raise DisentextError(f"sbatch failed: {' '.join(str(error).split())}") from error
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
