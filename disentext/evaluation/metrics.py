"""What a metric is, and the columns that `columns.yaml` declares."""

import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import yaml
from pydantic import Field

from disentext.errors import DisentextError
from disentext.evaluation.statistics import Measure
from disentext.evaluation.task import Task, Texts, written
from disentext.files import cause_of

# By a column's key: a number for each rewrite, or counts, where the score is no mean of numbers.
Values = Mapping[str, np.ndarray | Measure]
Lines = Sequence[str]
_CALLERS = "disentext.", "contextlib", "importlib"  # The modules that lead to a user's code.


@dataclass(frozen=True)
class Column:
    """A number that tables show.

    Attributes:
        key: Where a result holds it, with dots between the levels.
        heading: Its name in a table.
        meaning: What it is, to follow the words "ACC is".
        digits: How many decimals are shown. A result holds four.
        better: Which way is better.
        scale: What it is multiplied by before it is shown.
        short: Its heading in a table with a row for each method, if that differs.
        signature: For a metric of sentences, its definition, with {judges} to fill in.
        percent: Whether a sentence's number is from 0 to 1, and their mean is given from 0 to 100.
        ranks: Whether it has been shown to order good systems roughly as a blind reading does.
    """

    key: str
    heading: str
    meaning: str
    digits: Annotated[int, Field(ge=0, le=4)] = 1
    better: Literal["higher", "lower", "neither"] = "higher"
    scale: float = 1.0
    short: str = ""
    signature: str = ""
    percent: bool = False
    ranks: bool = False

    def explained(self) -> str:
        """A sentence about it, for a note under a table."""
        direction = ", and lower is better" if self.better == "lower" else ""
        return f"{self.heading} is {self.meaning}{direction}."


_DECLARED = yaml.safe_load(Path(__file__).with_name("columns.yaml").read_bytes())
COLUMNS = {name: Column(name, **fields) for name, fields in _DECLARED.items()}
METRICS = {name: declared for name, declared in COLUMNS.items() if declared.signature}
# The keys that a result, or the table of its sentences, has already.
RESERVED = {
    *COLUMNS,
    *("attributes", "columns", "coverage", "data", "directions", "empty", "format", "intervals"),
    *("judge_accuracy", "judge_missing", "leaky_signature", "options", "reference_rows"),
    *("sentences", "signature", "signatures", "source", "output", "target", "in_target_style"),
    "generation",
}


def column(key: str, like: str = "", **changes: Any) -> Column:
    """The column at a dotted key of a run's record, such as `transfer.acc`.

    It is declared under the key's last part, or else under the name `like`. `changes` are for a
    table that prints it as some paper does.
    """
    declared = COLUMNS[like or re.split("[./]", key)[-1]]
    changes.setdefault("heading", declared.short or declared.heading)
    return replace(declared, key=key, **changes)


def columns_of(result: Mapping[str, Any]) -> dict[str, Column]:
    """Our metrics' columns, and then those of a user's, which a result describes itself."""
    return METRICS | {key: Column(**fields) for key, fields in result.get("columns", {}).items()}


def ranking_note(columns: Iterable[Column]) -> str:
    """A sentence for under a table, on which of its columns can rank good systems."""
    if trusted := [shown.heading for shown in columns if shown.ranks]:
        return f"Only {' and '.join(trusted)} can rank good systems, and not those close together."
    return "No column here is known to rank good systems; the metric usable comes nearest."


@dataclass(frozen=True)
class Metric:
    """A function that scores rewrites, in one column or in several that share its work.

    Attributes:
        judges: What stands for each word in braces in the columns' signatures.
        slow: Whether it takes too long to score the reference rows as well.
    """

    columns: Sequence[Column]
    function: Callable[[Task, Texts], Values]
    judges: Mapping[str, str] = field(default_factory=dict)
    slow: bool = False


def declared(keys: str) -> list[Column]:
    """The columns of ours that have these keys, which are parted by spaces."""
    return [METRICS[key] for key in keys.split()]


def from_function(function: Callable[..., Any], key: str) -> Callable[[Task, Texts], Values]:
    """A `Metric`'s function, from one of sources, outputs, targets and references as natural text.

    That gives a number for each sentence, or None where it has none.
    """

    def measure(task: Task, outputs: Texts) -> Values:
        references = list(map(written, task.references))
        with users_code(key):
            answer = function(
                written(task.sources), written(outputs), task.target_names, references
            )
            if isinstance(answer, Iterator):  # Its work is still to be done.
                answer = list(answer)
        with suppress(TypeError, ValueError):
            numbers = np.array(list(answer), float).reshape(len(answer))
            ordered = not isinstance(answer, Mapping | set | str)
            if ordered and len(numbers) == len(outputs) and not np.isinf(numbers).any():
                return {key: numbers}
        raise DisentextError(
            f"the metric {key} must give a finite number, or None, for each of the "
            f"{len(outputs):,} sentences, but gave {' '.join(repr(answer).split()):.60}"
        )

    return measure


@contextmanager
def users_code(metric: str) -> Iterator[None]:
    """Report an error in a metric's code in one line, with the user's line that led to it."""
    try:
        yield
    except DisentextError:
        raise
    except Exception as error:
        places = (
            f" in {frame.f_code.co_filename}, line {line}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if not frame.f_globals.get("__name__", "").startswith(_CALLERS)
        )
        raise DisentextError(
            f"the metric {metric} failed{next(places, '')}: {type(error).__name__}: "
            f"{cause_of(error)}"
        ) from error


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
