"""One run as a launcher sees it, and what the process that is given it does."""

import logging
import os
import sys
import time
import traceback
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from disentext.devices import require_gpu
from disentext.errors import DisentextError
from disentext.experiments.config import RunConfig
from disentext.experiments.methods import preset
from disentext.files import read_json, write_json

VANISHED = "its process was cancelled or killed, or ran out of memory or disk"
CANCELLED = "it was cancelled"


def log_of(run: Path) -> Path:
    """Where a launcher writes the output of a run."""
    return run.with_name(f"{run.name}.log")


@dataclass
class Job:
    """Train `config` into `out`, or resume it there, and then evaluate it if asked."""

    config: RunConfig
    out: Path
    evaluate: bool = False
    measure_dev: bool = False  # The dev metrics that are too slow for each validation.

    @property
    def log(self) -> Path:
        return log_of(self.out)

    @property
    def outcome(self) -> Path:
        """The worker writes this file as it ends, with its error if it failed."""
        return self.out.with_name(f"{self.out.name}.outcome")

    def begin(self) -> dict[str, Any]:
        """Start a new part of the log, and give the arguments of `work`, which need no torch."""
        try:
            self.log.parent.mkdir(parents=True, exist_ok=True)
            self.outcome.unlink(missing_ok=True)
            with self.log.open("a") as file:
                file.write(f"\n{time.strftime('Launched at %F %T')}\n")
        except OSError as error:
            raise DisentextError(f"cannot write {self.log}: {error.strerror}") from error
        paths = {name: getattr(self, name).absolute() for name in ("out", "log", "outcome")}
        return paths | {
            "settings": self.config.to_dict(),
            "method": self.config.require_preset().source,
            "corpus_section": self.config.corpus_section,
            "evaluate": self.evaluate,
            "measure_dev": self.measure_dev,
        }

    @classmethod
    def of(
        cls,
        settings: dict[str, Any],
        method: str,
        corpus_section: str | None,
        out: Path,
        evaluate: bool,
        measure_dev: bool,
        **_: Any,
    ) -> Self:
        """From what `begin` gave, in another process."""
        config = RunConfig.from_dict(settings, preset(method))
        return cls(replace(config, corpus_section=corpus_section), out, evaluate, measure_dev)

    def error(self) -> str | None:
        """Why the job failed, if it did, now that its process has gone."""
        return read_json(self.outcome)["error"] if self.outcome.exists() else VANISHED


def work(
    settings: dict[str, Any],
    method: str,
    out: Path,
    log: Path,
    outcome: Path,
    evaluate: bool,
    measure_dev: bool,
    devices: int = 1,
    nodes: int = 1,
    first: bool = True,
    needs_gpu: bool = False,
    corpus_section: str | None = None,
) -> None:
    """Do a job in this process, with all output in its log. The `first` rank reports the end."""
    with log.open("a") as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    logger = logging.getLogger("disentext")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        from disentext.experiments.training.fit import train

        if needs_gpu:
            require_gpu()
        config = Job.of(settings, method, corpus_section, out, evaluate, measure_dev).config
        train(config, out, devices=devices, nodes=nodes)
        if first:
            _score(out, method, evaluate, measure_dev)
    except Exception as error:
        expected = isinstance(error, DisentextError)
        if not expected:
            traceback.print_exc()
        if first or expected:
            message = " ".join((str if expected else repr)(error).split())
            logger.error("Failed: %s", message)
            write_json(outcome, {"error": message})
        sys.exit(1)
    if first:
        logger.info("Done.")
        write_json(outcome, {"error": None})


def _score(out: Path, method: str, on_test: bool, on_dev: bool) -> None:
    from disentext.callbacks.ranks import without_other_ranks
    from disentext.experiments.runs.directory import Run
    from disentext.experiments.scoring.run import evaluate_run
    from disentext.experiments.sweeps.metrics import measure_dev

    with without_other_ranks():
        if on_test:
            evaluate_run(Run(out, [method]))
        if on_dev:
            measure_dev(Run(out, [method]))
