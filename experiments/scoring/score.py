"""Score any system's rewrites: of a corpus's test set, or of sentences of its own."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules.text.edits import natural
from disentext.evaluation.bootstrap import mean_of, number, summarise
from disentext.evaluation.evaluator import Evaluator
from disentext.evaluation.metrics import signatures_of
from disentext.evaluation.ratings import ASPECTS
from disentext.evaluation.rubric import RubricJudge, is_usable
from disentext.experiments.scoring.outputs import (
    Data,
    Outputs,
    build_evaluator,
    describe,
    open_corpus,
    read_outputs,
    tokenise,
)
from disentext.experiments.scoring.pairs import Pairs
from disentext.files import write_columns

log = logging.getLogger(__name__)


def score(
    data: Data,
    outputs: Outputs | Pairs,
    *,
    per_sentence: Path | None = None,
    judge: RubricJudge | None = None,
    **judges: Any,
) -> dict[str, Any]:
    """Every metric of one system, with intervals, directions, signatures and reference rows.

    Args:
        data: What `--data` takes, or a `DataConfig`. The judges of style learn from it.
        outputs: The rewrites, tokenised or not: a list of sentences in the test set's order, or
            one such list for each source style. A `Path` can stand for any list. Or else pairs.
        per_sentence: Where to save each rewrite's own scores, as CSV.
        judge: A language model that grades the rewrites too.
        judges: The options of `build_evaluator`.
    """
    if judge:
        judge.check()
    corpus, spelt = open_corpus(data), None
    if isinstance(outputs, Pairs):
        targets = outputs.labels(corpus.styles)
        sources, texts = (tokenise(corpus, side) for side in (outputs.sources, outputs.outputs))
        references = [tokenise(corpus, own) for own in outputs.references]
        evaluator = build_evaluator(corpus, **judges).on_pairs(sources, targets, references)
        written, spelt = (outputs.sources, outputs.outputs), outputs.spelt(corpus.tokenizer)
    else:
        texts, evaluator = read_outputs(corpus, outputs), build_evaluator(corpus, **judges)
        plain = [
            [natural(t.split(), corpus.tokenizer) for t in side]
            for side in (evaluator.data.sources, texts)
        ]
        written = plain[0], plain[1]
    result = describe(corpus, evaluator) | evaluator.transfer(texts, spelt=spelt)
    _warn(result)
    grades = _grade(judge, evaluator, written, result) if judge else {}
    if per_sentence:
        columns = evaluator.per_sentence(texts, spelt) | grades
        if isinstance(outputs, Pairs):
            columns |= {"source": outputs.sources, "output": outputs.outputs}
        write_columns(per_sentence, columns)
    return result | {"reference_rows": evaluator.reference_rows()}


def _warn(scores: dict[str, Any]) -> None:
    if scores["empty"]:
        log.warning("%d of the outputs are empty, and count as failures", scores["empty"])
    if scores["content"] < 3:
        log.warning("The outputs share almost nothing with their sources: are they in order?")


def _grade(
    judge: RubricJudge,
    evaluator: Evaluator,
    written: Sequence[Sequence[str]],
    result: dict[str, Any],
) -> dict[str, list[Any]]:
    """Add the judge's means to `result`, and give its grades of each rewrite."""
    grades = judge(written[0], written[1], [evaluator.data.styles[k] for k in evaluator.targets])
    usable = is_usable(grades)
    columns = {f"judge_{aspect}": own for aspect, own in zip(ASPECTS, grades.T, strict=True)}
    measures = {
        name: mean_of(own) for name, own in (columns | {"judge_usable": 100 * usable}).items()
    }
    scores = summarise(measures, evaluator.directions)
    for direction, own in scores.pop("directions").items():
        _merge(result["directions"][direction], own)
    _merge(result, scores)
    signatures = signatures_of({"judge": judge.signature}, evaluator.data.fingerprint)
    result["signatures"] |= {name: signatures[name] for name in measures}
    if missing := result.setdefault("judge_missing", int(np.isnan(usable).sum())):
        log.warning("%d of the judge's answers could not be read, and are left out", missing)
    return {
        name: list(map(number, own)) for name, own in (columns | {"judge_usable": usable}).items()
    }


def _merge(scores: dict[str, Any], more: dict[str, Any]) -> None:
    scores |= more | {"intervals": scores["intervals"] | more["intervals"]}
