"""`disentext table` and `disentext compare`: methods against each other."""

import argparse
from pathlib import Path
from typing import Any

from disentext.cli.evaluate import (
    FILES,
    add_data,
    add_judges,
    add_moved_data,
    add_verb,
    judges,
    moved_data,
    named_corpus,
    show,
)

SIDE = f"a folder of runs that differ in their seed, or several runs or checkpoints; or {FILES}"


def register(commands: Any) -> None:
    parser = add_verb(commands, "table", _table, "make one table of any runs, with seeds grouped")
    parser.add_argument("paths", nargs="+", type=Path, metavar="RUN_OR_FOLDER")
    parser.add_argument("--baseline", metavar="NAME", help="test each row against this one")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="save text, Markdown, CSV, JSON, LaTeX and a figure"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_moved_data(parser)
    _add_methods(parser)

    parser = add_verb(commands, "compare", _compare, "test whether two systems' scores differ")
    add_data(parser)
    for flag in ("--first", "--second"):
        parser.add_argument(flag, nargs="+", type=Path, required=True, metavar="PATH", help=SIDE)
    add_judges(parser)
    _add_methods(parser)


def _add_methods(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--method",
        action="append",
        default=[],
        metavar="PRESET",
        help="a preset of your own whose runs are not evaluated yet; repeat for several",
    )


def _table(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.runs_table import RunsTable
    from disentext.experiments.runs.groups import find_runs

    table = RunsTable(find_runs(args.paths, args.method, moved_data(args)), args.baseline)
    if args.out:
        table.save(args.out)
    show(args, table.json(), table.tables())


def _compare(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.evaluation_tables import comparison_table
    from disentext.experiments.scoring import between_runs

    sides = [
        (paths, between_runs.seeds_of(paths, args.method, moved_data(args)))
        for paths in (args.first, args.second)
    ]
    runs = [run for _, seeds in sides for run in seeds]
    corpus = between_runs.shared_corpus(runs) if runs else named_corpus(args)
    first, second = (
        [between_runs.outputs_file(run) for run in seeds] or [paths] for paths, seeds in sides
    )
    result = between_runs.compare(corpus, first, second, **judges(args))
    show(args, result, [comparison_table(result)])
