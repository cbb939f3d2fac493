"""The `disentext` command.

Each module but `flags` has `register(commands)`, which adds its verbs and gives each a `run`
default. They import torch inside `run`, so that `--help` answers at once.
"""

import argparse
import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from disentext import __version__
from disentext.cli import compare, data, evaluate, infer, report, reproduce, share, sweep, train
from disentext.errors import DisentextError, log_to_stderr

DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO, errno.EBADF)


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the usage."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


def build_parser() -> argparse.ArgumentParser:
    """The parser of the command, with every verb."""
    parser = Parser(
        prog="disentext",
        description="Split sentences into style and content, and rewrite them in another style.",
    )
    parser.add_argument("--version", action="version", version=f"disentext {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for verbs in train, infer, share, evaluate, compare, reproduce, sweep, report, data:
        verbs.register(commands)
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    """The arguments of a command line, on which TEXT may come before or after options."""
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    # Before Python 3.12, argparse leaves over any TEXT that follows an option.
    end = rest.index("--") if "--" in rest else len(rest)
    options = [word for word in rest[:end] if word.startswith("-") and " " not in word]
    if rest and (options or not isinstance(getattr(args, "text", None), list)):
        parser.error(f"unrecognized arguments: {' '.join(options or rest)}")
    if rest:
        args.text += rest[:end] + rest[end + 1 :]
    return args


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status. An error that a user can mend is one line."""
    args = parse(argv)
    atexit.register(gc.freeze)  # Python's last sweep over torch's objects takes seconds.
    log_to_stderr()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # They would fill a log.
    try:
        for backbone in getattr(args, "backbone", None) or ():
            from disentext.experiments.methods import import_backbone

            import_backbone(backbone)
        status = args.run(args) or 0
        print(end="", flush=True)  # So that a full disk is reported like any other error.
        return status
    except DisentextError as error:
        print(f"disentext: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        _drop_output()
        return 141
    except OSError as error:
        if error.errno not in DISK_ERRORS:
            raise
        print(
            f"disentext: cannot write {error.filename or 'the output'}: {error.strerror}",
            file=sys.stderr,
        )
        _drop_output()
        return 1
    except KeyboardInterrupt:
        return 130


def _drop_output() -> None:
    """Python would otherwise try to write what is left again as it exits."""
    with suppress(io.UnsupportedOperation):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
