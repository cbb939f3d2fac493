"""JSON and JSON Lines, in the shapes that scripts and pandas write."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import (
    Table,
    column_key,
    from_grid,
    header_score,
    label_of,
)
from disentext.datamodules.readers.parallel import line_up
from disentext.datamodules.rows import Notes, split_named
from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError

MAX_DOCUMENT = 250_000_000  # characters on one line
_START = re.compile(r"(?P<comment>(?:#|//|```).*)|[^\s,]")
RECORD = '{"text": ..., "label": ...}'


def read(path: Path, config: DataConfig, notes: Notes) -> Iterator[Table]:
    """The tables in a JSON file. It is JSON Lines if it has several values, whatever its suffix."""
    values = _values(path, config, notes)
    first = list(itertools.islice(values, 2))
    if len(first) == 1:
        yield from _document(str(path), first[0][1], config, notes)
    else:
        yield _table(str(path), "line", itertools.chain(first, values), config, notes)


def flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """`{"a": {"B": 1}}` as `{"a.b": 1}`, three levels deep at most."""
    flat: dict[str, Any] = {}
    for name, value in record.items():
        if isinstance(value, dict) and prefix.count(".") < 2:
            flat |= flatten(value, f"{prefix}{column_key(name)}.")
        else:
            flat[prefix + column_key(name)] = value
    return flat


def _values(path: Path, config: DataConfig, notes: Notes) -> Iterator[tuple[int, Any]]:
    """Each top-level value, and the line that it starts on."""
    text = "\n".join(read_lines(path, config.encoding, MAX_DOCUMENT))
    number, start, end = 1, 0, 0
    decoder = json.JSONDecoder(
        strict=False, object_pairs_hook=_object if config.rules > 1 else None
    )
    while match := _START.search(text, end):
        number += text.count("\n", start, match.start())
        start, end = match.span()
        try:
            if match["comment"]:
                notes.skip("a comment", f"{path}, line {number}")
            else:
                value, end = decoder.raw_decode(text, start)
                yield number, value
        except (ValueError, RecursionError) as error:
            cause = error if isinstance(error, ValueError) else "too deep"
            raise DisentextError(f"{path}, line {number}: not valid JSON ({cause})") from error


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object. One with two values under a name is refused, as the first would be lost."""
    by_name = dict(members)
    for name, value in members if len(by_name) < len(members) else ():
        if by_name[name] != value:
            raise ValueError(f"an object has {name!r:.40} twice")
    return by_name


def _document(name: str, value: Any, config: DataConfig, notes: Notes) -> Iterator[Table]:
    if isinstance(value, list):
        yield _table(name, "record", enumerate(value, 1), config, notes)
        return
    fields = value if isinstance(value, dict) else {}
    parts = {k: v for k, v in fields.items() if isinstance(v, list | dict) and v}
    tables = [k for k, v in parts.items() if isinstance(v, list) and isinstance(v[0], list | dict)]
    loose = [k for k, v in fields.items() if isinstance(v, str) and v and config.rules > 1]
    if parts and all(map(split_named, parts)):  # {"train": ..., "test": ...}
        _refuse_loose(name, list(filter(split_named, loose)))
        for split, part in parts.items():
            for table in _document(f"{name}, {split}", part, config, notes):
                yield table._replace(split=split_named(split))
    elif tables == ["data"] and isinstance(parts.get("columns"), list):  # pandas' "split"
        grid = enumerate([parts["columns"], *parts["data"]])
        yield _table(name, "record", grid, config, notes)
    elif len(tables) == 1:  # {"data": [records]}
        yield from _document(name, parts[tables[0]], config, notes)
    elif header_score(list(parts), config):  # {"text": [...], "label": [...]}
        yield _table(name, "record", enumerate(_transposed(name, parts), 1), config, notes)
    elif parts and not tables and all(isinstance(part, list) for part in parts.values()):
        _refuse_loose(name, loose)
        yield _by_style(name, parts, config, notes)
    elif parts and all(isinstance(part, dict) for part in fields.values()):  # {"id": record}
        yield _table(name, "record", enumerate(fields.values(), 1), config, notes)
    else:
        raise DisentextError(f"{name} must hold records such as {RECORD}")


def _by_style(name: str, lists: dict[str, Any], config: DataConfig, notes: Notes) -> Table:
    first, *others = (list(map(str, texts)) for texts in lists.values())
    if config.rules > 1 and others and all(line_up(first, texts) for texts in others):
        headings = {str(place): label_of(style) for place, style in enumerate(lists)}
        rows = (dict(zip(headings, row, strict=True)) for row in zip(*lists.values(), strict=True))
        return Table(name, "sentence", enumerate(rows, 1), "", headings, parallel=True)
    records = ({"text": text, "label": style} for style in lists for text in lists[style])
    return _table(name, "sentence", enumerate(records, 1), config, notes)


def _refuse_loose(name: str, keys: list[str]) -> None:
    if keys:
        raise DisentextError(
            f"{name}: {keys[0]!r} holds one text, where the others hold lists; put it in [ ], or "
            "remove it"
        )


def _transposed(name: str, columns: dict[str, Any]) -> Iterable[dict[str, Any]]:
    if len({len(column) for column in columns.values()}) > 1:
        raise DisentextError(f"{name}: its columns ({', '.join(columns)}) differ in length")
    records: dict[Any, dict[str, Any]] = {}
    for field, column in columns.items():
        for index, value in column.items() if isinstance(column, dict) else enumerate(column):
            records.setdefault(index, {})[field] = value
    return records.values()


def _table(
    name: str, unit: str, values: Iterator[tuple[int, Any]], config: DataConfig, notes: Notes
) -> Table:
    """A table of objects, or of arrays if the first value is one."""
    first = list(itertools.islice(values, 1))
    kind = list if first and isinstance(first[0][1], list) else dict

    def checked() -> Iterator[tuple[int, Any]]:
        for number, value in itertools.chain(first, values):
            if value is not None and not isinstance(value, kind):
                raise DisentextError(f"{name}, {unit} {number}: not a record such as {RECORD}")
            yield number, value or kind()

    if kind is list:
        return from_grid(name, unit, checked(), config, notes)
    return Table(name, unit, ((number, flatten(value)) for number, value in checked()))
