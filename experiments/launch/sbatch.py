"""What a job asks of Slurm. None of this needs Slurm to be there."""

import math
import os
import shlex
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from submitit import SlurmExecutor
from submitit.helpers import clean_env

from disentext.errors import DisentextError
from disentext.files import cause_of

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

    def __init__(self, folder: Path, workers: int | None, options: Mapping[str, Any]) -> None:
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
        self.folder, self.workers = folder / "slurm", workers or MAX_ARRAY * self.runs_per_job
        self.options = options = {k: v for k, v in options.items() if k != "runs_per_job"}
        self.extra = options.get("additional_parameters", {})
        if not isinstance(self.extra, Mapping):
            raise DisentextError("Slurm's additional_parameters must be a mapping, as in {a: b}")
        self.named = {str(k).replace("-", "_"): v for k, v in {**options, **self.extra}.items()}
        self.executor(gpu=False)  # This checks the options.

    def gpu_request(self) -> str | None:
        """The user's own request for GPUs, if there is one. `mem_per_gpu` and the like are none."""
        for key in GPU_COUNTS + RESOURCE_LISTS:
            value = self.named.get(key, os.environ.get(f"SBATCH_{key.upper()}"))
            if value is not None and (key in GPU_COUNTS or "gpu" in str(value)):
                return str(value)
        return None

    def asks_for_gpu(self, gpu: bool) -> bool:
        """Whether a job gets a GPU. `gpu` says whether its profile is meant for one."""
        request = self.gpu_request()
        return gpu if request is None else request.rpartition(":")[2] != "0"

    def parameters(self, gpu: bool) -> dict[str, Any]:
        """The options for submitit: the user's, over our defaults."""
        at_once = math.ceil(self.workers / self.runs_per_job)
        defaults = {"job_name": "disentext", "time": 240, "array_parallelism": at_once}
        if self.runs_per_job > 1 and "cpus_per_gpu" not in self.named:
            defaults["cpus_per_task"] = self.runs_per_job
        if gpu and self.gpu_request() is None:
            defaults["gpus_per_node"] = self.devices
        fixed = {"ntasks_per_node": self.devices, "stderr_to_stdout": True}
        extra = {"additional_parameters": {"requeue": True, **self.extra}}
        return {**defaults, **self.options, **fixed, **extra}

    def executor(self, gpu: bool) -> SlurmExecutor:
        """What submits jobs with these options. `gpu` says whether their profile wants one."""
        # submitit warns that cpus_per_gpu needs gpus_per_task, but Slurm takes any GPU request.
        warnings.filterwarnings("ignore", '"cpus_per_gpu" requires')
        executor = _Executor(self.folder)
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
        options |= options["additional_parameters"]
        if (size := min(jobs, MAX_ARRAY)) > 1:
            options["array"] = f"0-{size - 1}%{min(size, options['array_parallelism'])}"
        return [
            f"--{key.replace('_', '-')}" + ("" if value is True else f"={shlex.quote(str(value))}")
            for key, value in options.items()
            if key not in SUBMITIT_ONLY and value is not None
        ]

    def inherited(self) -> dict[str, str]:
        """The user's variables that reach sbatch, without those that would override an option."""
        named = {VARIABLES.get(key, f"SBATCH_{key.upper()}") for key in self.named}
        named.add("SBATCH_EXPORT")  # The jobs need DISENTEXT_DATA and the like.
        return {
            k: v for k, v in os.environ.items() if k.startswith(USER_VARIABLES) and k not in named
        }

    @contextmanager
    def environment(self) -> Iterator[None]:
        """Hide the variables of an enclosing job, which would leak into the new ones."""
        kept = self.inherited()
        with clean_env(["CUDA_VISIBLE_DEVICES"] if "SLURM_JOB_ID" in os.environ else []):
            os.environ.update(kept)
            yield
