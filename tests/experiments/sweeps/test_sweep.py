import json
import math
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from disentext.cli import build_parser, main
from disentext.errors import DisentextError
from disentext.experiments import methods
from disentext.experiments.config import resolve
from disentext.experiments.launch.launcher import Launcher
from disentext.experiments.runs.directory import Run
from disentext.experiments.settings import parse_overrides, read_yaml
from disentext.experiments.sweeps import runner as sweeping
from disentext.experiments.sweeps.metrics import LOGGED, measure_dev, more_is_better, read_metric
from disentext.experiments.sweeps.search import Search
from disentext.experiments.sweeps.spec import SweepSpec
from disentext.experiments.sweeps.state import Sweep, Trial, sweep_plots
from disentext.files import read_json, write_json
from disentext.signals import Stopped
from tests.support.presets import TABLE_1

SHIPPED = Path(__file__).parents[3] / "sweeps"
RATE = {"train.learning_rate": {"low": "1e-4", "high": 1, "log": True}}


@pytest.fixture
def spec(tmp_path, settings):
    def write(**fields):
        path = tmp_path / "spec.yaml"
        method = {} if "method" in fields.get("parameters", {}) else {"method": "idel"}
        path.write_text(yaml.safe_dump({"settings": method | settings} | fields, sort_keys=False))
        return path

    return write


class Pretend:
    """A pool whose runs score best at a learning rate of 0.01, one validation at each `wait`."""

    workers = devices = nodes = 1

    def __init__(self, waits=math.inf):
        self.queue, self.submitted, self.cancelled, self.waits = [], [], [], waits

    def submit(self, jobs):
        self.queue += jobs
        self.submitted += jobs

    def wait(self):
        self.waits -= 1
        if self.waits < 0:
            raise Stopped(15)
        job, run = self.queue[0], Run(self.queue[0].out)
        if job in self.cancelled:
            return [self.queue.pop(0)]
        score = 50 - 10 * abs(math.log10(job.config.train.learning_rate) + 2) + job.config.seed
        keys = "dev/score", "dev/nll", "dev/mine"
        rows = read_json(run.history_file)["rows"] if run.history_file.exists() else []
        write_json(run.record_file, {"format": 2, "config": job.config.to_dict()})
        write_json(run.history_file, {"rows": [*rows, best := dict.fromkeys(keys, score)]})
        if len(rows) < 3:
            return []
        write_json(
            run.metrics_file, {"format": 2, "best": best | {"dev/acc": 90, "dev/self_bleu": 40}}
        )
        write_json(job.outcome, {"error": None})
        return [self.queue.pop(0)]

    def cancel(self, jobs):
        self.cancelled += jobs

    def close(self):
        pass


@pytest.fixture
def pretend(monkeypatch, tmp_path):
    def run(path, pool=None, out="sweep"):
        monkeypatch.setattr(Launcher, "pool", lambda *_: pool or Pretend())
        return sweeping.run_sweep(SweepSpec.read(path), tmp_path / out)

    return run


@pytest.mark.slow
def test_a_real_sweep_outlives_a_failed_trial_and_its_best_config_trains(
    spec, tmp_path, capsys, outcome
):
    path, out = (
        spec(parameters={"train.learning_rate": [1e30, 0, 0.01]}, metric="dev/nll"),
        tmp_path / "s",
    )
    command = ["sweep", str(path), "--out", str(out), "--workers", "1"]
    assert main(command) == 0
    table = capsys.readouterr().out
    assert "1 failed, 2 finished" in table and "Trial 0 failed: training diverged" in table
    assert [trial.number for trial in Sweep.load(out).ranked()] == [2, 1]

    assert main([*command, "--status"]) == main(command) == 0
    assert capsys.readouterr().out == table * 2
    log = out / "trial-0" / "seed-0.log"
    assert log.read_text().count("Launched") == 1
    assert main([*command, "--retry"]) == 0
    assert log.read_text().count("Launched") == 2

    assert main(["train", "--config", str(out / "best.yaml"), "--out", str(tmp_path / "best")]) == 0
    assert outcome(tmp_path / "best") == outcome(out / "trial-2" / "seed-0")


@pytest.mark.slow
def test_a_real_trial_that_learns_nothing_is_pruned_before_its_second_seed(spec, tmp_path):
    rates = {"train.learning_rate": [0.01, 0]}
    path = spec(parameters=rates, metric="dev/nll", seeds=[0, 1], prune_after=1, startup=1)
    sweep = sweeping.run_sweep(SweepSpec.read(path), tmp_path / "sweep", Launcher(workers=1))
    assert [trial.state for trial in sweep.trials] == ["finished", "pruned"]
    assert not sweep.folder(sweep.trials[1], 1).exists()


@pytest.mark.parametrize(("metric", "best"), [("dev/score", 0.01), ("dev/nll", 1.0)])
def test_a_grid_covers_every_point_and_averages_the_seeds(spec, pretend, metric, best):
    grid = {"train": {"learning_rate": [1.0, 0.01]}, "method": ["vae", "drlst"]}
    sweep = pretend(spec(parameters=grid, seeds=[0, 3], metric=metric), pool := Pretend())
    runs = {(j.config.train.learning_rate, j.config.method, j.config.seed) for j in pool.submitted}
    assert len(runs) == len(pool.submitted) == 8
    assert sorted(trial.score for trial in sweep.trials) == [31.5, 31.5, 51.5, 51.5]
    assert resolve(read_yaml(sweep.path / "best.yaml")).train.learning_rate == best


def test_pruning_cancels_a_poor_trial_after_its_warm_up(spec, pretend):
    rates = {"train.learning_rate": [0.1, 0.03, 1.0, 0.01]}
    sweep = pretend(spec(parameters=rates, prune_after=2, startup=2), pool := Pretend())
    assert [(t.state, len(t.curve)) for t in sweep.trials[2:]] == [("pruned", 2), ("finished", 4)]
    assert [job.config.train.learning_rate for job in pool.cancelled] == [1.0]


@pytest.mark.parametrize("search", ["random", "optuna"])
@pytest.mark.slow
def test_a_stopped_search_resumes_with_the_same_trials_and_can_grow(spec, pretend, search):
    fields = {"parameters": RATE | {"train.bucket": {"low": 1, "high": 9}}, "search": search}
    path = spec(**fields, trials=4, startup=2)
    whole = pretend(path, out="whole")
    with pytest.raises(Stopped):
        pretend(path, Pretend(waits=10))
    assert pretend(path, pool := Pretend()).trials == whole.trials
    assert [job.out.parent.name for job in pool.submitted] == ["trial-2", "trial-3"]
    assert all(type(trial.values["train.bucket"]) is int for trial in whole.trials)
    assert pretend(spec(**fields, trials=5, startup=2)).trials[:4] == whole.trials
    with pytest.raises(DisentextError, match=r"different sweep \(seeds has changed"):
        pretend(spec(**fields, trials=5, startup=2, seeds=[1]))


@pytest.mark.parametrize("search", ["random", "optuna"])
def test_a_search_draws_the_very_values_that_are_listed(spec, search):
    choices = {"model.word_swap": [0.123456, 0], "train.sentences": [None, 50]}
    searcher = Search(SweepSpec.read(spec(parameters=choices, search=search, trials=4, startup=1)))
    trials = []
    for number in range(4):
        trials.append(Trial(number, searcher.suggest(trials), "finished", [number]))
    for key, listed in choices.items():
        assert {trial.values[key] for trial in trials} == set(listed)


def test_a_sweep_is_not_resumed_with_its_parameters_in_another_order(spec, pretend):
    parameters = {"loss.bound": [1], "train.bucket": [1]}
    pretend(spec(parameters=parameters))
    with pytest.raises(DisentextError, match="the list of parameters has changed"):
        pretend(spec(parameters=dict(reversed(parameters.items()))))


def test_optuna_closes_in_on_the_optimum(spec):
    def late_distance(search):
        searcher, trials = (
            Search(SweepSpec.read(spec(parameters=RATE, search=search, trials=40))),
            [],
        )
        for number in range(40):
            values = searcher.suggest(trials)
            distance = abs(math.log10(values["train.learning_rate"]) + 2)
            trials.append(Trial(number, values, "finished", [-distance]))
        return -sum(trial.score for trial in trials[20:])

    assert late_distance("optuna") < 0.7 * late_distance("random")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"serch": "grid"}, "did you mean 'search'"),
        ({"format": 2}, "upgrade"),
        ({"parameters": {}}, "under `parameters:`"),
        ({"parameters": {"train.epoch": [1]}}, "did you mean 'train.epochs'"),
        ({"parameters": {"train.epochs": [1, 2, -1]}}, "with train.epochs=-1"),
        ({"parameters": {"loss.bound": [1, 1]}}, "twice"),
        ({"parameters": {"loss.bound": 3}}, "must be a list"),
        ({"parameters": {"loss.bound": [1], "method": ["idel", "drlst"]}}, "method=drlst: unknown"),
        ({"parameters": {"data": ["toy"]}}, "both searched and set"),
        ({"parameters": {"seed": [1, 2]}}, "`seeds:`"),
        ({"parameters": {"model.vectors": ["random", "absent.txt"]}}, "no file of word vectors"),
        ({"parameters": RATE}, "a grid needs a list"),
        ({"search": "random"}, "need `trials:`"),
        ({"search": "random", "trials": 0}, "trials must be"),
        ({"parameters": {"loss.bound": {"low": 0, "high": 1, "log": True}}}, "above 0"),
        (
            {"search": "optuna", "trials": 2, "parameters": {"train.decay": {"low": 0, "high": 2}}},
            "less than or equal to 1",
        ),
        ({"metric": "test/acc"}, "unknown dev metric"),
        ({"parameters": {"loss.bound": [1], "method": ["idel", "vae"]}}, "no effect on vae"),
        ({"metric": "dev/scoer"}, "did you mean 'dev/score'"),
        ({"direction": "up"}, "'maximize' or 'minimize'"),
        ({"min_accuracy": "80%"}, "min_accuracy must be a valid number"),
        ({"seeds": [0, 0]}, "different whole numbers"),
    ],
)
def test_a_bad_spec_is_refused_before_anything_is_written(spec, tmp_path, capsys, fields, message):
    path = spec(**{"parameters": {"loss.bound": [1]}} | fields)
    assert main(["sweep", str(path), "--out", str(tmp_path / "sweep")]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "sweep").exists()


def test_the_metrics_are_those_that_a_run_records(unbroken):
    best = json.loads((unbroken / "metrics.json").read_text())["best"]
    assert set(LOGGED) == set(best) - {"step"}


@pytest.mark.parametrize("path", sorted(SHIPPED.rglob("[!w]*.yaml")), ids=lambda path: path.stem)
def test_the_shipped_specs_are_sound(path, capsys):
    assert main(["sweep", str(path), "--check", "--set", "data=toy", "profile=cpu"]) == 0
    assert "is sound" in capsys.readouterr().out


def test_the_methods_of_table_1_are_tuned_alike():
    specs = [SweepSpec.read(SHIPPED / "table1" / f"{method}.yaml") for method in TABLE_1]
    assert [spec.settings.pop("method") for spec in specs] == TABLE_1
    for spec in specs:
        assert spec.size == specs[0].size
        assert replace(spec, parameters={}) == replace(specs[0], parameters={})


@pytest.mark.parametrize(("direction", "best"), [(None, 0.01), ("minimize", 1)])
def test_a_preset_beside_the_spec_is_swept_by_a_key_of_its_own(
    direction, best, spec, pretend, settings, tmp_path
):
    (tmp_path / "mine.yaml").write_text("extends: idel")
    fields = {"settings": settings | {"method": "mine.yaml"}, "direction": direction}
    fields["parameters"] = {"train.learning_rate": [1, 0.01]}
    sweep = pretend(spec(**fields, metric="dev/mine"))
    assert sweep.ranked()[0].values == {"train.learning_rate": best}
    sweep = pretend(spec(**fields, metric="dev/nime"), out="mistyped")
    assert {trial.error for trial in sweep.trials} == {"its runs logged no finite dev/nime"}


def test_the_command_of_a_wandb_agent_is_a_valid_training():
    config = read_yaml(SHIPPED / "wandb-idel.yaml")
    ours = SweepSpec.read(SHIPPED / "idel-weights.yaml").parameters
    theirs = config["parameters"]
    assert {k: (p["min"], p["max"]) for k, p in theirs.items()} == {
        k: (p["low"], p["high"]) for k, p in ours.items()
    }
    assert config["command"][-1] == "${args_no_hyphens}"
    pairs = [f"{key}={space['max']}" for key, space in theirs.items()]
    args = build_parser().parse_args([*config["command"][2:-1], *pairs])
    assert resolve({"method": args.method}, parse_overrides(args.set)).loss.bound == 30


def test_a_sweep_goes_on_with_the_preset_that_it_began_with(spec, pretend, tmp_path, monkeypatch):
    path = spec(parameters={"method": ["idel"], "train.learning_rate": [1.0, 0.1, 0.01]})
    with pytest.raises(Stopped):
        pretend(path, first := Pretend(waits=6))
    presets = shutil.copytree(methods.PRESETS, tmp_path / "presets")
    later = read_yaml(presets / "idel.yaml")
    later["smoke"]["loss"]["bound"] = 77
    (presets / "idel.yaml").write_text(yaml.safe_dump(later))
    monkeypatch.setattr(methods, "PRESETS", presets)

    sweep = pretend(path, second := Pretend())
    assert [trial.state for trial in sweep.trials] == ["finished"] * 3
    assert [job.config.loss for job in second.submitted] == [first.submitted[0].config.loss] * 2
    assert "earlier preset" in sweep.table().text()
    assert resolve(read_yaml(sweep.path / "best.yaml")).loss.bound != 77


def test_a_sweep_that_was_begun_with_an_idle_setting_goes_on(spec, pretend, tmp_path):
    path = spec(parameters={"method": ["vae"], "loss.bound": [1]})
    begun = Trial(0, {"method": "vae", "loss.bound": 1})
    Sweep(tmp_path / "sweep", SweepSpec.read(path), [begun]).save()
    assert "1 finished" in pretend(path).table().text()


def test_a_resumed_sweep_gives_each_corpus_its_own_section(spec, pretend, little_text, tmp_path):
    section = f"{little_text.name}: {{all: {{loss: {{bound: 77}}}}}}"
    (method := tmp_path / "mine.yaml").write_text(f"extends: idel\ncorpora: {{{section}}}")
    values = {"method": [str(method)], "data": ["toy", str(little_text)], "loss.kl_style": [1, 2]}
    path = spec(parameters=values, settings={"profile": "smoke"})
    with pytest.raises(Stopped):
        pretend(path, Pretend(waits=6))
    pretend(path, second := Pretend())
    found = {(job.config.data.source, job.config.loss.bound) for job in second.submitted}
    assert found == {("toy", 5), (str(little_text), 77)}


def test_the_trials_that_none_beats_are_shown_and_plotted(spec, pretend, tmp_path):
    sweep = pretend(spec(parameters={"train.learning_rate": [1, 0.1, 0.01, 0.001]}))
    for trial, point in zip(sweep.trials, [(90, 40), (80, 50), (80, 45), (70, 30)], strict=True):
        file = Run(sweep.folder(trial, 0)).metrics_file
        best = read_json(file)["best"] | {"dev/acc": point[0], "dev/self_bleu": point[1]}
        write_json(file, {"format": 2, "best": best})
    table = sweep.table()
    assert (
        sweep.unbeaten() == [1, 0] and "1 (learning_rate=0.1); 0 (learning_rate=1)." in table.text()
    )
    assert table.rows[0][:5] == [2, "0.01", 50, 80, 45] and table.columns[3:5] == ["ACC", "S-BLEU"]
    for floor, order in (75, [2, 1, 0, 3]), (85, [0, 2, 1, 3]), (95, [0, 2, 1, 3]):
        strict = replace(sweep, spec=replace(sweep.spec, min_accuracy=floor))
        assert [trial.number for trial in strict.ranked()] == order
    plots = sweep_plots(sweep)
    assert [row[1:4] for row in plots["trade-off"].numbers()][1:3] == [
        ("learning_rate=0.1", 50, 80),
        ("learning_rate=1", 40, 90),
    ]
    assert [row[2:4] for row in plots["train.learning_rate"].numbers()][1:] == [
        ("1", 30),
        ("0.1", 40),
        ("0.01", 50),
        ("0.001", 40),
    ]
    assert main(["report", str(sweep.path)]) == 0
    assert "dev/score against train.learning_rate" in (sweep.path / "report.html").read_text()


def test_a_sweep_can_be_scored_by_the_probe_or_at_an_accuracy(unbroken, tmp_path, spec):
    run = Run(shutil.copytree(unbroken, tmp_path / "run"))
    assert read_metric(run, "dev/probe") is None
    measure_dev(run)
    assert 40 < read_metric(run, "dev/probe") <= 100 and not more_is_better("dev/probe")
    curve = [{"acc": 10, "self_bleu": 90}, {"acc": 90, "self_bleu": 50}]
    write_json(run.path / "dev.json", {"format": 1, "curve": curve})
    assert [read_metric(run, f"dev/self_bleu_at_{level}") for level in (5, 70, 95)] == [90, 60, 0]
    path = spec(parameters={"train.bucket": [1]}, metric="dev/self_bleu_at_70")
    sweep = Sweep(tmp_path, SweepSpec.read(path), [trial := Trial(0, {"train.bucket": 1})])
    shutil.copytree(run.path, sweep.folder(trial, 0))
    sweep.observe(trial)
    row = dict(zip(sweep.table().columns, sweep.table().rows[0], strict=True))
    assert (row["dev/self_bleu_at_70"], row["Validations"], row["Latest"]) == (60, 2, None)
    with pytest.raises(DisentextError, match="remove prune_after"):
        SweepSpec.read(spec(parameters={"loss.bound": [1]}, metric="dev/probe", prune_after=1))


def test_a_users_metric_is_the_objective(spec, pretend, unbroken, tmp_path):
    path = spec(parameters={"train.bucket": [1, 9, 2]}, metric="brief.letters")
    code = "def letters(_, outputs, *rest):\n    return [len(o) or 1 / 0 for o in outputs]\n"
    (path.parent / "brief.py").write_text(f"{code}letters.better = 'lower'")
    run = Run(shutil.copytree(unbroken, tmp_path / "measured"))
    measure_dev(run)
    measured = json.loads(run.dev_file.read_text())

    class Measured(Pretend):
        def wait(self):
            job = self.queue.pop(0)
            shutil.copytree(run.path, job.out)
            rewrites = ["A" * (9 - job.config.train.bucket)] * len(measured["rewrites"])
            write_json(Run(job.out).dev_file, measured | {"rewrites": rewrites})
            write_json(job.outcome, {"error": None})
            return [job]

    sweep = pretend(path, Measured())
    assert [(trial.values["train.bucket"], trial.score) for trial in sweep.ranked()] == [
        (2, 7),
        (1, 8),
    ]
    assert sweep.trials[1].state == "failed" and "ZeroDivisionError" in sweep.trials[1].error
    (path.parent / "brief.py").unlink()
    assert "by the lowest brief.letters" in Sweep.load(sweep.path).table().text()
    with pytest.raises(DisentextError, match="there is no"):
        pretend(path, out="again")
