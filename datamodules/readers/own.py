"""A user's own labelled text: files, folders and Hugging Face datasets."""

from collections.abc import Callable, Iterator
from pathlib import Path

from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import git_blob_id
from disentext.datamodules.readers import delimited, documents, hub, workbook
from disentext.datamodules.readers.columns import Table, label_of, labelled
from disentext.datamodules.readers.layout import TABLES, Part, find_parts, suffix
from disentext.datamodules.rows import Notes, Row, Source
from disentext.datamodules.text.lines import read_lines
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.errors import DisentextError

MAX_TEXT = 100_000  # characters
READERS = {
    ".json": documents.read,
    ".jsonl": documents.read,
    ".ndjson": documents.read,
    ".parquet": hub.read_parquet,
    ".xlsx": workbook.read,
    ".xlsm": workbook.read,
}
OTHER_FORMATS = (".xls", ".ods", ".numbers", ".zip", ".doc", ".docx", ".pdf", ".pkl", ".pickle")

RawRows = Iterator[tuple[str, Row]]  # Rows that are not yet tokenised, each with its place.


def source(config: DataConfig) -> Source | None:
    """None where `config.source` is neither a path nor shaped like a dataset's id."""
    name, path = config.source, Path(config.source).expanduser()

    def from_tables(tables: Callable[[Notes], Iterator[Table]]) -> Callable[[Notes], RawRows]:
        return lambda notes: (row for t in tables(notes) for row in labelled(t, config, notes))

    def build(title: str, identity: object, raw: Callable[[Notes], RawRows]) -> Source:
        return Source(title, title, identity, lambda notes: _tokenized(raw(notes), config, notes))

    if hub.is_saved(path):
        saved = [(str(f.relative_to(path)), git_blob_id(f)) for f in _saved_files(path)]
        return build(path.resolve().name, saved, from_tables(lambda n: hub.read_saved(path, n)))
    parts, left_out = find_parts(path)
    if parts:
        identity = [(suffix(p.path), p.split, p.style, git_blob_id(p.path)) for p in parts]
        title = path.absolute().name
        return build(title, identity, lambda notes: _read(parts, left_out, config, notes))
    if name.startswith("hf:") or _could_be_id(name, path):
        return build(name, name, from_tables(lambda notes: hub.read_id(name, notes)))
    if path.exists():
        raise DisentextError(f"{path} is not a regular file; save the data to one first")
    if path.suffix or len(path.parts) > 1:
        raise DisentextError(f"cannot read {path}: no such file or folder")
    return None


def _could_be_id(name: str, path: Path) -> bool:
    """A mistyped path should not be sent to the Hub."""
    local = path.parent.is_dir() or suffix(path) in (*TABLES, *OTHER_FORMATS, ".txt")
    return bool(hub.ID.fullmatch(name)) and not local


def _saved_files(folder: Path) -> list[Path]:
    return sorted([*folder.rglob("data-*.arrow"), *folder.rglob("dataset_info.json")])


def _read(parts: list[Part], left_out: list[Path], config: DataConfig, notes: Notes) -> RawRows:
    if left_out:
        names = ", ".join(path.name for path in left_out[:5])
        notes.remarks.append(f"left out {len(left_out)} file(s): {names}")
    for path, split, style in parts:
        if suffix(path) in OTHER_FORMATS:
            raise DisentextError(f"cannot read {path}: save its data as .xlsx or .csv")
        if style:
            style = label_of(style) or style
            for number, line in enumerate(read_lines(path), 1):
                yield f"{path}, line {number}", Row(split, style, line)
        else:
            for table in READERS.get(suffix(path), delimited.read)(path, config, notes):
                yield from labelled(table._replace(split=table.split or split), config, notes)


def _tokenized(rows: RawRows, config: DataConfig, notes: Notes) -> Iterator[Row]:
    tokenizer = Tokenizer()
    for where, (split, style, raw) in rows:
        if len(raw) > MAX_TEXT:
            raise DisentextError(
                f"{where}: the text has over {MAX_TEXT:,} characters; split it into sentences"
            )
        sentences = tokenizer.sentences(raw) if config.split_sentences else [raw]
        texts = [" ".join(tokens) for tokens in map(tokenizer.tokenize, sentences) if tokens]
        if not texts:
            notes.skip("no text", where)
        elif not style:
            notes.skip("no label", where)
        else:
            yield from (Row(split or "train", style, text) for text in texts)
