"""Run a sweep, or go on with it."""

import functools
import logging
import math
from collections import defaultdict
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from disentext.datamodules.base import check_batch_size
from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError
from disentext.experiments.launch.forecast import Forecast, PlannedRun
from disentext.experiments.launch.job import Job
from disentext.experiments.launch.launcher import Pool, launched_profile, make_pool, prepare
from disentext.experiments.runs.directory import BEGUN_UNDER, Run, continued, locked
from disentext.experiments.settings import flatten
from disentext.experiments.sweeps.metrics import (
    is_logged,
    is_of_rewrites,
    objective,
    read_metric,
    score_objective,
)
from disentext.experiments.sweeps.search import Search
from disentext.experiments.sweeps.spec import SweepSpec
from disentext.experiments.sweeps.state import RECORD, Sweep, Trial, sweep_plots
from disentext.experiments.training import tracking
from disentext.files import write_text
from disentext.privacy import NAMED_VECTORS
from disentext.signals import handling, stop

log = logging.getLogger(__name__)

STEERED = 8  # Optuna's runs at once on Slurm, by default: it learns only from finished ones.


def run_sweep(
    spec: SweepSpec,
    out: Path,
    launcher: str = "local",
    workers: int | None = None,
    *,
    retry: bool = False,
    check_only: bool = False,
) -> Sweep:
    """`retry` gives the failed trials another go. `check_only` stops short of writing anything."""
    workers = _workers(spec, launcher, workers)
    pool = make_pool(launcher, out, workers, spec.slurm)
    check_objective(spec)
    sweep = _open(spec, out, launcher)
    check(spec, pool.devices * pool.nodes)
    if check_only:
        return sweep
    prepare((spec.config(values, 0) for values in spec.corners()), evaluate=False)
    with handling(stop), locked(out, RECORD), closing(pool):
        sweep = _open(spec, out, launcher)  # Another process may have moved it on in the meantime.
        for trial in sweep.trials:
            if retry and trial.state == "failed":
                trial.state, trial.error = "unfinished", None
        sweep.save()
        log.info("%d trials of %d runs each. Logs are in %s", spec.size, len(spec.seeds), out)
        _Runner(sweep, pool).run()
        for name, plot in sweep_plots(sweep).items():
            plot.save(out / "figures" / name)
    return sweep


def check(spec: SweepSpec, ranks: int) -> None:
    """Resolve the spec's configs and load their data."""
    tracking.mode()
    corpus_of = functools.cache(load_corpus)

    def check_trial(values: dict[str, Any]) -> None:
        config = spec.config(values, spec.seeds[0])
        check_batch_size(config.train.batch_size, ranks)
        config.cls.check_styles(config.method, corpus_of(config.data).styles)
        if not config.cls.writes_text and spec.metric != "dev/score":
            raise DisentextError(f"{config.method} is swept by the metric dev/score")
        vectors = config.model.vectors
        if vectors not in NAMED_VECTORS and not Path(vectors).is_file():
            raise DisentextError(f"there is no file of word vectors at {vectors}")

    spec.check_each(check_trial)


def check_objective(spec: SweepSpec) -> None:
    """Try a metric of rewrites on a few copies, and let it say which way is better.

    The spec then holds that direction, so that looking at the sweep imports no code.
    """
    if is_of_rewrites(spec.metric):
        corpus = load_corpus(spec.config(next(spec.corners()), 0).data)
        evaluator, key = objective(spec.metric, spec.folder, corpus, 8)
        if key not in evaluator.score(evaluator.task.sources, [key]).measures:
            raise DisentextError(f"{key} needs human rewrites, and the dev set has none")
        lower = evaluator.columns[key].better == "lower"
        spec.direction = spec.direction or ("minimize" if lower else "maximize")


def forecast(spec: SweepSpec, out: Path, launcher: str, workers: int | None) -> Forecast:
    """A trial whose profile is still to be drawn counts as having the first."""
    check_objective(spec)
    sweep, corners = _open(spec, out, launcher), list(spec.corners())
    profiles = [spec.config(values, 0).profile for values in corners]
    runs = []
    for number in range(max(spec.size, len(sweep.trials))):
        drawn = number < len(sweep.trials)
        trial = sweep.trials[number] if drawn else Trial(number, {})
        profile = trial.values.get("profile", profiles[number if spec.search == "grid" else 0])
        for folder in (sweep.folder(trial, seed) for seed in spec.seeds):
            done = trial.state != "unfinished" or read_metric(Run(folder), spec.metric) is not None
            runs.append(PlannedRun(folder, profile, done))
    return Forecast(runs, launcher, _workers(spec, launcher, workers), spec.slurm, out)


def _workers(spec: SweepSpec, launcher: str, asked: int | None) -> int | None:
    return STEERED if asked is None and (launcher, spec.search) == ("slurm", "optuna") else asked


def _open(spec: SweepSpec, out: Path, launcher: str) -> Sweep:
    earlier = Sweep.load(out) if (out / RECORD).exists() else None
    if not spec.has_profile:  # The default depends on the machine, so the first one is stored.
        default = launched_profile(launcher)
        spec.settings["profile"] = (earlier and earlier.spec.settings.get("profile")) or default
        if spec.settings["profile"] != default:
            log.warning(BEGUN_UNDER + " in another --out", spec.settings["profile"], default)
    if earlier is None:
        return Sweep(out, spec, [])
    before, now = flatten(earlier.spec.identity()), flatten(spec.identity())
    changed = sorted(key for key in before | now if before.get(key) != now.get(key))
    if not changed and list(earlier.spec.parameters) != list(spec.parameters):
        changed = ["the order of the parameters"]
    if changed:
        raise DisentextError(
            f"{out} holds a different sweep ({changed[0]} has changed); choose another --out"
        )
    return Sweep(out, spec, earlier.trials)


def _preset(trial: Trial) -> tuple[Any, ...]:
    """What decides the settings that a trial does not name."""
    return tuple(map(trial.values.get, ("method", "profile", "data.source")))


class _Runner:
    def __init__(self, sweep: Sweep, pool: Pool) -> None:
        self.sweep, self.spec, self.pool, self.search = sweep, sweep.spec, pool, Search(sweep.spec)
        self.active: dict[Path, tuple[Trial, Job]] = {}

    def run(self) -> None:
        if self.sweep.earlier_preset():
            log.info("%s goes on with the settings that it was stored with", self.sweep.path)
        for trial in self.sweep.trials:
            if trial.state == "finished" and is_of_rewrites(self.spec.metric):
                self.observe(trial)  # The metric's code may have changed.
        self.launch(self.unfinished())
        self.record()
        while self.fill() or self.active:
            ended = [self.active.pop(job.out) for job in self.pool.wait()] if self.active else []
            self.review(ended)

    def observe(self, trial: Trial) -> None:
        """Bring a trial up to date. A metric that fails on its rewrites fails only this trial."""
        try:
            for seed in self.spec.seeds:
                run = Run(self.sweep.folder(trial, seed))
                score_objective(run, self.spec.metric, self.spec.folder)
        except DisentextError as error:
            trial.state, trial.error = "failed", str(error)
        else:
            self.sweep.observe(trial)

    def unfinished(self) -> list[Trial]:
        return [trial for trial in self.sweep.trials if trial.state == "unfinished"]

    def fill(self) -> bool:
        """Add trials: all at once, or for Optuna, as workers come free."""
        trials = self.sweep.trials
        count = self.spec.size - len(trials)
        if self.spec.search == "optuna":
            free = self.pool.workers - len(self.active)
            count = min(count, math.ceil(free / len(self.spec.seeds)))
        if count <= 0:
            return False
        for _ in range(count):
            trials.append(Trial(len(trials), self.search.suggest(trials)))
        self.sweep.save()
        self.launch(trials[-count:])
        self.record()
        return True

    def launch(self, trials: list[Trial]) -> None:
        jobs, peers = [], self.peers()
        for trial in trials:
            self.observe(trial)
            try:
                for seed in self.spec.seeds:
                    asked = self.spec.config(trial.values, seed)
                    out = self.sweep.folder(trial, seed)
                    config = continued(asked, out, peers[_preset(trial)])
                    job = Job(config, out, measure_dev=not is_logged(self.spec.metric))
                    if read_metric(Run(out), self.spec.metric) is None:
                        self.active[job.out] = trial, job
                        jobs.append(job)
            except DisentextError as error:  # Values that are each right may be wrong together.
                self.end(trial, "failed", str(error))
        self.pool.submit(jobs)

    def peers(self) -> dict[tuple[Any, ...], list[Path]]:
        """For each preset, the runs that were begun with it. New ones follow their settings."""
        begun = defaultdict(list)
        for trial, seed in product(self.sweep.trials, self.spec.seeds):
            if Run(folder := self.sweep.folder(trial, seed)).record_file.exists():
                begun[_preset(trial)].append(folder)
        return begun

    def review(self, ended: list[tuple[Trial, Job]]) -> None:
        moved, watched = [], self.unfinished()
        for trial in watched:
            before = trial.curve
            self.observe(trial)
            if trial.state != "unfinished":
                self.announce(trial)
            elif trial.curve != before:
                moved.append(trial)
        for trial, job in ended:
            if trial.state == "unfinished" and (error := job.error()):
                self.end(trial, "failed", f"{error} (see {job.log})")
        moved = [trial for trial in moved if trial.state == "unfinished"]
        for trial in self.search.to_prune(self.sweep.trials, moved):
            self.end(trial, "pruned")
        if moved or len(watched) != len(self.unfinished()):
            self.record()

    def end(self, trial: Trial, state: str, error: str | None = None) -> None:
        trial.state, trial.error = state, error
        self.pool.cancel([job for owner, job in self.active.values() if owner is trial])
        self.announce(trial)

    def announce(self, trial: Trial) -> None:
        news = f": {self.spec.metric} {trial.score:.3f}" if trial.scores else ""
        news = f": {trial.error}" if trial.error else news
        log.info("Trial %d (%s) %s%s", trial.number, trial.name, trial.state, news)

    def record(self) -> None:
        self.sweep.save()
        if ranked := self.sweep.ranked():
            best = ranked[0]
            config = Run(self.sweep.folder(best, self.spec.seeds[0])).record["config"]
            config["method"] = self.spec.config(best.values, 0).require_preset().source
            heading = f"# Trial {best.number}: {self.spec.metric} {best.score:.3f}\n"
            body = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
            write_text(self.sweep.path / "best.yaml", heading + body)
