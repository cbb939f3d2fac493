"""Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import Table, from_grid, header_score
from disentext.datamodules.rows import Notes, split_named
from disentext.errors import DisentextError
from disentext.files import reading

MAX_UNZIPPED = 2_000_000_000  # bytes
MEND = "save it again as .xlsx without a password, or as CSV"


def read(path: Path, config: DataConfig, notes: Notes) -> Iterator[Table]:
    """The visible sheets whose headers name the columns best. A sheet may be named for a split."""
    import openpyxl

    with reading(f"the workbook {path}", MEND), path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles, which do not matter.
        if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > MAX_UNZIPPED:
            raise ValueError(f"over {MAX_UNZIPPED:,} bytes when unzipped")
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        scores = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs store wrong ones, which would hide rows.
            top = [cells for _, cells in _rows(path, sheet, 100) if any(cells)]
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
            table = from_grid(name, "row", _rows(path, sheet), config, notes)
            yield table._replace(split=split_named(sheet.title))


def _rows(path: Path, sheet: Any, last: int | None = None) -> Iterator[tuple[int, list[Any]]]:
    from openpyxl.utils.escape import unescape

    def value(cell: Any) -> Any:
        if cell.data_type == "e":  # Excel shows #NAME? for a sentence that starts with - or =.
            return None
        return unescape(cell.value) if isinstance(cell.value, str) else cell.value

    with reading(f"the workbook {path}", MEND):
        for number, cells in enumerate(sheet.iter_rows(max_row=last), 1):
            yield number, [value(cell) for cell in cells]
