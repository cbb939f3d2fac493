"""`disentext sweep`."""

import argparse
from pathlib import Path
from typing import Any

from disentext.cli.flags import add_launcher, add_overrides, add_verb, named_launcher
from disentext.errors import DisentextError
from disentext.signals import requeueing


def register(commands: Any) -> None:
    """Add the verb `sweep`."""
    parser = add_verb(
        commands,
        "sweep",
        run,
        "search for the settings with the best dev score",
        "Run the trials of a spec. The same command again resumes the sweep.",
    )
    parser.add_argument("spec", type=Path, metavar="SPEC", help="a YAML file, as in sweeps/")
    parser.add_argument("--out", type=Path, help="default: runs/sweeps/NAME, after the spec")
    parser.add_argument(
        "--profile",
        help="smoke, cpu, gpu, plain or paper (default: gpu with Slurm or a GPU, else cpu)",
    )
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--check", action="store_true", help="only check the spec")
    only.add_argument("--status", action="store_true", help="only show how far the sweep is")
    only.add_argument("--retry", action="store_true", help="run the failed trials again")
    only.add_argument("--dry-run", action="store_true", help="only say what would be run, and how")
    add_launcher(parser)
    add_overrides(parser)


@requeueing()
def run(args: argparse.Namespace) -> None:
    """Check, forecast, run or show a sweep, as the flags ask."""
    from disentext.experiments.config import check, default_method
    from disentext.experiments.settings import parse_overrides
    from disentext.experiments.sweeps.spec import SweepSpec
    from disentext.experiments.sweeps.state import RECORD, Sweep

    out = args.out or Path("runs", "sweeps", args.spec.stem)
    if args.status:
        sweep = Sweep.load(out)
        for trial in sweep.trials:
            if trial.state == "unfinished":
                sweep.observe(trial)
        print(sweep.table().text(), end="")
        return
    profile = {"profile": args.profile} if args.profile else {}
    spec = SweepSpec.read(args.spec, profile | parse_overrides(args.set))
    if not (out / RECORD).exists():  # A sweep that was begun may keep a setting of no effect.
        spec.check_each(
            lambda values: check(
                {"method": default_method(spec.settings | values)} | spec.settings_of(values)
            )
        )
    launcher = named_launcher(args)

    # This takes seconds to import, so the settings are checked before.
    from disentext.experiments.sweeps.runner import check_sweep, forecast, run_sweep

    if args.dry_run:
        print(forecast(spec, out, launcher).text(), end="")
    elif args.check:
        check_sweep(spec, out, launcher)
        print(f"{args.spec} is sound: {spec.size} trials, {spec.size * len(spec.seeds)} runs")
    else:
        sweep = run_sweep(spec, out, launcher, retry=args.retry)
        print(sweep.table().text(), end="")
        if not sweep.ranked():
            raise DisentextError("no trial finished; mend the cause, then add --retry")
