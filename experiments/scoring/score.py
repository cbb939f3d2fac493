"""Score any system's rewrites: of a corpus's test set, or of sentences of its own."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from disentext.errors import DisentextError
from disentext.experiments.scoring.outputs import Data, build_evaluator, describe, open_corpus
from disentext.experiments.scoring.pairs import Pairs
from disentext.experiments.scoring.tasks import Outputs, pairs_task, read_outputs

log = logging.getLogger(__name__)


class Scores(dict[str, Any]):
    """A result, as the command prints it with `--json`.

    Attributes:
        columns: Each rewrite's source, output, target and own scores, as a list for each.
    """

    def __init__(self, result: Mapping[str, Any], columns: Mapping[str, list[Any]]) -> None:
        super().__init__(result)
        self.columns = columns

    @property
    def sentences(self) -> pd.DataFrame:
        """A row for each rewrite, with its source, output, target and own scores."""
        return pd.DataFrame(self.columns)


def score(
    data: Data | None, outputs: Outputs | Pairs, directions: Sequence[str] = (), **judges: Any
) -> Scores:
    """Every metric of one system, with intervals, directions, signatures and reference rows.

    Args:
        data: The corpus that the papers' judges learn from. Pairs need none. Otherwise
            the default is Yelp.
        outputs: The rewrites of its test set, as `read_outputs` takes them, or else pairs.
        judges: The options of `build_evaluator`.
    """
    corpus = None if data is None else open_corpus(data)
    if isinstance(outputs, Pairs):
        if directions:
            raise DisentextError("--directions is for a corpus's test set; pairs have their own")
        if corpus or any(map(judges.get, ("style_judge", "judge", "pretrained"))):
            outputs.require_targets()
        task = pairs_task(outputs, corpus, (judges.get("style_labels") or {}).values())
        texts = outputs.outputs
    else:
        task, texts = read_outputs(corpus := corpus or open_corpus("yelp"), outputs, directions)

    evaluator = build_evaluator(corpus, task, **judges)
    scored = evaluator.score(texts)
    result = describe(corpus, evaluator) | scored.summary()
    if missing := result.get("judge_missing"):
        log.warning("%d of the judge's answers could not be read, and are left out", missing)
    if result["empty"]:
        log.warning("%d of the outputs are empty, and count as failures", result["empty"])
    if result.get("content", 100) < 3:
        log.warning("The outputs share almost nothing with their sources: are they in order?")
    return Scores(result | {"reference_rows": evaluator.reference_rows()}, scored.sentences())
