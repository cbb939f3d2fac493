"""A user's own labelled text: files, folders and Hugging Face datasets."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import git_blob_id
from disentext.datamodules.readers import delimited, documents, hub, workbook
from disentext.datamodules.readers.columns import Table, label_of, labelled
from disentext.datamodules.readers.layout import TABLES, Part, find_parts, suffix
from disentext.datamodules.rows import Notes, Row, Source
from disentext.datamodules.text.lines import read_lines
from disentext.datamodules.text.sentences import SPLITTERS
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.errors import DisentextError

MAX_TEXT = 100_000  # characters
BINARY = {".parquet": hub.read_parquet, ".xlsx": workbook.read, ".xlsm": workbook.read}
READERS = BINARY | dict.fromkeys((".json", ".jsonl", ".ndjson"), documents.read)
OTHER_FORMATS = (".xls", ".ods", ".numbers", ".zip", ".doc", ".docx", ".pdf", ".pkl", ".pickle")

RawRows = Iterator[tuple[str, Row]]  # Rows that are not yet tokenised, each with its place.


def source(config: DataConfig) -> Source | None:
    """None where `config.source` is neither a path nor shaped like a dataset's id."""
    name, path = config.source, Path(config.source).expanduser()
    raw: Callable[[Notes], RawRows]
    identity: object
    if hub.is_saved(path):
        files = sorted([*path.rglob("data-*.arrow"), *path.rglob("dataset_info.json")])
        identity = [(str(file.relative_to(path)), git_blob_id(file)) for file in files]
        name, raw = path.resolve().name, partial(_labelled, partial(hub.read_saved, path), config)
    elif (found := find_parts(path, config))[0]:
        identity = [part.identity() for part in found[0]]
        name, raw = path.absolute().name, partial(_read, *found, config)
    elif name.startswith("hf:") or _could_be_id(name, path):
        identity, raw = name, partial(_labelled, partial(hub.read_id, name), config)
    elif path.exists():
        raise DisentextError(f"{path} is not a regular file; save the data to one first")
    elif path.suffix or len(path.parts) > 1:
        raise DisentextError(f"cannot read {path}: no such file or folder")
    else:
        return None
    tokenizer = Tokenizer("cased" if config.keep_case else "general")
    rows = partial(_tokenized, raw, tokenizer, config)
    return Source(name, name, identity, rows, tokenizer=tokenizer)


def _could_be_id(name: str, path: Path) -> bool:
    """A mistyped path should not be sent to the Hub."""
    local = path.parent.is_dir() or suffix(path) in (*TABLES, *OTHER_FORMATS, ".txt")
    return bool(hub.ID.fullmatch(name)) and not local


def _labelled(read: Callable[..., Iterator[Table]], config: DataConfig, notes: Notes) -> RawRows:
    return (row for table in read(notes) for row in labelled(table, config, notes))


def read_tables(path: Path, config: DataConfig, notes: Notes) -> Iterator[Table]:
    if suffix(path) in OTHER_FORMATS:
        raise DisentextError(f"cannot read {path}: save its data as .xlsx or .csv")
    if suffix(path) not in BINARY:
        config = replace(config, encoding=notes.encoding(path, config.encoding))
    return READERS.get(suffix(path), delimited.read)(path, config, notes)


def _read(parts: list[Part], left_out: list[Path], config: DataConfig, notes: Notes) -> RawRows:
    if left_out:
        names = ", ".join(path.name for path in left_out[:5])
        notes.remarks.append(f"left out {len(left_out)} file(s): {names}")
    for path, split, style, labels in parts:
        if not (style or labels):
            if len(parts) > 1:
                notes.take("layout", "tables, with a label on each row")
            for table in read_tables(path, config, notes):
                yield from labelled(table._replace(split=table.split or split), config, notes)
            continue
        notes.take("layout", "text beside a file of labels" if labels else "files named by style")
        files = [read_lines(f, notes.encoding(f, config.encoding)) for f in (path, labels) if f]
        for number, (line, *label) in enumerate(zip_longest(*files), 1):
            if None in (line, *label) and any([line, *label]):
                raise DisentextError(f"{path} and {labels} differ in length, from line {number}")
            own = label_of(style or label[0]) or style
            yield f"{path}, line {number}", Row(split, own, line or "")


def _with_dashes_last(rows: RawRows) -> RawRows:
    """The label `-` is a style beside `+`. Otherwise it means that there is no label."""
    dashes, signs = [], False
    for where, row in rows:
        signs = signs or row.style.startswith("+")
        if row.style == "-":
            dashes.append((where, row))
        else:
            yield where, row
    yield from ((where, row if signs else row._replace(style="")) for where, row in dashes)


def _tokenized(
    raw: Callable[[Notes], RawRows], tokenizer: Tokenizer, config: DataConfig, notes: Notes
) -> Iterator[Row]:
    for where, (split, style, text) in _with_dashes_last(raw(notes)):
        if len(text) > MAX_TEXT:
            raise DisentextError(f"{where}: the text has over {MAX_TEXT:,} characters; break it up")
        sentences = SPLITTERS[config.sentence_ends](text) if config.split_sentences else [text]
        texts = [" ".join(tokens) for tokens in map(tokenizer.tokenize, sentences) if tokens]
        if not (texts and style):
            notes.skip("no label" if texts else "no text", where)
        else:
            yield from (Row(split or "train", style, tokens) for tokens in texts)
