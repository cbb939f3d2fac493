"""Train what some tables need, then print and save them."""

import functools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError, unknown
from disentext.evaluation.metrics import STRENGTHS
from disentext.experiments import methods
from disentext.experiments.config import resolve
from disentext.experiments.launch.forecast import Forecast, PlannedRun
from disentext.experiments.launch.job import Job, log_of
from disentext.experiments.launch.launcher import Launcher, launch, prepare
from disentext.experiments.papers import layouts, parts
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.tables import TABLES, PaperTable, Variant
from disentext.experiments.reports.table import Table
from disentext.experiments.runs.directory import BEGUN_UNDER, Run, continued
from disentext.experiments.training.tracking import log_table

log = logging.getLogger(__name__)


def named_tables(name: str, asked: Sequence[str]) -> list[PaperTable]:
    """A table with its companions, or `all`. Each outside method `asked` adds a row."""
    if name == "all":
        tables = [table for table in TABLES.values() if table.in_all]
    elif name in TABLES:
        tables = [TABLES[key] for key in (name, *TABLES[name].companions)]
    else:
        raise unknown("table", name, [*TABLES, "all"])
    outside = [
        method
        for method in dict.fromkeys(asked)
        if methods.is_file_name(method) or method in methods.registered()
    ]
    methods.check_distinct(outside)
    return [table.with_rows(outside) for table in tables]


def is_trainable(method: str) -> bool:
    """Whether a built-in method's pretrained models can be had. If not, it warns."""
    try:
        config = resolve({"method": method, "profile": "cpu"})
        config.cls.pretrained(config.model, config.loss, "en")
    except DisentextError as error:
        log.warning("Leaving out %s: %s", method, error)
        return False
    return True


@dataclass
class Reproduction:
    """The work on some tables that share a profile.

    Attributes:
        tables: Each with the name of a corpus.
        methods: Those whose rows are to be trained. The other rows are shown if they have results.
        runs: The folder of the runs.
    """

    tables: list[tuple[PaperTable, str]]
    methods: set[str]
    results: Results
    runs: Path

    def rows(self) -> list[tuple[str, Variant]]:
        """Each corpus and model that is to be trained, once."""
        rows = ((data, row) for table, data in self.tables for row in table.rows.values())
        return [(data, row) for data, row in dict.fromkeys(rows) if row.method in self.methods]

    def keep_begun_profile(self) -> None:
        """Go on under another profile than the default, if the tables were begun only under that.

        A run that `train` made does not begin a table: it has no launcher's log, and no result.
        """
        default = self.results.profile
        for profile in default, "gpu", "cpu", "paper":
            there = replace(self.results, profile=profile)
            if any(
                there.file(data, row, seed).exists()
                or log_of(there.run(self.runs, data, row, seed)).exists()
                for table, data in self.tables
                for row in table.rows.values()
                for seed in there.seeds
            ):
                if profile != default:
                    log.warning(BEGUN_UNDER, profile, default)
                self.results = there
                return

    def prepare(self, pretrained: bool) -> None:
        """Fetch and build all that the jobs will need. `pretrained` adds the pretrained judges."""
        configs = (self.results.config(*row, 0) for row in self.rows())
        prepare(configs, evaluate=True, pretrained=pretrained)
        self._fetch()

    @functools.cached_property
    def jobs(self) -> dict[Job, Path]:
        """Each job, with the result file that it makes. Two names of one row share a job."""
        jobs, results = {}, self.results
        for seed in results.seeds:
            for row in self.rows():
                # A row's seeds share their settings, so a new one follows those that exist.
                out, *others = (results.run(self.runs, *row, s) for s in (seed, *results.seeds))
                config = continued(results.config(*row, seed), out, others)
                jobs[results.file(*row, seed)] = Job(config, out, evaluate=True)
        return {job: file for file, job in jobs.items()}

    def forecast(self, launcher: Launcher) -> Forecast:
        """What `train` would do."""
        planned = [PlannedRun(job.out, job.config.profile, _is_scored(job)) for job in self.jobs]
        return Forecast(planned, launcher)

    def train(self, launcher: Launcher) -> None:
        """Bring each run to its result file. Those that fail are noted in `results`."""
        results, corpus_of, todo = self.results, functools.cache(load_corpus), []
        # Missing data, or a run directory with other settings, is refused before anything trains.
        for job, file in self.jobs.items():
            Run(job.out).check(job.config, corpus_of(job.config.data))
            if _is_scored(job):
                results.collect(Run(job.out), file)
            else:
                todo.append(job)

        log.info("%s. Logs are in %s", self.forecast(launcher).summary(), self.runs)
        self._fetch()
        for job, error in launch(todo, launcher):
            if error is None:
                results.collect(Run(job.out), self.jobs[job])
                log.info("Finished %s", job.out)
            else:
                results.failed.add(self.jobs[job])
                log.error("Failed %s: %s (see %s)", job.out, error, job.log)
        for table, data in self._trained_tables():
            parts.gather(table, results, data, self.runs, self.methods)

    def publish(self) -> None:
        """Save and print each table, from the results alone."""
        for table, data in self.tables:
            made = layouts.save(table, self.results, data)
            stem = self.results.stem(data, table.name)
            if isinstance(made, Table):
                print(made.text())
                log_table(made, stem)
            if made:
                log.info("Saved %s.*", stem)
            else:
                log.warning("%s has no results for %s on %s", self.results.root, table.name, data)

    def _trained_tables(self) -> list[tuple[PaperTable, str]]:
        """The tables that have a row to train."""
        return [
            (table, data)
            for table, data in self.tables
            if any(row.method in self.methods for row in table.rows.values())
        ]

    def _fetch(self) -> None:
        for table, data in self._trained_tables():
            parts.fetch(table, self.results, data)


def _is_scored(job: Job) -> bool:
    """Whether its run is finished with these settings, and has scores with the whole curve."""
    run = Run(job.out, [job.config.require_preset().source])
    result = run.evaluation() if run.finished else None
    if not result or run.config.changes(job.config):
        return False
    strengths = {point["strength"] for point in result.get("curve", [])}
    return strengths >= set(STRENGTHS) or not job.config.cls.writes_text
