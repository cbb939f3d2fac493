"""Atomic writes, and a cache that parallel runs can share."""

import csv
import hashlib
import io
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from disentext.errors import DisentextError

T = TypeVar("T")


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path` and rename: a reader sees the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise DisentextError(f"cannot write {path}: {error.strerror or error}") from error


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def write_csv(path: Path, rows: Iterable[Iterable[Any]], *, for_excel: bool = False) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it.

    `for_excel` adds the mark by which Excel knows UTF-8.
    """
    text = io.StringIO()
    csv.writer(text).writerows([*map(inert, row)] for row in rows)
    write_text(path, "\ufeff" * for_excel + text.getvalue())


def write_columns(path: Path, columns: Mapping[str, Iterable[Any]]) -> None:
    """A CSV file with a heading over each column."""
    write_csv(path, [list(columns), *zip(*columns.values(), strict=True)])


def inert(cell: Any) -> Any:
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise DisentextError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise DisentextError(f"{path} is not valid JSON: {error}") from error


def require_format(record: Any, source: object, expected: int = 1) -> Any:
    """`record`, if it is a mapping in the format that this version reads. `source` names it."""
    if not isinstance(record, dict) or record.get("format") != expected:
        raise DisentextError(
            f"{source} is not in format {expected}; if a newer disentext wrote it, upgrade this one"
        )
    return record


def read_record(path: Path, expected: int = 1) -> dict[str, Any]:
    """A JSON file that disentext has stored."""
    return require_format(read_json(path), path, expected)


def digest(*parts: Any) -> str:
    """A short, stable name for some JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def cache_dir() -> Path:
    """Where anything that can be built again is kept: `DISENTEXT_CACHE`, or the user's cache."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "disentext"
    return Path(os.environ.get("DISENTEXT_CACHE") or default).expanduser()


def cached(kind: str, key: str, build: Callable[[Path], None], load: Callable[[Path], T]) -> T:
    """`load(folder)`, after `build(folder)` has filled it once, however many processes ask.

    An entry that fails to load, because it is damaged or from another library version, is
    built again. `key` must cover everything that the contents depend on.
    """
    from filelock import FileLock

    folder = cache_dir() / kind / key
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DisentextError(
            f"cannot use the cache {cache_dir()}: {error.strerror}; set DISENTEXT_CACHE"
        ) from error
    with FileLock(folder.with_name(f"{key}.lock")):
        if folder.exists():
            try:
                return load(folder)
            except Exception:
                shutil.rmtree(folder)
        partial = folder.with_name(f"{key}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            build(partial)
            partial.replace(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        return load(folder)
