"""A user's own labelled text: files, folders and Hugging Face datasets."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import git_blob_id
from disentext.datamodules.readers import documents, hub
from disentext.datamodules.readers.columns import Table, label_of
from disentext.datamodules.readers.entries import Entry, entries, examples, refusing_slips
from disentext.datamodules.readers.layout import TABLES, Part, find_parts, line_for_line, suffix
from disentext.datamodules.readers.spreadsheets import read_csv, read_workbook
from disentext.datamodules.rows import Notes, Source
from disentext.datamodules.text.lines import read_lines
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.errors import DisentextError

BINARY = {".parquet": hub.read_parquet, ".xlsx": read_workbook, ".xlsm": read_workbook}
READERS = BINARY | dict.fromkeys((".json", ".jsonl", ".ndjson"), documents.read)
OTHER_FORMATS = (".xls", ".ods", ".numbers", ".zip", ".doc", ".docx", ".pdf", ".pkl", ".pickle")


def source(config: DataConfig) -> Source | None:
    """The corpus at `config.source`, or None if that is no path and no dataset's id."""
    name, path = config.source, Path(config.source).expanduser()
    read_entries: Callable[[DataConfig, Notes], Iterator[Entry]]
    identity: object
    if hub.is_saved(path) and not config.files:
        files = sorted([*path.rglob("data-*.arrow"), *path.rglob("dataset_info.json")])
        identity = [(str(file.relative_to(path)), git_blob_id(file)) for file in files]
        name, read_entries = path.resolve().name, partial(hub.read_saved, path)
    elif (layout := find_parts(path, config))[0]:
        identity = list(map(_identity, layout[0]))
        name, read_entries = path.absolute().name, partial(_read, *layout)
    elif name.startswith("hf:") or _could_be_id(name, path):
        identity, read_entries = name, partial(hub.read_id, name)
    elif path.exists():
        raise DisentextError(f"{path} is not a regular file; save the data to one first")
    elif path.suffix or len(path.parts) > 1:
        raise DisentextError(f"cannot read {path}: no such file or folder")
    else:
        return None
    tokenizer = Tokenizer("cased" if config.keep_case else "general")
    return Source(
        name,
        name,
        identity,
        lambda notes: examples(
            refusing_slips(read_entries(config, notes), config), tokenizer, config, notes
        ),
        tokenizer=tokenizer,
        clean_dev=config.rules > 1,
        as_rewriting=config.reads_as_rewriting,
    )


def _identity(part: Part) -> list[str]:
    contents = (git_blob_id(file) for file in (part.path, part.labels, part.mapping) if file)
    return [suffix(part.path), part.split, part.style, part.reference, part.document, *contents]


def _could_be_id(name: str, path: Path) -> bool:
    """A mistyped path should not be sent to the Hub."""
    local = path.parent.is_dir() or suffix(path) in (*TABLES, *OTHER_FORMATS, ".txt")
    return bool(hub.ID.fullmatch(name)) and not local


def read_tables(path: Path, config: DataConfig, notes: Notes) -> Iterator[Table]:
    """The tables in a file of any format. One with an unknown ending is read as CSV is."""
    if suffix(path) in OTHER_FORMATS:
        raise DisentextError(f"cannot read {path}: save its data as .xlsx or .csv")
    if suffix(path) not in BINARY:
        config = replace(config, encoding=notes.encoding(path, config.encoding))
    return READERS.get(suffix(path), read_csv)(path, config, notes)


def _names(lines: list[str]) -> dict[str, str]:
    """The name of each numbered label, from the lines of a mapping file.

    A line has a name with its number before or after it. Without one, the lines count from 0.
    """
    matches = (
        re.fullmatch(r"(?:(\d+)[\s,;:]+)?(.+?)(?:[\t,;:]\s*(\d+))?", n.strip()) for n in lines
    )
    numbered = enumerate(filter(None, matches))
    return {
        label_of(match[1] or match[3] or place): label_of(match[2]) for place, match in numbered
    }


def _read(
    parts: list[Part], left_out: list[Path], config: DataConfig, notes: Notes
) -> Iterator[Entry]:
    """The entries of a folder's parts: lines of text files, and records of tables."""

    def lines(*files: Path) -> Iterator[tuple[str, list[str]]]:
        if config.group_column:
            raise DisentextError(f"--group-column is for tables, and {files[0]} is plain text")
        columns = (read_lines(file, notes.encoding(file, config.encoding)) for file in files)
        for number, row in enumerate(zip_longest(*columns), 1):
            if None in row and any(line.strip() for line in row if line):
                names = " and ".join(map(str, files))
                raise DisentextError(f"{names} differ in length, from line {number}")
            yield f"{files[0]}, line {number}", [line or "" for line in row]

    if left_out:
        names = ", ".join(path.name for path in left_out[:5])
        notes.remarks.append(f"left out {len(left_out)} file(s): {names}")
    for together in line_for_line(parts, config, notes):
        path, split, style, labels, mapping, *_ = together[0]
        if style and suffix(path) not in TABLES:
            notes.take("layout", f"files named by style{', line for line' if together[1:] else ''}")
            styles = [label_of(part.style) or part.style for part in together]
            for where, texts in lines(*(part.path for part in together)):
                yield Entry(where, split, list(zip(styles, texts, strict=True)))
        elif labels:
            notes.take("layout", "text beside a file of labels")
            meant = _names([line for _, (line,) in lines(mapping)] if mapping else [])
            for where, (text, label) in lines(path, labels):
                yield Entry(where, split, [(meant.get(label_of(label), label_of(label)), text)])
        else:
            if len(parts) > 1:
                notes.take("layout", "tables")
            for table in read_tables(path, config, notes):
                yield from entries(table._replace(split=table.split or split), config, notes, style)
