"""From a table of any format to its sentences and labels."""

import functools
import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from disentext.datamodules.config import DataConfig
from disentext.datamodules.rows import Notes, Row, split_named
from disentext.datamodules.text.lines import visible
from disentext.errors import DisentextError, unknown

MAX_COLUMNS = 1000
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
    ),
}
MISSING_LABELS = ("", "na", "n/a", "#n/a", "nan", "null", "-")
_WHOLE_NUMBER = re.compile(r"\+?(-?)0*(\d+?)(?:[.,]0+)?")

Record = tuple[int, dict[str, Any]]


class Table(NamedTuple):
    name: str
    unit: str  # What a record's number counts: lines, rows or records.
    records: Iterator[Record]
    split: str = ""

    def where(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"


@functools.lru_cache(MAX_COLUMNS)
def key(name: str) -> str:
    """A column's name without regard to case, spacing or punctuation."""
    return re.sub(r"[^\w.]+", "_", visible(name).casefold()).strip("_")


def label_of(value: Any) -> str:
    """One spelling for ` a `, for `1`, `1.0` and `01`, and for `TRUE`; empty if it is missing."""
    label = unicodedata.normalize("NFKC", _plain(value))
    if number := _WHOLE_NUMBER.fullmatch(label):
        return number[1] + number[2]
    if label.lower() in ("true", "false"):
        return label.lower()
    return "" if label.lower() in MISSING_LABELS else label


def header_score(cells: Sequence[Any], config: DataConfig) -> int:
    """How many of the two columns these cells would name."""
    filled = [key(str(cell)) for cell in cells if _plain(cell)]
    names = [name for name in filled if not name.isdigit()]  # Numbers are data, or positions.
    return sum(bool(_named(names, role, config)) for role in NAMES) if len(filled) > 1 else 0


def from_grid(
    name: str,
    unit: str,
    grid: Iterable[tuple[int, Sequence[Any]]],
    config: DataConfig,
    notes: Notes,
) -> Table:
    """A table from rows of cells, which may have titles above the header, or no header at all."""

    def filled() -> Iterator[tuple[int, list[Any]]]:
        for number, cells in grid:
            if len(cells) > MAX_COLUMNS and any(map(_plain, cells[MAX_COLUMNS:])):
                raise DisentextError(
                    f"{name}, {unit} {number}: over {MAX_COLUMNS:,} columns; "
                    "put one sentence and its label on each row"
                )
            if any(map(_plain, cells)):
                yield number, list(cells[:MAX_COLUMNS])
            else:
                notes.skip("nothing in them", f"{name}, {unit} {number}")

    def records() -> Iterator[Record]:
        rows = filled()
        sample = list(itertools.islice(rows, SAMPLE))
        if not sample:
            return
        start, header = _find_header([cells for _, cells in sample], config)
        for number, _ in sample[: start - bool(header)]:
            notes.skip("a title", f"{name}, {unit} {number}")
        names = _column_names(header or [""] * len(sample[start][1]))
        for number, cells in itertools.chain(sample[start:], rows):
            if unit == "line" and any(map(_plain, cells[len(names) :])):
                raise DisentextError(
                    f"{name}, line {number}: {len(cells)} cells where the table has {len(names)} "
                    "columns; put quotes around text that has the separator in it"
                )
            if header and len(cells) > 1 and all(map(_same_name, cells, header)):
                notes.skip("a repeated header", f"{name}, {unit} {number}")
            else:
                yield number, dict(itertools.zip_longest(names, cells[: len(names)]))

    return Table(name, unit, records())


def labelled(table: Table, config: DataConfig, notes: Notes) -> Iterator[tuple[str, Row]]:
    """Each record's place, and its split (if it has one), label and raw text."""
    sample = list(itertools.islice(table.records, SAMPLE))
    if not sample:
        raise DisentextError(f"{table.name} has no rows of data")
    names = list(dict.fromkeys(name for _, record in sample for name in record))
    columns = {name: [record.get(name) for _, record in sample] for name in names}
    text = _choose(table.name, columns, "text", config, taken=_named(names, "label", config))
    label = _choose(table.name, columns, "label", config, taken=[text])
    if text == label:
        raise DisentextError(f"{table.name}: {text!r} cannot be both the text and the label")
    notes.columns = {"text": text, "label": label}
    for number, record in itertools.chain(sample, table.records):
        where = table.where(number)
        given = "" if "split" in (text, label) else _plain(record.get("split"))
        if given and not split_named(given):
            raise DisentextError(f"{where}: the split is {given!r}; use train, dev or test")
        sentence, style = (_single(record.get(name), name, where) for name in (text, label))
        yield where, Row(split_named(given) or table.split, label_of(style), _plain(sentence))


def _plain(value: Any) -> str:
    missing = value is None or (isinstance(value, float) and not math.isfinite(value))
    return "" if missing else " ".join(visible(str(value)).split())


def _same_name(a: Any, b: Any) -> bool:
    return _plain(a).casefold() == _plain(b).casefold()


def _single(value: Any, column: str, where: str) -> Any:
    if isinstance(value, list) and len(value) < 2:
        value = value[0] if value else None
    if isinstance(value, list | dict | bytes):
        raise DisentextError(
            f"{where}: {column!r} holds a {type(value).__name__}; it must be one text or number"
        )
    return value


def _find_header(rows: list[list[Any]], config: DataConfig) -> tuple[int, list[Any]]:
    """The index of the first row of data, and the header (empty if there is none)."""
    scores = [header_score(cells, config) for cells in rows[:30]]
    index = scores.index(max(scores))
    if scores[index] < 2:
        # The first row of the usual width is a header unless a cell of it recurs, as labels do.
        sizes = [sum(bool(_plain(cell)) for cell in cells) for cells in rows]
        usual = max(sorted(set(sizes), reverse=True), key=sizes.count)
        first = next(i for i, size in enumerate(sizes) if size >= max(usual - 1, min(usual, 2)))
        index = index if scores[index] else first
        below = [cells for cells in rows[index + 1 :] if cells != rows[index]]
        for column, cell in enumerate(rows[index]):
            label = label_of(cell).casefold()
            others = (label_of(cells[column]) for cells in below if column < len(cells))
            if label and label in map(str.casefold, others):
                return first, []
    return index + 1, rows[index]


def _column_names(header: Sequence[Any]) -> list[str]:
    """A column without a name goes by its number, and a repeated name gets it as a prefix."""
    names: list[str] = []
    for number, cell in enumerate(header, 1):
        name = key(_plain(cell)) or str(number)
        names.append(f"{number}.{name}" if name in names else name)
    return names


def _named(names: Sequence[str], role: str, config: DataConfig) -> list[str]:
    """The columns whose names give them this role. `a.b` is `b` nested in `a`."""
    if asked := getattr(config, f"{role}_column"):
        return [name for name in names if name == key(asked)]
    matches = ([n for n in names if n.rpartition(".")[2] in tier] for tier in NAMES[role])
    return next(filter(None, matches), [])


def _choose(
    table: str, columns: dict[str, list[Any]], role: str, config: DataConfig, taken: list[str]
) -> str:
    found = _named(list(columns), role, config)
    if asked := getattr(config, f"{role}_column"):
        if not found:
            raise DisentextError(f"{table}: {unknown(f'{role} column', asked, columns)}")
        return found[0]
    fits = _holds_sentences if role == "text" else _holds_labels
    free = [name for name in columns if name not in (*taken, "split")]
    found = [name for name in found if name in free] or [n for n in free if fits(columns[n])]
    if len(found) != 1:
        cause = f"could be {' or '.join(map(repr, found[:9]))}" if found else "is not obvious"
        listed = ", ".join(name[:40] for name in list(columns)[:30])
        raise DisentextError(
            f"{table}: the {role} column {cause}; name it with --{role}-column (columns: {listed})"
        )
    return found[0]


def _holds_sentences(values: list[Any]) -> bool:
    texts = [_plain(value) for value in values if isinstance(value, str) and value.strip()]
    # Chinese has no spaces, but its sentences are not short and ASCII as ids and labels are.
    wordy = sum(text.count(" ") >= 2 or (len(text) > 4 and not text.isascii()) for text in texts)
    return 2 * wordy > len(values) and not _holds_labels(values)


def _holds_labels(values: list[Any]) -> bool:
    labels = [label.casefold() for label in map(label_of, values) if label]
    short = all(len(label) <= 60 for label in labels)
    return short and 2 * len(labels) > len(values) and 2 * len(set(labels)) <= len(labels)
