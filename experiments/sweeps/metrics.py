"""What a sweep can be scored by. All of it is measured on dev."""

import math
import re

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
        raise unknown(
            "dev metric", metric, [*LOGGED, PROBE, "dev/self_bleu_at_85 or another level"]
        )


def is_logged(metric: str) -> bool:
    """Whether each validation logs it. Any other is measured once, at the end of a run."""
    return metric != PROBE and not AT_ACCURACY.fullmatch(metric)


def more_is_better(metric: str) -> bool:
    """The usual direction of a metric. One that we do not know is taken for a score."""
    return LOGGED.get(metric, metric != PROBE)


def read_metric(run: Run, metric: str) -> float | None:
    """None until the run has finished and been measured, and NaN if it never logged the metric."""
    if is_logged(metric):
        return run.metrics["best"].get(metric, math.nan) if run.finished else None
    if not run.dev_file.exists():
        return None
    measured = read_record(run.dev_file)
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
    """Store a finished run's probe and its curve of accuracy against self-BLEU."""
    from disentext.evaluation.probes import KINDS, probes, style_probe
    from disentext.inference.autoencoding import SentenceEmbedder
    from disentext.inference.calibration import dev_curve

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
        fitted = (style_probe(kind, *codes) for kind in KINDS)
        accuracy = max(float(probe.score(probe.rows.sum(0))) for probe in fitted)
    curve = dev_curve(module.rewriter, corpus, limit, STRENGTHS)
    write_json(run.dev_file, {"format": 1, "probe": accuracy, "curve": curve})
