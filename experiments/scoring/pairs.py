"""A table of sources, their rewrites and their target styles, in any format of a corpus's."""

import functools
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import column_key, label_of
from disentext.datamodules.readers.parallel import PAIR_COLUMNS as COLUMNS
from disentext.datamodules.readers.user_corpus import read_tables
from disentext.datamodules.rows import Notes
from disentext.errors import DisentextError
from disentext.styles import Styles

log = logging.getLogger(__name__)

LISTS = list, tuple, np.ndarray


@dataclass
class Pairs:
    """Sources with their rewrites, as they were written."""

    sources: list[str]
    outputs: list[str]
    targets: list[str]  # The names of styles, or empty.
    references: list[list[str]]
    places: list[str]  # For messages.
    source_styles: list[str] = field(default_factory=list)  # Empty where they are not known.

    @classmethod
    def read(cls, path: Path, needed: Sequence[str] = COLUMNS) -> Self:
        """From a table. Every column whose name begins with `reference` holds human rewrites."""
        notes, config = (
            Notes(),
            DataConfig(str(path), text_column="source", label_column=needed[-1]),
        )
        records = (
            (f"{table.name}, {table.unit} {number}", record)
            for table in read_tables(path, config, notes)
            for number, record in table.records
        )
        pairs = cls._of(records, needed, path)
        for line in notes.lines():
            log.warning("%s", line)
        return pairs

    @classmethod
    def named(cls, pairs: Any) -> Self:
        """From a file, a DataFrame, or rows of dictionaries or tuples. It needs no targets."""
        import pandas as pd

        if isinstance(pairs, str | os.PathLike):
            return cls.read(Path(pairs), COLUMNS[:2])
        table = pd.DataFrame(pairs).rename(columns=dict(enumerate([*COLUMNS, "references"])))
        table = table.rename(columns=lambda name: column_key(str(name)))
        records = table.astype(object).where(table.notna(), None).to_dict("records")
        numbered = ((f"pair {number}", record) for number, record in enumerate(records, 1))
        return cls._of(numbered, COLUMNS[:2], "the table of pairs")

    @classmethod
    def _of(cls, records: Iterable[tuple[str, Any]], needed: Sequence[str], name: object) -> Self:
        pairs = cls([], [], [], [], [])
        for where, record in records:
            if absent := [column for column in needed if column not in record]:
                raise DisentextError(
                    f"{where}: there is no column {absent[0]!r}; the table needs a header with "
                    f"{', '.join(needed)}"
                )
            source, output = (_text(record[column], where) for column in COLUMNS[:2])
            if not any(map(str.isprintable, source.split())):
                raise DisentextError(f"{where}: the source is empty")
            cells = (cell for column, cell in record.items() if column.startswith("reference"))
            listed = (t for cell in cells for t in (cell if isinstance(cell, LISTS) else [cell]))
            pairs.sources.append(source)
            pairs.outputs.append(output)
            pairs.targets.append(label_of(record.get("target")))
            pairs.references.append([t for cell in listed if (t := _text(cell, where)).strip()])
            pairs.source_styles.append(label_of(record.get("source_style")))
            pairs.places.append(where)
        if not pairs.sources:
            raise DisentextError(f"{name} has no rows of data")
        return pairs

    def rows(self) -> list[list[str]]:
        """Each source, output and target, as `loss.examples` holds them."""
        return list(map(list, zip(self.sources, self.outputs, self.targets, strict=True)))

    def require_targets(self) -> None:
        """Refuse pairs of which some do not say what style was asked for."""
        for target, where in zip(self.targets, self.places, strict=True):
            if not target:
                raise DisentextError(f"{where}: there is no target, which a judge of style needs")

    def labels(self, styles: Styles, names: Sequence[str]) -> np.ndarray:
        """The number among `styles` of each of `names`, which are a column of the table."""
        find, labels = functools.cache(styles.find), []
        for name, where in zip(names, self.places, strict=True):
            try:
                labels.append(find(name))
            except DisentextError as error:
                raise DisentextError(f"{where}: {error}; or use another --data") from error
        return np.array(labels)


def _text(cell: Any, where: str) -> str:
    if isinstance(cell, list | dict | bytes):
        raise DisentextError(f"{where}: a cell holds a {type(cell).__name__}, not one text")
    return "" if cell is None else str(cell)
