"""CSV, TSV and their relatives."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import SAMPLE, Table, from_grid, header_score
from disentext.datamodules.rows import Notes
from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError

SEPARATORS = "\t;|,"  # Between equals, the one least likely to be a sentence's own punctuation.
_HINT = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line.


def read(path: Path, config: DataConfig, notes: Notes) -> Iterator[Table]:
    sample = list(itertools.islice(read_lines(path), SAMPLE))
    hint = _HINT.fullmatch(sample[0]) if sample else None
    separator = hint[1] if hint else max(SEPARATORS, key=lambda s: _fit(sample, s, config))
    if any(map(str.strip, sample)) and _fit(sample, separator, config) < (0, 0.6):
        raise DisentextError(
            f"{path} is not a table with a sentence and a label on each row; give such a table, "
            "or a folder with one text file for each style"
        )
    rows = _rows(path, separator, quoted=separator != "\t" or _is_quoted(path))
    yield from_grid(str(path), "line", itertools.islice(rows, bool(hint), None), config, notes)


def _fit(sample: list[str], separator: str, config: DataConfig) -> tuple[int, float]:
    """Whether the separator reveals a header, then the share of rows that it cuts alike."""
    try:
        rows = list(csv.reader((line for line in sample if line.strip()), delimiter=separator))
    except csv.Error:
        rows = [line.split(separator) for line in sample if line.strip()]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    header = max((header_score(cells, config) for cells in rows[:30]), default=0)
    return header, max(widths.values(), default=0) / max(len(rows), 1)


def _rows(path: Path, separator: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of its first line."""
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for line in read_lines(path)),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,  # Otherwise one stray quote swallows the rows after it without a word.
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise DisentextError(
            f"{path}, line {number}: a quote is not closed or not doubled, or a cell is too long "
            f'({error}); write a quote inside quoted text as ""'.replace("\t", "\\t")
        ) from error


def _is_quoted(path: Path) -> bool:
    """Spreadsheets quote the cells of a TSV file; scripts write quotes as ordinary text."""
    cells = (cell for _, row in _rows(path, "\t", quoted=True) for cell in row)
    try:
        # A cell that takes in whole rows lies between two quotes that met by chance.
        return not any("\n" in cell and "\t" in cell for cell in cells)
    except DisentextError:
        return False
