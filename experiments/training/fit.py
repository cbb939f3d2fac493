"""Train one run, or go on with it: `trainer.fit`, with a run directory around it."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytorch_lightning as pl

from disentext.callbacks.best import KeepBest
from disentext.callbacks.checkpoints import CheckpointReader, Checkpoints
from disentext.callbacks.health import HealthCheck
from disentext.callbacks.history import History
from disentext.callbacks.preemption import Preemption
from disentext.callbacks.ranks import leave, on_first
from disentext.callbacks.samples import SampleRewrites
from disentext.callbacks.tracking import RewriteTables, SafeWandbLogger
from disentext.datamodules.base import CorpusDataModule
from disentext.datamodules.corpus import Corpus
from disentext.experiments.config import RunConfig
from disentext.experiments.runs import marks
from disentext.experiments.runs.continuing import continued
from disentext.experiments.runs.directory import Run
from disentext.experiments.runs.loading import TrainedModel
from disentext.experiments.training import machine, tracking
from disentext.experiments.training.calibration import calibrate
from disentext.experiments.training.trainer import connect, make_trainer
from disentext.files import read_json, write_json
from disentext.lightning_modules.base import TransferModule

log = logging.getLogger(__name__)

UNTRIED = (
    "The paper profile has the published settings, which are untried here and may copy the "
    "input; the cpu and gpu profiles have the recipe that is known to work"
)


def train(
    config: RunConfig,
    out: str | Path,
    *,
    devices: int = 1,
    nodes: int = 1,
    callbacks: Sequence[pl.Callback] = (),
) -> dict[str, Any]:
    """Train into `out`, resuming what is there, and return the run's metrics."""
    config = continued(config, Run(out).path)
    run = Run(out, [config.require_preset().source])
    data = CorpusDataModule(config.data)
    config.cls.check_styles(config.method, data.corpus.styles)
    tracking.mode()
    machine.tune()
    trainer = make_trainer(config.train, len(data.corpus.train), devices, nodes)
    trainer.callbacks += callbacks  # type: ignore[attr-defined]
    connect(trainer)
    with ExitStack() as stack:

        def claim() -> dict[str, Any] | None:
            stack.enter_context(run.locked())
            run.check(config, data.corpus)
            if not run.finished:
                if config.profile == "paper":
                    log.warning(UNTRIED)
                return None
            run.require_weights()
            log.info("%s is already finished", run.path)
            return read_json(run.metrics_file)

        if metrics := on_first(trainer, claim):
            return metrics
        module = config.build(data.corpus)
        on_first(trainer, lambda: run.create(config, data.corpus, module.blueprint))
        mirror = stack.enter_context(tracking.mirror_run(run)) if trainer.is_global_zero else None
        metrics = _fit(trainer, module, data, run, mirror)
        if mirror:
            tracking.log_outcome(mirror, run, metrics)
        return metrics


def _fit(
    trainer: pl.Trainer,
    module: TransferModule,
    data: CorpusDataModule,
    run: Run,
    mirror: SafeWandbLogger | None,
) -> dict[str, Any]:
    config, corpus = run.config, data.corpus
    samples, health, best = SampleRewrites(), HealthCheck(), KeepBest(run.weights_file)
    watchers = [health.check_terms, *([mirror.log_row] if mirror else [])]
    history = History(run.history_file, config.train.log_every, samples, watchers)
    checkpoints = Checkpoints(
        run.checkpoints, config.train.checkpoint_every, config.train.checkpoint_minutes
    )
    preemption = Preemption(checkpoints)
    tables = [RewriteTables(mirror, samples)] if mirror else []
    trainer.callbacks += [samples, health, history, best, checkpoints, preemption, *tables]  # type: ignore[attr-defined]
    trainer.strategy.checkpoint_io = CheckpointReader(trainer)

    newest = on_first(trainer, checkpoints.newest)
    if trainer.is_global_zero:
        doing = f"Resuming at step {checkpoints.step_of(newest)}:" if newest else "Training"
        log.info("%s %s (%s) on %s", doing, config.method, config.profile, corpus.description)
    yardsticks = corpus.yardsticks(config.train.dev_size)
    with preemption.listening(trainer):
        trainer.fit(module, data, ckpt_path=newest)
        seconds, processor_seconds = history.seconds()
        metrics: dict[str, Any] = {
            "format": 1,
            "best": best.best,
            "steps": trainer.global_step,
            "seconds": round(seconds, 1),
            "processor_seconds": round(processor_seconds, 1),
            "hardware": machine.describe(trainer.world_size),
            "peak_megabytes": machine.peak_megabytes(),
            "warnings": list(health.warnings.values()),
            "yardsticks": yardsticks._asdict(),
        }

        def finish() -> None:
            preemption.abandon_on_signal()
            _finish(run, corpus, metrics)

        on_first(trainer, finish)
    if preemption.received:  # Only another rank was signalled, and too late to matter.
        leave()
    return metrics


def _finish(run: Run, corpus: Corpus, metrics: dict[str, Any]) -> None:
    """Fit the prior and the default strength to the best weights, and mark the run as finished."""
    model = TrainedModel.load(run)
    model.save_fitted_prior(corpus)
    metrics["default"] = calibrate(model, corpus, run.config.train.dev_size)
    if warning := marks.warning(metrics):
        log.warning("Warning: %s", warning)
        metrics["warnings"].append(warning)
    write_json(run.metrics_file, metrics)
    shutil.rmtree(run.checkpoints, ignore_errors=True)
