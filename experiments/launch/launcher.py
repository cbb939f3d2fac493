"""Run many trainings side by side: as processes here, or as Slurm jobs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError, unknown
from disentext.experiments.config import default_profile
from disentext.experiments.launch.job import Job
from disentext.experiments.launch.local import LocalPool
from disentext.experiments.launch.preparation import prepare
from disentext.experiments.launch.slurm import SlurmPool
from disentext.signals import handling, stop

LAUNCHERS = ("local", "slurm")
Pool = LocalPool | SlurmPool


def launched_profile(launcher: str) -> str:
    """The default profile. Slurm's jobs get a GPU, though its login node has none."""
    return "gpu" if launcher == "slurm" else default_profile(apart=True)


def check_launcher(launcher: str, workers: int | None) -> None:
    """Refuse an unknown launcher, or fewer than one worker."""
    if launcher not in LAUNCHERS:
        raise unknown("launcher", launcher, LAUNCHERS)
    if workers is not None and workers < 1:
        raise DisentextError("--workers must be at least 1")


def common_folder(runs: Sequence[Path]) -> Path:
    """The deepest folder that holds all of these run directories."""
    return Path(os.path.commonpath([run.absolute().parent for run in runs] or [Path()]))


def make_pool(launcher: str, folder: Path, workers: int | None, slurm: Mapping[str, Any]) -> Pool:
    """The pool of a launcher, with nothing started. Slurm's own files will go under `folder`."""
    check_launcher(launcher, workers)
    return LocalPool(workers) if launcher == "local" else SlurmPool(folder, workers, slurm)


def launch(
    jobs: Sequence[Job],
    launcher: str = "local",
    workers: int | None = None,
    slurm: Mapping[str, Any] | None = None,
) -> Iterator[tuple[Job, str | None]]:
    """Run the jobs, and give each as it ends, with its error if it failed. The others go on."""
    folder = common_folder([job.out for job in jobs])
    with handling(stop), closing(make_pool(launcher, folder, workers, slurm or {})) as pool:
        prepare([job.config for job in jobs], evaluate=any(job.evaluate for job in jobs))
        pool.submit(jobs)
        left = len(jobs)
        while left:
            for job in pool.wait():
                left -= 1
                yield job, job.error()
