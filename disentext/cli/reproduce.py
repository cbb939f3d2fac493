"""`disentext reproduce`."""

import argparse
from pathlib import Path
from typing import Any

from disentext.cli.sweep import add_launcher, slurm_options
from disentext.cli.train import PROFILE_HELP, add_overrides
from disentext.errors import DisentextError, unknown
from disentext.signals import requeueing


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "reproduce",
        help="train, score and print a table of the papers",
        description="Finished runs are skipped and broken ones resumed. Tables share their runs.",
    )
    parser.add_argument("table", metavar="TABLE", help="table1, another table or figure, or all")
    parser.add_argument("--profile", help=PROFILE_HELP)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--data", nargs="+", help="these corpora, in place of the paper's")
    parser.add_argument("--methods", nargs="+", help="train only these methods")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="default: runs")
    parser.add_argument("--results", type=Path, help="for the tables (default: RUNS/results)")
    parser.add_argument("--no-train", action="store_true", help="only show the results there are")
    add_launcher(parser)
    add_overrides(parser)
    parser.set_defaults(run=run)


@requeueing()
def run(args: argparse.Namespace) -> None:
    from disentext.experiments.config import default_profile
    from disentext.experiments.papers.reproduce import begun_profile, publish, train_missing
    from disentext.experiments.papers.results import Results
    from disentext.experiments.papers.tables import COMPANIONS, TABLES
    from disentext.experiments.settings import parse_overrides

    if args.table not in (*TABLES, "all"):
        raise unknown("table", args.table, [*TABLES, "all"])
    if args.workers is not None and args.workers < 1:
        raise DisentextError("--workers must be at least 1")
    names = TABLES if args.table == "all" else [args.table, *COMPANIONS.get(args.table, ())]
    specs = [TABLES[name] for name in names]
    present = sorted({row.method for spec in specs for row in spec.rows.values()})
    for method in set(args.methods or ()) - set(present):
        raise unknown(f"method of {args.table}", method, present)
    wanted = [(spec, data) for spec in specs for data in args.data or spec.corpora]
    results = Results(
        args.results or args.runs / "results",
        args.profile or default_profile(),
        tuple(dict.fromkeys(args.seeds)),
        parse_overrides(args.set),
    )
    if not args.profile:
        results.profile = begun_profile(wanted, results, args.runs)
    if not args.no_train:
        rows = [(spec.only(args.methods or present), data) for spec, data in wanted]
        train_missing(rows, results, args.runs, args.launcher, args.workers, slurm_options(args))
    publish(wanted, results)
    if results.failed:
        raise DisentextError(f"{len(results.failed)} of the runs failed; their cells are marked")
