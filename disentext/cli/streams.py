"""The input of a command that works as a filter."""

import argparse
import io
import queue
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from disentext.datamodules.text.lines import PAUSE, encoding_of, ended_lines
from disentext.errors import DisentextError

LULL = 0.05  # Seconds without a new line, after which the lines so far are answered.
READ_AHEAD = 4096  # Lines.


def input_of(args: argparse.Namespace) -> Any:
    """The file or stream that the lines come from, or None if they are arguments."""
    if args.text and args.input:
        raise DisentextError("give TEXT or --input, not both")
    return None if args.text else sys.stdin if args.input in (None, "-") else Path(args.input)


def input_lines(args: argparse.Namespace) -> Iterator[str]:
    """Each line with its ending. Those of a pipe or a terminal come with pauses between them."""
    source = input_of(args)
    if source is None:
        return (f"{text}\n" for text in args.text)
    if isinstance(source, Path):
        lines = ended_lines(source, str(source), args.encoding or encoding_of(source))
        return lines if source.is_file() else _with_pauses(lines)
    name, encoding = "standard input", args.encoding or "utf-8"
    if source.seekable():
        return ended_lines(source.buffer, name, encoding)
    # A stream of its own: at exit, Python closes that of stdin, and cannot while a thread reads it.
    return _with_pauses(ended_lines(io.FileIO(source.fileno(), closefd=False), name, encoding))


def _with_pauses(lines: Iterator[str]) -> Iterator[str]:
    arrived: queue.Queue[Any] = queue.Queue(READ_AHEAD)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            line = arrived.get(timeout=LULL)
        except queue.Empty:
            yield PAUSE
            line = arrived.get()
        if line is None:
            return
        if isinstance(line, Exception):
            raise line
        yield line
