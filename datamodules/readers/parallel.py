"""Parallel corpora, in which each sentence stands beside its rewrites in other styles."""

import re
from collections.abc import Iterator, Sequence
from itertools import starmap
from statistics import median

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import (
    Columns,
    Table,
    column_key,
    columns_named_as,
    holds_sentences,
    rewrite_of,
)
from disentext.errors import DisentextError, unknown

COMPARED = 200  # Rows that are looked at.
RIVALS = 5  # The other rows that each is compared with.
FEWEST_PAIRS = 8  # Shorter files or lists may match by chance.
PAIR_COLUMNS = ("source", "output", "target")


def are_rewrites(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether most sentences are much like their partners, and more so than like other rows."""
    rows = [pair for pair in zip(first, second, strict=False) if all(map(str.strip, pair))]
    firsts, seconds = ([trigrams(pair[side]) for pair in rows[:COMPARED]] for side in (0, 1))
    if (count := len(firsts)) < 3 or sum(starmap(_opens, rows[:count])) > 0.8 * count:
        return False
    shifts = range(0, count, max(count // (RIVALS + 1), 1))
    likeness = [
        [dice(grams, seconds[(row + shift) % count]) for shift in shifts]
        for row, grams in enumerate(firsts)
    ]
    wins = sum(partner > max(rivals) for partner, *rivals in likeness)
    return wins > 0.6 * count and median(partner for partner, *_ in likeness) > 0.25


def line_up(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two lists are pairs to their very end. One lost line would shift all the rest."""
    last = max(min(len(first) // 10, COMPARED), FEWEST_PAIRS)
    ends = (slice(COMPARED), slice(-last, None))
    return len(first) == len(second) >= last and all(
        are_rewrites(first[e], second[e]) for e in ends
    )


def style_columns(table: Table, columns: Columns, config: DataConfig) -> dict[str, str]:
    """The style of each column, in a table that has a column for each. Otherwise nothing."""
    if table.parallel:
        return dict(table.headings)
    # neutral1 and neutral2 are two rewrites in the style neutral, but B1 and B2 are two styles.
    number = r"(?<=[^\W\d]{2})[\W_]*\d\d?$" if config.rules > 2 else r"[\W_]*\d+$"
    stems = {
        name: re.sub(number, "", table.heading(name)) or table.heading(name) for name in columns
    }
    if config.style_columns:
        styles: dict[str, str] = {}
        for asked in map(column_key, config.style_columns.split(",")):
            numbered = {name: stem for name, stem in stems.items() if column_key(stem) == asked}
            if not (asked in columns or numbered):
                raise DisentextError(f"{table.name}: {unknown('style column', asked, columns)}")
            styles |= {asked: table.heading(asked)} if asked in columns else numbered
        if config.rules > 2:
            return styles
    elif config.text_column or config.label_column or _has_usual_names(columns, config):
        return {}
    else:
        styles = {name: table.heading(name) for name in _alike(columns, config)}
        if len(styles) > 1 and not all(map(_names_a_style, styles.values())):
            raise DisentextError(
                f"{table.name} seems to hold sentences beside their rewrites; give it a header "
                "that names each column's style"
            )
    merged = {name: stems[name] for name in styles}  # But style1 and style2 alone are two styles.
    return {} if len(styles) < 2 else merged if len({*merged.values()}) > 1 else styles


def _has_usual_names(columns: Columns, config: DataConfig) -> bool:
    return any(columns_named_as(columns, role, config) for role in ("text", "label"))


def _alike(columns: Columns, config: DataConfig) -> Iterator[str]:
    """The columns that are rewrites of another. Some may be filled in few rows."""
    texts = {name: [rewrite_of(cell, config) for cell in cells] for name, cells in columns.items()}
    wordy = [name for name in texts if holds_sentences([*filter(None, texts[name])], varied=False)]
    return (a for a in wordy if any(are_rewrites(texts[a], texts[b]) for b in wordy if b != a))


def _names_a_style(heading: str) -> bool:
    return not heading.isdigit() and heading.count(" ") < 4 and heading[-1] not in ".!?。"


def _opens(*texts: str) -> bool:
    """Whether one is a cleaned copy of the other, or its headline."""
    short, long = sorted((re.sub(r"\W", "", text.casefold()) for text in texts), key=len)
    return long.startswith(short)


def trigrams(text: str) -> set[str]:
    """Each three characters in a row, without regard to case."""
    text = text.casefold()
    return {text[start : start + 3] for start in range(max(len(text) - 2, 1))}


def dice(first: set[str], second: set[str]) -> float:
    """The Dice coefficient: how alike two sets are, from 0 to 1."""
    return 2 * len(first & second) / (len(first) + len(second))
