"""Rows of cells as spreadsheets save them: CSV, TSV and their relatives, and Excel workbooks."""

import csv
import itertools
import math
import re
import statistics
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import (
    QUOTE,
    SAMPLE,
    Grid,
    Table,
    from_grid,
    header_score,
)
from disentext.datamodules.rows import Notes, split_named
from disentext.datamodules.text.lines import MAX_LINE, read_lines
from disentext.errors import DisentextError
from disentext.files import reading

SEPARATORS = "\t;|,"  # Between equals, the one least likely to be a sentence's own punctuation.
_HINT = re.compile(r'"?sep=(.)"?\s*')  # Excel's first line.
_QUOTED = {
    mark: re.compile(rf"(?<![^\n\t;|,]) ?{mark}(?:[^{mark}]|{mark}{mark})*+{mark}")
    for mark in "\"'"
}

MAX_UNZIPPED = 2_000_000_000  # bytes
WORKBOOK_ADVICE = "save it again as .xlsx without a password, or as CSV"


class Line(NamedTuple):
    """A row of a file of separated cells."""

    number: int  # Where the row begins.
    cells: list[str]
    bare: str  # As it is written, without its quoted cells.


def read_csv(path: Path, config: DataConfig, notes: Notes) -> Iterator[Table]:
    """The one table in a file of separated cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    sample = list(itertools.islice(read_lines(path, config.encoding), SAMPLE))
    if config.rules > 1 and not config.text_column:
        _refuse_a_token_a_line(path, sample)
    hint = _HINT.fullmatch(sample[0]) if sample else None
    separator = config.separator or (hint[1] if hint else _sniff(path, sample, config))
    notes.take("separator", "tab" if separator == "\t" else separator)
    if config.quote != "auto":
        quoted = config.quote != "none"
    else:
        quoted = separator in ",;" or _is_quoted(path, separator, config)
        if config.rules > 2:
            _refuse_single_quotes(path, sample, separator)
    lines = itertools.islice(_rows(path, separator, quoted, config), bool(hint), None)
    rows = _refusing_cut_rows(path, lines, separator if config.rules > 1 else None)
    yield from_grid(str(path), "line", rows, config, notes)


def _sniff(path: Path, sample: list[str], config: DataConfig) -> str:
    """The separator of a file that begins with these lines.

    Sentences and titles mislead the sniffer, so it sees only the header or later rows, unquoted.
    """
    text = _QUOTED[config.quote_mark].sub("x", "\n".join(sample)).replace("'", "").replace('"', "")
    filled = [line for line in text.split("\n") if line.strip(f" {SEPARATORS}")]
    cells = {line: re.split(f"[{SEPARATORS}]", line) for line in filled}
    lines = [line for line in filled if len(cells[line]) > 1]
    headers = [line for line in lines[:30] if header_score(cells[line], config) == 2]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        if not headers and 2 * len(lines) < len(filled):
            raise csv.Error
        return sniffer.sniff(
            "\n".join(headers[:1] or lines[len(lines) // 4 :]), SEPARATORS
        ).delimiter
    except csv.Error:
        raise DisentextError(
            f"{path} is not a table with a sentence and a label on each row; name what stands "
            "between them with --separator, or give a folder with one text file for each style"
        ) from None


def _refuse_single_quotes(path: Path, sample: list[str], separator: str) -> None:
    """Single quotes are text, unless they enclose a separator, or a cell of nearly every line."""
    edge = re.escape(separator)
    cell = re.compile(rf"(?<![^{edge}]) ?'(?:[^']|'')*+'(?![^{edge}])")
    lines = _QUOTED['"'].sub("x", "\n".join(sample)).split("\n")
    cells = [match[0] for line in lines if (match := cell.search(line))]
    if len(cells) > 0.9 * sum(map(bool, lines)) or any(separator in text for text in cells):
        raise DisentextError(
            f"{path} has cells in single quotes, such as {cells[0]:.80}; use --quote single, or "
            "--quote double if those are part of the text"
        )


def _refuse_a_token_a_line(path: Path, sample: list[str]) -> None:
    groups = itertools.groupby(map(str.strip, sample), bool)
    blocks = [list(block) for filled, block in groups if filled]
    tokens = [line.split("\t" if "\t" in line else " ")[0] for block in blocks for line in block]
    if len(tokens) > 3 * len(blocks) > 9 and not any(" " in token for token in tokens):
        tagged = not any(re.search(r"\w[,;|]\D|[,;|]\d$", line) for line in blocks[1])
        if tagged and statistics.mean(len(token.encode()) for token in tokens) < 8:
            raise DisentextError(
                f"{path} has one token a line, with blank lines between its sentences, as CoNLL "
                "files have; save it with a whole sentence and its label on each line"
            )


def _refusing_cut_rows(path: Path, rows: Iterator[Line], separator: str | None) -> Grid:
    """The same rows, unless a separator in unquoted text has cut a cell in two.

    Where rows may end early, that makes no more cells than the header has. But such a comma stands
    before a space or in a number, as the table's own commas do not.
    """
    sign = re.compile(rf"{separator} +\S|\d,\d{{3}}\b" if separator in (",", ";") else "(?!)")
    sample = list(itertools.islice(rows, SAMPLE))
    sound = [len(row.cells) for row in sample if len(row.cells) > 1 and not sign.search(row.bare)]
    usual = min(statistics.multimode(sound)) if 2 * len(sound) >= len(sample) > 0 else math.inf
    for number, cells, bare in itertools.chain(sample, rows):
        if len(cells) > usual and sign.search(bare):
            raise DisentextError(
                f"{path}, line {number}: {len(cells)} cells, but others have {usual}; {QUOTE}"
            )
        yield number, cells


def _rows(path: Path, separator: str, quoted: bool, config: DataConfig) -> Iterator[Line]:
    """The rows of a file of separated cells. A carriage return in a line is a space."""
    texts = (
        line.replace("\r", " ").rstrip(" ") + "\n" for line in read_lines(path, config.encoding)
    )
    parsed, raw = itertools.tee(texts)
    reader = csv.reader(
        parsed,
        delimiter=separator,
        quotechar=config.quote_mark,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=separator != " ",
        strict=True,  # Otherwise one stray quote swallows the rows after it without a word.
    )
    number = 1
    try:
        for cells in reader:
            text = "".join(itertools.islice(raw, reader.line_num + 1 - number))
            yield Line(number, cells, _QUOTED[config.quote_mark].sub("x", text))
            number = reader.line_num + 1
    except csv.Error as error:
        raise DisentextError(
            f"{path}, line {number}: a quote is not closed or not doubled ({error}); if quotes "
            "are ordinary text in this file, use --quote none"
        ) from error


def _is_quoted(path: Path, separator: str, config: DataConfig) -> bool:
    """Whether quotes enclose cells, as spreadsheets write them, and are not ordinary text."""
    cells = (cell for row in _rows(path, separator, True, config) for cell in row.cells)
    try:
        # A cell that takes in whole rows lies between two quotes that met by chance.
        return not any(separator == "\t" and "\n" in cell and "\t" in cell for cell in cells)
    except DisentextError:
        return False


def read_workbook(path: Path, config: DataConfig, notes: Notes) -> Iterator[Table]:
    """The visible sheets whose headers name the columns best. A sheet may be named for a split."""
    import openpyxl

    with (
        reading(f"the workbook {path}", WORKBOOK_ADVICE),
        path.open("rb") as file,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles, which do not matter.
        if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MAX_UNZIPPED:
            raise ValueError(f"over {MAX_UNZIPPED:,} bytes when unzipped")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        scores = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs store wrong ones, which would hide rows.
            top = [cells for _, cells in _sheet_rows(path, sheet, 100) if any(cells)]
            if top:
                header = max(header_score(cells, config) for cells in top)
                scores[sheet] = sheet.sheet_state == "visible", header, max(map(len, top)) > 1
        if not scores:
            raise DisentextError(f"{path} has no rows of data")
        best = [sheet for sheet in scores if scores[sheet] == max(scores.values())]
        if len(scores) > 1:
            left = ", ".join(repr(sheet.title) for sheet in scores if sheet not in best)
            read = ", ".join(repr(sheet.title) for sheet in best)
            remark = f"{path}: read the sheet(s) {read}"
            notes.remarks.append(f"{remark}, not {left}" if left else remark)
        for sheet in best:
            name = f"{path}, sheet {sheet.title!r}"
            table = from_grid(name, "row", _sheet_rows(path, sheet), config, notes)
            yield table._replace(split=split_named(sheet.title))


def _sheet_rows(path: Path, sheet: Any, last: int | None = None) -> Iterator[tuple[int, list[Any]]]:
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        if cell.data_type == "e":  # Excel shows #NAME? for a sentence that starts with - or =.
            return None
        return unescape(cell.value) if isinstance(cell.value, str) else cell.value

    with reading(f"the workbook {path}", WORKBOOK_ADVICE):
        for number, cells in enumerate(sheet.iter_rows(max_row=last), 1):
            yield number, [value(cell) for cell in cells]
