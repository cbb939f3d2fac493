"""Train what some tables need, then print and save them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError
from disentext.evaluation.curve import STRENGTHS
from disentext.experiments.config import resolve
from disentext.experiments.launch.forecast import Forecast, PlannedRun
from disentext.experiments.launch.job import Job, log_of
from disentext.experiments.launch.launcher import launch
from disentext.experiments.launch.preparation import prepare
from disentext.experiments.methods import (
    check_distinct,
    is_file_name,
    method_name,
    preset,
    registered,
)
from disentext.experiments.methods import methods as built_in_methods
from disentext.experiments.papers.results import Results, Variant
from disentext.experiments.papers.table_or_figure import TableOrFigure
from disentext.experiments.reports.table import Table
from disentext.experiments.runs.continuing import BEGUN_UNDER, continued
from disentext.experiments.runs.directory import Run
from disentext.experiments.training.tracking import log_table

log = logging.getLogger(__name__)

Wanted = list[tuple[TableOrFigure, str]]  # Each with the name of a corpus.


def outside_rows(asked: Iterable[str]) -> dict[str, Variant]:
    """A row, by its title, for each method that is not built in."""
    outside = [m for m in dict.fromkeys(asked) if is_file_name(m) or m in registered()]
    check_distinct(outside)
    titles = [preset(method).title for method in outside]
    return {
        f"{title} [{method_name(method)}]" if titles.count(title) > 1 else title: Variant(method)
        for title, method in zip(titles, outside, strict=True)
    }


def untrainable(methods: Sequence[str]) -> list[str]:
    """Those whose pretrained model cannot be had. The others can still train."""
    found = []
    for method in filter(lambda method: method in built_in_methods(), methods):
        try:
            config = resolve({"method": method, "profile": "cpu"})
            config.cls.pretrained(config.model, config.loss, "en")
        except DisentextError as error:
            log.warning("Leaving out %s: %s", method, error)
            found.append(method)
    return found


def begun_profile(wanted: Wanted, results: Results, runs: Path) -> str:
    """The default profile in `results`, unless these tables were begun only under another.

    A run that `train` made does not begin a table: it has no launcher's log, and no result.
    """

    def is_begun(profile: str) -> bool:
        there = replace(results, profile=profile)
        rows = {(data, variant) for item, data in wanted for variant in item.rows.values()}
        return any(
            log_of(there.run(runs, *row, seed)).exists() or there.file(*row, seed).exists()
            for row in rows
            for seed in results.seeds
        )

    profile = next(filter(is_begun, (results.profile, "gpu", "cpu", "paper")), results.profile)
    if profile != results.profile:
        log.warning(BEGUN_UNDER, profile, results.profile)
    return profile


def prepare_tables(wanted: Wanted, results: Results, pretrained: bool = False) -> None:
    rows = ((data, variant) for item, data in wanted for variant in item.rows.values())
    prepare((results.config(*row, 0) for row in rows), evaluate=True, pretrained=pretrained)
    for item, data in wanted:
        item.fetch(results, data)


def _jobs(wanted: Wanted, results: Results, runs: Path) -> dict[Path, Job]:
    """The job that makes each result file."""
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
    return jobs


def forecast(
    wanted: Wanted,
    results: Results,
    runs: Path,
    launcher: str,
    workers: int | None,
    slurm: Mapping[str, Any],
) -> Forecast:
    return Forecast(_planned(_jobs(wanted, results, runs).values()), launcher, workers, slurm)


def _planned(jobs: Iterable[Job]) -> list[PlannedRun]:
    return [PlannedRun(job.out, job.config.profile, _scored(job)) for job in jobs]


def train_missing(
    wanted: Wanted,
    results: Results,
    runs: Path,
    launcher: str,
    workers: int | None,
    slurm: Mapping[str, Any],
) -> None:
    """Bring each (table, corpus)'s runs to their result files. Failures are noted in `results`."""
    jobs = _jobs(wanted, results, runs)
    # Missing data, or a run directory with other settings, is refused before anything trains.
    distinct = {astuple(job.config.data): job.config.data for job in jobs.values()}
    corpora = {key: load_corpus(data) for key, data in distinct.items()}
    todo = []
    for file, job in jobs.items():
        run = Run(job.out)
        run.check(job.config, corpora[astuple(job.config.data)])
        if _scored(job):
            results.collect(run, file)
        else:
            todo.append(job)

    summary = Forecast(_planned(jobs.values()), launcher, workers, slurm).summary()
    log.info("%s. Logs are in %s", summary, runs)
    for item, data in wanted:
        item.fetch(results, data)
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


def _scored(job: Job) -> bool:
    """Whether its run is finished with these settings, and has scores with the whole curve."""
    run = Run(job.out, [job.config.require_preset().source])
    result = run.evaluation() if run.finished else None
    if not result or run.config.changes(job.config):
        return False
    strengths = {point["strength"] for point in result.get("curve", [])}
    return strengths >= set(STRENGTHS) or not job.config.cls.writes_text


def publish(wanted: Wanted, results: Results) -> None:
    for item, data in wanted:
        made, stem = item.save(results, data), results.stem(data, item.name)
        if isinstance(made, Table):
            print(made.text())
            plotted = Path(f"{stem}.png").exists()
            log.info("Saved %s.md, .tex and .json%s", stem, " with its figure" * plotted)
            log_table(made, stem)
        elif made:
            log.info("Saved %s", made)
        else:
            log.warning("%s has no results for %s on %s", results.root, item.name, data)
