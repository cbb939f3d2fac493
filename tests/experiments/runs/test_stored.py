"""What format 1 stored must open in every later release."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import disentext
from disentext.files import read_json
from disentext.tensor_files import load_tensors

STORED = Path(__file__).parents[2] / "fixtures" / "format-1"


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
def test_a_run_of_each_method_gives_its_stored_outputs(method):
    expected = read_json(STORED / "runs" / f"{method}.json")
    model, texts = disentext.load(STORED / "runs" / method), expected["texts"]
    assert model.transfer(texts, to="positive") == expected["transfer"]
    for name, codes in model.encode(texts)._asdict().items():
        np.testing.assert_allclose(codes, expected[name], atol=1e-4)
    module = model._rewriter.module.requires_grad_()
    if not hasattr(module, "prior"):  # Its axes come from LAPACK, with signs that vary by machine.
        assert model.generate("negative", 2, seed=0) == expected["generate"]

    # A checkpoint knows each optimiser's weights by their order alone.
    names = {weight: name for name, weight in module.named_parameters()}
    groups = (optimizer.param_groups[0]["params"] for optimizer in module.configure_optimizers())
    assert [[names[weight] for weight in group] for group in groups] == expected["optimizers"]


def assert_ends_as_the_unbroken_run(folder):
    (weights, rows), (expected, their_rows) = (
        (load_tensors(run / "model.pt"), read_json(run / "history.json")["rows"])
        for run in (folder, STORED / "unbroken")
    )
    torch.testing.assert_close(weights, expected, atol=1e-3, rtol=0)
    assert (
        [row["step"] for row in rows] == [row["step"] for row in their_rows] == [3, 4, 4, 6, 8, 8]
    )
    for row, theirs in zip(rows, their_rows, strict=True):
        assert row | {"seconds": 0} == pytest.approx(theirs | {"seconds": 0}, rel=1e-2, abs=1e-3)


def test_an_unfinished_run_resumes(cli, tmp_path):
    run = shutil.copytree(STORED / "sweep/trial-1/seed-0", tmp_path / "run")
    status, _, err = cli("train", "--method=drlst", "--data=toy", "--profile=smoke", "--out", run)
    assert status == 0 and "Resuming at step 5" in err
    assert_ends_as_the_unbroken_run(run)


@pytest.mark.slow
def test_an_unfinished_sweep_resumes(cli, tmp_path):
    sweep = shutil.copytree(STORED / "sweep", tmp_path / "sweep")
    status, out, _ = cli("sweep", STORED / "sweep.yaml", "--out", sweep, "--workers", 1)
    assert status == 0 and "2 finished" in out
    assert "Resuming at step 5" in (sweep / "trial-1/seed-0.log").read_text()
    assert not (sweep / "trial-0/seed-0.log").exists()
    assert_ends_as_the_unbroken_run(sweep / "trial-1/seed-0")
