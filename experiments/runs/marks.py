"""What a reader must know before trusting a run's row in a table."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from disentext.evaluation.failures import AT_STRENGTH_1, COPIES, IGNORES, TOO_SMALL, failures_of

Record = Mapping[str, Any]

EARLIER_PRESET, LEAKY_DEV = "earlier preset", "leaky dev"
MEANINGS = {
    COPIES: "its dev accuracy is near that of a copy",
    IGNORES: "its dev self-BLEU is near that of unrelated text",
    TOO_SMALL: "its dev set has only a few sentences",
    EARLIER_PRESET: "it was trained with other settings than today's",
    LEAKY_DEV: "it is from before test sentences were taken out of dev",
}
RETRAIN = (
    "To retrain a row, delete its folder under --runs and under --results, and run `disentext "
    "reproduce` again."
)


def of_result(result: Record) -> Iterator[str]:
    """From a result as `Results.read` gives it."""
    yield from failures_of(result.get("training", {}))
    if result["changes"]:
        yield EARLIER_PRESET
    if result["leaky_dev"]:
        yield LEAKY_DEV


def of_results(results: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(mark for result in results for mark in of_result(result)))


def of_evaluations(results: Iterable[Record]) -> list[str]:
    """From runs' evaluation.json."""
    own = ([*r["failures"], *[LEAKY_DEV] * r["leaky_dev"]] for r in results)
    return list(dict.fromkeys(mark for found in own for mark in found))


def marked(label: str, marks: Iterable[str]) -> str:
    return f"{label} ({text})" if (text := "; ".join(marks)) else label


def legend(marks: Iterable[str]) -> list[str]:
    """A sentence for each kind of mark."""
    kinds = {mark.removesuffix(AT_STRENGTH_1) for mark in marks}
    return [f"{mark.capitalize()}: {text}." for mark, text in MEANINGS.items() if mark in kinds]
