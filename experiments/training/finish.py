"""The end of a run: its model gets what it still lacks, and metrics.json marks it as finished."""

import logging
import shutil
from dataclasses import asdict
from typing import Any

from disentext.datamodules.corpus import Corpus
from disentext.evaluation.failures import warning_of
from disentext.experiments.config import RunConfig
from disentext.experiments.runs.directory import Run
from disentext.files import write_json
from disentext.inference.calibration import calibrate, dev_curve, fit_prior
from disentext.inference.rewriter import Rewriter
from disentext.tensor_files import save_tensors

log = logging.getLogger(__name__)


def finish(run: Run, config: RunConfig, corpus: Corpus, metrics: dict[str, Any]) -> dict[str, Any]:
    """It is also how a finished run takes other settings for rewriting. It can be repeated."""
    stale = metrics.get("default") and warning_of(metrics)
    warnings = [warning for warning in metrics["warnings"] if warning != stale]
    for scores in run.evaluation_file, run.dev_file:  # Of earlier weights, or other settings.
        scores.unlink(missing_ok=True)
    metrics = metrics | _complete(run, config, corpus) | {"warnings": warnings}
    if warning := warning_of(metrics):
        log.warning("Warning: %s", warning)
        warnings.append(warning)
    write_json(run.metrics_file, metrics)
    run.write_record(run.record | {"config": run.record["config"] | {"loss": asdict(config.loss)}})
    shutil.rmtree(run.checkpoints, ignore_errors=True)
    return metrics


def _complete(run: Run, config: RunConfig, corpus: Corpus) -> dict[str, Any]:
    """The model's dev scores. Only the last validation chose a strength, and it may not be kept."""
    stored = run.checkpoint()
    own, settings = stored["disentext"], stored["hyper_parameters"]
    wanted = {name: getattr(config.loss, name) for name in config.loss.rewriting}
    changed = {name: now for name, now in wanted.items() if settings["loss"][name] != now}
    if ("default" in own["dev_scores"] and not changed) or not config.cls.writes_text:
        return own["dev_scores"]

    module = run.load({"loss": changed})
    if changed:
        (at_one,) = dev_curve(Rewriter(module), corpus, config.train.dev_size, [1.0])
        own["dev_scores"]["best"] |= {f"dev/{k}": at_one[k] for k in ("acc", "self_bleu", "score")}
        settings["loss"] |= changed
        pinned = settings["blueprint"]["pretrained"]
        needed = config.cls.pretrained(config.model, config.loss, corpus.tokenizer.language)
        settings["blueprint"]["pretrained"] = {k: pinned.get(k, v) for k, v in needed.items()}
    prior = module.fitted_prior or fit_prior(module, corpus)
    own["prior"] = prior and prior._asdict()
    own["dev_scores"] |= calibrate(module, corpus)
    save_tensors(run.weights_file, stored)
    return own["dev_scores"]
