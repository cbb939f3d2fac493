"""`make tune-table1`: keep the trials of a finished sweep as a table among the results."""

import argparse
import sys
from pathlib import Path

from disentext.experiments.reports.table import Cell, Table
from disentext.experiments.runs.directory import Run
from disentext.experiments.sweeps.state import Sweep


def trials_table(sweep: Sweep, run: Run) -> Table:
    """The trials with their dev scores, best first. `run` is any one of them."""
    points = sweep.accuracy_and_content()
    rows: list[list[Cell]] = [
        [trial.name, *points[trial.number], trial.score] for trial in sweep.ranked()
    ]
    note = (
        f"Dev scores at strength 1 after {run.metrics['steps']:,} steps, best first. "
        "{data}; {profile} profile; seed {seed}; {hardware}."
    ).format_map(run.provenance)
    return Table(f"Tuning {run.title}", ("Weights", "ACC", "S-BLEU", "Score"), rows, [note])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make tune-table1", description=__doc__)
    parser.add_argument("sweep", type=Path)
    parser.add_argument("--results", type=Path, default=Path("runs/results"))
    args = parser.parse_args()
    sweep = Sweep.load(args.sweep)
    if len(sweep.ranked()) < sweep.spec.size:
        sys.exit(f"{args.sweep} has trials that did not finish")
    run = Run(sweep.folder(sweep.trials[0], 0))
    trials_table(sweep, run).save(args.results / f"yelp/plain/study-tuning-{run.config.method}")
