"""The record of a run, which `history.json` holds."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
import torch
from torch import Tensor
from tqdm.auto import tqdm

from disentext.callbacks import HealthCheck
from disentext.callbacks.losses import LossLogging, logged
from disentext.callbacks.ranks import gather, on_first
from disentext.experiments.training.checkpoints import validates_after
from disentext.experiments.training.tracking import Mirror
from disentext.files import write_json
from disentext.inference.calibration import HeldOut

if TYPE_CHECKING:
    from disentext.datamodules.corpus import Corpus
    from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)

SAMPLES = 8
# The dev scores that a line of progress shows, as far as a method has them.
SHOWN = "dev/acc", "dev/self_bleu", "dev/nll", "dev/probe", "dev/neighbours"


def sample_rewrites(module: BaseModule, corpus: Corpus) -> list[dict[str, str]]:
    """A few dev sentences as the module reads them, each with its target and its rewrite."""
    dev = HeldOut.dev_sample(module.rewriter, corpus, SAMPLES)
    return [
        {"source": source, "to": module.styles[target], "rewrite": rewrite}
        for source, target, rewrite in zip(dev.texts, dev.targets, dev.rewrites(), strict=True)
    ]


Row = dict[str, float]


class History(LossLogging):
    """Logs the training terms as means over `every` batches, and keeps them with the dev scores.

    It also keeps a few rewrites from each validation. The sums stay on the device between rows, so
    a step never waits for the host. `health` checks each row before it is kept, and `mirror`
    sends it to W&B.
    """

    def __init__(self, path: Path, every: int, health: HealthCheck, mirror: Mirror) -> None:
        self.path, self.every, self.health, self.mirror = path, every, health, mirror
        self.samples: list[dict[str, str]] = []  # The latest validation's, on the first rank.
        self.rows: list[Row] = []
        self.rewrites: list[dict[str, Any]] = []
        self.spent = 0.0, 0.0  # Wall and processor seconds before the last resume.
        self.pending: list[Mapping[str, Tensor]] = []
        self.started = self.shown = time.monotonic()
        self.started_cpu = time.process_time()

    def setup(self, trainer: pl.Trainer, module: BaseModule, stage: str) -> None:
        self.trainer = trainer

    def on_train_start(self, trainer: pl.Trainer, module: BaseModule) -> None:
        """The time left follows from the steps' pace, so whatever came before them is left out."""
        self.first_step, self.first_step_at = trainer.global_step, time.monotonic()
        # From Python, the lines that the command prints are usually not shown.
        hidden = log.isEnabledFor(logging.INFO) or not trainer.is_global_zero
        self.bar = tqdm(
            desc="Training",
            total=trainer.max_steps,
            initial=self.first_step,
            unit="step",
            delay=3,
            mininterval=1,
            disable=hidden,
        )

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()

    def seconds(self) -> tuple[float, float]:
        """The wall and processor time of the whole run, over all its resumes."""
        wall, cpu = time.monotonic() - self.started, time.process_time() - self.started_cpu
        return self.spent[0] + wall, self.spent[1] + cpu

    def on_train_batch_end(
        self, trainer: pl.Trainer, module: BaseModule, terms: Mapping[str, Tensor], *_: Any
    ) -> None:
        self.pending.append(terms)
        self.bar.update()
        if trainer.global_step % self.every and not validates_after(trainer, trainer.global_step):
            return
        names = list(terms)
        values = torch.stack([batch[name].float() for batch in self.pending for name in names])
        means = trainer.strategy.reduce(values.view(-1, len(names)).mean(0), reduce_op="mean")
        self.pending = []
        self.add(module, self.log_terms(module, dict(zip(names, means.tolist(), strict=True))))
        if time.monotonic() - self.shown > 30:
            self.show(f"{names[0]} {means[0]:.2f}")

    def on_validation_epoch_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        if module.writes_text and trainer.is_global_zero:
            self.samples = sample_rewrites(module, module.data.corpus)

    def on_validation_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        self.add(module, row := logged(trainer, "dev/"))
        self.rewrites += [{"step": trainer.global_step, **sample} for sample in self.samples]
        record = {"format": 1, "rows": self.rows, "rewrites": self.rewrites}
        on_first(trainer, lambda: write_json(self.path, record))
        self.mirror.log_rewrites(self.samples, trainer.global_step)
        news = ", ".join(f"{key} {row[key]:.4g}" for key in SHOWN if key in row)
        if self.samples:
            sample = self.samples[len(self.rows) % len(self.samples)]
            news += "\n    {source}  →  {rewrite}".format_map(sample)
        self.show(news)

    def add(self, module: BaseModule, row: Row) -> None:
        """Check a row, mirror it and keep it."""
        step = self.trainer.global_step
        row["epoch"] = step / self.trainer.num_training_batches
        self.health.check_terms(module, row)
        self.mirror.log_row(row, step)
        self.rows.append({"step": step, "seconds": self.seconds()[0], **row})

    def show(self, news: str) -> None:
        """Log a line with the step and the time left."""
        self.shown = time.monotonic()
        if self.trainer.is_global_zero:
            done, steps = self.trainer.global_step, self.trainer.max_steps
            pace = (self.shown - self.first_step_at) / max(done - self.first_step, 1)
            left = pace * (steps - done) / 60
            log.info("step %d/%d, %.1f min left: %s", done, steps, left, news)

    def state_dict(self) -> dict[str, Any]:
        pending = [{name: term.item() for name, term in terms.items()} for terms in self.pending]
        state = {"rows": self.rows, "rewrites": self.rewrites, "spent": self.seconds()}
        return state | {"pending": gather(self.trainer, pending)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows, self.rewrites, self.spent = state["rows"], state["rewrites"], state["spent"]
        ranks, device = state["pending"], self.trainer.strategy.root_device
        self.pending = [
            {name: torch.tensor(term, device=device) for name, term in terms.items()}
            for terms in ranks[self.trainer.global_rank % len(ranks)]
        ]
