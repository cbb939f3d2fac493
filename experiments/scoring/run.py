"""Evaluate a trained run on its corpus's test set."""

import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError
from disentext.evaluation.curve import LEVEL, self_bleu_at
from disentext.evaluation.evaluator import draw
from disentext.experiments.reports.table import write_sections
from disentext.experiments.runs import marks
from disentext.experiments.runs.loading import TrainedModel
from disentext.experiments.scoring.leakage import examine_codes
from disentext.experiments.scoring.outputs import build_evaluator, describe, tokenise
from disentext.files import atomic_write, write_text

log = logging.getLogger(__name__)


def evaluate_run(
    run: Path,
    *,
    strengths: Sequence[float] = (),
    pretrained: bool = False,
    vectors: str | os.PathLike | None = None,
) -> dict[str, Any]:
    """Write and return `run`/evaluation.json. The sentences go to `run`/outputs.

    "transfer" follows the method's own paper; "transfer_default" is `disentext transfer`'s way.
    `strengths` adds the curve of accuracy against content, and its plot.
    """
    if not all(map(math.isfinite, strengths)):
        raise DisentextError("each strength must be a finite number")
    run = Path(run)
    model = TrainedModel.load(run)
    corpus = model.corpus()
    evaluator = build_evaluator(corpus, pretrained=pretrained, vectors=vectors)
    data, targets = evaluator.data, evaluator.targets.tolist()
    log.info("Evaluating %s on %d test sentences", run, len(targets))

    def keep(name: str, outputs: Sequence[str]) -> list[str]:
        """Saved and scored as `score` would read them."""
        write_text(run / "outputs" / f"{name}.txt", "".join(f"{text}\n" for text in outputs))
        return tokenise(corpus, outputs)

    default = model.rewrite(data.sources, targets, strength=model.strength)
    if model.module.protocol == "example":
        examples = draw(data.train(), data.train_labels, evaluator.targets)
        own = model.rewrite(data.sources, targets, examples=examples)
    else:
        own = default if model.strength == 1 else model.rewrite(data.sources, targets)
    result: dict[str, Any] = describe(corpus, evaluator) | {
        "provenance": model.provenance,
        "leaky_dev": model.run.had_leaky_dev(corpus),
        "failures": marks.of_training(model.metrics) if model.metrics else [],
        "protocol": model.module.protocol,
        "default_strength": model.strength,
        "transfer": evaluator.transfer(keep("transfer", own)),
        "transfer_default": evaluator.transfer(keep("transfer_default", default)),
        "generation": evaluator.generation(keep("generation", model.sample(targets, 0))),
        **examine_codes(model, data),
        "reference_rows": evaluator.reference_rows(),
    }
    if real := evaluator.reference_outputs().get("real"):
        result["reference_rows"]["real"]["generation"] = evaluator.generation(real)
    if strengths:
        result["curve"] = []
        for strength in sorted(set(strengths)):
            outputs = model.rewrite(data.sources, targets, strength=strength)
            scores = evaluator.tradeoff(tokenise(corpus, outputs))
            result["curve"].append({"strength": strength} | scores)
        result[f"self_bleu_at_{LEVEL}"] = self_bleu_at(LEVEL, result["curve"])
        plot_curve(result, run / "curve.png")
    else:
        (run / "curve.png").unlink(missing_ok=True)  # It would belong to an earlier evaluation.
    write_sections(run / "evaluation.json", result)
    return result


def plot_curve(result: dict[str, Any], path: Path) -> None:
    """Accuracy against self-BLEU at each strength, with 95% intervals and the reference rows."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 4.5), layout="constrained")
    axes = figure.subplots()
    curve = result["curve"]
    axes.plot([point["self_bleu"] for point in curve], [point["acc"] for point in curve], "o-")
    named = {f"{point['strength']:g}": point for point in curve} | result["reference_rows"]
    for name, point in named.items():
        x, y, intervals = point["self_bleu"], point["acc"], point["intervals"]
        if name in result["reference_rows"]:
            axes.plot(x, y, "s", color="grey")
        axes.hlines(y, *intervals["self_bleu"], color="grey", linewidth=0.8)
        axes.vlines(x, *intervals["acc"], color="grey", linewidth=0.8)
        axes.annotate(name, (x, y), xytext=(5, 5), textcoords="offset points")
    axes.set(xlabel="Content (self-BLEU)", ylabel="Style accuracy", xlim=(-3, 112), ylim=(-3, 108))
    title = f"{result['provenance']['method']} by strength\n{result['data']}"
    axes.set_title(title, parse_math=False, fontsize=10)
    axes.grid(alpha=0.3)
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=150)
