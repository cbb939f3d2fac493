"""Evaluate a trained run on its corpus's test set."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from disentext import migrations
from disentext.datamodules.corpus import Corpus
from disentext.errors import DisentextError
from disentext.evaluation.benchmark import draw
from disentext.evaluation.evaluator import Evaluator
from disentext.evaluation.failures import failures_of
from disentext.evaluation.metrics import LEVEL, STRENGTHS, self_bleu_at
from disentext.evaluation.task import ALL
from disentext.experiments.reports.table import write_sections
from disentext.experiments.runs.stored import StoredModel
from disentext.experiments.scoring.features import examine_codes, feature_judge
from disentext.experiments.scoring.outputs import build_evaluator, describe
from disentext.experiments.scoring.score import Scores
from disentext.experiments.scoring.tasks import corpus_task
from disentext.files import write_columns, write_text
from disentext.inference.calibration import HeldOut
from disentext.inference.embedding import SentenceEmbedder
from disentext.inference.model import UNFINISHED
from disentext.inference.reading import MAX_SENTENCE
from disentext.inference.rewriter import check_strength
from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)

# What a run's scores keep of the options, so that `table` and `compare` can use the same judges.
KEPT = "style_judge", "style_labels", "vectors"


def evaluate_run(
    run: StoredModel,
    *,
    strengths: Sequence[float] = (),
    directions: Sequence[str] = (),
    codes: bool = False,
    pretrained: bool = False,
    **judges: Any,
) -> Scores:
    """Write and return `run`/evaluation.json. The sentences go to `run`/outputs.

    "transfer" follows the method's own paper; "transfer_default" is `disentext transfer`'s way.
    `strengths` adds points to the curve of accuracy against content. `codes` adds MIG, SAP, DCI and
    the mutual information. The other options are those of `build_evaluator`.
    """
    for strength in strengths:
        check_strength(strength)
    # Before the weights are read: a run that is still training may replace them.
    finished, weights = run.finished, run.weights_digest()
    module, corpus = run.load(), run.corpus()
    if not finished:
        log.warning("Warning: %s", UNFINISHED.format(run.path))
    result: dict[str, Any] = {"data": corpus.description, "signature": f"data:{corpus.fingerprint}"}
    sentences: dict[str, Any] = {}
    if module.writes_text:
        task = corpus_task(corpus, tuple(directions) or ALL)
        evaluator = build_evaluator(corpus, task, pretrained=pretrained, **judges)
        scores, sentences = _rewrites(run, module, corpus, evaluator, strengths)
        result = describe(corpus, evaluator) | scores
        named = {key: judges.get(key) for key in KEPT} | {"directions": list(directions)}
        if options := {key: _for_json(value) for key, value in named.items() if value}:
            result["options"] = options
    elif any(map(judges.get, ("metrics", "style_judge", "judge"))):
        raise DisentextError(f"{run.path} writes no text, so it has no rewrites to judge")
    judge = feature_judge(module, corpus)
    if module.writes_text and corpus.styles.several:
        result["probe_matrix"] = judge.matrix()
    if corpus.unseen:
        result["unseen"] = judge.unseen_styles(pretrained)
    if codes:
        result["codes"] = judge.disentanglement()
    result |= {
        "features": judge.scores(pretrained=pretrained),
        "format": migrations.FORMAT,
        "weights": weights,
        "finished": finished,
        "provenance": run.provenance,
        "leaky_dev": migrations.had_leaky_dev(run.record["data"]["fingerprint"], corpus),
        "failures": failures_of(module.dev_scores),
    }
    write_sections(run.evaluation_file, result)
    return Scores(result, sentences)


def _for_json(option: Any) -> Any:
    """A path is made absolute, so that it holds from any working directory."""
    is_path = isinstance(option, str | os.PathLike) and Path(option).exists()
    return str(Path(option).resolve()) if is_path else option


def _rewrites(
    run: StoredModel,
    module: BaseModule,
    corpus: Corpus,
    evaluator: Evaluator,
    strengths: Sequence[float],
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The scores of a module's rewrites and new sentences, which are saved in the run's folder.

    With them comes each rewrite at the default strength, with its own scores.
    """
    folder, data, targets = run.folder / "outputs", evaluator.data, evaluator.task.targets
    assert data
    test = HeldOut(module.rewriter, corpus, corpus.test, evaluator.task.rows)
    test.targets = targets
    log.info("Evaluating %s on %d rewrites of test sentences", run.path, len(targets))
    if long := [i for i, text in enumerate(data.test, 1) if len(text.split()) > MAX_SENTENCE]:
        log.warning(
            "%d test sentence(s) have over %d tokens (first: sentence %d). They are not rewritten, "
            "and are scored as they stand",
            *(len(long), MAX_SENTENCE, long[0]),
        )

    reference_rows = evaluator.reference_rows()  # First, so that a broken metric wastes no work.
    default = test.rewrites(module.strength)
    if module.protocol == "example":
        examples = draw(data.train(), data.train_labels, targets, data.styles.meets)
        as_in_paper = test.rewrites(examples=examples)
    else:
        as_in_paper = default if module.strength == 1 else test.rewrites()
    generated = module.rewriter.generate(targets, tokenized=test.tokenized, seed=0)
    outputs = {"transfer": as_in_paper, "transfer_default": default, "generation": generated}
    by_paper, by_default = map(evaluator.score, (as_in_paper, default))
    result: dict[str, Any] = {
        "protocol": module.protocol,
        "default_strength": module.strength,
        "transfer": by_paper.summary(),
        "transfer_default": by_default.summary(),
        "generation": evaluator.generation(generated),
        **({} if data.styles.several else examine_codes(SentenceEmbedder(module), data)),
        "reference_rows": reference_rows,
    }
    if real := evaluator.reference_outputs().get("real"):
        reference_rows["real"]["generation"] = evaluator.generation(real)
    result["curve"] = [
        {"strength": strength} | evaluator.tradeoff(test.rewrites(strength))
        for strength in sorted({*STRENGTHS, *strengths})
    ]
    result[f"self_bleu_at_{LEVEL}"] = self_bleu_at(LEVEL, result["curve"])
    for name, texts in outputs.items():  # Only now, when no metric can fail any more.
        write_text(folder / f"{name}.txt", "".join(f"{text}\n" for text in texts))
    write_columns(folder / "transfer.csv", by_paper.sentences())
    write_columns(folder / "transfer_default.csv", sentences := by_default.sentences())
    return result, sentences
