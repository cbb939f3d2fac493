"""What a reader must know before trusting a run's row in a table."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from disentext.evaluation.failures import COPIES, IGNORES, Yardsticks

Record = Mapping[str, Any]

EARLIER_PRESET, LEAKY_DEV, AT_STRENGTH_1 = "earlier preset", "leaky dev", " at strength 1"
PUBLISHED = ("yelp", "amazon", "personality")
MEANINGS = {
    COPIES: "its dev accuracy is near that of a copy",
    IGNORES: "its dev self-BLEU is near that of unrelated text",
    EARLIER_PRESET: "it was trained with other settings than today's",
    LEAKY_DEV: "it is from before test sentences were taken out of dev",
}
RETRAIN = (
    "To retrain a row, delete its folder under --runs and under --results, and run `disentext "
    "reproduce` again."
)


def yardsticks(metrics: Record) -> Yardsticks:
    return Yardsticks(**metrics.get("yardsticks", {}))


def at_default_strength(metrics: Record) -> tuple[float, float]:
    """A finished run's dev accuracy and self-BLEU, as `transfer` uses it."""
    if default := metrics.get("default"):
        return default["acc"], default["self_bleu"]
    return metrics["best"]["dev/acc"], metrics["best"]["dev/self_bleu"]


def of_training(metrics: Record) -> list[str]:
    """From a run's metrics.json."""
    scale, best = yardsticks(metrics), metrics["best"]
    if failure := scale.failure(*at_default_strength(metrics)):
        return [failure]
    failure = scale.failure(best["dev/acc"], best["dev/self_bleu"])
    return [failure + AT_STRENGTH_1] if failure else []


def warning(metrics: Record) -> str | None:
    """`of_training` in a full sentence."""
    scale, best = yardsticks(metrics), metrics["best"]
    if always := scale.warning(*at_default_strength(metrics)):
        return always
    at_one = scale.warning(best["dev/acc"], best["dev/self_bleu"])
    return at_one and f"at strength 1, though not at its default strength, {at_one}"


def of_result(result: Record) -> Iterator[str]:
    """From a result as `Results.read` gives it."""
    if "training" in result:
        yield from of_training(result["training"])
    if result["changes"]:
        yield EARLIER_PRESET
    if result.get("leaky_dev", result["config"]["data"]["source"] in PUBLISHED):
        yield LEAKY_DEV


def of_results(results: Iterable[Record]) -> list[str]:
    return list(dict.fromkeys(mark for result in results for mark in of_result(result)))


def of_evaluations(results: Iterable[Record]) -> list[str]:
    """From runs' evaluation.json."""
    own = ([*r.get("failures", []), *[LEAKY_DEV] * r.get("leaky_dev", False)] for r in results)
    return list(dict.fromkeys(mark for found in own for mark in found))


def marked(label: str, marks: Iterable[str]) -> str:
    return f"{label} ({text})" if (text := "; ".join(marks)) else label


def legend(marks: Iterable[str]) -> list[str]:
    """A sentence for each kind of mark."""
    kinds = {mark.removesuffix(AT_STRENGTH_1) for mark in marks}
    return [f"{mark.capitalize()}: {text}." for mark, text in MEANINGS.items() if mark in kinds]
