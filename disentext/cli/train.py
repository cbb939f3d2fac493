"""`disentext train`."""

import argparse
import os
from pathlib import Path
from typing import Any

from disentext.cli.flags import CORPORA, add_data, add_overrides, add_verb, add_wandb, data_flags
from disentext.errors import DisentextError
from disentext.signals import requeueing

PROFILE_HELP = "smoke, cpu, gpu, plain or paper (default: gpu with a GPU, else cpu)"


def register(commands: Any) -> None:
    """Add the verb `train`."""
    parser = add_verb(
        commands,
        "train",
        run,
        "train a model, or resume one",
        "Train a model. The same command again resumes it, or says it is finished.",
    )
    parser.add_argument(
        "--method",
        help="a name or a .yaml preset (default: the one that suits the corpus)",
    )
    add_data(parser, CORPORA)
    parser.add_argument(
        "--examples",
        type=Path,
        metavar="PAIRS.csv",
        help="for prompt and idel-pretrained: a table of source, output and target",
    )
    parser.add_argument(
        "--describe",
        action="append",
        metavar="[STYLE=]HOW",
        help='for the same two: what a style is like, as in "polite" or "1=polite"; repeatable',
    )
    parser.add_argument("--profile", help=PROFILE_HELP)
    parser.add_argument("--seed", type=int, help="default: 0")
    parser.add_argument("--out", type=Path, help="default: runs/DATA/PROFILE/METHOD/seed-N")
    parser.add_argument("--devices", type=int, default=1, help="GPUs or CPU processes on each node")
    parser.add_argument("--nodes", type=int, default=1)
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings in YAML or JSON")
    add_overrides(parser)
    add_wandb(parser)


@requeueing()
def run(args: argparse.Namespace) -> None:
    """Check the settings, then train or resume the run, and print its folder."""
    from disentext.experiments.config import check
    from disentext.experiments.settings import merge, parse_overrides, read_yaml

    flags = {
        "method": args.method,
        "profile": args.profile,
        "seed": args.seed,
        "loss.describe": args.describe,
        "data": data_flags(args),
    }
    asked = merge(
        read_yaml(args.config) if args.config else {},
        {key: value for key, value in flags.items() if value is not None},
        parse_overrides(args.set),
    )
    check(asked)
    _train(args, asked)


def _train(args: argparse.Namespace, asked: dict[str, Any]) -> None:
    """Train with checked settings. It stands apart because its imports take seconds."""
    from pytorch_lightning.utilities import rank_zero_only

    from disentext.datamodules.rows import POLARITIES
    from disentext.experiments.choice import resolve_for_corpus
    from disentext.experiments.scoring.pairs import Pairs
    from disentext.experiments.training.fit import train

    if args.examples:
        asked.setdefault("loss.examples", Pairs.read(args.examples).rows())
    targets = {target.lower() for *_, target in asked.get("loss.examples", ())}
    if targets - {*POLARITIES} and not asked.get("data.source"):
        raise DisentextError(
            "these examples are not of Yelp's styles; name a corpus with --data, or use "
            "`disentext rewrite`, which needs none"
        )
    out = args.out or _agent_folder()
    config = resolve_for_corpus([asked], out)
    out = out or config.folder(Path("runs"))
    train(config, out, devices=args.devices, nodes=args.nodes)
    rank_zero_only(print)(out)


def _agent_folder() -> Path | None:
    """Under `wandb agent`, trials of one method and seed each need a folder of their own."""
    sweep, trial = os.environ.get("WANDB_SWEEP_ID"), os.environ.get("WANDB_RUN_ID")
    return Path("runs", "sweeps", sweep, trial) if sweep and trial else None
