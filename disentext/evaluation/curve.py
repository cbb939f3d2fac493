"""Accuracy against content as the strength grows, which lets methods meet at equal accuracy."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

STRENGTHS = (0.0, 0.5, 0.625, 0.75, 0.875, 1.0, 1.25, 1.5, 2.0, 3.0)
LEVEL = 85


def self_bleu_at(level: float, curve: Sequence[Mapping[str, Any]]) -> float | None:
    """Where the line through the points first rises to `level` accuracy, if it does."""
    for low, high in pairwise(curve):
        if low["acc"] < level <= high["acc"]:
            share = (level - low["acc"]) / (high["acc"] - low["acc"])
            return round(low["self_bleu"] + share * (high["self_bleu"] - low["self_bleu"]), 4)
    return None
