"""The `disentext` command.

Each module in `COMMANDS` has `register(commands)`, which adds its verbs and gives each a `run`
default. They import torch inside `run`, so that `--help` answers at once.
"""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from disentext import __version__
from disentext.errors import DisentextError

COMMANDS: tuple[str, ...] = (
    "train",
    "infer",
    "evaluate",
    "compare",
    "reproduce",
    "sweep",
    "report",
    "data",
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see `{self.prog} --help`)\n")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="disentext",
        description="Split sentences into style and content, and rewrite them in another style.",
    )
    parser.add_argument("--version", action="version", version=f"disentext {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        importlib.import_module(f"{__name__}.{name}").register(commands)
    return parser


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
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
    args = parse(argv)
    log = logging.getLogger("disentext")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        return args.run(args) or 0
    except DisentextError as error:
        print(f"disentext: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
