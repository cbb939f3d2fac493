"""One run as a launcher sees it, and what the process that is given it does."""

import logging
import os
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from disentext.backbone.interface import backbone_class
from disentext.devices import require_gpu
from disentext.errors import DisentextError, log_to_stderr
from disentext.experiments.config import RunConfig
from disentext.experiments.methods import import_backbone, preset
from disentext.files import read_json, write_json, writing

log = logging.getLogger(__name__)

VANISHED = "its process was cancelled or killed, or ran out of memory or disk"
CANCELLED = "it was cancelled"

# A job's fields as plain data. Its config may hold a user's class, which cannot be unpickled.
Packed = dict[str, Any]


def log_of(run: Path) -> Path:
    """Where a launcher writes the output of the run in a directory."""
    return Path(f"{run}.log")


def outcome_of(run: Path) -> Path:
    """The file that a run's worker writes as it ends, with its error if it failed."""
    return Path(f"{run}.outcome")


@dataclass(eq=False)
class Job:
    """Train `config` into `out`, or resume it there, and then evaluate it if asked."""

    config: RunConfig
    out: Path
    evaluate: bool = False
    measure_dev: bool = False  # The dev metrics that are too slow for each validation.

    @property
    def log(self) -> Path:
        """The file that gets the job's output."""
        return log_of(self.out)

    @property
    def outcome(self) -> Path:
        """The file that says how the job ended."""
        return outcome_of(self.out)

    def begin(self) -> Packed:
        """Start a new part of the log, and give the job in a form that a worker can be sent."""
        with writing(self.log):
            self.log.parent.mkdir(parents=True, exist_ok=True)
            self.outcome.unlink(missing_ok=True)
            with self.log.open("a") as file:
                file.write(time.strftime("\nLaunched at %F %T\n"))
        config = self.config
        backbone_class(config.model.backbone)  # A worker imports only what the user has named.
        plain_data = config.to_dict(), config.require_preset().source, config.corpus_section
        return vars(self) | {"config": plain_data, "out": self.out.absolute()}

    @classmethod
    def unpack(cls, packed: Packed) -> Self:
        """The job that `begin` packed in another process."""
        settings, method, corpus_section = packed["config"]
        config = RunConfig.from_dict(settings, preset(method))
        import_backbone(config.model.backbone, Path(method).parent)
        config.corpus_section = corpus_section
        fields: Packed = packed | {"config": config}
        return cls(**fields)

    def error(self) -> str | None:
        """Why the job failed, if it did, now that its process has gone."""
        return read_json(self.outcome)["error"] if self.outcome.exists() else VANISHED


def work(
    packed: Packed, needs_gpu: bool, devices: int = 1, nodes: int = 1, first: bool = True
) -> None:
    """Do a job in this process, with all output in its log. The `first` rank reports the end."""
    outcome = outcome_of(packed["out"])
    with log_of(packed["out"]).open("a") as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    log_to_stderr()
    try:
        from disentext.experiments.training.fit import train

        if needs_gpu:
            require_gpu()
        job = Job.unpack(packed)
        train(job.config, job.out, devices=devices, nodes=nodes)
        if first:
            _score(job)
    except Exception as error:
        expected = isinstance(error, DisentextError)
        if not expected:
            traceback.print_exc()
        if first or expected:
            message = " ".join((str if expected else repr)(error).split())
            log.error("Failed: %s", message)
            write_json(outcome, {"error": message})
        sys.exit(1)
    if first:
        log.info("Done.")
        write_json(outcome, {"error": None})


def _score(job: Job) -> None:
    from disentext.experiments.runs.directory import Run
    from disentext.experiments.scoring.run import evaluate_run
    from disentext.experiments.sweeps.metrics import measure_dev

    run = Run(job.out, [job.config.require_preset().source])
    if job.evaluate:
        evaluate_run(run)
    if job.measure_dev:
        measure_dev(run)
