"""Codes as features: what probes read from them, and what a search still finds with them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from disentext.evaluation.probes import KINDS, attribute_probe
from disentext.evaluation.statistics import Measure, mean_of, number, summarise
from disentext.styles import OPEN, Styles

NEIGHBOURS = 10


def probes(
    styles: Styles,
    seen: np.ndarray,
    seen_labels: np.ndarray,
    unseen: np.ndarray,
    labels: np.ndarray,
    attribute: int,
    beside: int | None = None,
) -> dict[str, Any]:
    """What each kind of probe reads of an attribute, and the best of them.

    The sentences are balanced over it and the attribute `beside` it, by default the first other,
    so that a code gains nothing by holding only that one.
    """
    others = [place for place in range(len(styles.sizes)) if place != attribute]
    columns = [attribute, beside if beside in others else next(iter(others), attribute)]
    taught, asked = (styles.values[side][:, columns] for side in (seen_labels, labels))
    learn, score = taught[:, 0] != OPEN, asked[:, 0] != OPEN
    if min(len(np.unique(side[:, 0])) for side in (taught[learn], asked[score])) < 2:
        return dict.fromkeys((*KINDS, "best", "chance"))
    arrays = seen[learn], taught[learn], unseen[score], asked[score]
    scores = summarise({kind: attribute_probe(kind, *arrays) for kind in KINDS}, [""] * score.sum())
    del scores["directions"]
    chance = number(100 / len(np.unique(asked[score, 0])))
    return scores | {"best": max(scores[kind] for kind in KINDS), "chance": chance}


def neighbours_kept(before: np.ndarray, after: np.ndarray) -> float:
    """The percentage of each row's ten nearest rows, by cosine, that still are."""
    count = min(NEIGHBOURS, len(before) - 1)
    old, new = (_nearest(codes, count) for codes in (before, after))
    return 100 * float((old[:, :, None] == new[:, None]).any(2).mean()) if count else 100.0


def finds_rewrite(
    sources: Sequence[str], source_codes: np.ndarray, rewrites: Sequence[str], codes: np.ndarray
) -> Measure:
    """Whether the nearest of all the rewrites is a source's own. A copy of it takes no part."""
    new, old = np.array(rewrites, object), np.array(sources, object)
    similarity = _unit(source_codes) @ _unit(codes).T
    similarity[(old[:, None] == new) & (old != new)[:, None]] = -np.inf
    return mean_of(100.0 * (new[similarity.argmax(1)] == new))


def _nearest(codes: np.ndarray, count: int) -> np.ndarray:
    similarity = _unit(codes) @ _unit(codes).T
    np.fill_diagonal(similarity, -np.inf)
    return np.argsort(-similarity, kind="stable")[:, :count]


def _unit(codes: np.ndarray) -> np.ndarray:
    return codes / np.linalg.norm(codes, axis=1, keepdims=True).clip(min=1e-30)
