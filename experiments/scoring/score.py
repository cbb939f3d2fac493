"""Score any system's rewrites: of a corpus's test set, or of sentences of its own."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules.text.edits import natural
from disentext.evaluation.ratings import ASPECTS
from disentext.evaluation.rubric import RubricJudge, is_usable
from disentext.evaluation.statistics import mean_of, number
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
    corpus = open_corpus(data)
    if isinstance(outputs, Pairs):
        targets, spelt = outputs.labels(corpus.styles), outputs.spelt(corpus.tokenizer)
        sources, texts, *references = (
            tokenise(corpus, part)
            for part in (outputs.sources, outputs.outputs, *outputs.references)
        )
        evaluator = build_evaluator(corpus, **judges).on_pairs(sources, targets, references)
        written = {"source": outputs.sources, "output": outputs.outputs}
    else:
        texts, spelt, written = read_outputs(corpus, outputs), None, {}
        evaluator = build_evaluator(corpus, **judges)

    grades, measures = {}, {}
    if judge:
        before, after = written.values() or (
            [natural(text.split(), corpus.tokenizer) for text in side]
            for side in (evaluator.data.sources, texts)
        )
        graded = judge(before, after, [corpus.styles[target] for target in evaluator.targets])
        grades = {f"judge_{name}": row for name, row in zip(ASPECTS, graded.T, strict=True)}
        grades["judge_usable"] = usable = is_usable(graded)
        measures = {k: mean_of(row) for k, row in (grades | {"judge_usable": 100 * usable}).items()}
        evaluator.names["judge"] = judge.signature

    result = describe(corpus, evaluator) | evaluator.transfer(texts, spelt=spelt, more=measures)
    if judge and (missing := result.setdefault("judge_missing", int(np.isnan(usable).sum()))):
        log.warning("%d of the judge's answers could not be read, and are left out", missing)
    if result["empty"]:
        log.warning("%d of the outputs are empty, and count as failures", result["empty"])
    if result["content"] < 3:
        log.warning("The outputs share almost nothing with their sources: are they in order?")
    if per_sentence:
        columns = {name: list(map(number, row)) for name, row in grades.items()}
        write_columns(per_sentence, evaluator.per_sentence(texts, spelt) | columns | written)
    return result | {"reference_rows": evaluator.reference_rows()}
