"""Stored runs side by side: their scores, and tests of the differences that count seeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from disentext.datamodules.corpus import Corpus
from disentext.errors import DisentextError
from disentext.evaluation.significance import compare_methods
from disentext.experiments.runs.groups import find_runs, group_runs
from disentext.experiments.runs.stored import StoredModel
from disentext.experiments.scoring.outputs import build_evaluator, describe, read_outputs
from disentext.experiments.scoring.run import evaluate_run


def evaluation(run: StoredModel) -> dict[str, Any]:
    """The scores of its weights. If it has none, it is evaluated now, which needs its method."""
    if run.is_eraser:
        raise DisentextError(f"{run.path} has no rewrites to compare; `disentext report` shows it")
    return run.evaluation() or evaluate_run(run)


def outputs_file(run: StoredModel) -> Path:
    evaluation(run)
    return run.folder / "outputs" / "transfer.txt"


def seeds_of(
    paths: Sequence[Path], methods: Sequence[str], data: Mapping[str, Any]
) -> list[StoredModel]:
    """One side of a comparison: no models if the paths are files of outputs."""
    if not any(path.is_dir() or path.suffix == ".ckpt" for path in paths):
        return []
    groups = group_runs(find_runs(paths, methods, data))
    if len(groups) > 1:
        raise DisentextError(
            f"one side holds both {groups[0].label} and {groups[1].label}; give it only seeds of "
            "one method, or use `disentext table --baseline`"
        )
    return groups[0].runs


def shared_corpus(runs: Sequence[StoredModel]) -> Corpus:
    corpus = runs[0].corpus()
    for run in runs:
        if not run.was_trained_on(corpus):
            raise DisentextError(
                f"{runs[0].path} and {run.path} were trained on different data, so their scores "
                "do not compare"
            )
    return corpus


def compare(
    corpus: Corpus,
    first: Sequence[Any],
    second: Sequence[Any],
    **judges: Any,
) -> dict[str, Any]:
    """A test of every metric. Each side has outputs, as `score` takes them, for each seed."""
    texts = [[read_outputs(corpus, outputs) for outputs in side] for side in (first, second)]
    evaluator = build_evaluator(corpus, **judges)
    a, b = (list(map(evaluator.measures, side)) for side in texts)
    return describe(corpus, evaluator) | compare_methods(a, b, evaluator.directions)
