"""`disentext table` and `disentext compare`: methods against each other."""

import argparse
from pathlib import Path
from typing import Any

from disentext.cli.evaluate import add_metrics, add_scoring, aside, scoring
from disentext.cli.flags import (
    FILES,
    add_corpus,
    add_data,
    add_json,
    add_methods,
    add_verb,
    add_wandb,
    data_flags,
    named_corpus,
    show,
)

SIDE = f"a folder of runs that differ in their seed, or several runs or checkpoints; or {FILES}"


def register(commands: Any) -> None:
    """Add the verbs `table` and `compare`."""
    parser = add_verb(commands, "table", _table, "make one table of any runs, with seeds grouped")
    parser.add_argument("paths", nargs="+", type=Path, metavar="RUN_OR_FOLDER")
    parser.add_argument("--baseline", metavar="NAME", help="test each row against this one")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="save text, Markdown, CSV, JSON, LaTeX and a figure"
    )
    parser.add_argument(
        "--columns", default="", metavar="A,B", help="keys of scores, as in acc,bertscore,probe"
    )
    add_metrics(parser)
    parser.add_argument("--title", default="", help="its caption, which may hold $mathematics$")
    parser.add_argument("--label", default="", help="for LaTeX, after tab: (default: transfer)")
    add_json(parser)
    add_wandb(parser)
    add_data(parser)
    add_methods(parser)

    parser = add_verb(commands, "compare", _compare, "test whether two systems' scores differ")
    add_corpus(parser)
    for flag in ("--first", "--second"):
        parser.add_argument(flag, nargs="+", type=Path, required=True, metavar="PATH", help=SIDE)
    add_scoring(parser)
    add_methods(parser)


def _table(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.runs_table import RunsTable, find_groups
    from disentext.experiments.training.tracking import log_table

    groups = find_groups(args.paths, args.method, data_flags(args))
    columns = list(dict.fromkeys(args.columns.replace(",", " ").split()))
    with aside():
        table = RunsTable(groups, args.baseline, columns, args.metrics, args.title, args.label)
    log_table(table.tables()[0], (args.out or Path()) / "table")
    if args.out:
        table.save(args.out)
    show(args, table.json(), table.tables())


def _compare(args: argparse.Namespace) -> None:
    from disentext.experiments.reports import runs_table
    from disentext.experiments.reports.evaluation_tables import comparison_table

    groups, sides = [], []
    for paths in args.first, args.second:
        if group := runs_table.seeds_of(paths, args.method, data_flags(args)):
            groups.append(group)
        sides.append(list(group.runs.values()) if group else [paths])
    corpus = runs_table.shared_corpus(groups) if groups else named_corpus(args)
    with aside():
        result = runs_table.compare(corpus, *sides, **scoring(args))
    show(args, result, [comparison_table(result)])
