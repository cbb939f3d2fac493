"""Which files a path stands for, and what their names say about split and style."""

import glob
import re
from pathlib import Path
from typing import NamedTuple

from disentext.datamodules.rows import split_named
from disentext.errors import DisentextError

TABLES = (".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm")
_NOT_DATA = re.compile(r"[.~]|__macosx|readme|licen[cs]e|copying|thumbs\.db|desktop\.ini", re.I)
_CONVENTION = re.compile(r"(.+\.)?(train|dev|val|valid|test)\.([^.]+)", re.I)


class Part(NamedTuple):
    path: Path
    split: str = ""  # Empty where the name does not say.
    style: str = ""  # Empty for a table, which has its own labels.


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_parts(path: Path) -> tuple[list[Part], list[Path]]:
    """The files to read and those left out, for a file, a folder or `name` in `name.train.0`."""
    if path.is_file():
        return [Part(path)], []
    if not path.is_dir():
        files = sorted(path.parent.glob(f"{glob.escape(path.name)}.*"))
        return _by_convention(files, path.parent), []
    files = sorted(
        file
        for pattern in ("*", "*/*", "*/*/*")
        for file in path.glob(pattern)
        if file.is_file() and not any(map(_NOT_DATA.match, file.relative_to(path).parts))
    )
    parts = _by_convention([file for file in files if file.parent == path], path)
    parts = parts or _by_name(files, path)
    return parts, sorted(set(files) - {part.path for part in parts})


def _by_convention(files: list[Path], folder: Path) -> list[Part]:
    """`sentiment.train.0`, `train.pos.txt` and the like."""
    parts, prefixes = [], set()
    for file in files:
        named = _CONVENTION.fullmatch(re.sub(r"(?i)(\.txt)?(\.gz)?$", "", file.name))
        if named and suffix(file) not in TABLES:
            prefixes.add(named[1] or "")
            parts.append(Part(file, split_named(named[2]), named[3]))
    if len(prefixes) > 1:
        choices = " or ".join(str(folder / name.rstrip(".")) for name in sorted(prefixes) if name)
        raise DisentextError(f"{folder} holds several corpora; choose {choices}")
    return parts


def _by_name(files: list[Path], folder: Path) -> list[Part]:
    """Tables, or else a text file or a folder of them for each style."""
    tables, texts = [], []
    for file in files:
        *folders, name = file.relative_to(folder).parts
        stem = re.sub(r"(?i)(\.txt)?(\.gz)?$", "", name)
        words = re.split(r"[._ -]", stem)
        split = next(filter(None, map(split_named, [*folders, *words])), "")
        if suffix(file) in TABLES:
            tables.append(Part(file, split))
        elif suffix(file) in (".txt", "", ".pos", ".neg"):
            styles = [name for name in folders if not split_named(name)]
            rest = "-".join(word for word in words if not split_named(word)) if split else stem
            rest = words[-1] if suffix(file) in (".pos", ".neg") else rest
            texts.append(Part(file, split, styles[0] if styles else rest))
    styles = sorted({part.style for part in texts})
    if tables and len(styles) > 1:
        raise DisentextError(
            f"{folder} has both tables ({tables[0].path.name}) and text files "
            f"({texts[0].path.name}); name one table, or keep one kind in the folder"
        )
    if not (tables or texts):
        raise DisentextError(
            f"{folder} has no data; it needs a .txt file for each style, or {', '.join(TABLES)}"
        )
    return tables or texts
