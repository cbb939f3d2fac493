"""The flags that several verbs share, and what each is read as."""

import argparse
import dataclasses
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from disentext.datamodules.config import DataConfig
from disentext.errors import DisentextError

CORPORA = "yelp (the default), amazon, personality, paradetox, cebab, toy, or a path"
FILES = "a file for each source style, in order, or one for the whole test set"
MODEL_HELP = "a run directory, a Lightning checkpoint, an exported folder, or hf:OWNER/NAME"
OWN_METHOD_HELP = "for a run of a method of your own, its preset file"


def add_verb(
    commands: Any, name: str, run: Any, summary: str, description: str = ""
) -> argparse.ArgumentParser:
    """Add a verb that calls `run` with the parsed arguments."""
    parser = commands.add_parser(name, help=summary, description=description or summary)
    parser.set_defaults(run=run)
    return parser


def add_model(parser: argparse.ArgumentParser) -> None:
    """Add RUN, with the `--method` that a run of the user's own method needs."""
    parser.add_argument("model", metavar="RUN", help=MODEL_HELP)
    parser.add_argument("--method", metavar="PRESET", help=OWN_METHOD_HELP)
    _add_backbone(parser)


def add_methods(parser: argparse.ArgumentParser) -> None:
    """Add a `--method` that can be repeated, for a verb that opens several runs."""
    parser.add_argument(
        "--method", action="append", default=[], metavar="PRESET", help=OWN_METHOD_HELP
    )
    _add_backbone(parser)


def _add_backbone(parser: argparse.ArgumentParser) -> None:
    about = "for a run on a backbone of your own, its class"
    parser.add_argument("--backbone", action="append", metavar="FILE.CLASS", help=about)


def add_json(parser: argparse.ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_data(
    parser: argparse.ArgumentParser,
    about: str = "the model's corpus, if it has moved or is not recorded",
) -> None:
    """Add `--data`, which `about` describes, and the flags that say how it is read."""
    parser.add_argument("--data", dest="source", metavar="DATA", help=about)
    add_reading(parser)


def add_test_set(parser: argparse.ArgumentParser) -> None:
    """Add the flags that choose a corpus's test set."""
    add = parser.add_argument
    add("--test-set", help="Yelp and Amazon: references (the default), or paper")
    add("--all-traits", action="store_true", default=None, help="personality: all 215 traits")
    add("--split-seed", type=int, help="chooses dev and test where they are missing")


def add_corpus(parser: argparse.ArgumentParser) -> None:
    """Add the flags that name a corpus, say how it is read, and choose its test set."""
    add_data(parser, CORPORA)
    add_test_set(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say how a user's own files are read. One that is not given is None."""
    add = parser.add_argument
    add("--text-column", help="where the sentences are, if that is not obvious")
    add("--label-column", help="where the styles are; several attributes as in sentiment,tense")
    add(
        "--graded",
        action=argparse.BooleanOptionalAction,
        help="take numbers as degrees on a scale, and not as classes (default: if there are many)",
    )
    add("--style-columns", metavar="A,B", help="those of a parallel corpus, if that is not obvious")
    add("--group-column", help="rows with the same value here stay on one side of a split")
    add(
        "--files",
        metavar="PATTERN",
        help='where a folder has its splits and styles, as in "{split}.{style}.txt"',
    )
    add("--language", help="of the text, such as de, if it is taken for another")
    add(
        "--split-sentences",
        action=argparse.BooleanOptionalAction,
        help="make each sentence of a row an example (the default)",
    )
    add("--encoding", help="of the files, such as cp1250, if it cannot be told")
    add("--separator", help="between a table's cells, such as ; or tab, if it is not found")
    add("--quote", choices=["double", "single", "none"], help="the quotes around a table's cells")
    add("--keep-case", action="store_const", const=True, help="learn capitals as part of the style")


def data_flags(args: argparse.Namespace) -> dict[str, Any]:
    """The fields of `DataConfig` that the command has flags for, and was given."""
    flags = {f.name: getattr(args, f.name, None) for f in dataclasses.fields(DataConfig)}
    return {name: value for name, value in flags.items() if value is not None}


def named_corpus(args: argparse.Namespace) -> Any:
    """The corpus that the flags of `add_corpus` name."""
    from disentext.datamodules.sources import load_corpus

    return load_corpus(DataConfig(**data_flags(args)))


def add_judges(parser: argparse.ArgumentParser, *, vectors: bool = True) -> None:
    """Add the flags that choose the judges, and `--json`."""
    parser.add_argument("--pretrained", action="store_true", help="add the pretrained judges")
    if vectors:
        parser.add_argument("--vectors", type=Path, metavar="FILE", help="GloVe vectors for CS")
        parser.add_argument(
            "--meaning",
            choices=("flipped", "kept"),
            help="what the style does to it, for quality (default: flipped only for sentiment)",
        )
    add_json(parser)


def judges(args: argparse.Namespace) -> dict[str, Any]:
    """The options of `build_evaluator` that the flags of `add_judges` give."""
    return {name: getattr(args, name) for name in ("pretrained", "vectors", "meaning")}


def show(args: argparse.Namespace, result: Any, tables: Iterable[Any]) -> None:
    """Print the result as JSON if `--json` asks for it, and otherwise its tables."""
    if args.json:
        print(json.dumps(result, indent=1))
    else:
        print("\n".join(table.text() for table in tables), end="")


def add_overrides(parser: argparse.ArgumentParser) -> None:
    """Add `--set KEY=VALUE ...`."""
    parser.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="change settings, as in train.epochs=5",
    )


def add_wandb(parser: argparse.ArgumentParser) -> None:
    """Add `--wandb`."""
    parser.add_argument(
        "--wandb",
        choices=("off", "offline", "online"),
        action=_Export,
        help="mirror to Weights & Biases (default: $DISENTEXT_WANDB, or off)",
    )


class _Export(argparse.Action):
    """Workers and Slurm jobs inherit the choice with the environment."""

    def __call__(self, parser: Any, namespace: Any, value: Any, option: Any = None) -> None:
        os.environ["DISENTEXT_WANDB"] = value


def add_launcher(parser: argparse.ArgumentParser) -> None:
    """Add the flags that say where and how many runs go at once."""
    parser.add_argument("--launcher", default="local", help="local (the default) or slurm")
    parser.add_argument("--workers", type=int, help="runs at once (default: as many as fit)")
    parser.add_argument(
        "--slurm",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="options of each Slurm job, as in partition=gpu time=240",
    )
    add_wandb(parser)


def named_launcher(args: argparse.Namespace) -> Any:
    """The `Launcher` that the flags of `add_launcher` describe."""
    from disentext.experiments.settings import parse_overrides

    if args.slurm and args.launcher != "slurm":
        raise DisentextError("--slurm has no effect without --launcher slurm")
    options = parse_overrides(args.slurm)
    if "time" in options:  # YAML would read 4:00:00 as the number 14,400.
        options["time"] = dict(pair.split("=", 1) for pair in args.slurm)["time"]

    from disentext.experiments.launch.launcher import Launcher  # It takes seconds.

    return Launcher(args.launcher, args.workers, options)
