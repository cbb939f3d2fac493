"""`disentext report` and `disentext workspace`: two ways to compare runs."""

import argparse
from pathlib import Path
from typing import Any

from disentext.cli.evaluate import add_moved_data, moved_data
from disentext.cli.train import OWN_METHOD_HELP
from disentext.files import require_replaceable


def register(commands: Any) -> None:
    """Add the verbs `report` and `workspace`."""
    parser = commands.add_parser(
        "report",
        help="compare runs on one HTML page",
        description="Tables, curves, t-SNE plots and rewrites of all the runs under a directory.",
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="or one run or checkpoint")
    add_moved_data(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: DIR/report.html")
    parser.add_argument("--top", type=int, default=8, help="runs to plot per corpus (default: 8)")
    parser.add_argument("--figures", type=Path, metavar="DIR", help="save the curves here too")
    parser.add_argument(
        "--method", action="append", default=[], metavar="PRESET", help=OWN_METHOD_HELP
    )
    parser.set_defaults(run=_report)

    parser = commands.add_parser(
        "workspace",
        help="save a view that compares runs in Weights & Biases",
        description="Connects to W&B, saves a new view in a project, and prints its address.",
    )
    parser.add_argument("--entity", help="default: $WANDB_ENTITY, or your default team")
    parser.add_argument("--project", help="default: $WANDB_PROJECT, or disentext")
    parser.set_defaults(run=_workspace)


def _report(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.comparison import write_report

    alone = args.folder.is_file()
    out = args.out or (args.folder.with_suffix(".html") if alone else args.folder / "report.html")
    require_replaceable(out, "--out", b"<title>disentext", ".html")
    write_report(args.folder, out, args.top, args.method, args.figures, moved_data(args))
    print(out)


def _workspace(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.workspace import save_workspace

    print(save_workspace(args.entity, args.project))
