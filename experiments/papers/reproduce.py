"""Train what some tables need, then print and save them."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from disentext.datamodules.sources import load_corpus
from disentext.evaluation.curve import STRENGTHS
from disentext.experiments.launch.launcher import Job, default_workers, launch
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.table_or_figure import TableOrFigure
from disentext.experiments.reports.table import Table
from disentext.experiments.runs.continuing import began_as_paper, continued
from disentext.experiments.runs.directory import Run
from disentext.experiments.training.tracking import log_table
from disentext.files import read_record

log = logging.getLogger(__name__)

MINUTES = {"smoke": 1, "cpu": 15, "gpu": 15, "paper": 180}  # A run. The last two are guesses.


def begun_profile(wanted: Sequence[tuple[TableOrFigure, str]], results: Results, runs: Path) -> str:
    """The default profile, unless these tables were begun when that was `paper`."""

    def records(shelf: Results) -> list[Path]:
        rows = {(data, variant) for item, data in wanted for variant in item.rows.values()}
        return [
            path
            for data, variant in rows
            for seed in shelf.seeds
            for path in (
                Run(shelf.run(runs, data, variant, seed)).record_file,
                shelf.file(data, variant, seed),
            )
        ]

    if results.profile == "gpu" and began_as_paper(
        records(results), records(replace(results, profile="paper"))
    ):
        return "paper"
    return results.profile


def train_missing(
    wanted: Sequence[tuple[TableOrFigure, str]],
    results: Results,
    runs: Path,
    launcher: str,
    workers: int | None,
    slurm: Mapping[str, Any] | None = None,
) -> None:
    """Bring each (table, corpus)'s runs to their result files. Failures are noted in `results`."""
    jobs: dict[Path, Job] = {}
    for seed in results.seeds:
        for item, data in wanted:
            for variant in item.rows.values():
                if (file := results.file(data, variant, seed)) in jobs:
                    continue
                # A row's seeds share their settings, so a new one follows those that exist.
                out, *others = (results.run(runs, data, variant, s) for s in (seed, *results.seeds))
                config = continued(results.config(data, variant, seed), out, others)
                jobs[file] = Job(config, out, evaluate=True)

    # Missing data, or a run directory with other settings, is refused before anything trains.
    distinct = {astuple(job.config.data): job.config.data for job in jobs.values()}
    corpora = {key: load_corpus(data) for key, data in distinct.items()}
    todo = []
    for file, job in jobs.items():
        run = Run(job.out)
        run.check(job.config, corpora[astuple(job.config.data)])
        if run.finished and _scored(run):
            results.collect(run, file)
        else:
            todo.append(job)

    at_once = workers or (default_workers() if launcher == "local" else max(len(todo), 1))
    log.info(
        "Profile %s: %d of %d runs to do, %d at a time, in roughly %d min. Logs are in %s",
        *(results.profile, len(todo), len(jobs), at_once),
        *(math.ceil(len(todo) / at_once) * MINUTES[results.profile], runs),
    )
    files = {job.out: file for file, job in jobs.items()}
    for job, error in launch(todo, launcher, workers, slurm):
        if error is None:
            results.collect(Run(job.out), files[job.out])
            log.info("Finished %s", job.out)
        else:
            results.failed.add(files[job.out])
            log.error("Failed %s: %s (see %s)", job.out, error, job.log)
    for item, data in wanted:
        item.gather(results, data, runs)


def _scored(run: Run) -> bool:
    """Whether its evaluation has the whole curve. Without that it is scored again."""
    file = run.path / "evaluation.json"
    curve = read_record(file).get("curve", []) if file.exists() else []
    return {point["strength"] for point in curve} >= set(STRENGTHS)


def publish(wanted: Sequence[tuple[TableOrFigure, str]], results: Results) -> None:
    for item, data in wanted:
        made, stem = item.save(results, data), results.stem(data, item.name)
        if isinstance(made, Table):
            print(made.text())
            plotted = Path(f"{stem}.png").exists()
            log.info("Saved %s.md, %s.tex and .json", stem, ".png, " * plotted)
            log_table(made, stem)
        elif made:
            log.info("Saved %s", made)
        else:
            log.warning("%s has no results for %s on %s", results.root, item.name, data)
