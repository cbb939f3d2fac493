"""`disentext reproduce` and `disentext prepare`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disentext.cli.sweep import add_launcher, slurm_options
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
    _add_table(parser)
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
    _add_table(parser)
    parser.add_argument("--pretrained", action="store_true", help="fetch the pretrained judges too")
    parser.add_argument("--judge", metavar="MODEL", help="and this model, for `score --judge`")
    parser.set_defaults(run=prepare, no_train=False, dry_run=False)


def _add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="table1, another table or figure, or all")
    parser.add_argument(
        "--profile",
        help="plain, the default for the papers' tables; cpu or gpu, with our aids; smoke or paper",
    )
    parser.add_argument("--data", nargs="+", help="these corpora, in place of the paper's")
    parser.add_argument("--methods", nargs="+", help="only these; a preset of your own adds a row")
    add_overrides(parser)


def _tables(
    args: argparse.Namespace, machines_profile: str
) -> "tuple[dict[str, Wanted], set[str], list[str]]":
    """Each table with each of its corpora, by the profile that it is to be made at.

    Then the methods to train, and those that were asked for but cannot be trained here.
    """
    from disentext.experiments.config import check
    from disentext.experiments.methods import preset
    from disentext.experiments.papers.reproduce import outside_rows, untrainable
    from disentext.experiments.papers.tables import COMPANIONS, ON_REQUEST, OUR_OWN, TABLES
    from disentext.experiments.settings import parse_overrides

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
    rows, settings = list(map(preset, args.methods or present)), parse_overrides(args.set)
    for key, value in settings.items():  # Each goes to the rows that use it.
        if not any(row.uses(key, settings) for row in rows):
            check({key: value}, rows[0])
    tables: dict[str, Wanted] = {}
    for spec in specs:
        profile = args.profile or (machines_profile if spec.name in OUR_OWN else "plain")
        tables.setdefault(profile, []).extend((spec, data) for data in args.data or spec.corpora)
    left_out = [] if args.methods or args.no_train or args.dry_run else untrainable(present)
    return tables, set(args.methods or present) - set(left_out), left_out


def _rows_of(methods: set[str], tables: "Wanted") -> "Wanted":
    return [(table.only(methods), data) for table, data in tables]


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

    check_launcher(args.launcher, args.workers)
    by_profile, methods, left_out = _tables(args, args.profile or launched_profile(args.launcher))
    failed = 0
    for profile, tables in by_profile.items():
        results = _results(args, args.results or args.runs / "results", profile, args.seeds)
        if not args.profile:
            results.profile = begun_profile(tables, results, args.runs)
        rows = _rows_of(methods, tables)
        launch = rows, results, args.runs, args.launcher, args.workers, slurm_options(args)
        if args.dry_run:
            print(forecast(*launch).text(), end="")
            continue
        if not args.no_train:
            train_missing(*launch)
        publish(tables, results)
        failed += len(results.failed)
    if failed:
        raise DisentextError(f"{failed} of the runs failed; their cells are marked")
    _require_all(left_out)


def prepare(args: argparse.Namespace) -> None:
    from disentext import hub
    from disentext.datamodules.download import data_dir
    from disentext.experiments.papers.reproduce import prepare_tables
    from disentext.files import cache_dir

    by_profile, methods, left_out = _tables(args, "gpu")
    for profile, tables in by_profile.items():
        results = _results(args, Path(), profile, [0])
        prepare_tables(_rows_of(methods, tables), results, args.pretrained)
    if args.judge:
        hub.folder(args.judge)
    _require_all(left_out)
    print(
        f"{args.table} is prepared for the {' and '.join(by_profile)} profile. Its jobs must be "
        f"able to read {data_dir()} and to write to {cache_dir()}"
    )
