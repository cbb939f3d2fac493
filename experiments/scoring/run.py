"""Evaluate a trained run on its corpus's test set."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from disentext import migrations
from disentext.datamodules.corpus import Corpus
from disentext.evaluation.benchmark import draw
from disentext.evaluation.evaluator import Evaluator
from disentext.evaluation.failures import failures_of
from disentext.evaluation.metrics import LEVEL, STRENGTHS, self_bleu_at
from disentext.experiments.reports.table import write_sections
from disentext.experiments.runs.stored import StoredModel
from disentext.experiments.scoring.features import examine_codes, feature_judge
from disentext.experiments.scoring.outputs import (
    build_evaluator,
    describe,
    tokenise,
)
from disentext.files import write_columns, write_text
from disentext.inference.autoencoding import SentenceEmbedder
from disentext.inference.calibration import HeldOut
from disentext.inference.model import UNFINISHED
from disentext.inference.reading import MAX_SENTENCE
from disentext.inference.rewriter import check_strength
from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)


def evaluate_run(
    run: StoredModel,
    *,
    strengths: Sequence[float] = (),
    pretrained: bool = False,
    vectors: str | os.PathLike | None = None,
    meaning: str | None = None,
) -> dict[str, Any]:
    """Write and return `run`/evaluation.json. The sentences go to `run`/outputs.

    "transfer" follows the method's own paper; "transfer_default" is `disentext transfer`'s way.
    `strengths` adds points to the curve of accuracy against content.
    """
    for strength in strengths:
        check_strength(strength)
    # Before the weights are read: a run that is still training may replace them.
    finished, weights = run.finished, run.weights_digest()
    module, corpus = run.load(), run.corpus()
    if not finished:
        log.warning("Warning: %s", UNFINISHED.format(run.path))
    result: dict[str, Any] = {"data": corpus.description, "signature": f"data:{corpus.fingerprint}"}
    if module.writes_text:
        evaluator = build_evaluator(corpus, pretrained=pretrained, vectors=vectors, meaning=meaning)
        result = describe(corpus, evaluator)
        result |= _rewrites(run, module, corpus, evaluator, strengths)
    judge = feature_judge(module, corpus)
    if module.writes_text and corpus.styles.several:
        result["probe_matrix"] = judge.matrix()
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
    return result


def _rewrites(
    run: StoredModel,
    module: BaseModule,
    corpus: Corpus,
    evaluator: Evaluator,
    strengths: Sequence[float],
) -> dict[str, Any]:
    """The scores of a module's rewrites and new sentences, which are saved in the run's folder."""
    folder, data, targets = run.folder, evaluator.data, evaluator.targets
    test = HeldOut(module.rewriter, corpus, corpus.test, np.arange(len(targets)))
    log.info("Evaluating %s on %d test sentences", run.path, len(targets))
    if long := [i for i, text in enumerate(data.sources, 1) if len(text.split()) > MAX_SENTENCE]:
        log.warning(
            "%d test sentence(s) have over %d tokens (first: sentence %d). They are not rewritten, "
            "and are scored as they stand",
            *(len(long), MAX_SENTENCE, long[0]),
        )

    def keep(name: str, outputs: Sequence[str]) -> list[str]:
        """Saved and scored as `score` would read them."""
        write_text(folder / "outputs" / f"{name}.txt", "".join(f"{text}\n" for text in outputs))
        return tokenise(corpus, outputs)

    def transfer(name: str, outputs: Sequence[str]) -> dict[str, Any]:
        texts = keep(name, outputs)
        write_columns(folder / "outputs" / f"{name}.csv", evaluator.per_sentence(texts))
        return evaluator.transfer(texts)

    default = test.rewrites(module.strength)
    if module.protocol == "example":
        examples = draw(data.train(), data.train_labels, targets, data.styles.meets)
        as_in_paper = test.rewrites(examples=examples)
    else:
        as_in_paper = default if module.strength == 1 else test.rewrites()
    generated = module.rewriter.generate(targets, tokenized=test.tokenized, seed=0)
    result: dict[str, Any] = {
        "protocol": module.protocol,
        "default_strength": module.strength,
        "transfer": transfer("transfer", as_in_paper),
        "transfer_default": transfer("transfer_default", default),
        "generation": evaluator.generation(keep("generation", generated)),
        **({} if data.styles.several else examine_codes(SentenceEmbedder(module), data)),
        "reference_rows": evaluator.reference_rows(),
    }
    if real := evaluator.reference_outputs().get("real"):
        result["reference_rows"]["real"]["generation"] = evaluator.generation(real)
    result["curve"] = []
    for strength in sorted({*STRENGTHS, *strengths}):
        scores = evaluator.tradeoff(tokenise(corpus, test.rewrites(strength)))
        result["curve"].append({"strength": strength} | scores)
    result[f"self_bleu_at_{LEVEL}"] = self_bleu_at(LEVEL, result["curve"])
    return result
