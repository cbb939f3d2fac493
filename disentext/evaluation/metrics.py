"""The columns that `columns.yaml` declares, and their signatures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import yaml


@dataclass(frozen=True)
class Column:
    """A number that tables show.

    Attributes:
        key: Where a result holds it, with dots between the levels.
        heading: Its name in a table.
        meaning: What it is, to follow the words "ACC is".
        digits: How many decimals are shown.
        better: Which way is better: higher, lower or neither.
        scale: What it is multiplied by before it is shown.
        short: Its heading in a table with a row for each method, if that differs.
        signature: For a metric of sentences, its definition, with {judges} to fill in.
    """

    key: str
    heading: str
    meaning: str
    digits: int = 1
    better: str = "higher"
    scale: float = 1.0
    short: str = ""
    signature: str = ""

    def explained(self) -> str:
        """A sentence about it, for a note under a table."""
        direction = ", and lower is better" if self.better == "lower" else ""
        return f"{self.heading} is {self.meaning}{direction}."


_DECLARED = yaml.safe_load(Path(__file__).with_name("columns.yaml").read_bytes())
COLUMNS = {name: Column(name, **fields) for name, fields in _DECLARED.items()}
METRICS = {name: declared for name, declared in COLUMNS.items() if declared.signature}


def column(key: str, like: str = "", **changes: Any) -> Column:
    """The column at a dotted key of a run's record, such as `transfer.acc`.

    It is declared under the key's last part, or else under the name `like`. `changes` are for a
    table that prints it as some paper does.
    """
    declared = COLUMNS[like or re.split("[./]", key)[-1]]
    changes.setdefault("heading", declared.short or declared.heading)
    return replace(declared, key=key, **changes)


def signatures_of(judges: Mapping[str, str], fingerprint: str) -> dict[str, str]:
    """The signature of each metric whose judges are all named: its definition, and the data."""
    return {
        name: f"{metric.signature.format_map(judges)}|data:{fingerprint}"
        for name, metric in METRICS.items()
        if judges.keys() >= set(re.findall(r"\{(\w+)\}", metric.signature))
    }


def geometric_mean(*scores: np.ndarray) -> np.ndarray:
    """IDEL's GM: of ACC and BLEU for generation, and with self-BLEU for transfer."""
    return np.prod(scores, axis=0) ** (1 / len(scores))


def drlst_mean(sta: np.ndarray, wo: np.ndarray, ppl: np.ndarray) -> np.ndarray:
    """DRLST's GM, of style accuracy, word overlap and the inverse of perplexity."""
    return geometric_mean(sta, wo, 1 / ppl)


STRENGTHS = (0.0, 0.5, 0.625, 0.75, 0.875, 1.0, 1.25, 1.5, 2.0, 3.0)
LEVEL = 85


def self_bleu_at(level: float, curve: Sequence[Mapping[str, Any]]) -> float | None:
    """Where the line through the points first rises to `level` accuracy, if it does."""
    for low, high in pairwise(curve):
        if low["acc"] < level <= high["acc"]:
            share = (level - low["acc"]) / (high["acc"] - low["acc"])
            return round(low["self_bleu"] + share * (high["self_bleu"] - low["self_bleu"]), 4)
    return None
