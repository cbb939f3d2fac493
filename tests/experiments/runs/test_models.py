"""Runs and checkpoints are one kind of model, and scores belong to its weights."""

import json
import os
import shutil
import sys
from functools import partial
from itertools import count

import pytest
from pytorch_lightning.callbacks import LambdaCallback

import disentext
from disentext import DisentextError
from disentext.datamodules import ToyDataModule
from disentext.experiments.runs.directory import Run
from disentext.experiments.training.fit import train
from disentext.lightning_modules import IDEL


@pytest.fixture
def own(tiny, little_text, tmp_path):
    """A config on a user's corpus, which a test may move."""
    corpus = shutil.copytree(little_text, tmp_path / "private" / "reviews")
    settings = {"data.source": str(corpus), "data.min_count": 1, "train.batch_size": 16}
    return lambda method="idel", **more: tiny(method, **settings | more)


def test_a_runs_model_is_a_checkpoint_that_a_plain_trainer_resumes(unbroken, trainer):
    model, fitted = IDEL.load_from_checkpoint(unbroken / "model.ckpt"), trainer(max_steps=14)
    assert model.dev_scores["default"] == Run(unbroken).metrics["default"]
    fitted.fit(model, ToyDataModule(), ckpt_path=unbroken / "model.ckpt")
    assert {int(state["step"]) for state in fitted.optimizers[0].state.values()} == {14}


def test_scores_from_half_way_do_not_outlive_the_weights(own, cli, tmp_path):
    def stop(trainer, *_):
        if trainer.global_step == 8:
            sys.exit()

    with pytest.raises(SystemExit):
        train(own(), run := tmp_path / "run", callbacks=[LambdaCallback(on_train_batch_start=stop)])
    assert "is not finished" in cli("transfer", run, "--to", "positive", "The soup.")[2]
    assert "is not finished" in cli("evaluate", run)[2]
    half_way = Run(run).evaluation_file.read_text()
    assert "no finished run" in cli("table", run)[2]

    train(own(), run)
    Run(run).evaluation_file.write_text(half_way)  # As if that command had been slow.
    assert Run(run).evaluation() is None
    assert cli("table", run)[0] == 0
    scores = Run(run).evaluation()
    assert scores["finished"] and scores["weights"] != json.loads(half_way)["weights"]


@pytest.mark.slow
def test_a_checkpoint_is_scored_and_compared_once_its_corpus_is_named(own, cli, tmp_path):
    train(own(), run := tmp_path / "run")
    file = shutil.copy(run / "model.ckpt", tmp_path / "own.ckpt")
    assert b"private" not in file.read_bytes()
    moved = (tmp_path / "private").rename(tmp_path / "moved") / "reviews"
    for model in run, file:
        assert "with --data" in cli("evaluate", model)[2]
    assert "other data" in cli("evaluate", file, "--data", "toy")[2]

    scores = [json.loads(cli("evaluate", m, "--data", moved, "--json")[1]) for m in (run, file)]
    assert scores[0]["transfer_default"] == scores[1]["transfer_default"]
    assert "IDEL" in cli("table", file)[1]
    status, out, _ = cli("compare", "--first", run, "--second", file, "--data", moved, "--json")
    assert status == 0 and json.loads(out)["metrics"]["acc"]["difference"] == 0
    assert cli("report", file, "--data", moved)[0] == 0
    page = (tmp_path / "own.html").read_text()
    assert "checkpoint" in page and "Could not be opened" not in page

    file.write_bytes((run.parent / "own.ckpt").read_bytes() + b"\0")  # Another file, in its place.
    assert "with --data" in cli("table", file)[2]


def test_a_setting_of_rewriting_changes_without_training(own, cli, tmp_path):
    first, text = train(own("idel-plus"), tmp_path / "run"), "the soup at this cafe was awful ."
    never = LambdaCallback(on_train_start=lambda *_: pytest.fail("it trained"))
    copying = {"loss.rank_meaning": 1e6}
    metrics = train(own("idel-plus", **copying), tmp_path / "run", callbacks=[never])
    assert Run(tmp_path / "run").config.loss.rank_meaning == 1e6
    assert metrics["seconds"] == first["seconds"]
    assert metrics["best"]["dev/self_bleu"] > first["best"]["dev/self_bleu"]
    assert disentext.load(tmp_path / "run")._rewriter.module.loss_options.rank_meaning == 1e6

    words = "transfer", tmp_path / "run", "--to", "positive", "--tokenized", text, "--set"
    bold = *words, "loss.rank_meaning=0", "--set", "loss.rank_fluency=100"
    assert cli(*bold)[1] != cli(*words[:-1])[1]
    assert "need a new run" in cli(*words, "loss.classifier=1")[2]
    with pytest.raises(DisentextError, match="holds a different run"):
        train(own("idel-plus", **{"loss.classifier": 1}), tmp_path / "run")


def test_new_settings_reach_all_of_a_runs_files_or_none(own, forks, tmp_path, monkeypatch):
    train(own("idel-plus"), old := tmp_path / "old")
    Run(old).evaluation_file.write_text("{}")
    wanted = own("idel-plus", **{"loss.rank_meaning": 1e6})

    def killed(folder, renames):
        replace, calls = os.replace, count()
        os.replace = lambda *paths: os._exit(9) if next(calls) == renames else replace(*paths)
        train(wanted, folder)

    def state(folder):
        run = Run(folder)
        values = run.config.loss.rank_meaning, run.load().loss_options.rank_meaning
        return *values, run.metrics["default"], run.evaluation_file.exists()

    train(wanted, new := shutil.copytree(old, tmp_path / "new"))
    copies = {renames: shutil.copytree(old, tmp_path / str(renames)) for renames in (2, 5, 6, 7)}
    assert forks(*(partial(killed, folder, n) for n, folder in copies.items())) == [9] * 4
    before, after = state(old), state(new)
    assert before != after and [*map(state, copies.values())] == [before, before, after, after]

    monkeypatch.setattr("disentext.experiments.training.finish.calibrate", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(wanted, old)
    assert state(old) == before


@pytest.mark.parametrize(
    "setting", [{"seed": 1}, {"loss.bound": 1}, {"train.max_steps": 4}, {"data.source": "toy"}]
)
def test_another_runs_model_is_refused(setting, own, cli, tmp_path):
    short = {"train.max_steps": 2, "train.validations": 1}
    train(own(**short), run := tmp_path / "run")
    train(own(**short | setting), tmp_path / "other")
    shutil.copy(tmp_path / "other/model.ckpt", run)
    assert "is another run's" in cli("evaluate", run)[2]
    Run(run).metrics_file.unlink()  # As if it were unfinished.
    with pytest.raises(DisentextError, match="is another run's"):
        disentext.load(run)


def test_another_runs_model_is_refused_in_runs_that_have_no_id(root, tmp_path):
    stored = root / "tests/fixtures/format-2"
    run = shutil.copytree(stored / "unbroken", tmp_path / "run")
    shutil.copy(stored / "unfinished/model.ckpt", run)  # The same settings, and an earlier step.
    with pytest.raises(DisentextError, match="its best step differs"):
        disentext.load(run)


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_an_archive_is_called_one(form, run, tmp_path):
    with pytest.raises(DisentextError, match="is an archive; unpack it"):
        disentext.load(shutil.make_archive(tmp_path / "run", form, run))
