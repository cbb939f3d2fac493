"""Atomic writes, and a cache that parallel runs can share."""

import csv
import hashlib
import io
import json
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from platformdirs.unix import Unix

from disentext.errors import DisentextError

T = TypeVar("T")
FOLDERS = Unix("disentext")  # The same on macOS.
CHECKSUMS = "checksums.json"
UPDATE = ".update"  # A folder's new files wait here, once all of them are written.


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path` and rename: a reader sees the old file or the new one, never a part.

    A link is followed, and a pipe or a device is written to directly.
    """
    with writing(path):
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
        real = Path(os.path.realpath(path))
        partial = real.with_name(f".{real.name[:100]}.{uuid.uuid4().hex[:8]}.partial")
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(real)
        finally:
            partial.unlink(missing_ok=True)


def update_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Replace several files of a folder: all of them or, after a failure or a kill, none.

    Empty content deletes a file. One rename commits the update, and whoever opens the folder
    after a kill completes it with `complete_update`.
    """
    staged = folder / f"{UPDATE}.partial"
    shutil.rmtree(staged, ignore_errors=True)
    try:
        for name, content in contents.items():
            with atomic_write(staged / name) as file:
                file.write(content)
        with writing(folder):
            staged.replace(folder / UPDATE)
    finally:
        shutil.rmtree(staged, ignore_errors=True)
    complete_update(folder)


def complete_update(folder: Path) -> None:
    """Move the files that `update_together` has committed, if any, into their places."""
    if not (update := folder / UPDATE).is_dir() or update.is_symlink():
        return
    with writing(folder), suppress(FileNotFoundError):  # Another process is completing it.
        for file in sorted(update.iterdir()):
            if file.stat().st_size:
                file.replace(folder / file.name)
            else:
                (folder / file.name).unlink(missing_ok=True)
                file.unlink()
        update.rmdir()


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Report a failure to write to `path` in one line."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DisentextError(f"cannot write {path}: {cause_of(error)}") from error


@contextmanager
def reading(what: object, advice: str = "") -> Iterator[None]:
    """Report any failure to read `what` in one line, with `advice` on how to mend it.

    Damaged files fail in many ways, and the libraries that read them share no exception.
    """
    try:
        yield
    except DisentextError:
        raise
    except Exception as error:
        message = f"cannot read {what}: {cause_of(error)}"
        raise DisentextError(f"{message}; {advice}" if advice else message) from error


def cause_of(error: Exception) -> str:
    """What a library's error says, in one line."""
    first_line = str(error).strip().partition("\n")[0]
    return getattr(error, "strerror", None) or first_line or repr(error)


def require_apart(output: Any, name: str, *inputs: Any) -> None:
    """Refuse to write to a file that is being read. Each is a path, an open file or None."""

    def identity(file: Any) -> tuple[int, int] | None:
        with suppress(OSError, AttributeError):
            status = file.stat() if isinstance(file, Path) else os.fstat(file.fileno())
            return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
        return None

    if identity(output) and identity(output) in map(identity, inputs):
        raise DisentextError(f"{name} would overwrite a file that is read; choose another file")


def require_replaceable(output: Path, name: str, signature: bytes, suffix: str) -> None:
    """Refuse to write over another kind of file: one without our `suffix` or `signature`."""
    if output.is_file() and output.suffix != suffix:
        with suppress(OSError), output.open("rb") as file:
            if (start := file.read(1000)) and signature not in start:
                raise DisentextError(f"{name} would overwrite {output}, which is no {suffix} file")


def write_text(path: Path, text: str) -> None:
    """Write a UTF-8 file atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


def json_text(value: Any) -> str:
    """The content of a JSON file that people can read too."""
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    """Write a JSON file atomically."""
    write_text(path, json_text(value))


def write_csv(path: Path, rows: Iterable[Iterable[Any]], *, for_excel: bool = False) -> None:
    """Write a CSV file atomically, in which no text is a spreadsheet's formula.

    `for_excel` adds the byte-order mark by which Excel knows UTF-8.
    """
    text = io.StringIO()
    csv.writer(text).writerows([*map(inert, row)] for row in rows)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig" if for_excel else "utf-8"))


def write_columns(path: Path, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write a CSV file with a heading over each column."""
    write_csv(path, [list(columns), *zip(*columns.values(), strict=True)])


def inert(cell: Any) -> Any:
    """A cell, with an apostrophe before it if a spreadsheet would run it as a formula."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell


def read_json(path: Path) -> Any:
    """The value in a JSON file."""
    with reading(path):
        try:
            return json.loads(path.read_bytes())
        except ValueError as error:
            raise DisentextError(f"{path} is not valid JSON: {error}") from error


def format_of(record: Any, source: object, newest: int = 1) -> int:
    """The format of what was read from `source`. One that this version cannot read is refused."""
    if not isinstance(record, dict) or record.get("format") not in range(1, newest + 1):
        raise DisentextError(
            f"{source} is not in format {newest}; if a newer disentext wrote it, upgrade this one"
        )
    return record["format"]


def read_record(path: Path) -> dict[str, Any]:
    """The content of one of disentext's JSON files that have only ever had format 1."""
    format_of(record := read_json(path), path)
    return record


def digest(*parts: Any) -> str:
    """A short, stable name for some JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def cache_dir() -> Path:
    """Where anything that can be built again is kept: `DISENTEXT_CACHE`, or the user's cache."""
    return Path(os.environ.get("DISENTEXT_CACHE") or FOLDERS.user_cache_dir).expanduser()


def cached(kind: str, key: str, build: Callable[[Path], None], load: Callable[[Path], T]) -> T:
    """`load(folder)`, after `build(folder)` has filled it once, however many processes ask.

    An entry that has changed since, or that another library version cannot load, is built
    again. `key` must cover everything that the contents depend on.
    """
    from filelock import FileLock

    folder = cache_dir() / kind / key

    def intact() -> T:
        for name, expected in read_json(folder / CHECKSUMS).items():
            if checksum(folder / name) != expected:
                raise ValueError(f"{folder} is damaged")
        return load(folder)

    with suppress(Exception):  # Without the lock, which a read-only cache cannot give.
        return intact()
    partial = folder.with_name(f"{key}.partial")
    with using_cache():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f"{key}.lock")):
            with suppress(Exception):
                return intact()
            for stale in folder, partial:
                shutil.rmtree(stale, ignore_errors=True)
            try:
                partial.mkdir()
                build(partial)
                files = filter(Path.is_file, partial.iterdir())
                write_json(partial / CHECKSUMS, {file.name: checksum(file) for file in files})
                partial.replace(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            return load(folder)


@contextmanager
def using_cache(also: type[Exception] = OSError) -> Iterator[None]:
    """Report in one line that the cache cannot be used, after an OSError or an `also`."""
    try:
        yield
    except (OSError, also) as error:
        raise DisentextError(
            f"cannot use the cache {cache_dir()} ({cause_of(error)}); make room, or set "
            "DISENTEXT_CACHE"
        ) from error


def checksum(path: Path, algorithm: Any = "sha256") -> str:
    """The hash of a file's content. `algorithm` is as for `hashlib.file_digest`."""
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
