"""What a sweep can be scored by. All of it is measured on dev."""

import math
import re
from pathlib import Path
from typing import Any

from disentext.datamodules.corpus import Corpus
from disentext.errors import DisentextError, unknown
from disentext.evaluation.metrics import STRENGTHS, self_bleu_at
from disentext.experiments.runs.directory import Run
from disentext.files import read_record, write_json

# Each metric of a validation, and whether more is better: styles should differ in the style code
# alone.
LOGGED = {"dev/score": True, "dev/acc": True, "dev/self_bleu": True, "dev/nll": False} | {
    f"dev/{code}_{name}": code == "style"
    for code in ("style", "content")
    for name in ("mad", "ed", "wd", "mmd")
}
# These take too long for each validation, and are measured once, on the weights that a run keeps.
PROBE, AT_ACCURACY = "dev/probe", re.compile(r"dev/self_bleu_at_(100|\d\d?(?:\.\d+)?)")
PROBE_SEEN = 4000


def check_metric(metric: str) -> None:
    """Refuse a metric that our own methods do not measure."""
    if is_logged(metric) and metric not in (*LOGGED, "dev/ref_bleu", "dev/neighbours"):
        others = "dev/self_bleu_at_85 or another level", "or without dev/, what --metric takes"
        raise unknown("dev metric", metric, [*LOGGED, PROBE, *others])


def is_of_rewrites(metric: str) -> bool:
    """Whether it is named as `--metric` takes it, and so scores a run's rewrites of the dev set."""
    return not metric.startswith(("dev/", "test/", "train/"))


def is_logged(metric: str) -> bool:
    """Whether each validation logs it. Any other is measured once, at the end of a run."""
    return not (metric == PROBE or AT_ACCURACY.fullmatch(metric) or is_of_rewrites(metric))


def more_is_better(metric: str) -> bool:
    """The usual direction of a metric. One that we do not know is taken for a score."""
    return LOGGED.get(metric, metric != PROBE)


def read_metric(run: Run, metric: str) -> float | None:
    """A run's value of a metric, at the weights that it kept.

    It is None until the run has finished and been measured, and NaN if it never logged the metric.
    """
    if is_logged(metric):
        return run.metrics["best"].get(metric, math.nan) if run.finished else None
    if not run.dev_file.exists():
        return None
    measured = read_record(run.dev_file)
    if is_of_rewrites(metric):
        scores = measured.get("objective")
        return scores and (math.nan if scores["value"] is None else scores["value"])
    if not (level := AT_ACCURACY.fullmatch(metric)):
        return measured["probe"]
    # A model that never gets so accurate keeps nothing there, and one that starts there keeps all.
    curve, accuracy = measured["curve"], float(level[1])
    return (
        curve[0]["self_bleu"]
        if curve[0]["acc"] >= accuracy
        else self_bleu_at(accuracy, curve) or 0.0
    )


def measure_dev(run: Run) -> None:
    """Store a finished run's probe, its curve of accuracy against self-BLEU, and its rewrites."""
    from disentext.evaluation.probes import KINDS, probes, style_probe
    from disentext.inference.calibration import HeldOut, dev_curve
    from disentext.inference.embedding import SentenceEmbedder

    module, corpus, limit = run.load(), run.corpus(), run.config.train.dev_size
    embedder = SentenceEmbedder(module)
    dev, texts = corpus.dev_rows(limit), corpus.train.texts()
    unseen, labels = corpus.dev.texts(dev), corpus.dev.labels[dev]
    held_out = set(unseen)
    rows = [row for row in corpus.sample(corpus.train, PROBE_SEEN) if texts[row] not in held_out]
    seen = embedder.codes(corpus.train.texts(rows)).content, corpus.train.labels[rows]
    codes, styles = (*seen, embedder.codes(unseen).content, labels), corpus.styles
    if styles.several:  # Of the attribute that shows most.
        read = [probes(styles, *codes, place)["best"] for place in styles.places]
        if None in read:
            raise DisentextError("dev has too few labels to probe each attribute")
        accuracy = max(read)
    else:
        accuracy = max(style_probe(kind, *codes).value for kind in KINDS)
    curve = dev_curve(module.rewriter, corpus, limit, STRENGTHS)
    rewrites = HeldOut.dev_sample(module.rewriter, corpus, limit).rewrites()
    write_json(run.dev_file, {"format": 1, "probe": accuracy, "curve": curve, "rewrites": rewrites})


def objective(metric: str, folder: Path, corpus: Corpus, limit: int) -> tuple[Any, str]:
    """The evaluator of a metric on `limit` dev sentences, and the metric's key.

    A user's file is looked for in `folder` first.
    """
    from disentext.experiments.scoring.outputs import build_evaluator, key_of
    from disentext.experiments.scoring.pairs import Pairs
    from disentext.experiments.scoring.tasks import pairs_task

    dev, rows = corpus.dev, corpus.dev_rows(limit)
    given = [raw or tokens for raw, tokens in zip(dev.raw(), dev.texts(), strict=True)]
    sources, targets = [given[row] for row in rows], [corpus.styles[k] for k in dev.targets[rows]]
    references = [dev.references[row] if dev.references else [] for row in rows]
    task = pairs_task(
        Pairs(sources, sources, targets, references, sources), corpus, as_written=False
    )
    beside = folder / metric
    name = str(beside.absolute()) if beside.with_suffix(".py").is_file() else metric
    # Without the corpus, which keeps the test set's judges out of the choice.
    return build_evaluator(None, task, metrics=[name], meaning=corpus.meaning), key_of(metric)


def score_objective(run: Run, metric: str, folder: Path) -> None:
    """Score the dev rewrites that a run has stored, unless this version of the metric has."""
    from disentext.experiments.training.tracking import log_scores

    if not (run.dev_file.exists() and is_of_rewrites(metric)):
        return
    measured = read_record(run.dev_file)
    evaluator, key = objective(
        metric, folder, run.corpus(), run.record["config"]["train"]["dev_size"]
    )
    signature = evaluator.signatures[key]
    if measured.get("objective", {}).get("signature") != signature:
        scores = evaluator.transfer(measured["rewrites"], [key])
        scored = {"value": scores[key], "signature": signature}
        write_json(run.dev_file, measured | {"objective": scored})
        log_scores(scores, evaluator.signatures, "dev", run)
