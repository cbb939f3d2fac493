"""`make bench` on a GPU: what capture gains, and how much work one card gets through.

Times are by the wall clock, so the card should have no other work.
"""

import logging
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any

import pytorch_lightning as pl
import torch

from benchmarks.processes import apart
from disentext.callbacks import Capture
from disentext.errors import DisentextError
from disentext.experiments.config import resolve
from disentext.experiments.launch.gpus import default_workers
from disentext.experiments.launch.job import Job
from disentext.experiments.launch.launcher import launch, prepare
from disentext.experiments.reports.table import Table
from disentext.experiments.training.fit import train
from disentext.files import read_json

# By the end of the warm-up, nearly every shape has been recorded and checked.
WARM_UP, SECONDS = 150, 4.0
Settings = Mapping[str, Any]


class Busy:
    """The share of the time in which a kernel runs on the card, from any process, by nvidia-smi."""

    def __init__(self) -> None:
        query = "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"
        card = f"--id={os.environ['CUDA_VISIBLE_DEVICES']}"
        self.samples = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(["nvidia-smi", card, *query], stdout=self.samples)

    def stop(self) -> float | None:
        """None for a card that does not say, such as a slice of one."""
        self.process.terminate()
        self.process.wait()
        with self.samples as file:
            file.seek(0)
            percents = [int(line) for line in file if line.strip().isdigit()]
        return fmean(percents) / 100 if percents else None


class _Enough(Exception):
    """Ends a training once it has been measured."""


class _Pace(pl.Callback):
    """Times a stretch of real training, with all that happens between its steps."""

    def on_train_batch_end(self, trainer: Any, module: Any, terms: Any, *_: Any) -> None:
        steps = trainer.global_step - WARM_UP
        if steps == 0:
            terms["loss"].item()  # Waits for the device.
            self.busy, self.start = Busy(), perf_counter()
        elif steps > 0 and (
            perf_counter() - self.start >= SECONDS or trainer.global_step + 1 == trainer.max_steps
        ):
            terms["loss"].item()
            self.result = {
                "steps_per_second": steps / (perf_counter() - self.start),
                "busy": self.busy.stop(),
                "captured": any(isinstance(c, Capture) and c.replayer for c in trainer.callbacks),
            }
            raise _Enough


def pace(settings: Settings) -> dict[str, Any]:
    """The speed of training with some settings, and how busy the GPU is."""
    logging.basicConfig()  # For the reason, if a step is not captured.
    config, clock = resolve(settings, {"train.validations": 1}), _Pace()
    with tempfile.TemporaryDirectory() as folder, suppress(_Enough):
        train(config, folder, callbacks=[clock])
    return clock.result


def paces(settings: Settings, methods: Sequence[str]) -> dict[str, Any]:
    """Each method's pace, with capture and without."""
    return {
        method: {
            mode: pace({**settings, "method": method, "train.capture": mode})
            for mode in ("off", "on")
        }
        for method in methods
    }


def full_card(settings: Settings, methods: Sequence[str], scratch: Path) -> dict[str, Any]:
    """Train and score each method once at full length, and further seeds if the card has room."""
    at_once = default_workers()
    runs = ({"method": method, "seed": seed} for seed in count() for method in methods)
    configs = [resolve(settings, run) for run in islice(runs, max(at_once, len(methods)))]
    jobs = [Job(config, config.folder(scratch), evaluate=True) for config in configs]
    prepare(configs, evaluate=True)
    busy, start = Busy(), perf_counter()
    try:
        for job, error in launch(jobs):
            if error:
                raise DisentextError(f"{job.config.method} failed: {error}")
    finally:
        hours, share = (perf_counter() - start) / 3600, busy.stop()
    return {
        "runs": len(jobs),
        "at_once": at_once,
        "runs_an_hour": len(jobs) / hours,
        "busy": share,
        "hardware": read_json(jobs[0].out / "metrics.json")["hardware"],
        "data": read_json(jobs[0].out / "run.json")["data"]["description"],
    }


def use_one_card() -> None:
    """The first visible one. CUDA then numbers the cards as nvidia-smi does."""
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]


def measure(settings: Settings, methods: Sequence[str], scratch: Path) -> dict[str, Any]:
    """Every figure of the benchmark, as it is stored."""
    steps = apart(paces, settings, methods)  # So that this process keeps off the card.
    card = full_card({**settings, "train.capture": "on"}, methods, scratch)
    return {"format": 1, "torch": torch.__version__, **settings, "steps": steps, "card": card}


def summarise(bench: dict[str, Any]) -> Table:
    """The stored figures as a table."""

    def percent(share: float | None) -> str | None:
        return None if share is None else f"{share:.0%}"

    rows = []
    for method, both in bench["steps"].items():
        off, on = (both[mode]["steps_per_second"] for mode in ("off", "on"))
        gain = f"{on / off:.1f}×" if both["on"]["captured"] else "not captured"
        rows.append([method, off, on, gain, *(percent(mode["busy"]) for mode in both.values())])
    card = bench["card"]
    note = (
        f"With capture and {card['at_once']} runs at once, the card trains and scores "
        f"{card['runs_an_hour']:.1f} runs an hour, and is busy for "
        f"{percent(card['busy']) or 'an unknown share'} of the time. {card['data']}; "
        f"{bench['profile']} profile; {card['hardware']}; torch {bench['torch']}."
    )
    columns = ["", "Steps a second", "With capture", "Gain", "Card busy", "Busy with capture"]
    return Table("make bench, on a GPU", columns, rows, [note])
