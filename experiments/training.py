"""Train one run, or go on with it."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from disentext.backbone.vectors import read_vectors, spread, word2vec
from disentext.callbacks.annealing import RateDecay
from disentext.callbacks.checkpoints import Checkpoints, KeepBest
from disentext.callbacks.health import HealthCheck
from disentext.callbacks.history import History
from disentext.callbacks.preemption import Preemption
from disentext.callbacks.ranks import AverageBuffers, on_first
from disentext.callbacks.samples import SampleRewrites
from disentext.callbacks.stepping import Stepping
from disentext.callbacks.tracking import Mirror, RewriteTables
from disentext.callbacks.validation import DevScore, DivergenceLogging, StyleMeans
from disentext.datamodules.batching import Plan
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.download import glove_file
from disentext.datamodules.module import CorpusDataModule
from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError
from disentext.evaluation.failures import Yardsticks
from disentext.evaluation.selection import SelectionClassifier
from disentext.experiments import machine, marks, tracking
from disentext.experiments.calibration import calibrate, dev_sample
from disentext.experiments.config import RunConfig, method_class
from disentext.experiments.continuing import continued
from disentext.experiments.run import Run
from disentext.experiments.trained import TrainedModel, build_module
from disentext.experiments.trainer import connect, make_trainer
from disentext.files import read_json, write_json
from disentext.lightning_modules.base import Method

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
    run = Run(out)
    config = continued(config, run.path)
    corpus = load_corpus(config.data)
    check_method(config, corpus)
    tracking.mode()
    machine.tune()
    trainer = make_trainer(config.train, devices, nodes)
    connect(trainer)
    with ExitStack() as stack:

        def claim() -> dict[str, Any] | None:
            stack.enter_context(run.locked())
            run.check(config, corpus)
            if not run.finished:
                if config.profile == "paper":
                    log.warning(UNTRIED)
                return None
            log.info("%s is already finished", run.path)
            return read_json(run.metrics_file)

        if metrics := on_first(trainer, claim):
            return metrics
        vectors = word_vectors(config, corpus)
        on_first(trainer, lambda: run.create(config, corpus))
        torch.manual_seed(config.seed)
        module = build_module(run)
        initialise(module, corpus, vectors)
        mirror = stack.enter_context(tracking.mirror_run(run)) if trainer.is_global_zero else None
        metrics = _fit(trainer, module, config, corpus, run, callbacks, mirror)
        if mirror:
            tracking.log_outcome(mirror, run, metrics)
        return metrics


def check_method(config: RunConfig, corpus: Corpus) -> None:
    limit = method_class(config.method).max_styles
    if limit and len(corpus.styles) > limit:
        raise DisentextError(
            f"{config.method} takes {limit} styles and this corpus has {len(corpus.styles)}; "
            "choose another --method"
        )


def make_datamodule(config: RunConfig, corpus: Corpus) -> CorpusDataModule:
    train, lengths = config.train, np.diff(corpus.train.offsets)
    plan = Plan(lengths, train.batch_size, train.epochs, train.max_steps, train.bucket, config.seed)
    return CorpusDataModule(corpus, plan, train.validations, train.dev_size)


def word_vectors(config: RunConfig, corpus: Corpus) -> np.ndarray | None:
    source, dim, words = config.model.vectors, config.model.embedding_dim, corpus.vocabulary.words
    if source == "random":
        return None
    if source == "word2vec":
        vectors = word2vec(
            lambda: map(str.split, corpus.train.texts()), words, dim, corpus.train_fingerprint
        )
        return spread(vectors)
    vectors = read_vectors(glove_file() if source == "glove" else Path(source), words)
    if vectors.shape[1] != dim:
        raise DisentextError(
            f"the vectors in {source} have {vectors.shape[1]} dimensions; "
            f"set model.embedding_dim={vectors.shape[1]}"
        )
    return vectors


@torch.no_grad()
def initialise(module: Method, corpus: Corpus, vectors: np.ndarray | None) -> None:
    """Load the word vectors, at the table's scale. Words they lack stay random."""
    if vectors is not None:
        table, known = module.embedding.weight, torch.from_numpy(vectors.any(1))
        found = torch.from_numpy(vectors)[known]
        table[known] = found * (table.std() / found.std())
    module.prepare(corpus.train)


def _fit(
    trainer: Any,
    module: Method,
    config: RunConfig,
    corpus: Corpus,
    run: Run,
    extra: Sequence[pl.Callback],
    mirror: Mirror | None,
) -> dict[str, Any]:
    data, dev = make_datamodule(config, corpus), corpus.dev.texts()
    classifier = SelectionClassifier.fit_cached(
        corpus.train.texts, corpus.train.labels, corpus.train_fingerprint
    )
    sources, labels = dev_sample(corpus, config.train.dev_size)
    yardsticks = Yardsticks.measure(classifier, sources, labels, len(corpus.styles))
    samples, health, best = SampleRewrites(dev), HealthCheck(yardsticks), KeepBest(run.weights_file)
    history = History(run.history_file, config.train.log_every, samples, [health.watch])
    checkpoints = Checkpoints(trainer, run.checkpoints, config.train.checkpoint_every)
    preemption = Preemption(checkpoints)
    if mirror:
        trainer.loggers, extra = [mirror], [RewriteTables(mirror, samples), *extra]
    trainer.callbacks += [
        Stepping(config.seed),
        AverageBuffers(),
        RateDecay(config.train.decay),
        *module.schedules(),
        StyleMeans(config.train.style_sample),
        DevScore(classifier, dev),
        DivergenceLogging(),
        samples,
        health,
        history,
        best,
        checkpoints,
        *extra,
        preemption,
    ]
    if trainer.is_global_zero:
        doing = f"Resuming at step {checkpoints.start}:" if checkpoints.start else "Training"
        log.info("%s %s (%s) on %s", doing, config.method, config.profile, corpus.description)
    trainer.fit_loop.max_epochs = sum(stop > checkpoints.start for stop in data.stops)
    with preemption.listening(trainer):
        trainer.fit(module, datamodule=data)
        seconds, processor_seconds = history.seconds()
        metrics: dict[str, Any] = {
            "format": 1,
            "best": best.best,
            "steps": module.batches_done,
            "seconds": round(seconds, 1),
            "processor_seconds": round(processor_seconds, 1),
            "hardware": machine.describe(trainer.world_size),
            "peak_megabytes": machine.peak_megabytes(),
            "warnings": list(health.warnings.values()),
            "yardsticks": yardsticks._asdict(),
        }

        def finish() -> None:
            model = TrainedModel.load(run.path)
            model.save_fitted_prior(corpus)
            metrics["default"] = calibrate(model, corpus, classifier, config.train.dev_size)
            if warning := marks.warning(metrics):
                log.warning("Warning: %s", warning)
                metrics["warnings"].append(warning)
            write_json(run.metrics_file, metrics)

        on_first(trainer, finish)
        if trainer.is_global_zero:
            shutil.rmtree(run.checkpoints, ignore_errors=True)
    return metrics
