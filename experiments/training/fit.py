"""Train one run, or go on with it: `trainer.fit`, with a run directory around it."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytorch_lightning as pl

from disentext import migrations
from disentext.callbacks import ChooseStrength, FitPrior, HealthCheck
from disentext.callbacks.ranks import leave, on_first
from disentext.datamodules.base import CorpusDataModule
from disentext.datamodules.corpus import Corpus
from disentext.devices import refuse_unusable_gpu
from disentext.experiments.config import GPU_PROFILES, RunConfig
from disentext.experiments.runs.directory import Run, continued
from disentext.experiments.training import machine, tracking
from disentext.experiments.training.checkpoints import Checkpoints, KeepBest
from disentext.experiments.training.finish import changed_for_rewriting, finish
from disentext.experiments.training.history import History
from disentext.experiments.training.preemption import Preemption
from disentext.experiments.training.tracking import Mirror
from disentext.experiments.training.trainer import connect, make_trainer
from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)

UNTRIED = (
    "At the paper profile, only IDEL has been trained to the end, and a baseline's published "
    "settings may copy the input; the cpu and gpu profiles have the recipe that is known to work"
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
    if config.profile in GPU_PROFILES:
        refuse_unusable_gpu()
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
            return _take_up(run, config, data.corpus)

        if metrics := on_first(trainer, claim):
            return metrics
        commits: dict = on_first(
            trainer, lambda: run.record["pretrained"] if run.has_learnt else {}
        )
        module = config.build(data.corpus, commits)

        def begin() -> str | None:
            if not run.has_learnt:
                run.create(config, module)
            return run.record.get("id")

        module.blueprint.origin["id"] = on_first(trainer, begin)
        with tracking.mirror_run(run) if trainer.is_global_zero else Mirror() as mirror:
            metrics = _fit(trainer, module, data, run, config, mirror)
            mirror.log_outcome(run, metrics)
        return metrics


def _take_up(run: Run, config: RunConfig, corpus: Corpus) -> dict[str, Any] | None:
    """Get a stored run ready to go on. If it needs no more training, give its metrics."""
    if run.finished:
        if not changed_for_rewriting(run.checkpoint(), config) and not run.config.changes(config):
            log.info("%s is already finished", run.path)
            return run.metrics
        log.info("%s keeps its weights: only rewriting uses what has changed", run.path)
        return finish(run, config, corpus, run.metrics)
    if run.has_learnt:
        migrations.upgrade_run(run.path)
        run.forget()
    if config.profile == "paper" and config.cls.writes_text:
        log.warning(UNTRIED)
    return None


def _fit(
    trainer: pl.Trainer,
    module: BaseModule,
    data: CorpusDataModule,
    run: Run,
    config: RunConfig,
    mirror: Mirror,
) -> dict[str, Any]:
    """Train on all ranks from the newest checkpoint, finish the run, and give its metrics."""
    health, settings = HealthCheck(), config.train
    history = History(run.history_file, settings.log_every, health, mirror)
    saves = Checkpoints(run.checkpoints, settings.checkpoint_every, settings.checkpoint_minutes)
    preemption = Preemption(saves)
    added: list[pl.Callback] = [history]
    if module.writes_text:
        added = [health, history, ChooseStrength(last_only=True), FitPrior(last_only=True)]
    trainer.callbacks += [*added, KeepBest(run), saves, preemption]  # type: ignore[attr-defined]

    newest = on_first(trainer, saves.newest)
    if trainer.is_global_zero:
        doing = f"Resuming at step {saves.step_of(newest)}:" if newest else "Training"
        log.info("%s %s (%s) on %s", doing, config.method, config.profile, data.corpus.description)
    with preemption.listening(trainer):
        trainer.fit(module, data, ckpt_path=newest)
        seconds, processor_seconds = history.seconds()
        spent: dict[str, Any] = {
            "format": migrations.FORMAT,
            "steps": trainer.global_step,
            "seconds": round(seconds, 1),
            "processor_seconds": round(processor_seconds, 1),
            "hardware": machine.describe(trainer.world_size),
            "peak_megabytes": machine.peak_megabytes(),
            "warnings": list(health.warnings.values()),
        }

        def end() -> dict[str, Any]:
            preemption.abandon_on_signal()
            return finish(run, config, data.corpus, spent)

        metrics = on_first(trainer, end)
    if preemption.received:  # Only another rank was signalled, and too late to matter.
        leave()
    return metrics
