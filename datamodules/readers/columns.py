"""A table of any format: its header, and which of its columns hold what."""

import functools
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

from disentext.datamodules.config import ALL, DataConfig
from disentext.datamodules.rows import Notes
from disentext.datamodules.text.tokenizer import visible
from disentext.errors import DisentextError, unknown

MAX_COLUMNS = 1000
MAX_VALUES = 12  # Of a column that is offered as an attribute.
SAMPLE = 1000  # Rows that are looked at to find the header and the columns.

# Column names that say what they hold: the sure ones, then the likely ones.
NAMES = {
    "text": (
        ("text", "sentence"),
        ("review", "review_text", "comment", "caption", "utterance", "content", "body", "tweet"),
    ),
    "label": (
        ("label", "style", "sentiment"),
        ("labels", "class", "category", "polarity", "personality", "emotion", "tone"),
        ("mood",),
    ),
}
COLUMN_SETTINGS = ("text_column", "label_column", "style_columns", "group_column")
MISSING_LABELS = ("", "na", "n/a", "#n/a", "nan", "null")
_NO_REWRITE = re.compile(r"[-–—]+|#?n[./]?a\.?|nan|null|(?-i:None)", re.I)
_WHOLE_NUMBER = re.compile(r"\+?(-?)(\d++)(?:[.,]0+)?")

QUOTE = "put quotes around text that has the separator in it"

Record = tuple[int, dict[str, Any]]
Grid = Iterable[tuple[int, Sequence[Any]]]
Columns = dict[str, list[Any]]  # The first records' cells, by name.


class Table(NamedTuple):
    """The numbered records of a file, sheet or split, each with its cells by column name."""

    name: str
    unit: str  # What a record's number counts: lines, rows or records.
    records: Iterator[Record]
    split: str = ""
    headings: Mapping[str, str] = MappingProxyType({})  # As they are spelt, once a record is read.
    parallel: bool = False  # Whether each heading is known to name a style.

    def heading(self, name: str) -> str:
        """A column's name as the file spells it."""
        return self.headings.get(name) or name


@functools.lru_cache(MAX_COLUMNS)
def column_key(name: str) -> str:
    """A column's name without regard to case, spacing or punctuation."""
    return re.sub(r"[^\w.]+", "_", visible(name).casefold()).strip("_")


def label_of(value: Any) -> str:
    """One spelling for ` a `, for `1`, `1.0` and `01`, and for `TRUE`; empty if it is missing."""
    label = unicodedata.normalize("NFKC", cell_text(value))
    if number := _WHOLE_NUMBER.fullmatch(label):
        return number[1] + (number[2].lstrip("0") or "0")
    if label.lower() in ("true", "false"):
        return label.lower()
    return "" if label.lower() in MISSING_LABELS else label


def rewrite_of(value: Any, config: DataConfig) -> str:
    """One side of a pair as text. It is empty where N/A or the like stands in its place."""
    text = cell_text(value)
    return "" if config.rules > 2 and _NO_REWRITE.fullmatch(text) else text


def asked_columns(config: DataConfig, *settings: str) -> set[str]:
    """The keys of the columns that the user has named in these settings."""
    lists = (getattr(config, setting) or "" for setting in settings)
    return {column_key(name) for names in lists for name in [names, *names.split(",")]} - {"", ALL}


def with_positions_named(config: DataConfig, names: Sequence[str]) -> DataConfig:
    """`config`, with a column's name wherever it gives the column's position, counted from 1."""
    by_position = {str(n): name for n, name in enumerate(names, 1) if str(n) not in names}
    changes: dict[str, Any] = {
        setting: ",".join(by_position.get(name.strip(), name) for name in asked.split(","))
        for setting in COLUMN_SETTINGS
        if (asked := getattr(config, setting))
    }
    return replace(config, **changes)


def header_score(cells: Sequence[Any], config: DataConfig) -> int:
    """How many of the text column and the label column these cells would name, as a header."""
    filled = [column_key(str(cell)) for cell in cells if cell_text(cell)]
    names = [name for name in filled if not name.isdigit()]  # Numbers are data, or positions.
    return (
        sum(bool(columns_named_as(names, role, config)) for role in NAMES) if len(filled) > 1 else 0
    )


def from_grid(name: str, unit: str, grid: Grid, config: DataConfig, notes: Notes) -> Table:
    """A table from rows of cells, which may have titles above the header, or no header at all."""

    def filled() -> Iterator[tuple[int, list[Any]]]:
        for number, cells in grid:
            where = f"{name}, {unit} {number}"
            if any(map(cell_text, cells[MAX_COLUMNS:])):
                raise DisentextError(f"{where}: over {MAX_COLUMNS:,} columns")
            if len(cells) == 1 and re.fullmatch(r"```\w*", cell_text(cells[0])):
                notes.skip("a code fence", where)
            elif any(map(cell_text, cells)):
                yield number, list(cells[:MAX_COLUMNS])
            else:
                notes.skip("nothing in them", where)

    headings: dict[str, str] = {}

    def records() -> Iterator[Record]:
        rows = filled()
        if not (sample := list(itertools.islice(rows, SAMPLE))):
            return
        header, titles = _find_header([cells for _, cells in sample], config)
        for number, _ in sample[:titles]:
            notes.skip("a title", f"{name}, {unit} {number}")
        if not header:
            remark = "found no header; if the first row is one, name a column by it"
            notes.remark_once(f"{remark}, as with --label-column NAME", name)
        names, seen = _column_names(header or [""] * len(sample[titles][1])), False
        headings.update(zip(names, map(cell_text, header), strict=False))
        for number, cells in itertools.chain(sample[titles:], rows):
            where = f"{name}, {unit} {number}"
            if unit == "line" and any(map(cell_text, cells[len(names) :])):
                raise DisentextError(f"{where}: {len(cells)} cells, {len(names)} columns; {QUOTE}")
            same = (
                column_key(cell_text(a)) == column_key(cell_text(b))
                for a, b in zip(cells, header, strict=False)
            )
            if not (header and len(cells) > 1 and all(same)):
                if unit == "line" and any(c.count("\n") for c in cells):
                    notes.remark_once("quoted text that runs over several lines is one row", where)
                yield number, dict(itertools.zip_longest(names, cells[: len(names)]))
            elif seen:
                notes.skip("a repeated header", where)
            else:
                seen = True
                if number != sample[titles][0] or not header_score(header, config):
                    notes.remarks.append(f"took {where} for the header")

    return Table(name, unit, records(), "", headings)


def cell_text(value: Any) -> str:
    """A cell as text, with single spaces and no invisible characters. A missing one is empty."""
    missing = value is None or (isinstance(value, float) and not math.isfinite(value))
    return "" if missing else " ".join(visible(str(value)).split())


def _find_header(rows: list[list[Any]], config: DataConfig) -> tuple[list[Any], int]:
    """The header (empty if there is none), and how many title rows open the table."""
    sizes = [sum(bool(cell_text(cell)) for cell in cells) for cells in rows]
    labels = [{(i, label_of(cell).casefold()) for i, cell in enumerate(row)} for row in rows]
    uses = Counter(cell for cells in set(map(frozenset, labels)) for cell in cells if cell[1])
    # A row is data if one of its cells recurs in that column of another row, as labels do.
    is_data = [any(uses[cell] > 1 for cell in cells) for cells in labels]
    usual = max(sorted(set(sizes), reverse=True), key=sizes.count)
    wide = [i for i, size in enumerate(sizes) if size >= max(usual - 1, min(usual, 2))]
    if config.rules > 2 and _first_row_stands_out([rows[i] for i in wide]):
        is_data[wide[0]] = False
    scores = [header_score(cells, config) for cells in rows]
    scores = [s if s == 2 or (i < 30 and not is_data[i]) else 0 for i, s in enumerate(scores)]
    index = scores.index(max(scores)) if any(scores) else wide[0]
    asked = asked_columns(config, *COLUMN_SETTINGS)
    names = {name for name in asked if not name.isdigit()}
    if names and scores[index] < 2:  # The first row that has them is the header, whatever recurs.
        hits = [len(names & {column_key(cell_text(cell)) for cell in rows[i]}) for i in wide]
        if any(hits):
            index = wide[hits.index(max(hits))]
            scores[index] = 2
    start = next((i for i in wide if is_data[i] and i < index), index)
    if scores[index] < 2 and (start < index or is_data[index]):  # A sentence such as "Review".
        return ([], wide[0]) if is_data[wide[0]] else (rows[wide[0]], wide[0])
    return rows[index], start


def _first_row_stands_out(rows: list[list[Any]]) -> bool:
    """Whether the first row has no sentence, and has a word above a few other, repeated values."""
    columns = ([*map(label_of, cells)] for cells in itertools.zip_longest(*rows))
    return not any(holds_sentences([cell], varied=False) for cell in rows[0]) and any(
        head[:1].isalpha() and head not in cells and len({*cells}) <= MAX_VALUES
        for head, *cells in columns
        if _holds_labels(cells)
    )


def _column_names(header: Sequence[Any]) -> list[str]:
    """Each column's key. A nameless one goes by its number, which also prefixes a repeated name."""
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = column_key(cell_text(cell)) or str(number)
        names.append(f"{number}.{name}" if name in names else name)
    return names


def columns_named_as(names: Collection[str], role: str, config: DataConfig) -> list[str]:
    """The columns whose names say that they hold the "text" or the "label".

    `a.b` is `b` nested in `a`.
    """
    if asked := _asked_for(names, role, config):
        return [name for name in dict.fromkeys(map(column_key, asked)) if name in names]
    matches = ([n for n in names if n.rpartition(".")[2] in tier] for tier in NAMES[role])
    return next(filter(None, matches), [])


def _asked_for(names: Collection[str], role: str, config: DataConfig) -> list[str]:
    """The columns that the user has named for a role. For the label column `all`, none."""
    if not (asked := getattr(config, f"{role}_column")):
        return []
    parts = [] if asked == ALL else asked.split(",")
    is_list = parts and all(column_key(part) in names for part in parts)
    # A column may be called `all`, or have a comma in its name.
    is_one = column_key(asked) in names and not is_list
    return [asked] if is_one or role == "text" or config.rules == 1 else parts


def choose_columns(
    table: str, columns: Columns, role: str, config: DataConfig, taken: list[str]
) -> list[str]:
    """The column with the `role` "text" or "label": by its name, or else by its cells.

    There are several only if the user has asked for several attributes.
    """
    candidates = columns_named_as(columns, role, config)
    if asked := _asked_for(columns, role, config):
        for name in asked:
            if column_key(name) not in columns:
                raise DisentextError(f"{table}: {unknown(f'{role} column', name, columns)}")
        return candidates
    free = [name for name in columns if name not in (*taken, "split")]
    if role == "label" and config.label_column == ALL:
        candidates += could_be_attributes(columns, taken)
        if attributes := [name for name in free if name in candidates]:
            return attributes
        raise DisentextError(f"{table}: no column seems to hold labels; use --label-column")
    fits = holds_sentences if role == "text" else _holds_labels
    candidates = [name for name in candidates if name in free] or [
        n for n in free if fits(columns[n])
    ]
    if len(candidates) != 1:
        cause = (
            f"could be {' or '.join(map(repr, candidates[:9]))}" if candidates else "is not obvious"
        )
        listed = ", ".join(name[:40] for name in list(columns)[:30])
        raise DisentextError(
            f"{table}: the {role} column {cause}; name it with --{role}-column, or those of a "
            f"parallel corpus with --style-columns (columns: {listed})"
        )
    return candidates


def could_be_attributes(columns: Columns, taken: Sequence[str]) -> list[str]:
    """The columns with a few short values, each in several rows. Many cells may be empty."""

    def fits(cells: list[Any]) -> bool:
        filled = [cell for cell in cells if label_of(cell)]
        distinct = {label_of(cell).casefold() for cell in filled}
        nested = any(isinstance(cell, list | dict | bytes) for cell in filled)
        return 2 <= len(distinct) <= MAX_VALUES and not nested and _holds_labels(filled)

    return [name for name in columns if name not in (*taken, "split") and fits(columns[name])]


def holds_sentences(values: list[Any], varied: bool = True) -> bool:
    """Whether most cells are sentences. If `varied`, they must not repeat as labels do."""
    texts = [cell_text(value) for value in values if isinstance(value, str) and value.strip()]
    # Chinese has no spaces, but its sentences are not short and ASCII as ids and labels are.
    wordy = sum(text.count(" ") >= 2 or (len(text) > 4 and not text.isascii()) for text in texts)
    return 2 * wordy > len(values) and not (varied and _holds_labels(values))


def _holds_labels(values: list[Any]) -> bool:
    labels = [label.casefold() for label in map(label_of, values) if label]
    short = all(len(label) <= 60 for label in labels)
    return short and 2 * len(labels) > len(values) and 2 * len(set(labels)) <= len(labels)
