"""`disentext report` and `disentext workspace`: two ways to compare runs."""

import argparse
from pathlib import Path
from typing import Any

from disentext.cli.flags import add_data, add_methods, add_verb, data_flags
from disentext.files import require_replaceable


def register(commands: Any) -> None:
    """Add the verbs `report` and `workspace`."""
    parser = add_verb(
        commands,
        "report",
        _report,
        "compare runs on one HTML page",
        "Tables, curves, t-SNE plots and rewrites of all the runs under a directory.",
    )
    parser.add_argument("folder", type=Path, metavar="DIR", help="or one run or checkpoint")
    add_data(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: DIR/report.html")
    parser.add_argument("--top", type=int, default=8, help="runs to plot per corpus (default: 8)")
    parser.add_argument("--figures", type=Path, metavar="DIR", help="save the curves here too")
    add_methods(parser)

    parser = add_verb(
        commands,
        "workspace",
        _workspace,
        "save a view that compares runs in Weights & Biases",
        "Connects to W&B, saves a new view in a project, and prints its address.",
    )
    parser.add_argument("--entity", help="default: $WANDB_ENTITY, or your default team")
    parser.add_argument("--project", help="default: $WANDB_PROJECT, or disentext")


def _report(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.comparison import write_report

    alone = args.folder.is_file()
    out = args.out or (args.folder.with_suffix(".html") if alone else args.folder / "report.html")
    require_replaceable(out, "--out", b"<title>disentext", ".html")
    write_report(args.folder, out, args.top, args.method, args.figures, data_flags(args))
    print(out)


def _workspace(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.workspace import save_workspace

    print(save_workspace(args.entity, args.project))
