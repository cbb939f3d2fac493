"""How well the automatic metrics agree with Li et al.'s (2018) crowd ratings of Yelp rewrites."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules.corpus import Corpus
from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError
from disentext.evaluation.bootstrap import mean_of, number, summarise
from disentext.evaluation.evaluator import Evaluator
from disentext.experiments.scoring.outputs import tokenise

SCALES = {"style": "target_sentiment", "content": "content", "fluency": "grammar"}
HUMAN = "Human"
_OF_SETS = ("distinct_2", "unique")


def agreement(corpus: Corpus, evaluator: Evaluator, path: Path) -> dict[str, Any]:
    """Spearman's correlation of each metric with each scale, and each rated system's scores."""
    from scipy.stats import spearmanr

    places = {text: i for i, text in enumerate(evaluator.data.sources)}
    try:
        head, *lines = (line.split("\t") for line in read_lines(path))
        column = dict(zip(head, zip(*lines, strict=True), strict=True))
        rows = np.array([places[text] for text in tokenise(corpus, column["source"])])
        grades = {scale: np.array(column[name], dtype=float) for scale, name in SCALES.items()}
        outputs, owners = tokenise(corpus, column["output"]), column["systems"]
    except (KeyError, ValueError) as error:
        raise DisentextError(f"{path} does not hold ratings of this test set: {error}") from error
    values = _sentence_scores(evaluator, rows, outputs)
    good = 100.0 * np.all([grade > 3 for grade in grades.values()], axis=0)
    grades["product"] = np.prod(list(grades.values()), axis=0)
    rated = {
        system: np.array([system in names.split("+") for names in owners])
        for system in sorted({system for names in owners for system in names.split("+")})
    }

    correlations = {}
    for name, own in values.items():
        # The rated human rewrites are among the references, and would match themselves.
        kept = np.isfinite(own) & ~(rated.get(HUMAN, False) & np.bool_(name.startswith("ref_")))
        correlations[name] = {
            s: number(spearmanr(own[kept], g[kept])[0]) for s, g in grades.items()
        }

    systems = {}
    for system, own in rated.items():
        # An output that two systems share was rated twice, but its source still counts once.
        weights = 1 / np.bincount(rows[own])[rows[own]]
        scores = {"good": good} | {
            name: values[name] for name in values if name.endswith(("joint", "quality"))
        }
        systems[system] = summarise(
            {name: mean_of(score[own], weights) for name, score in scores.items()},
            [evaluator.directions[row] for row in rows[own]],
        )
    return {"ratings": len(rows), "correlations": correlations, "systems": systems}


def _sentence_scores(
    evaluator: Evaluator, rows: np.ndarray, outputs: list[str]
) -> dict[str, np.ndarray]:
    """Each metric of each output alone. Pass n scores the nth rated output of every source."""
    seen: Counter[int] = Counter()
    turns = np.zeros(len(rows), dtype=int)
    for i, row in enumerate(rows):
        turns[i] = seen[row]
        seen[row] += 1
    values: dict[str, np.ndarray] = {}
    for turn in np.unique(turns):
        now = np.flatnonzero(turns == turn)
        texts = list(evaluator.data.sources)
        for i in now.tolist():
            texts[rows[i]] = outputs[i]
        for name, measure in evaluator.measures(texts).items():
            if name not in _OF_SETS:
                scores = measure.score(measure.rows[rows[now]])
                values.setdefault(name, np.zeros(len(rows)))[now] = scores
    return values
