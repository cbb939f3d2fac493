"""What a system was asked to do: sentences, their target styles, and any human rewrites."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from disentext.errors import DisentextError
from disentext.styles import Styles

ALL, NEXT = ("all",), ("next",)
REWRITES = 2000  # Beyond so many, a test set is rewritten into a sample of the other styles.
MOST_DIRECTIONS = 100  # Beyond so many, scores are broken down by their target alone.


@dataclass(frozen=True, eq=False)
class Text:
    """A sentence, in each form that some metric reads.

    Attributes:
        tokens: A corpus's tokens, parted by spaces. The judges that learn from it read these.
        words: What BLEU and chrF compare: the tokens, with any numbers as they were written.
        spell: Gives `written`, which takes too long to find for every sentence.
    """

    tokens: str
    words: str
    spell: Callable[[], str]

    @functools.cached_property
    def written(self) -> str:
        """As natural text."""
        return self.spell()


Texts = tuple[Text, ...]


def tokens_of(texts: Sequence[Text]) -> list[str]:
    """Each text as its tokens."""
    return [text.tokens for text in texts]


def written(texts: Sequence[Text]) -> list[str]:
    """Each text as natural text."""
    return [text.written for text in texts]


@dataclass(frozen=True, eq=False)
class Task:
    """Sources to rewrite. Each sequence has an item for each rewrite.

    Attributes:
        targets: The label of the style that is asked for.
        read: Makes a `Text` of a rewrite, given its source.
        fingerprint: Names the data in signatures.
        labels: The sources' own styles, where they are known.
        rows: Which sentence of a corpus's test set each source is.
        asked: The directions as a user names them.
        as_written: Whether the texts are a user's pairs, which are shown and compared as they are.
    """

    styles: Styles
    sources: Texts
    targets: np.ndarray
    references: Sequence[Sequence[Text]]
    read: Callable[[str, Text], Text]
    fingerprint: str
    language: str
    labels: np.ndarray | None = None
    rows: np.ndarray | None = None
    asked: tuple[str, ...] = ()
    as_written: bool = False

    @functools.cached_property
    def directions(self) -> list[str]:
        """The group that each rewrite is also scored in, as in "negative → positive".

        That is its target alone if the sources' styles are unknown, or make too many groups.
        """
        styles, groups = self.styles, [f"→ {name}" for name in self.target_names]
        if self.labels is not None:
            origins = styles.before(self.labels, self.targets)
            ways = [f"{styles[old]} {new}" for old, new in zip(origins, groups, strict=True)]
            return ways if len(set(ways)) <= max(MOST_DIRECTIONS, len(styles)) else groups
        return groups

    @property
    def repeats(self) -> np.ndarray | None:
        """Which sentence each rewrite is of, or None if no sentence is rewritten twice."""
        return None if self.rows is None or np.diff(self.rows).all() else self.rows

    @property
    def target_names(self) -> list[str]:
        """The name of each target style."""
        return [self.styles[target] for target in self.targets]


def plan(
    styles: Styles, labels: np.ndarray, usual: np.ndarray, asked: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The row and the target of each rewrite of some sentences.

    Args:
        labels: The sentences' styles.
        usual: Each one's next style, which names the attribute to change if there are several.
        asked: `NEXT`, `ALL`, or directions such as "formal:casual". If all would be too many, each
            sentence gets at least two targets, and those of a style take the others in turn.
    """
    if asked == NEXT:
        return np.arange(len(labels)), usual
    named: list[Any] = [] if asked == ALL else [_direction(styles, text) for text in asked]
    each = max(2, math.ceil(REWRITES / len(labels))) if asked == ALL else len(named)

    @functools.cache
    def choices(label: Any, target: int) -> list[int]:
        if named:
            return list(dict.fromkeys(new for old, new in named if styles.meets(label, old)))
        for values in map(styles.alone, styles.places):
            if target in values and len(values) > 2:
                return [value for value in values if not styles.meets(label, value)]
        return [target]

    pairs, turns = [], {label: label for label in labels.tolist()}  # Each begins with its next.
    for row, (label, target) in enumerate(zip(labels.tolist(), usual.tolist(), strict=True)):
        others = choices(label, target)
        taken = np.roll(others, -turns[label])[:each]
        turns[label] += len(taken)
        pairs += [(row, style) for style in taken]
    if not pairs:
        raise DisentextError(f"the test set has no sentence to rewrite from {', '.join(asked)}")
    rows, targets = np.transpose(pairs)
    return rows, targets


def _direction(styles: Styles, text: str) -> tuple[int, int]:
    """The labels of the two styles in a direction such as "formal:casual"."""
    old, colon, new = text.partition(":")
    if not colon or styles.find(old) == styles.find(new):
        raise DisentextError(
            f"{text!r} is no direction; give all, next, or two styles, as in "
            f"{':'.join(styles.choices[:2])}"
        )
    return styles.find(old), styles.find(new)
