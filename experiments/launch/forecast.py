"""What a launch would do, and roughly what it would cost. It reads files and changes nothing."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from disentext.devices import gpu_count
from disentext.experiments.launch.gpus import default_workers
from disentext.experiments.launch.launcher import Launcher
from disentext.experiments.launch.slurm import SbatchOptions
from disentext.experiments.runs.directory import Run


class Cost(NamedTuple):
    """The time and the disk space for one run of IDEL on Yelp.

    On a GPU only `gpu` has been timed, among seven runs on one H100. `paper`'s is a guess.
    """

    cpu_minutes: int
    gpu_minutes: int
    megabytes: int  # With its checkpoints, which go when it finishes.


COSTS = {
    "smoke": Cost(1, 1, 5),
    "cpu": Cost(20, 4, 100),
    "gpu": Cost(70, 8, 200),
    "plain": Cost(40, 15, 100),
    "paper": Cost(240, 60, 600),
}


class PlannedRun(NamedTuple):
    """A run that a launch is asked for. It is `done` if it has been trained and scored."""

    folder: Path
    profile: str
    done: bool

    @property
    def state(self) -> str:
        """What the launch would do with it: skip, score, resume or train."""
        run = Run(self.folder)
        if self.done:
            return "skip"
        return "score" if run.finished else "resume" if run.record_file.exists() else "train"


class Forecast:
    """What launching some runs would do, and roughly what it would cost."""

    def __init__(self, runs: Sequence[PlannedRun], launcher: Launcher) -> None:
        self.runs, self.todo = runs, [run for run in runs if not run.done]
        self.sbatch = None
        if launcher.name == "slurm":
            self.sbatch = SbatchOptions(launcher.workers, launcher.slurm)
        limit = (self.sbatch or launcher).workers or default_workers()
        self.at_once = max(min(limit, len(self.todo)), 1)

    def summary(self) -> str:
        """One line with the number of runs, their time and their disk space."""
        profiles = ", ".join(dict.fromkeys(run.profile for run in self.runs))
        longest = max(map(self._minutes, self.todo), default=0)
        total = math.ceil(len(self.todo) / self.at_once) * longest
        megabytes = sum(COSTS[run.profile].megabytes for run in self.todo)
        return (
            f"Profile {profiles}: {len(self.todo)} of {len(self.runs)} runs to do, "
            f"{self.at_once} at a time, in roughly {total:,} min and {megabytes:,} MB of disk"
        )

    def text(self) -> str:
        """What `--dry-run` prints: each run, the summary, the devices and the options of sbatch."""
        lines = [*(f"{run.state:6}  {run.folder}" for run in self.runs), "", f"{self.summary()}."]
        count = self.sbatch.devices * self.sbatch.nodes if self.sbatch else 1
        for gpu, runs in Counter(map(self._on_gpu, self.todo)).items():
            lines.append(f"{runs} to run, each on {count} × {'GPU' if gpu else 'CPU process'}.")
            if self.sbatch:
                jobs = math.ceil(runs / self.sbatch.runs_per_job)
                lines.append(" ".join(["sbatch", *self.sbatch.flags(gpu, jobs)]))
        lines.append(
            "The time is a guess from Yelp at the preset's length, without any queueing. "
            "Methods with a pretrained model take longer."
        )
        return "\n".join(lines) + "\n"

    def _minutes(self, run: PlannedRun) -> int:
        cost = COSTS[run.profile]
        return cost.gpu_minutes if self._on_gpu(run) else cost.cpu_minutes

    def _on_gpu(self, run: PlannedRun) -> bool:
        return self.sbatch.asks_for_gpu(run.profile) if self.sbatch else gpu_count(apart=True) > 0
