"""`disentext transfer`, `rewrite`, `generate` and `encode`, which work as filters."""

import argparse
import io
import json
import queue
import shutil
import sys
import tempfile
import threading
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import zip_longest
from pathlib import Path
from typing import Any

from disentext.api import load, rewriter
from disentext.backbone.config import STRATEGIES
from disentext.cli.flags import add_model, add_verb
from disentext.datamodules.text.lines import PAUSE, encoding_of, ended_lines, lines_of, read_lines
from disentext.errors import DisentextError
from disentext.files import atomic_write, require_apart, require_replaceable

STYLE_HELP = "a style, a degree, or an attribute's value as in tense=past; repeatable"
LULL = 0.05  # Seconds without a new line, after which the lines so far are answered.
SOME_FAILED = 3  # The exit status when every line is written, and some have failed.
READ_AHEAD = 4096  # Lines.


def register(commands: Any) -> None:
    """Add the four verbs to the command's parser."""
    parser = _add_filter(commands, "transfer", "rewrite text in another style", transfer)
    _add_input(parser)
    parser.add_argument("--to", action="append", metavar="STYLE", help=STYLE_HELP)
    _add_like(parser)
    parser.add_argument(
        "--strength",
        type=_strength,
        help="0 keeps the style, 1 reaches the target; or as in tense=1,sentiment=2 (default: as "
        "chosen on dev)",
    )
    _add_outcome(parser)
    _add_decoding(parser)

    summary = "rewrite text by examples or a description, with no corpus and no run"
    parser = add_verb(commands, "rewrite", rewrite, summary)
    _add_input(parser)
    add = parser.add_argument
    add("--examples", type=Path, metavar="PAIRS.csv", help="a table of source, output and target")
    add("--to", metavar="STYLE", help="one of the examples' targets, if they have several")
    add("--describe", metavar="HOW", help='as in "without jargon", or "politely"')
    _add_like(parser)
    add("--seed", type=int, help="makes a served writer's drafts repeatable")
    _add_set(parser)
    _add_outcome(parser)

    parser = _add_filter(commands, "generate", "write new sentences in a style", generate)
    parser.add_argument("--style", action="append", required=True, help=STYLE_HELP)
    parser.add_argument("-n", type=int, default=10, help="how many (default: 10)")
    _add_decoding(parser)

    parser = _add_filter(commands, "encode", "save each line's style and content codes", encode)
    _add_input(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.npz")


def _add_filter(commands: Any, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    """Add a verb that uses a trained model."""
    parser = add_verb(commands, name, run, summary)
    add_model(parser)
    _add_set(parser)
    parser.add_argument("--tokenized", action="store_true", help="text is in the benchmark's form")
    return parser


def _add_set(parser: argparse.ArgumentParser) -> None:
    told = "change a setting that only rewriting uses; repeat for several"
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help=told)


def _add_like(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--like", action="append", default=[], metavar="TEXT", help="write like it; repeatable")
    add("--like-file", type=Path, metavar="FILE", help="write like these texts, one a line")


def _like(args: argparse.Namespace) -> list[str]:
    """The texts of `--like` and of `--like-file`."""
    lines = [line for line in read_lines(args.like_file) if line.strip()] if args.like_file else []
    if args.like_file and not lines:
        raise DisentextError(f"{args.like_file} has no text to write like")
    return args.like + lines


def _add_outcome(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--keep", action="append", default=[], metavar="TERM", help="never change it; repeatable")
    add("--json", action="store_true", help="print each line with its status, and why it failed")
    told = "what the style does to it (default: found from the style's name and examples)"
    add("--meaning", choices=("kept", "flipped"), help=told)


def _add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", nargs="*", metavar="TEXT", help="default: standard input")
    parser.add_argument("--input", metavar="FILE", help="one text a line; - is standard input")
    parser.add_argument("--encoding", help="of the input (default: found; UTF-8 for a pipe)")


def _add_decoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--decoding", choices=STRATEGIES, default="greedy")
    parser.add_argument("--beam-size", type=int, default=5)
    parser.add_argument("--temperature", type=float, default=1.0)
    parser.add_argument("--seed", type=int, help="makes random choices repeatable")


def _strength(text: str) -> float | dict[str, float]:
    try:
        if "=" not in text:
            return float(text)
        return {name: float(value) for name, value in (pair.split("=") for pair in text.split(","))}
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or as in tense=1.5") from None


def _load(args: argparse.Namespace) -> Any:
    from disentext.experiments.settings import parse_overrides

    return load(args.model, method=args.method, settings=parse_overrides(args.set))


def _options(args: argparse.Namespace) -> dict[str, Any]:
    names = "tokenized", "decoding", "beam_size", "temperature", "seed"
    return {name: getattr(args, name) for name in names}


def transfer(args: argparse.Namespace) -> int:
    """Print each line as a trained model rewrites it."""
    require_apart(sys.stdout, "standard output", input_of(args))
    options = {"like": _like(args) or None, "strength": args.strength, **_options(args)}
    return _print_rewrites(_load(args), args, to=args.to, **options)


def rewrite(args: argparse.Namespace) -> int:
    """Print each line as a writer rewrites it, by examples or by a description."""
    from disentext.experiments.settings import parse_overrides

    require_apart(sys.stdout, "standard output", input_of(args))
    style = {"examples": args.examples, "to": args.to, "describe": args.describe}
    model = rewriter(**style, like=_like(args), settings=parse_overrides(args.set))
    return _print_rewrites(model, args, to=model.styles[-1], seed=args.seed)


def _print_rewrites(model: Any, args: argparse.Namespace, **options: Any) -> int:
    """Print a line for each line, and give the exit status."""
    if args.json and options.get("tokenized"):
        raise DisentextError("tokenised text gets the model's bare output, and no status")
    texts = input_lines(args)
    if not (args.text or options.get("tokenized")):
        texts = _passages(texts)
    failed, count = list[int](), 0
    for passage in model.outcomes(texts, keep=args.keep, meaning=args.meaning, **options):
        sources = [passage.source] if args.text else lines_of(passage.source) or [""]
        rewrite = passage.source if args.json and passage.reason else passage.rewrite
        if args.json:
            rewrites = [rewrite] if len(sources) == 1 else lines_of(rewrite)
            failures = [{"part": part, "reason": reason} for part, reason in passage.failures]
            for pair in zip_longest(sources, rewrites, fillvalue=""):
                line = passage._make([*(text.rstrip("\r\n") for text in pair), *passage[2:]])
                print(json.dumps(line._asdict() | {"failures": failures}, ensure_ascii=False))
        else:
            print(rewrite, end="" if rewrite.endswith(("\n", "\r")) else "\n")
        sys.stdout.flush()
        if passage.reason:
            failed += range(count + 1, count + 1 + len(sources))
        count += len(sources)
    if failed:
        numbers = ", ".join(map(str, failed))
        print(f"{len(failed)} of {count} line(s) failed: {numbers}", file=sys.stderr)
    return SOME_FAILED if failed else 0


def _passages(lines: Iterator[str]) -> Iterator[str]:
    """The lines, of which those that belong together are joined."""
    from disentext.datamodules.text.markup import passages
    from disentext.inference.reading import chunked

    held: list[str] = []  # From a fence of code that is still open.
    for chunk in chunked(lines, lambda _, line: line):
        chunk = held + chunk
        fences = [place for place, line in enumerate(chunk) if line.lstrip().startswith("```")]
        end = fences[-1] if len(fences) % 2 and len(held) < READ_AHEAD else len(chunk)
        held = chunk[end:]
        yield from passages(chunk[:end])
        yield PAUSE
    yield from passages(held)


def generate(args: argparse.Namespace) -> None:
    """Print new sentences in a style."""
    for sentence in _load(args).generate(args.style, args.n, **_options(args)):
        print(sentence)


def encode(args: argparse.Namespace) -> None:
    """Save each line's codes. The rows wait in temporary files until their number is known."""
    from numpy.lib.format import write_array_header_1_0

    require_apart(args.out, "--out", input_of(args))
    require_replaceable(args.out, "--out", b"style.npy", ".npz")
    lines, model, rows = input_lines(args), _load(args), 0

    def arrays(codes: Any) -> dict[str, Any]:
        parts = model.parts if len(model.parts) > 1 else {}
        return codes._asdict() | {f"style_{n}": codes.style[:, part] for n, part in parts.items()}

    empty = arrays(model.encode([]))
    with atomic_write(args.out) as out, ExitStack() as stack:
        spools = [stack.enter_context(tempfile.TemporaryFile()) for _ in empty]
        for codes in model.encode_stream(lines, tokenized=args.tokenized):
            rows += len(codes.style)
            for spool, array in zip(spools, arrays(codes).values(), strict=True):
                spool.write(array.astype("<f4").tobytes())
        archive = stack.enter_context(zipfile.ZipFile(out, "w"))
        for spool, (name, array) in zip(spools, empty.items(), strict=True):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": "<f4", "fortran_order": False, "shape": (rows, array.shape[1])}
                write_array_header_1_0(member, header)
                spool.seek(0)
                shutil.copyfileobj(spool, member)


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
