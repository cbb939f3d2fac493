"""Plain text as people save it: any common encoding, any line ending."""

import codecs
import gzip
import io
import re
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError

MAX_LINE = 1_000_000  # characters

_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # It starts like UTF-16's mark, so it comes first.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Fixed-width exports pad a value with NULs. Binary files have them throughout.
_BINARY = re.compile(r"[\x01-\x08\x0e-\x1a]|(?:\0[^\0]+){3}")
_INVISIBLE = re.compile(
    r"\x1b\[[\d;]*m|[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]"
)
_UNDECODED = re.compile("[\udc80-\udcff]")
# Western text has its accents among plain letters; Cyrillic, Greek or CJK code pages have runs.
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d]|[\xa1-\xff]{5}|(?:[\x82\x83][\x40-\xfc]){2}")


def read_lines(path: Path | str, limit: int = MAX_LINE) -> Iterator[str]:
    """Stream the lines of a file, or of standard input for `-`, without their endings.

    Reads UTF-8, UTF-16, UTF-32 and Windows-1252, gzipped or not. Blank lines are kept. A line
    ends at LF or CRLF, or at CR in a file that has no LF; form feeds, U+2028 and the like are text.
    """
    name = "standard input" if path == "-" else path
    number = 0
    try:
        with ExitStack() as stack:
            stream: Any = sys.stdin.buffer if path == "-" else Path(path).open("rb")  # noqa: SIM115
            if path != "-":
                stack.enter_context(stream)
            text = _decode(stream)
            stack.callback(text.detach)  # Closing it would close standard input.
            while line := text.readline(limit + 3):
                number += 1
                # A mark can open any line of files that were joined together.
                line = line.rstrip("\r\n").removeprefix("\ufeff")
                if len(line) > limit:
                    raise DisentextError(
                        f"{name}, line {number}: over {limit:,} characters; "
                        "put one sentence on each line"
                    )
                if "\0" in line:
                    if _BINARY.search(line):
                        raise DisentextError(f"{name}, line {number}: not text, but binary data")
                    line = line.replace("\0", "")
                if not line.isascii() and _UNDECODED.search(line):
                    line = _windows_1252(line, f"{name}, line {number}")
                yield line
    except UnicodeError as error:
        raise DisentextError(f"{name} is damaged after line {number}: {error}") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise DisentextError(f"cannot read {name}: {cause}") from error


def visible(text: str) -> str:
    """Text with its accents composed, and no control characters, colour codes or half emoji."""
    if text.isascii() and text.isprintable():
        return text
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _decode(stream: Any) -> io.TextIOWrapper:
    """Choose the encoding and the line ending from the first bytes, without consuming them."""
    if not hasattr(stream, "peek"):
        stream = io.BufferedReader(io.BytesIO(stream.read()))
    if stream.peek(2).startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    head = stream.peek(4096)
    encoding = next((name for mark, name in _MARKS.items() if head.startswith(mark)), "utf-8")
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if encoding == "utf-8" and max(even, odd) > max(len(head) // 16, 8 * min(even, odd)):
        encoding = "utf-16-le" if odd > even else "utf-16-be"
    start = head.decode(encoding, "ignore")
    newline = "\r" if "\r" in start[:-1] and "\n" not in start else "\n"
    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    return io.TextIOWrapper(stream, encoding, errors, newline)


def _windows_1252(line: str, where: str) -> str:
    raw = line.encode("utf-8", "surrogateescape")
    if _NOT_WESTERN.search(raw):
        raise DisentextError(f"{where}: neither UTF-8 nor Windows-1252; save the file as UTF-8")
    return raw.decode("cp1252")
