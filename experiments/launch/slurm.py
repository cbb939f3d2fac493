"""Jobs as Slurm arrays, through submitit: what they ask of sbatch, and watching the queue."""

import getpass
import logging
import math
import os
import shlex
import shutil
import subprocess
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from submitit import JobEnvironment, SlurmExecutor
from submitit.core.utils import FailedJobError, FailedSubmissionError
from submitit.helpers import clean_env

from disentext.backbone.batch import in_chunks
from disentext.errors import DisentextError
from disentext.experiments.launch.job import CANCELLED, Job, Packed, work
from disentext.experiments.launch.local import LocalPool
from disentext.files import cause_of, write_json, write_text
from disentext.signals import requeueing

ASKS_FOR_GPU = ("gpu", "plain", "paper")  # The profiles whose jobs get one by default.
MAX_ARRAY = 1000  # Slurm's default limit.
GPU_COUNTS = ("gpus", "num_gpus", "gpus_per_node", "gpus_per_task", "gpus_per_socket")
RESOURCE_LISTS = ("gres", "tres_per_task")
# sbatch reads SBATCH_PARTITION for --partition, and so on, but for these.
VARIABLES = {"time": "SBATCH_TIMELIMIT", "mem": "SBATCH_MEM_PER_NODE"}
USER_VARIABLES = ("SBATCH_", "SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
# submitit's options that shape its script, and that sbatch does not have under these names.
SUBMITIT_ONLY = (
    *("array_parallelism", "additional_parameters", "signal_delay_s", "stderr_to_stdout"),
    *("setup", "teardown", "srun_args", "use_srun"),
)

log = logging.getLogger(__name__)

STALE = 70  # For how many seconds NFS may go on saying that a new file is absent.
NO_GPU = (
    ". These jobs ask for a GPU: name a partition that has some with --slurm partition=NAME, or "
    "train without one with --profile cpu"
)


class _Executor(SlurmExecutor):
    """submitit's executor, which checks options even where there is no Slurm, as in a dry run."""

    @classmethod
    def affinity(cls) -> int:
        return 1


class SbatchOptions:
    """What a job asks of Slurm. None of this needs Slurm to be there.

    `options` are the user's, under submitit's names. A job has a task for each rank. With our
    option `runs_per_job`, its one task starts that many runs.
    """

    def __init__(self, workers: int | None, options: Mapping[str, Any]) -> None:
        counts = {key: options.get(key, 1) for key in ("ntasks_per_node", "nodes", "runs_per_job")}
        for key, count in counts.items():
            if type(count) is not int or count < 1:
                raise DisentextError(f"Slurm's {key} must be a positive whole number")
        self.devices, self.nodes, self.runs_per_job = counts.values()
        if self.runs_per_job > 1 and self.devices * self.nodes > 1:
            raise DisentextError(
                "a job holds several runs or one run's ranks, and not both; leave out "
                "runs_per_job, or ntasks_per_node and nodes"
            )
        self.workers = workers or MAX_ARRAY * self.runs_per_job
        self.options = options = {k: v for k, v in options.items() if k != "runs_per_job"}
        self.extra = options.get("additional_parameters", {})
        if not isinstance(self.extra, Mapping):
            raise DisentextError("Slurm's additional_parameters must be a mapping, as in {a: b}")
        self.named = {str(k).replace("-", "_"): v for k, v in {**options, **self.extra}.items()}
        self.executor(Path(), gpu=False)  # This checks the options.

    def gpu_request(self) -> str | None:
        """The user's own request for GPUs, if there is one. `mem_per_gpu` and the like are none."""
        for key in GPU_COUNTS + RESOURCE_LISTS:
            value = self.named.get(key, os.environ.get(f"SBATCH_{key.upper()}"))
            if value is not None and (key in GPU_COUNTS or "gpu" in str(value)):
                return str(value)
        return None

    def asks_for_gpu(self, profile: str) -> bool:
        """Whether the jobs of a profile get a GPU."""
        request = self.gpu_request()
        return profile in ASKS_FOR_GPU if request is None else request.rpartition(":")[2] != "0"

    def parameters(self, gpu: bool) -> dict[str, Any]:
        """The options for submitit: the user's, over our defaults. `gpu` is from `asks_for_gpu`."""
        defaults = {
            "job_name": "disentext",
            "time": 240,
            "signal_delay_s": 90,
            "array_parallelism": math.ceil(self.workers / self.runs_per_job),
        }
        if self.runs_per_job > 1 and "cpus_per_gpu" not in self.named:
            defaults["cpus_per_task"] = self.runs_per_job
        if gpu and self.gpu_request() is None:
            defaults["gpus_per_node"] = self.devices
        fixed = {"nodes": self.nodes, "ntasks_per_node": self.devices, "stderr_to_stdout": True}
        extra = {"additional_parameters": {"requeue": True, **self.extra}}
        return {**defaults, **self.options, **fixed, **extra}

    def executor(self, folder: Path, gpu: bool) -> SlurmExecutor:
        """What submits jobs with these options, and keeps its files in `folder`."""
        # submitit warns that cpus_per_gpu needs gpus_per_task, but Slurm takes any GPU request.
        warnings.filterwarnings("ignore", '"cpus_per_gpu" requires')
        executor = _Executor(folder)
        try:
            executor.update_parameters(**self.parameters(gpu))
        except (ValueError, TypeError) as error:
            raise DisentextError(
                f"bad Slurm options ({cause_of(error)}); use submitit's names, such as partition, "
                "time and mem, and put any others under additional_parameters"
            ) from error
        return executor

    def flags(self, gpu: bool, jobs: int) -> list[str]:
        """What an array of so many jobs asks for, as flags of sbatch, for a dry run to show."""
        options = self.parameters(gpu)
        options["signal"] = f"{JobEnvironment.USR_SIG}@{options['signal_delay_s']}"
        options |= options["additional_parameters"]
        if (size := min(jobs, MAX_ARRAY)) > 1:
            options["array"] = f"0-{size - 1}%{min(size, options['array_parallelism'])}"
        return [
            f"--{key.replace('_', '-')}" + ("" if value is True else f"={shlex.quote(str(value))}")
            for key, value in options.items()
            if key not in SUBMITIT_ONLY and value is not None
        ]

    @contextmanager
    def environment(self) -> Iterator[None]:
        """Hide the variables of an enclosing job, which would leak into the new ones.

        The user's own still reach sbatch, but for those that would override an option.
        """
        hidden = {VARIABLES.get(key, f"SBATCH_{key.upper()}") for key in self.named}
        hidden.add("SBATCH_EXPORT")  # The jobs need DISENTEXT_DATA and the like.
        kept = {
            k: v for k, v in os.environ.items() if k.startswith(USER_VARIABLES) and k not in hidden
        }
        with clean_env(["CUDA_VISIBLE_DEVICES"] if "SLURM_JOB_ID" in os.environ else []):
            os.environ.update(kept)
            yield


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
        self.sbatch = sbatch = SbatchOptions(workers, options)
        self.folder = folder / "slurm"
        self.workers, self.devices, self.nodes = sbatch.workers, sbatch.devices, sbatch.nodes
        self.active: dict[str, list[Job]] = {}  # By the id of the Slurm job that holds them.
        self.gone: dict[str, float] = {}  # When each was first missed from the queue.
        self.changed = time.monotonic()

    def submit(self, jobs: Sequence[Job]) -> None:
        """Take over the jobs that are in the queue already, and submit the others."""
        ids = {job: _id_file(job).read_text().strip() for job in jobs if _id_file(job).exists()}
        queued = self.queued() if ids else set()
        if queued is None:
            raise DisentextError("squeue fails, so earlier jobs cannot be found; try again later")
        new = defaultdict(list)  # By whether they ask for a GPU, since an array asks for one thing.
        for job in jobs:
            if ids.get(job) in queued:
                self.active.setdefault(ids[job], []).append(job)
            else:
                new[self.sbatch.asks_for_gpu(job.config.profile)].append(job)
        if adopted := queued.intersection(ids.values()):
            log.info("Taking over Slurm jobs %s", ", ".join(sorted(adopted)))
        for gpu, alike in new.items():
            for array in in_chunks(in_chunks(alike, self.sbatch.runs_per_job), MAX_ARRAY):
                self.submit_array(array, gpu)

    def submit_array(self, groups: Sequence[list[Job]], needs_gpu: bool) -> None:
        """Submit one array, with a Slurm job for each group of runs."""
        executor = self.sbatch.executor(self.folder, needs_gpu)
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
        reply = subprocess.run(
            ["squeue", "--all", "--array", "--noheader", "--format=%i", "-u", getpass.getuser()],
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
        if queued is None:
            return []
        ended = [name for name in self.active if name not in queued and self.has_reported(name)]
        jobs = [job for name in ended for job in self.active.pop(name)]
        for job in jobs:
            _id_file(job).unlink(missing_ok=True)
        return jobs

    def has_reported(self, name: str) -> bool:
        """Whether a job that has left the queue has written its outcomes, or never will."""
        since = self.gone.setdefault(name, time.monotonic())
        reported = all(job.outcome.exists() for job in self.active[name])
        return reported or time.monotonic() - since > STALE

    def cancel(self, jobs: Sequence[Job]) -> None:
        """Stop some jobs. A Slurm job that holds other runs too is told to stop these alone."""
        names = []
        for name, held in self.active.items():
            if all(job in jobs for job in held):
                names.append(name)
                continue
            for job in held:
                if job in jobs and not job.outcome.exists():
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


def _id_file(job: Job) -> Path:
    return Path(f"{job.out}.slurm")


def _work(packed: Packed, needs_gpu: bool, devices: int, nodes: int) -> None:
    with requeueing():  # In place of submitit's handlers, which cannot save from all ranks.
        os.environ.setdefault("OMP_NUM_THREADS", os.environ.get("SLURM_CPUS_PER_TASK", "1"))
        work(packed, needs_gpu, devices, nodes, first=os.environ["SLURM_PROCID"] == "0")


def _work_side_by_side(runs: Sequence[Packed], needs_gpu: bool) -> None:
    """One Slurm job's runs, on the cores and GPUs that it was given."""
    with requeueing(), closing(LocalPool(None, needs_gpu)) as pool:
        # The others ended before the job was requeued, or were cancelled while it waited.
        left = [job for job in map(Job.unpack, runs) if not job.outcome.exists()]
        pool.submit(left)
        while left:
            pool.cancel([job for job in left if job.error() == CANCELLED])
            for job in pool.wait():
                left.remove(job)
