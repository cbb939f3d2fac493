"""The lines of a text file, in any encoding and with any line ending."""

import codecs
import gzip
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import regex

from disentext.errors import DisentextError
from disentext.files import reading

MAX_LINE = 1_000_000  # characters
PAUSE: Any = object()  # Among a pipe's lines: no more have come for now, so answer those that have.
EVIDENCE = 20  # Bytes beyond ASCII, below which a code page other than Windows-1252 is a guess.
_UNDECODED = re.compile("[\udc80-\udcff]")
# Words such as wasnÕt and caffи.
_GARBLED = regex.compile(
    r"\p{Ll}[\p{Lu}--\p{ASCII}]|[\x80-\x9f]|[a-z][\p{Cyrillic}\p{Greek}\p{Hebrew}\p{Arabic}\p{Thai}]",
    regex.V1,
)


def encoding_of(path: Path) -> str:
    """What chardet takes a whole file to be. A pipe can be read only once, so it is UTF-8."""
    import chardet

    with reading(path):
        data = _opened(path).read() if path.is_file() else b""
    eras = chardet.EncodingEra
    guess = chardet.detect(
        data,
        encoding_era=eras.MODERN_WEB | eras.LEGACY_ISO | eras.LEGACY_MAC,
        exclude_encodings=["iso8859-1", "iso8859-15", "utf-7", "hz"],  # Twins of likelier ones.
        compat_names=False,
        max_bytes=len(data) + 1,
    )["encoding"]
    if guess and guess.startswith("utf"):
        return guess
    if guess is None or data.isascii() or _has_utf8(data):
        return "utf-8"
    foreign = len(data) - len(data.translate(None, bytes(range(128, 256))))
    garbled = len(_GARBLED.findall(data.decode(guess, "replace")))
    if (guess != "cp1252" and foreign < EVIDENCE) or garbled > foreign / 50:
        raise DisentextError(
            f"{path} is not UTF-8, and a guess could garble it; name its encoding with "
            "--encoding, such as cp1252 for Western text from Windows, or save it as UTF-8"
        )
    return guess


def _has_utf8(data: bytes) -> bool:
    """Whether it has a byte-order mark, or a line or half its non-ASCII words in valid UTF-8.

    Fewer may be valid by chance.
    """
    lines = [
        line for line in data.decode(errors="surrogateescape").split("\n") if not line.isascii()
    ]
    words = [word for line in lines for word in line.split(" ") if not word.isascii()]
    valid_line = not all(map(_UNDECODED.search, lines))
    invalid = sum(bool(_UNDECODED.search(word)) for word in words)
    return data.startswith(codecs.BOM_UTF8) or valid_line or 0 < 2 * invalid <= len(words)


def read_lines(path: Path, encoding: str | None = None, limit: int = MAX_LINE) -> Iterator[str]:
    """Stream a file's lines, without their endings. Blank lines are kept."""
    lines = ended_lines(path, str(path), encoding or encoding_of(path), limit)
    return (line.rstrip("\r\n") for line in lines)


def ended_lines(file: Any, name: str, encoding: str, limit: int = MAX_LINE) -> Iterator[str]:
    """Stream the lines of a path or a binary stream, with their endings. Errors call it `name`.

    A line ends at LF, or at CR in a file that has no LF.
    """
    with reading(name), _opened(file) as stream:
        head = stream.peek().decode(encoding, "ignore")
        newline = "\r" if "\r" in head[:-1] and "\n" not in head else "\n"
        text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline)
        for number, line in enumerate(iter(lambda: text.readline(limit + 3), ""), 1):
            where = f"{name}, line {number}"
            if len(line.rstrip("\r\n")) > limit:
                raise DisentextError(f"{where}: over {limit:,} characters; break it up")
            if not line.isascii() and _UNDECODED.search(line):
                raise DisentextError(
                    f"{where}: not {encoding} text; mend it, or use --encoding to name another"
                )
            if line := line.removeprefix("\ufeff"):  # Files that were joined have marks within.
                yield line


def _opened(file: Any) -> io.BufferedReader:
    stream = io.BufferedReader(io.FileIO(file) if isinstance(file, Path) else file)
    zipped = stream.peek().startswith(b"\x1f\x8b")
    return io.BufferedReader(gzip.GzipFile(fileobj=stream)) if zipped else stream


def lines_of(text: str) -> list[str]:
    """A text's lines with their endings, by the rule of `ended_lines`."""
    return io.StringIO(text, newline="\n" if "\n" in text else "\r").readlines()
