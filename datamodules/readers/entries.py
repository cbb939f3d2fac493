"""From a table's records to entries: raw text with its label, or with its rewrites."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from disentext.datamodules.config import ALL, DataConfig
from disentext.datamodules.readers.columns import (
    QUOTE,
    SAMPLE,
    Columns,
    Table,
    choose,
    could_be_attributes,
    label_columns,
    label_of,
    named,
    plain,
)
from disentext.datamodules.readers.parallel import PAIR_COLUMNS, style_columns
from disentext.datamodules.rows import BETWEEN_LABELS, Notes, split_named
from disentext.errors import DisentextError

Cell = Callable[[str], Any]  # Gives a record's cell by the name of its column.


class Entry(NamedTuple):
    where: str
    split: str
    sides: list[tuple[str | None, str]]  # Styles and texts. None stands for "not the target".


def labelled(labels: list[str]) -> str:
    """The style of a row, from its label for each attribute. It is empty if they all are."""
    return BETWEEN_LABELS.join(labels) if any(labels) else ""


def entries(table: Table, config: DataConfig, notes: Notes) -> Iterator[Entry]:
    if not (sample := list(itertools.islice(table.records, SAMPLE))):
        raise DisentextError(f"{table.name} has no rows of data")
    names = list(dict.fromkeys(name for _, record in sample for name in record))
    columns = {name: [record.get(name) for _, record in sample] for name in names}
    used, sides = _form(table, columns, config, notes)
    has_spilt = _spill_test(table, columns, used, notes.attributes or [notes.columns.get("label")])
    for number, record in itertools.chain(sample, table.records):
        where = f"{table.name}, {table.unit} {number}"
        if has_spilt(record):
            raise DisentextError(f"{where}: a cell is in no named column; name it, or {QUOTE}")
        given = "" if "split" in used else plain(record.get("split"))
        if given and not split_named(given):
            raise DisentextError(f"{where}: the split is {given!r}; use train, dev or test")
        cells = {name: _single(record.get(name), name, where) for name in used}
        yield Entry(where, split_named(given) or table.split, sides(cells.__getitem__))


def _form(
    table: Table, columns: Columns, config: DataConfig, notes: Notes
) -> tuple[list[str], Callable[[Cell], list[tuple[str | None, str]]]]:
    """The columns that are read, and what makes a record's sides of them."""
    asked = config.text_column or config.label_column or config.style_columns
    usual = all(named(list(columns), role, config) for role in ("text", "label"))
    if config.rules > 1 and not (asked or usual) and columns.keys() >= {*PAIR_COLUMNS}:
        notes.take("layout", "pairs, as a source, an output and a target")
        return list(PAIR_COLUMNS), lambda cell: [
            (None, plain(cell("source"))),
            (label_of(cell("target")), plain(cell("output"))),
        ]
    if config.rules > 1 and (styles := style_columns(table, columns, config)):
        notes.take("layout", "pairs, with a column for each style")
        if others := ", ".join(name for name in columns if name not in (*styles, "split")):
            remark = f"ignored the columns {others:.99}; if one is the label, use --label-column"
            notes.remark_once(remark, table.name)
        return list(styles), lambda cell: [(styles[name], plain(cell(name))) for name in styles]
    text = choose(table.name, columns, "text", config, taken=named(list(columns), "label", config))
    if config.label_column == ALL and notes.columns:  # Every table has the first one's attributes.
        config = replace(config, label_column=notes.columns["label"])
    labels = label_columns(table.name, columns, config, text)
    if text in labels:
        raise DisentextError(f"{table.name}: {text!r} cannot be both the text and the label")
    notes.columns = {"text": text, "label": ",".join(labels)}
    notes.other_columns = could_be_attributes(columns, [text, *labels])
    if len(labels) == 1:
        return [text, *labels], lambda cell: [(label_of(cell(labels[0])), plain(cell(text)))]

    notes.attributes = labels
    return [text, *labels], lambda cell: [
        (labelled([label_of(cell(name)) for name in labels]), plain(cell(text)))
    ]


def _spill_test(
    table: Table, columns: Columns, used: list[str], labels: Sequence[str | None]
) -> Callable[[dict[str, Any]], bool]:
    """A separator in unquoted text pushes cells into a column that is nameless and mostly empty."""
    names = list(columns)
    last = max(used, key=names.index)
    spare = "".join(names[names.index(last) + 1 :][:1])
    if not (table.unit == "line" and spare.isdigit()):
        return lambda _: False
    rows = list(zip(columns[last], columns[spare], strict=True))
    if 2 * sum(bool(after) for _, after in rows) >= len(rows):
        return lambda _: False
    usual = {label_of(cell) for cell, after in rows if last in labels and not plain(after)}
    return lambda record: bool(plain(record[spare])) and label_of(record[last]) not in usual


def _single(value: Any, column: str, where: str) -> Any:
    if isinstance(value, list) and len(value) < 2:
        value = value[0] if value else None
    if isinstance(value, list | dict | bytes):
        raise DisentextError(f"{where}: {column!r} holds a {type(value).__name__}, not one value")
    return value
