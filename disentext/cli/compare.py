"""`disentext table` and `disentext compare`: methods against each other."""

import argparse
from pathlib import Path
from typing import Any

from disentext.cli.flags import (
    FILES,
    add_corpus,
    add_data,
    add_json,
    add_judges,
    add_methods,
    add_verb,
    data_flags,
    judges,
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
    add_json(parser)
    add_data(parser)
    add_methods(parser)

    parser = add_verb(commands, "compare", _compare, "test whether two systems' scores differ")
    add_corpus(parser)
    for flag in ("--first", "--second"):
        parser.add_argument(flag, nargs="+", type=Path, required=True, metavar="PATH", help=SIDE)
    add_judges(parser)
    add_methods(parser)


def _table(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.runs_table import RunsTable, find_groups

    table = RunsTable(find_groups(args.paths, args.method, data_flags(args)), args.baseline)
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
        sides.append(list(map(runs_table.outputs_file, group.runs.values())) if group else [paths])
    corpus = runs_table.shared_corpus(groups) if groups else named_corpus(args)
    result = runs_table.compare(corpus, sides, **judges(args))
    show(args, result, [comparison_table(result)])
