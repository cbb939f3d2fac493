"""One run as a launcher sees it, and what the process that is given it does."""

import logging
import os
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError
from disentext.experiments.config import RunConfig

DONE, FAILED = "Done.", "Failed: "  # How a worker's last line starts.


@dataclass
class Job:
    """Train `config` into `out`, or resume it there, and then evaluate it if asked."""

    config: RunConfig
    out: Path
    evaluate: bool = False

    @property
    def log(self) -> Path:
        return self.out.with_name(f"{self.out.name}.log")

    def begin(self) -> dict[str, Any]:
        """Start a new part of the log, and give the arguments of `work`, which need no torch."""
        try:
            self.log.parent.mkdir(parents=True, exist_ok=True)
            with self.log.open("a") as file:
                file.write(f"\n{time.strftime('Launched at %F %T')}\n")
        except OSError as error:
            raise DisentextError(f"cannot write {self.log}: {error.strerror}") from error
        paths = {"out": self.out.absolute(), "log": self.log.absolute()}
        return {"settings": self.config.to_dict(), "evaluate": self.evaluate, **paths}

    def error(self) -> str | None:
        """Why the job failed, if it did, now that its process has gone."""
        text = self.log.read_text(errors="replace") if self.log.exists() else ""
        for line in reversed(text.rpartition("\nLaunched at ")[2].splitlines()):
            if line == DONE:
                return None
            if line.startswith(FAILED):
                return line.removeprefix(FAILED)
        return "its process was cancelled or killed, or ran out of memory or disk"


def work(
    settings: dict[str, Any],
    out: Path,
    log: Path,
    evaluate: bool,
    devices: int = 1,
    nodes: int = 1,
    first: bool = True,
) -> None:
    """Do a job in this process, with all output in its log. The `first` rank reports the end."""
    with log.open("a") as file:
        for stream in 1, 2:
            os.dup2(file.fileno(), stream)
    logger = logging.getLogger("disentext")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        from disentext.experiments.training import train

        train(RunConfig.from_dict(settings), out, devices=devices, nodes=nodes)
        if evaluate and first:
            from disentext.callbacks.ranks import alone
            from disentext.evaluation.curve import STRENGTHS
            from disentext.experiments.evaluating import evaluate_run

            with alone():
                evaluate_run(out, strengths=STRENGTHS)
    except Exception as error:
        expected = isinstance(error, DisentextError)
        if not expected:
            traceback.print_exc()
        if first or expected:
            logger.error("%s%s", FAILED, " ".join((str if expected else repr)(error).split()))
        sys.exit(1)
    if first:
        logger.info(DONE)
