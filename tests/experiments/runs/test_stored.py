"""What each format stored must open in every later release."""

import json
import shutil
from dataclasses import make_dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

import disentext
from disentext import migrations
from disentext.datamodules import ToyDataModule
from disentext.datamodules.text.facts import Facts
from disentext.experiments.runs.directory import Run
from disentext.files import read_json, write_json
from disentext.lightning_modules import IDEL, Prompt
from disentext.lightning_modules.options import Options

STORED = Path(__file__).parents[2] / "fixtures" / "format-1"  # By 7d9ce93, but for this:
LATER = STORED / "eab972d"
SECOND = STORED.with_name("format-2")
KINDS = SECOND / "38c22a8"  # Its runs name their corpora and pretrained models from this folder.


@pytest.fixture
def bare(monkeypatch):
    """The stored rewrites are the models' own, in which they lose and invent names."""
    monkeypatch.setattr(Facts, "places", lambda *_, **__: [])
    monkeypatch.setattr(Facts, "survive", lambda *_: True)


def test_a_result(cli, root, tmp_path):
    folder = tmp_path / "toy/smoke"
    (folder / "idel").mkdir(parents=True)
    file = shutil.copy(root / "tests/fixtures/result-v1.json", folder / "idel/seed-0.json")
    flags = "--no-train", "--data", "toy", "--profile", "smoke", "--results", tmp_path
    assert cli("reproduce", "table1", *flags)[0] == 0
    table, stored = (json.loads(path.read_text()) for path in (folder / "table1.json", file))
    assert table["rows"][-1][0] == "the grammar's rewrites"
    (row,) = (dict(zip(table["columns"], r, strict=True)) for r in table["rows"] if r[0] == "IDEL")
    assert (row["GM"], row["Gen. ACC"]) == (stored["transfer"]["gm"], stored["generation"]["acc"])


def test_a_sweep(cli, root):
    folder = root / "tests/fixtures/sweep-v1"
    status, out, _ = cli("sweep", folder / "spec.yaml", "--status", "--out", folder)
    trials = json.loads((folder / "sweep.json").read_text())["trials"]
    assert status == 0 and "2 finished" in out
    assert all(f"{trial['scores'][0]:.3f}" in out for trial in trials)


@pytest.mark.parametrize("method", sorted(path.stem for path in STORED.glob("runs/*.json")))
def test_a_run_of_each_method_gives_its_stored_outputs(method, bare, unjudged):
    expected = read_json(STORED / "runs" / f"{method}.json")
    model, texts = disentext.load(STORED / "runs" / method), expected["texts"]
    assert model.transfer(texts, to="positive") == expected["transfer"]
    for name, codes in model.encode(texts)._asdict().items():
        np.testing.assert_allclose(codes, expected[name], atol=1e-4)
    module = model._rewriter.module.requires_grad_()
    if not module.fitted_prior:  # Its axes come from LAPACK, with signs that vary by machine.
        assert model.generate("negative", 2, seed=0) == expected["generate"]

    # A checkpoint knows each optimiser's weights by their order alone.
    names = {weight: name for name, weight in module.named_parameters()}
    groups = (optimizer.param_groups[0]["params"] for optimizer in module.configure_optimizers())
    assert [[names[weight] for weight in group] for group in groups] == expected["optimizers"]


@pytest.mark.parametrize("name", sorted(path.stem for path in LATER.glob("*.json")))
def test_each_kind_of_stored_model_gives_its_codes(name, bare, unjudged, monkeypatch):
    monkeypatch.chdir(LATER)  # One run names the folder `random-bart`.
    expected, model = read_json(LATER / f"{name}.json"), disentext.load(name)
    for kind, codes in model.encode(expected["texts"])._asdict().items():
        np.testing.assert_allclose(codes, expected[kind], atol=1e-4)
    if name != "prompt":  # Its rewrites are its writer's, which is no part of a run.
        assert model.transfer(expected["texts"], to="positive") == expected["transfer"]


@pytest.mark.parametrize("name", ["unbroken", "unbroken/model.ckpt", "exported"])
def test_a_model_in_format_2(name):
    expected, model = read_json(SECOND / "outputs.json"), disentext.load(SECOND / name)
    assert model.transfer(expected["texts"], "positive", tokenized=True) == expected["transfer"]
    for kind, codes in model.encode(expected["texts"])._asdict().items():
        np.testing.assert_allclose(codes, expected[kind], atol=1e-4)


@pytest.mark.parametrize("name", sorted(path.stem for path in KINDS.glob("*.json")))
def test_each_kind_of_model_in_format_2(name, monkeypatch):
    monkeypatch.chdir(KINDS)
    expected = read_json(KINDS / f"{name}.json")
    model = disentext.load(name, method="outside.yaml" if name == "outside" else None)
    for kind, codes in model.encode(expected["texts"])._asdict().items():
        np.testing.assert_allclose(codes, expected[kind], atol=1e-4)
    if "transfer" in expected:
        rewrites = model.transfer(expected["tokenized"], "positive", tokenized=True)
        assert rewrites == expected["transfer"]
    if "probe" in expected:
        logits = Run(name).load().probe(expected["texts"])
        np.testing.assert_allclose(logits, expected["probe"], atol=1e-4)


@pytest.mark.parametrize("name", ["attributes", "erase", "parallel", "rows"])
def test_a_run_in_format_2_reads_its_corpus_as_it_did(name, monkeypatch):
    monkeypatch.chdir(KINDS)
    assert Run(name).corpus().fingerprint == Run(name).record["data"]["fingerprint"]


def test_scores_in_format_2(cli, tmp_path):
    run = Run(shutil.copytree(SECOND / "unbroken", tmp_path / "run"))
    stored = read_json(run.evaluation_file)
    assert run.evaluation() == stored
    assert f"{stored['transfer']['acc']:.1f}" in cli("table", run.path)[1]


def test_a_prior_that_was_fitted_in_training_is_the_one_that_is_kept():
    stored = torch.load(LATER / "cycle-rl/model.pt", weights_only=True)
    assert Run(LATER / "cycle-rl").load().fitted_prior.second.equal(stored["prior.second"])


@pytest.mark.slow
def test_a_checkpoint_that_names_no_corpus_is_scored_with_data(cli, tmp_path):
    file = shutil.copy(LATER / "plain.ckpt", tmp_path)
    assert "with --data" in cli("evaluate", file)[2]
    status, out, _ = cli("table", file, "--data", "toy")
    assert status == 0 and "IDEL" in out


def test_scores_from_half_way_are_not_those_of_the_finished_run(run, root, tmp_path):
    stored = Run(shutil.copytree(run, tmp_path / "run"))
    result = read_json(root / "tests/fixtures/result-v1.json")
    write_json(stored.evaluation_file, result)
    assert stored.evaluation()["leakage"]["style_in_content"] == 100
    write_json(stored.evaluation_file, result | {"provenance": {"hardware": None}})
    assert stored.evaluation() is None


def test_a_fitted_prior():
    prior = disentext.load(LATER / "idel")._rewriter.module.fitted_prior._asdict()
    assert {k: v.tolist() for k, v in prior.items()} == read_json(LATER / "idel.json")["prior"]


def test_a_lightning_checkpoint_resumes(trainer):
    model, fitted = IDEL.load_from_checkpoint(LATER / "plain.ckpt"), trainer(max_steps=152)
    fitted.fit(model, ToyDataModule(), ckpt_path=LATER / "plain.ckpt")
    assert {int(state["step"]) for state in fitted.optimizers[0].state.values()} == {152}


def assert_ends_as_the_unbroken_run(folder, unbroken=STORED / "unbroken"):
    (weights, rows), (expected, their_rows) = (
        (Run(run).checkpoint()["state_dict"], read_json(run / "history.json")["rows"])
        for run in (folder, unbroken)
    )
    torch.testing.assert_close(weights, expected, atol=1e-3, rtol=0)
    assert (
        [row["step"] for row in rows] == [row["step"] for row in their_rows] == [3, 4, 4, 6, 8, 8]
    )
    for row, theirs in zip(rows, their_rows, strict=True):
        assert row | {"seconds": 0} == pytest.approx(theirs | {"seconds": 0}, rel=1e-2, abs=1e-3)


@pytest.mark.parametrize(
    ("stored", "name", "method", "step"),
    [
        (STORED, "sweep/trial-1/seed-0", "drlst", 5),
        (LATER, "unfinished", "idel", 6),
        (SECOND, "unfinished", "idel", 6),
    ],
)
def test_an_unfinished_run_resumes(stored, name, method, step, cli, tmp_path):
    run = shutil.copytree(stored / name, tmp_path / "run")
    status, _, err = cli("train", "--method", method, "--data=toy", "--profile=smoke", "--out", run)
    assert status == 0 and f"Resuming at step {step}" in err
    assert_ends_as_the_unbroken_run(run, stored / "unbroken")
    assert not [*run.rglob("*.pt")] and read_json(run / "run.json")["format"] == 3
    assert Run(run).load().fitted_prior and Run(run).metrics["default"]


@pytest.mark.slow
def test_an_unfinished_sweep_resumes(cli, tmp_path):
    sweep = shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    status, out, _ = cli("sweep", STORED / "sweep.yaml", "--out", sweep, "--workers", 1)
    assert status == 0 and "2 finished" in out
    assert "Resuming at step 5" in (sweep / "trial-1/seed-0.log").read_text()
    assert not (sweep / "trial-0/seed-0.log").exists()
    assert_ends_as_the_unbroken_run(sweep / "trial-1/seed-0")


def test_a_module_is_built_as_it_was_before_a_setting_was_added():
    stored = torch.load(KINDS / "prompt/model.ckpt", weights_only=True)["hyper_parameters"]
    del stored["blueprint"]["sides"], stored["loss"]["encoder"], stored["loss"]["attempts"]
    module = Prompt(**stored)  # As Lightning's load_from_checkpoint does.
    assert (module.probe, module.loss_options.attempts) == (None, 1)
    assert module.blueprint.sides == ["negative", "positive"]


def test_a_users_subclass_gets_the_settings_that_its_parent_has_gained():
    class Mine(IDEL):
        pass

    stored = torch.load(SECOND / "unbroken/model.ckpt", weights_only=True)["hyper_parameters"]
    stored["blueprint"]["method"] = "mine"
    stored["blueprint"]["origin"]["settings"]["source"] = "./mine.csv"
    assert "weigh_faint_style" not in stored["loss"]
    assert Mine(**stored).loss_options.weigh_faint_style is False


@pytest.mark.parametrize("names", [("mul_style", "adversary_rate"), ("writer", "avoid")])
def test_a_users_options_are_never_taken_for_ours_by_their_names(names):
    options = make_dataclass("MyOptions", [(name, float, 1.0) for name in names], bases=(Options,))
    stored = read_json(KINDS / "outside/run.json")["config"] | {"loss": dict.fromkeys(names, 2.0)}
    assert migrations.for_options(migrations.config(stored), options)["loss"] == stored["loss"]
