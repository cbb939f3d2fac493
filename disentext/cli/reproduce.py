"""`disentext reproduce` and `disentext prepare`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disentext.cli.sweep import LAUNCHED_PROFILE_HELP, add_launcher, slurm_options
from disentext.cli.train import add_overrides
from disentext.errors import DisentextError, unknown
from disentext.signals import requeueing

if TYPE_CHECKING:
    from disentext.experiments.papers.reproduce import Wanted
    from disentext.experiments.papers.results import Results


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "reproduce",
        help="train, score and print a table of the papers",
        description="Finished runs are skipped and broken ones resumed. Tables share their runs.",
    )
    _add_table(parser, LAUNCHED_PROFILE_HELP)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="default: runs")
    parser.add_argument("--results", type=Path, help="for the tables (default: RUNS/results)")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--no-train", action="store_true", help="only show the results there are")
    only.add_argument("--dry-run", action="store_true", help="only say what would be run, and how")
    add_launcher(parser)
    parser.set_defaults(run=reproduce)

    parser = commands.add_parser(
        "prepare",
        help="fetch and build all that a table's jobs will need",
        description="Run this where there is a network. The jobs then need none.",
    )
    _add_table(parser, "smoke, cpu, gpu (the default), plain or paper")
    parser.add_argument("--pretrained", action="store_true", help="fetch the pretrained judges too")
    parser.add_argument("--judge", metavar="MODEL", help="and this model, for `score --judge`")
    parser.set_defaults(run=prepare, no_train=False, dry_run=False)


def _add_table(parser: argparse.ArgumentParser, profile_help: str) -> None:
    parser.add_argument("table", metavar="TABLE", help="table1, another table or figure, or all")
    parser.add_argument("--profile", help=profile_help)
    parser.add_argument("--data", nargs="+", help="these corpora, in place of the paper's")
    parser.add_argument("--methods", nargs="+", help="only these; a preset of your own adds a row")
    add_overrides(parser)


def _tables(args: argparse.Namespace) -> "tuple[Wanted, Wanted, list[str]]":
    """Each table with each of its corpora: whole, and with only the rows to train.

    Then the methods that were asked for, and cannot be trained here.
    """
    from disentext.experiments.papers.reproduce import outside_rows, untrainable
    from disentext.experiments.papers.tables import COMPANIONS, ON_REQUEST, TABLES

    if args.table not in (*TABLES, "all"):
        raise unknown("table", args.table, [*TABLES, "all"])
    every = [name for name in TABLES if name not in ON_REQUEST]
    names = every if args.table == "all" else [args.table, *COMPANIONS.get(args.table, ())]
    specs = [TABLES[name] for name in names]
    outside = outside_rows(args.methods or ())
    specs = [spec.with_rows(outside) for spec in specs]
    present = sorted({row.method for spec in specs for row in spec.rows.values()})
    for method in set(args.methods or ()) - set(present):
        raise unknown(f"method of {args.table}", method, present)
    whole = [(spec, data) for spec in specs for data in args.data or spec.corpora]
    left_out = [] if args.methods or args.no_train or args.dry_run else untrainable(present)
    methods = set(args.methods or present) - set(left_out)
    return whole, [(spec.only(methods), data) for spec, data in whole], left_out


def _require_all(left_out: list[str]) -> None:
    if left_out:
        raise DisentextError(f"{' and '.join(left_out)} had to be left out, for the reason above")


def _results(args: argparse.Namespace, root: Path, profile: str, seeds: list[int]) -> "Results":
    from disentext.experiments.papers.results import Results
    from disentext.experiments.settings import parse_overrides

    return Results(root, profile, tuple(dict.fromkeys(seeds)), parse_overrides(args.set))


@requeueing()
def reproduce(args: argparse.Namespace) -> None:
    from disentext.experiments.launch.launcher import check_launcher, launched_profile
    from disentext.experiments.papers.reproduce import (
        begun_profile,
        forecast,
        publish,
        train_missing,
    )

    whole, rows, left_out = _tables(args)
    check_launcher(args.launcher, args.workers)
    profile = args.profile or launched_profile(args.launcher)
    results = _results(args, args.results or args.runs / "results", profile, args.seeds)
    if not args.profile:
        anywhere = args.launcher == "slurm" or args.no_train
        results.profile = begun_profile(whole, results, args.runs, anywhere)
    launch = rows, results, args.runs, args.launcher, args.workers, slurm_options(args)
    if args.dry_run:
        print(forecast(*launch).text(), end="")
        return
    if not args.no_train:
        train_missing(*launch)
    publish(whole, results)
    if results.failed:
        raise DisentextError(f"{len(results.failed)} of the runs failed; their cells are marked")
    _require_all(left_out)


def prepare(args: argparse.Namespace) -> None:
    from disentext import hub
    from disentext.datamodules.download import data_dir
    from disentext.experiments.papers.reproduce import prepare_tables
    from disentext.files import cache_dir

    results = _results(args, Path(), args.profile or "gpu", [0])
    _, rows, left_out = _tables(args)
    prepare_tables(rows, results, args.pretrained)
    if args.judge:
        hub.folder(args.judge)
    _require_all(left_out)
    print(
        f"{args.table} is prepared for the {results.profile} profile. Its jobs must be able to "
        f"read {data_dir()} and to write to {cache_dir()}"
    )
