"""`make tune-table1`: gather the sweeps of Table 1's methods into one table of all their trials."""

import argparse
from pathlib import Path

from disentext.experiments.papers.tables import TABLE_1
from disentext.experiments.reports.table import Cell, Table
from disentext.experiments.runs.directory import Run
from disentext.experiments.sweeps.state import Sweep
from disentext.files import write_json, write_text


def trials_table(sweeps: dict[str, Sweep]) -> Table:
    """Each method's trials with their dev scores, best first."""
    rows: list[list[Cell]] = []
    for title, sweep in sweeps.items():
        points = sweep.accuracy_and_content()
        for rank, trial in enumerate(sweep.ranked()):
            rows.append(["" if rank else title, trial.name, *points[trial.number], trial.score])
    run = Run(sweep.folder(trial, 0))
    note = (
        f"Dev scores at strength 1, after {run.metrics['steps']:,} steps. Each method's first row "
        f"is its best by the rule. {run.provenance['data']}; {run.config.profile} profile; "
        f"seed 0; {run.provenance['hardware']}."
    )
    columns = "Method", "Weights", "ACC", "S-BLEU", "Score"
    return Table("Tuning Table 1's methods", columns, rows, [note])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make tune-table1", description=__doc__)
    parser.add_argument("sweeps", type=Path, help="it has a sweep's folder for each method")
    parser.add_argument("--results", type=Path, default=Path("runs/results"))
    args = parser.parse_args()
    table = trials_table(
        {title: Sweep.load(args.sweeps / row.method) for title, row in TABLE_1.items()}
    )
    write_text(args.results / "yelp/plain/study-tuning.md", table.markdown())
    write_json(args.results / "yelp/plain/study-tuning.json", table.json())
    print(table.text())
