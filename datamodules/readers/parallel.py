"""Parallel corpora, in which each sentence stands beside its rewrites in other styles."""

import re
from collections.abc import Iterator, Sequence
from itertools import starmap
from statistics import median
from typing import Any

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import Columns, Table, holds_sentences, key, named, plain
from disentext.errors import DisentextError, unknown

COMPARED = 200  # Rows that are looked at.
RIVALS = 5  # The other rows that each is compared with.
FEWEST_PAIRS = 8  # Shorter files or lists may match by chance.
PAIR_COLUMNS = ("source", "output", "target")


def are_rewrites(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether most sentences are much like their partners, and more so than like other rows."""
    rows = [pair for pair in zip(first, second, strict=False) if all(map(str.strip, pair))]
    own, other = ([_trigrams(pair[side]) for pair in rows[:COMPARED]] for side in (0, 1))
    if (count := len(own)) < 3 or sum(starmap(_opens, rows[:count])) > 0.8 * count:
        return False
    shifts = range(0, count, max(count // (RIVALS + 1), 1))
    likeness = [
        [_dice(grams, other[(row + shift) % count]) for shift in shifts]
        for row, grams in enumerate(own)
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
    if config.style_columns:
        chosen = list(map(key, config.style_columns.split(",")))
        for name in set(chosen) - set(columns):
            raise DisentextError(f"{table.name}: {unknown('style column', name, columns)}")
    elif config.text_column or config.label_column or _has_usual_names(list(columns), config):
        return {}
    else:
        chosen = list(_alike(columns))
        if len(chosen) > 1 and not all(_names_a_style(table.heading(name)) for name in chosen):
            raise DisentextError(
                f"{table.name} seems to hold sentences beside their rewrites; give it a header "
                "that names each column's style"
            )
    styles = {name: table.heading(name) for name in chosen}
    # neutral1 and neutral2 are two rewrites in one style, but style1 and style2 are two styles.
    merged = {name: re.sub(r"[\W_]*\d+$", "", style) or style for name, style in styles.items()}
    return {} if len(styles) < 2 else merged if len({*merged.values()}) > 1 else styles


def _has_usual_names(names: list[str], config: DataConfig) -> bool:
    return any(named(names, role, config) for role in ("text", "label"))


def _alike(columns: Columns) -> Iterator[str]:
    """A further rewrite may be given in few rows, so only the filled cells tell."""
    filled = {name: [cell for cell in cells if plain(cell)] for name, cells in columns.items()}
    wordy = [name for name, cells in filled.items() if holds_sentences(cells, varied=False)]
    texts: dict[str, Any] = {name: list(map(plain, columns[name])) for name in wordy}
    return (a for a in wordy if any(are_rewrites(texts[a], texts[b]) for b in wordy if b != a))


def _names_a_style(heading: str) -> bool:
    return not heading.isdigit() and heading.count(" ") < 4 and heading[-1] not in ".!?。"


def _opens(*texts: str) -> bool:
    """Whether one is a cleaned copy of the other, or its headline."""
    short, long = sorted((re.sub(r"\W", "", text.casefold()) for text in texts), key=len)
    return long.startswith(short)


def _trigrams(text: str) -> set[str]:
    text = text.casefold()
    return {text[start : start + 3] for start in range(max(len(text) - 2, 1))}


def _dice(first: set[str], second: set[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second))
