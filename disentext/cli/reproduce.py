"""`disentext reproduce` and `disentext prepare`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disentext.cli.flags import add_launcher, add_overrides, add_verb, named_launcher
from disentext.errors import DisentextError, unknown
from disentext.files import cache_dir
from disentext.signals import requeueing

if TYPE_CHECKING:
    from disentext.experiments.papers.reproduce import Reproduction


def register(commands: Any) -> None:
    """Add the verbs `reproduce` and `prepare`."""
    parser = add_verb(
        commands,
        "reproduce",
        _reproduce,
        "train, score and print a table of the papers",
        "Finished runs are skipped and broken ones resumed. Tables share their runs.",
    )
    _add_table(parser)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="default: runs")
    parser.add_argument("--results", type=Path, help="for the tables (default: RUNS/results)")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--no-train", action="store_true", help="only show the results there are")
    only.add_argument("--dry-run", action="store_true", help="only say what would be run, and how")
    add_launcher(parser)

    parser = add_verb(
        commands,
        "prepare",
        _prepare,
        "fetch and build all that a table's jobs will need",
        "Run this where there is a network. The jobs then need none.",
    )
    _add_table(parser)
    parser.add_argument("--pretrained", action="store_true", help="fetch the pretrained judges too")
    parser.add_argument("--judge", metavar="MODEL", help="and this model, for `score --judge`")
    parser.set_defaults(seeds=[0], runs=Path(), results=None)


def _add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="table1, another table or figure, or all")
    parser.add_argument(
        "--profile",
        help="plain, the default for the papers' tables; cpu or gpu, with our aids; smoke or paper",
    )
    parser.add_argument("--data", nargs="+", help="these corpora, in place of the paper's")
    parser.add_argument(
        "--methods", nargs="+", default=[], help="only these; a preset of your own adds a row"
    )
    add_overrides(parser)


def _plan(
    args: argparse.Namespace, machines_profile: str, *, trains: bool
) -> "tuple[list[Reproduction], list[str]]":
    """The work at each profile, and the methods that cannot be trained here."""
    from disentext.experiments.papers.reproduce import Reproduction, is_trainable, named_tables
    from disentext.experiments.papers.results import Results
    from disentext.experiments.settings import parse_overrides

    tables = named_tables(args.table, args.methods)
    rows = [row for table in tables for row in table.rows.values()]
    present = sorted({row.method for row in rows})
    for method in set(args.methods) - set(present):
        raise unknown(f"method of {args.table}", method, present)
    left_out = [m for m in present if trains and not args.methods and not is_trainable(m)]
    methods = set(args.methods or present) - set(left_out)

    root, seeds = args.results or args.runs / "results", tuple(dict.fromkeys(args.seeds))
    work: dict[str, Reproduction] = {}
    for table in tables:
        profile = args.profile or table.profile or machines_profile
        results = Results(root, profile, seeds, parse_overrides(args.set))
        at_profile = work.setdefault(profile, Reproduction([], methods, results, args.runs))
        at_profile.tables += [(table, data) for data in args.data or table.corpora]
    results.require_used([row for row in rows if row.method in methods])
    return list(work.values()), left_out


def _require_all(left_out: list[str]) -> None:
    if left_out:
        raise DisentextError(f"{' and '.join(left_out)} had to be left out, for the reason above")


@requeueing()
def _reproduce(args: argparse.Namespace) -> None:
    launcher, trains = named_launcher(args), not (args.no_train or args.dry_run)
    plan, left_out = _plan(args, args.profile or launcher.default_profile(), trains=trains)
    for work in plan:
        if not args.profile:
            work.keep_begun_profile()
        if args.dry_run:
            print(work.forecast(launcher).text(), end="")
            continue
        if trains:
            work.train(launcher)
        work.publish()
    if failed := sum(len(work.results.failed) for work in plan):
        raise DisentextError(f"{failed} of the runs failed; their cells are marked")
    _require_all(left_out)


def _prepare(args: argparse.Namespace) -> None:
    from disentext import hub
    from disentext.datamodules.download import data_dir

    plan, left_out = _plan(args, "gpu", trains=True)
    for work in plan:
        work.prepare(args.pretrained)
    if args.judge:
        hub.folder(args.judge)
    _require_all(left_out)
    profiles = " and ".join(work.results.profile for work in plan)
    print(
        f"{args.table} is prepared for the {profiles} profile. Its jobs must be able to read "
        f"{data_dir()} and to write to {cache_dir()}"
    )
