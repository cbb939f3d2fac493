"""The end of a run: its model gets what it still lacks, and metrics.json marks it as finished."""

import logging
import shutil
from dataclasses import asdict

from disentext import migrations
from disentext.datamodules.corpus import Corpus
from disentext.evaluation.failures import warning_of
from disentext.experiments.config import RunConfig
from disentext.experiments.runs.directory import Run
from disentext.experiments.runs.stored import Record, blueprint_of
from disentext.files import json_text, update_together
from disentext.inference.calibration import calibrate, dev_curve, fit_prior
from disentext.privacy import portable
from disentext.tensor_files import tensor_bytes

log = logging.getLogger(__name__)


def finish(run: Run, config: RunConfig, corpus: Corpus, metrics: Record) -> Record:
    """Complete a trained run, or give a finished one other settings for rewriting.

    Its files change together, and only once all the work is done. Returns its metrics.
    """
    stale = metrics.get("default") and warning_of(metrics)
    warnings = [warning for warning in metrics["warnings"] if warning != stale]
    model = _completed_checkpoint(run, config, corpus)
    metrics = metrics | model["disentext"]["dev_scores"] | {"warnings": warnings}
    if warning := warning_of(metrics):
        log.warning("Warning: %s", warning)
        warnings.append(warning)
    blueprint = portable(blueprint_of(model))
    model["hyper_parameters"] = {"blueprint": blueprint}
    migrations.upgrade_run(run.path)
    run.forget()
    record = run.record | {
        "config": run.record["config"] | {"loss": asdict(config.loss)},
        "pretrained": blueprint["pretrained"],
    }
    contents = {
        run.weights_file.name: tensor_bytes(model),
        run.metrics_file.name: json_text(metrics).encode(),
        run.record_file.name: json_text(record).encode(),
        # These scores are of earlier weights, or of other settings.
        run.evaluation_file.name: b"",
        run.dev_file.name: b"",
    }
    update_together(run.path, contents)
    run.forget()
    shutil.rmtree(run.checkpoints, ignore_errors=True)
    return metrics


def changed_for_rewriting(checkpoint: Record, config: RunConfig) -> Record:
    """The settings of rewriting in which `config` differs from a checkpoint."""
    # A checkpoint that is older than a setting is built with that setting's default.
    loss = vars(type(config.loss)(**blueprint_of(checkpoint)["config"]["loss"]))
    wanted = {name: getattr(config.loss, name) for name in config.loss.rewriting}
    return {name: value for name, value in wanted.items() if loss[name] != value}


def _completed_checkpoint(run: Run, config: RunConfig, corpus: Corpus) -> Record:
    """The run's model with its prior and default strength, which only the last validation finds."""
    stored = run.checkpoint()
    findings, blueprint = stored["disentext"], blueprint_of(stored)
    changed = changed_for_rewriting(stored, config)
    if ("default" in findings["dev_scores"] and not changed) or not config.cls.writes_text:
        return stored

    module = run.load({"loss": changed})
    if changed:
        (at_one,) = dev_curve(module.rewriter, corpus, config.train.dev_size, [1.0])
        scores = {f"dev/{name}": at_one[name] for name in ("acc", "self_bleu", "score")}
        findings["dev_scores"]["best"] |= scores
        blueprint["config"]["loss"] |= changed
        pinned = blueprint["pretrained"]
        needed = config.cls.pretrained(config.model, config.loss, corpus.tokenizer.language)
        blueprint["pretrained"] = {k: pinned.get(k, v) for k, v in needed.items()}
    prior = module.fitted_prior or fit_prior(module, corpus)
    findings["prior"] = prior and prior._asdict()
    findings["dev_scores"] |= calibrate(module.rewriter, corpus, config.train.dev_size)
    return stored
