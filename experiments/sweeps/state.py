"""A sweep's directory: `sweep.json` lists the trials, and each has a run for each seed."""

import math
import statistics
from collections import Counter
from dataclasses import asdict, dataclass, field
from itertools import filterfalse, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from disentext.errors import DisentextError
from disentext.evaluation.metrics import column
from disentext.experiments.reports.figures import ACCURACY, CONTENT, Plot, Series
from disentext.experiments.reports.records import flags_of, legend, over_seeds, read_run, with_flags
from disentext.experiments.reports.table import Table
from disentext.experiments.runs.directory import Run
from disentext.experiments.sweeps.metrics import is_logged, read_metric
from disentext.experiments.sweeps.spec import FORMAT, SweepSpec
from disentext.files import read_json, read_record, reading, write_json

RECORD = "sweep.json"
TRADE_OFF = "dev/acc", "dev/self_bleu"


@dataclass
class Trial:
    """One set of values of a sweep's parameters, and how its runs have done."""

    number: int
    values: dict[str, Any]
    state: str = "unfinished"  # Or finished, pruned or failed.
    scores: list[float] = field(default_factory=list)  # Of each seed's kept weights.
    curve: list[float] = field(default_factory=list)  # The seeds' mean at each validation.
    error: str | None = None

    @property
    def score(self) -> float:
        """The mean over its seeds."""
        return statistics.fmean(self.scores)

    @property
    def shown(self) -> list[str]:
        """Its values as short texts."""
        return [f"{v:.4g}" if type(v) is float else str(v) for v in self.values.values()]

    @property
    def name(self) -> str:
        """What it is called, by its values, as in `bound=2 cell=gru`."""
        keys = [key.rpartition(".")[2] for key in self.values]
        keys = keys if len(set(keys)) == len(keys) else list(self.values)
        return " ".join(map("{}={}".format, keys, self.shown))


@dataclass
class Sweep:
    """A sweep's folder, its spec, and the trials that have been drawn so far."""

    path: Path
    spec: SweepSpec
    trials: list[Trial]

    @classmethod
    def load(cls, path: Path) -> "Sweep":
        """The sweep that was started in a folder."""
        if not (path / RECORD).exists():
            raise DisentextError(f"no sweep has been started in {path}")
        record = read_record(path / RECORD)
        with reading(path / RECORD, "it is damaged"):
            trials = [Trial(**trial) for trial in record["trials"]]
            return cls(path, SweepSpec(**record["spec"]), trials)

    def save(self) -> None:
        """Write `sweep.json`."""
        trials = list(map(asdict, self.trials))
        write_json(
            self.path / RECORD, {"format": FORMAT, "spec": asdict(self.spec), "trials": trials}
        )

    def folder(self, trial: Trial, seed: int) -> Path:
        """Where one run of a trial lies."""
        return self.path / f"trial-{trial.number}" / f"seed-{seed}"

    def runs(self, trial: Trial) -> list[Run]:
        """A trial's run for each seed, whether or not it has begun."""
        return [Run(self.folder(trial, seed)) for seed in self.spec.seeds]

    def ranked(self) -> list[Trial]:
        """The finished trials, best first. Those under `min_accuracy` come last, by accuracy."""
        points, floor = self.accuracy_and_content(), self.spec.min_accuracy

        def merit(trial: Trial) -> tuple[float, float]:
            accuracy, _ = points.get(trial.number, (0, 0))
            return min(accuracy, floor), trial.score if self.spec.maximizes else -trial.score

        finished = (trial for trial in self.trials if trial.state == "finished")
        return sorted(finished, key=merit, reverse=True)

    def accuracy_and_content(self) -> dict[int, tuple[float, ...]]:
        """Each finished trial's dev accuracy and self-BLEU, as means over its seeds."""
        points = {}
        for trial in self.trials:
            seeds = [run.metrics.get("best", {}) for run in self.runs(trial)]
            # An eraser has neither, and a run may have been deleted.
            if trial.state == "finished" and all("dev/acc" in best for best in seeds):
                means = (statistics.fmean(best[key] for best in seeds) for key in TRADE_OFF)
                points[trial.number] = tuple(means)
        return points

    def unbeaten(self) -> list[int]:
        """The trials that no other beats on both accuracy and content, by rising accuracy."""
        points = self.accuracy_and_content()

        def is_beaten(number: int) -> bool:
            others = set(points.values()) - {points[number]}
            return any(a >= points[number][0] and c >= points[number][1] for a, c in others)

        return sorted(filterfalse(is_beaten, points), key=points.__getitem__)

    def observe(self, trial: Trial) -> None:
        """Bring a trial up to date with its runs' files."""
        metric, curves, scores = self.spec.metric, [], []
        followed = metric if is_logged(metric) else "dev/score"
        for run in self.runs(trial):
            if (score := read_metric(run, metric)) is not None:
                scores.append(score)
            if run.history_file.exists():
                rows = read_json(run.history_file)["rows"]
                curves.append([row[followed] for row in rows if followed in row])
        trial.curve = [
            statistics.fmean(value for value in values if value is not None)
            for values in zip_longest(*curves)
        ]
        if len(scores) == len(self.spec.seeds):
            if all(map(math.isfinite, scores)):
                trial.state, trial.scores = "finished", scores
            else:
                trial.state, trial.error = "failed", f"its runs logged no finite {metric}"

    def earlier_preset(self) -> bool:
        """Whether some run has other settings than it would be given today."""
        # A stored sweep names its presets, but looking at it must not import their code.
        return any(
            run.config.changes(self.spec.config(trial.values, run.config.seed))
            for trial in self.trials
            for run in self.runs(trial)[:1]
            if run.record_file.exists() and self.spec.is_ours(trial.values)
        )

    def table(self) -> Table:
        """Every trial, the best first, with notes on how the sweep stands."""
        spec, points = self.spec, self.accuracy_and_content()
        rows, all_flags = [], []
        for trial in self.ranked() + [t for t in self.trials if t.state != "finished"]:
            scores = over_seeds(trial.scores), *points.get(trial.number, (None, None))
            flags = flags_of(read_run(run) for run in self.runs(trial) if run.finished)
            all_flags += flags
            state = with_flags(trial.state, flags)
            last = trial.curve[-1] if trial.curve and is_logged(spec.metric) else None
            rows.append([trial.number, *trial.shown, *scores, state, len(trial.curve), last])
        counts = Counter(trial.state for trial in self.trials)
        counts["to come"] = max(spec.size - len(self.trials), 0)
        notes = [", ".join(f"{count} {state}" for state, count in counts.items() if count) + "."]
        notes += [f"Trial {t.number} failed: {t.error}" for t in self.trials if t.state == "failed"]
        notes += legend(all_flags)
        if self.earlier_preset():
            notes.append("The runs are from an earlier preset; for today's, choose another --out.")
        if counts["finished"] > 1 and (front := self.unbeaten()):
            names = "; ".join(f"{n} ({self.trials[n].name})" for n in front)
            notes.append(f"No other trial beats these on both accuracy and self-BLEU: {names}.")
        if counts["finished"]:
            rule = f"the {'highest' if spec.maximizes else 'lowest'} {spec.metric}"
            if spec.min_accuracy:
                rule += f" at an accuracy of {spec.min_accuracy:g} or more, or else accuracy"
            notes.append(f"The best config, by {rule}, is {self.path / 'best.yaml'}")
        seeds, trade_off = ", ".join(map(str, spec.seeds)), map(column, TRADE_OFF)
        return Table(
            f"{self.path.name}: {spec.search} search, seeds {seeds}",
            ["Trial", *spec.parameters, spec.metric, *trade_off, "State", "Validations", "Latest"],
            rows,
            notes,
            {spec.metric: 3, "Latest": 3},
        )


def sweep_plots(sweep: Sweep) -> dict[str, Plot]:
    """The metric against each parameter, and then the trade-off, by names for their files."""
    if not (trials := sweep.ranked()):
        return {}
    plots = {key: _against(sweep, key, trials) for key in sweep.spec.parameters}
    points, front = sweep.accuracy_and_content(), sweep.unbeaten()

    def series(label: str, numbers: list[int], line: bool) -> Series:
        y, x = ([points[number][axis] for number in numbers] for axis in (0, 1))
        return Series(label, x, y, line, notes=[sweep.trials[number].name for number in numbers])

    others = [number for number in points if number not in front]
    both = [series("Beaten by none", front, True), series("Other trials", others, False)]
    return plots | {"trade-off": Plot("Trials on dev, at strength 1", CONTENT, ACCURACY, both)}


def _against(sweep: Sweep, key: str, trials: list[Trial]) -> Plot:
    """The trials' metric against one parameter."""
    space = sweep.spec.parameters[key]
    names = list(map(str, space)) if isinstance(space, list) else []

    def position(trial: Trial) -> float:
        return space.index(trial.values[key]) if names else trial.values[key]

    trials = sorted(trials, key=position)
    series = Series(
        sweep.spec.metric,
        list(map(position, trials)),
        np.transpose([trial.scores for trial in trials]),
        line=len(sweep.spec.parameters) == 1,  # Otherwise neighbours differ in more than this.
        notes=[trial.name for trial in trials],
    )
    title, log = f"{sweep.spec.metric} against {key}", not names and space["log"]
    return Plot(title, key, sweep.spec.metric, [series], log_x=log, categories=names)
