"""Train what some tables need, then print and save them."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from disentext.datamodules.sources import load_corpus
from disentext.experiments.exhibit import Exhibit
from disentext.experiments.launcher import Job, default_workers, launch
from disentext.experiments.render import Table
from disentext.experiments.results import Results
from disentext.experiments.run import Run
from disentext.experiments.tracking import log_table

log = logging.getLogger(__name__)

MINUTES = {"smoke": 1, "cpu": 15, "paper": 180}  # A run. The last is a guess.


def train_missing(
    wanted: Sequence[tuple[Exhibit, str]],
    results: Results,
    runs: Path,
    launcher: str,
    workers: int | None,
    slurm: Mapping[str, Any] | None = None,
) -> None:
    """Bring each (table, corpus)'s runs to their result files. Failures are noted in `results`."""
    jobs: dict[Path, Job] = {}
    for seed in results.seeds:
        for exhibit, data in wanted:
            for variant in exhibit.rows.values():
                out = results.run(runs, data, variant, seed)
                job = Job(results.config(data, variant, seed), out, evaluate=True)
                jobs[results.file(data, variant, seed)] = job

    # Missing data, or a run directory with other settings, is refused before anything trains.
    distinct = {astuple(job.config.data): job.config.data for job in jobs.values()}
    corpora = {key: load_corpus(data) for key, data in distinct.items()}
    todo = []
    for file, job in jobs.items():
        run = Run(job.out)
        run.check(job.config, corpora[astuple(job.config.data)])
        if run.finished and (job.out / "evaluation.json").exists():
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
    for exhibit, data in wanted:
        exhibit.gather(results, data, runs)


def publish(wanted: Sequence[tuple[Exhibit, str]], results: Results) -> None:
    for exhibit, data in wanted:
        made, stem = exhibit.save(results, data), results.stem(data, exhibit.name)
        if isinstance(made, Table):
            print(made.text())
            log.info("Saved %s.md, .tex and .json", stem)
            log_table(made, stem)
        elif made:
            log.info("Saved %s", made)
        else:
            log.warning("%s has no results for %s on %s", results.root, exhibit.name, data)
