"""Work goes on with the settings that it was stored with, whatever today's presets are."""

import json
import logging
import shutil

import pytest
import pytorch_lightning as pl
import yaml

from disentext.experiments import methods
from disentext.experiments.config import resolve
from disentext.experiments.papers import reproduce
from disentext.experiments.runs.directory import Run
from disentext.experiments.settings import read_yaml
from disentext.experiments.training.fit import train

IDEL = "train", "--method", "idel", "--data", "toy"
SHORT = {"method": "idel", "data": "toy", "profile": "smoke", "train.max_steps": 6}
SHORT |= {"train.dev_size": 10, "train.validations": 2}


@pytest.fixture
def stored(run, tmp_path):
    """A copy of the run of format 1, at its default place for a profile."""

    def copy(profile="smoke"):
        folder = shutil.copytree(run, tmp_path / "runs/toy" / profile / "idel/seed-0")
        record = json.loads((folder / "run.json").read_text())
        record["config"]["profile"] = profile
        (folder / "run.json").write_text(json.dumps(record))
        return folder

    return copy


@pytest.fixture
def launched(monkeypatch, tmp_path):
    """The jobs that `reproduce` starts, none of which runs."""
    jobs = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reproduce, "launch", lambda todo, *_: jobs.extend(todo) or [])
    return jobs


def test_its_command_skips_a_run_of_an_earlier_preset(cli, stored):
    command = *IDEL, "--profile", "smoke", "--out", stored()
    status, _, err = cli(*command)
    assert status == 0 and "keeps the settings that it was stored with" in err
    assert "already finished" in err
    assert cli(*command, "--set", "model.content_dim=16")[0] == 0

    status, _, err = cli(*command, "--set", "model.content_dim=32")
    assert status == 1 and "(model.content_dim was 16, now 32)" in err.splitlines()[-1]
    assert "method was 'idel'" in cli(*command, "--method", "idel-minus")[2]


def test_a_broken_run_resumes_with_its_own_settings(tmp_path, monkeypatch, caplog):
    class Break(pl.Callback):
        def on_train_batch_start(self, trainer, module, *_):
            if module.global_step == 4:
                raise OSError

    first = resolve(SHORT)
    with pytest.raises(OSError):
        train(first, tmp_path / "run", callbacks=[Break()])
    presets = shutil.copytree(methods.PRESETS, tmp_path / "presets")
    later = read_yaml(presets / "idel.yaml")
    later["smoke"]["model"]["decoder_dim"] = 7
    (presets / "idel.yaml").write_text(yaml.safe_dump(later))
    monkeypatch.setattr(methods, "PRESETS", presets)

    caplog.set_level(logging.INFO, "disentext")
    assert resolve(SHORT) != first
    assert train(resolve(SHORT), tmp_path / "run")["steps"] == 6
    assert Run(tmp_path / "run").config == first and "Resuming at step 3" in caplog.text


def test_a_whole_stored_config_takes_nothing_from_todays_preset(run):
    assert resolve(Run(run).record["config"]) == Run(run).config


def test_a_new_seed_of_a_row_follows_the_stored_one(cli, stored, launched):
    settings = Run(stored()).config
    cli("reproduce", "table4", "--data", "toy", "--profile", "smoke", "--seeds", 0, 1)
    assert [job.config.changes(settings) for job in launched] == [{}, {"seed": (1, 0)}]


@pytest.mark.parametrize("launcher", ["local", "slurm"])
@pytest.mark.parametrize(
    ("begun", "by_a_table", "profile"),
    [
        (None, False, "plain"),
        ("cpu", True, "cpu"),
        ("gpu", True, "gpu"),
        ("cpu", False, "plain"),
        ("smoke", True, "plain"),
    ],
)
def test_a_papers_table_is_plain_unless_it_was_begun_otherwise(
    launcher, begun, by_a_table, profile, cli, stored, launched
):
    if begun and (folder := stored(begun)) and by_a_table:
        folder.with_suffix(".log").touch()
    _, _, err = cli("reproduce", "table3", "--data", "toy", "--launcher", launcher)
    assert [job.config.profile for job in launched] == [profile] * 3
    assert (f"begun under the {begun} profile" in err) == (profile != "plain")


@pytest.mark.parametrize(("launcher", "ours"), [("local", "cpu"), ("slurm", "gpu")])
def test_only_our_own_tables_take_the_machines_profile(launcher, ours, cli, launched):
    methods = "--methods", "idel-star", "idel-plus"
    cli("reproduce", "all", "--data", "toy", "--launcher", launcher, *methods)
    profiles = {(job.config.method, job.config.profile) for job in launched}
    assert profiles == {("idel-star", "plain"), ("idel-plus", ours)}
