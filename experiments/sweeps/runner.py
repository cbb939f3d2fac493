"""Run a sweep, or go on with it."""

import functools
import logging
import math
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import yaml

from disentext.datamodules.base import check_batch_size
from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError
from disentext.experiments.launch.forecast import Forecast, PlannedRun
from disentext.experiments.launch.job import Job
from disentext.experiments.launch.launcher import LOCAL, Launcher, Pool, prepare
from disentext.experiments.runs.directory import BEGUN_UNDER, Run, continued, locked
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


def run_sweep(spec: SweepSpec, out: Path, launcher: Launcher = LOCAL, retry: bool = False) -> Sweep:
    """Run or resume a sweep in the folder `out`. `retry` gives the failed trials another go."""
    pool = check_sweep(spec, out, launcher)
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


def check_sweep(spec: SweepSpec, out: Path, launcher: Launcher) -> Pool:
    """Resolve the spec's configs and load their data, and give the pool that would run them.

    Nothing is written.
    """
    pool = _launcher_of(spec, launcher).pool(out)
    check_objective(spec)
    _open(spec, out, launcher)
    tracking.mode()
    corpus_of = functools.cache(load_corpus)

    def check_trial(values: dict[str, Any]) -> None:
        config = spec.config(values, spec.seeds[0])
        check_batch_size(config.train.batch_size, pool.devices * pool.nodes)
        config.cls.check_styles(config.method, corpus_of(config.data).styles)
        if not config.cls.writes_text and spec.metric != "dev/score":
            raise DisentextError(f"{config.method} is swept by the metric dev/score")
        vectors = config.model.vectors
        if vectors not in NAMED_VECTORS and not Path(vectors).is_file():
            raise DisentextError(f"there is no file of word vectors at {vectors}")

    spec.check_each(check_trial)
    return pool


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


def forecast(spec: SweepSpec, out: Path, launcher: Launcher) -> Forecast:
    """What `run_sweep` would do. A trial that is still to be drawn counts as one of the corners."""
    check_objective(spec)
    sweep, runs = _open(spec, out, launcher), []
    sweep.trials += [Trial(number, {}) for number in range(len(sweep.trials), spec.size)]
    for trial, corner in zip(sweep.trials, cycle(spec.corners())):
        profile = trial.values.get("profile") or spec.config(corner, 0).profile
        for run in sweep.runs(trial):
            done = trial.state != "unfinished" or read_metric(run, spec.metric) is not None
            runs.append(PlannedRun(run.path, profile, done))
    return Forecast(runs, _launcher_of(spec, launcher))


def _launcher_of(spec: SweepSpec, launcher: Launcher) -> Launcher:
    """The launcher with the spec's options for Slurm, and fewer workers if Optuna is to steer."""
    steered = (launcher.name, spec.search) == ("slurm", "optuna")
    workers = launcher.workers or (STEERED if steered else None)
    return replace(launcher, workers=workers, slurm=spec.slurm | dict(launcher.slurm))


def _open(spec: SweepSpec, out: Path, launcher: Launcher) -> Sweep:
    """The sweep in `out`, with any trials that it has had. One of another spec is refused."""
    # A new sweep stands for its own earlier state, and so passes the comparison below.
    earlier = Sweep.load(out) if (out / RECORD).exists() else Sweep(out, spec, [])
    # The default profile depends on the machine, so the first one is stored.
    if "profile" not in spec.parameters and not spec.settings.get("profile"):
        default = launcher.default_profile()
        spec.settings["profile"] = profile = earlier.spec.settings.get("profile") or default
        if profile != default:
            log.warning(BEGUN_UNDER + " in another --out", profile, default)
    before, now = earlier.spec.identity(), spec.identity()
    for key in before | now:
        if before.get(key) != now.get(key):
            raise DisentextError(
                f"{out} holds a different sweep ({key} has changed); choose another --out"
            )
    return Sweep(out, spec, earlier.trials)


def _preset(trial: Trial) -> tuple[Any, ...]:
    """What decides the settings that a trial does not name."""
    return tuple(map(trial.values.get, ("method", "profile", "data.source")))


class _Runner:
    """Keeps a pool busy with a sweep's trials, and the sweep's files up to date."""

    def __init__(self, sweep: Sweep, pool: Pool) -> None:
        self.sweep, self.spec, self.pool, self.search = sweep, sweep.spec, pool, Search(sweep.spec)
        self.active: dict[Job, Trial] = {}

    def run(self) -> None:
        for trial in self.sweep.trials:
            if trial.state == "finished" and is_of_rewrites(self.spec.metric):
                self.observe(trial)  # The metric's code may have changed.
        self.launch(self.unfinished())
        while self.fill() or self.active:
            self.review(self.pool.wait() if self.active else [])

    def observe(self, trial: Trial) -> None:
        """Bring a trial up to date. A metric that fails on its rewrites fails only this trial."""
        try:
            for run in self.sweep.runs(trial):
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
        return True

    def launch(self, trials: list[Trial]) -> None:
        """Submit the runs that these trials still need."""
        # New runs follow the settings of earlier ones of their preset.
        begun: dict[object, list[Path]] = defaultdict(list)
        for trial in self.sweep.trials:
            runs = self.sweep.runs(trial)
            begun[_preset(trial)] += [run.path for run in runs if run.record_file.exists()]
        jobs = []
        for trial in trials:
            self.observe(trial)
            try:
                for seed in self.spec.seeds:
                    asked = self.spec.config(trial.values, seed)
                    out = self.sweep.folder(trial, seed)
                    config = continued(asked, out, begun[_preset(trial)])
                    job = Job(config, out, measure_dev=not is_logged(self.spec.metric))
                    if read_metric(Run(out), self.spec.metric) is None:
                        self.active[job] = trial
                        jobs.append(job)
            except DisentextError as error:  # Values that are each right may be wrong together.
                self.end(trial, "failed", str(error))
        self.pool.submit(jobs)
        self.record()

    def review(self, ended: list[Job]) -> None:
        """Note which trials have finished or failed, and prune those that are doing badly."""
        moved, watched = [], self.unfinished()
        for trial in watched:
            before = trial.curve
            self.observe(trial)
            if trial.state != "unfinished":
                self.announce(trial)
            elif trial.curve != before:
                moved.append(trial)
        for job in ended:
            trial = self.active.pop(job)
            if trial.state == "unfinished" and (error := job.error()):
                self.end(trial, "failed", f"{error} (see {job.log})")
        moved = [trial for trial in moved if trial.state == "unfinished"]
        for trial in self.search.to_prune(self.sweep.trials, moved):
            self.end(trial, "pruned")
        if moved or len(watched) != len(self.unfinished()):
            self.record()

    def end(self, trial: Trial, state: str, error: str | None = None) -> None:
        trial.state, trial.error = state, error
        self.pool.cancel([job for job, owner in self.active.items() if owner is trial])
        self.announce(trial)

    def announce(self, trial: Trial) -> None:
        news = f": {self.spec.metric} {trial.score:.3f}" if trial.scores else ""
        news = f": {trial.error}" if trial.error else news
        log.info("Trial %d (%s) %s%s", trial.number, trial.name, trial.state, news)

    def record(self) -> None:
        """Save the sweep, and the config of its best trial."""
        self.sweep.save()
        if ranked := self.sweep.ranked():
            best = ranked[0]
            config = self.sweep.runs(best)[0].record["config"]
            config["method"] = self.spec.config(best.values, 0).require_preset().source
            heading = f"# Trial {best.number}: {self.spec.metric} {best.score:.3f}\n"
            body = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
            write_text(self.sweep.path / "best.yaml", heading + body)
