"""The command on two CPU ranks. One pair of processes does all the runs."""

import json
import os
import signal
import socket
import subprocess
import sys
import traceback
from functools import partial

import pytest
import pytorch_lightning as pl
import torch

from disentext.errors import DisentextError
from disentext.experiments.runs.directory import Run
from disentext.experiments.training.fit import train
from disentext.experiments.training.trainer import make_trainer
from disentext.files import cached, write_json
from disentext.inference import calibration
from disentext.lightning_modules.labelled import LabelledMethod
from tests.support.presets import KINDS

pytestmark = pytest.mark.slow

# Each rank gets a dev batch of another size. With 31 sentences, one rank gets none.
ODD = {"train.max_steps": 8, "train.validations": 1, "train.dev_size": 251}
CASES = {method: (method, ODD) for method in KINDS}
CASES["capture"] = "idel", ODD | {"train.capture": "on"}  # It falls back to ordinary steps.
CASES["idle-rank"] = "idel", ODD | {"train.dev_size": 31}


class Replica(pl.Callback):
    """Saves this rank's last weights and the sentences it saw."""

    def __init__(self, folder):
        self.folder, self.rows = folder, []

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.rows += batch.rows.tolist()

    def on_train_end(self, trainer, module):
        state = {"weights": module.state_dict(), "rows": self.rows}
        torch.save(state, self.folder / f"rank-{trainer.global_rank}.pt")


class RunningMean(pl.Callback):
    """Gives a method a buffer that each rank moves its own way."""

    def setup(self, trainer, module, stage):
        module.register_buffer("running", torch.zeros(1))

    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        module.running += trainer.global_rank


class SignalSecondRank(pl.Callback):
    def on_train_batch_start(self, trainer, module, batch, batch_idx):
        if (trainer.global_rank, module.global_step) == (1, 2):
            os.kill(os.getpid(), signal.SIGTERM)


class SignalInValidation(pl.Callback):
    def on_validation_batch_start(self, trainer, *_):
        if trainer.global_rank == 1:
            os.kill(os.getpid(), signal.SIGTERM)

    def on_validation_end(self, trainer, module):
        raise AssertionError("the validation was not abandoned")


def ending(function):
    try:
        function()
    except SystemExit as stopped:
        return stopped.code
    except DisentextError as error:
        return str(error)
    except Exception:
        return traceback.format_exc()
    return "finished"


@pytest.fixture(scope="module")
def pair(forks, tiny):
    """The folder of all the runs. It is in the tests' cache, so parallel workers share it."""
    return cached("tests", "two-ranks", partial(train_pair, forks, tiny), lambda root: root)


def train_pair(forks, tiny, root):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def rank(number):
        os.environ.update(LOCAL_RANK=str(number), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
        calibration.STRENGTHS = (1.0,)  # Trying them all would take longer than the run.

        def run(config, out, *callbacks):
            return ending(lambda: train(config, root / out, devices=2, callbacks=callbacks))

        endings = {}
        for name, (method, changes) in CASES.items():
            config = tiny(method, **changes)
            endings[name] = [
                run(config, f"{name}/whole", Replica(root / name)),
                run(config, f"{name}/broken", SignalSecondRank()),
                run(config, f"{name}/broken"),
            ]
        uneven = tiny(**ODD)
        endings["validation"] = [
            run(uneven, "validation/whole"),
            run(uneven, "validation/broken", SignalInValidation()),
            run(uneven, "validation/broken"),
        ]
        endings["buffer"] = run(tiny(), "buffer/run", RunningMean(), Replica(root / "buffer"))
        endings["refused"] = run(tiny(seed=1), "buffer/run")
        write_json(root / f"endings-{number}.json", endings)

    assert forks(partial(rank, 0), partial(rank, 1)) == [0, 0]


def replicas(folder):
    return [torch.load(folder / f"rank-{rank}.pt") for rank in (0, 1)]


def endings(root, name):
    return [json.loads((root / f"endings-{rank}.json").read_text())[name] for rank in (0, 1)]


@pytest.mark.parametrize("name", CASES)
def test_replicas_see_different_sentences_and_stay_identical(pair, name):
    assert [ends[0] for ends in endings(pair, name)] == ["finished", "finished"]
    first, second = replicas(pair / name)
    assert first["rows"] and second["rows"] and not set(first["rows"]) & set(second["rows"])
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)


@pytest.mark.parametrize("name", CASES)
def test_validation_equals_that_of_one_process(pair, name, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "STRENGTHS", (1.0,))
    method, changes = CASES[name]
    weights = replicas(pair / name)[0]["weights"]

    class TakeWeights(pl.Callback):
        def on_train_batch_end(self, trainer, module, *_):
            for name, tensor in module.state_dict().items():
                tensor.copy_(weights[name])
            if not isinstance(module, LabelledMethod):
                module.style_vectors.zero_()

    config = tiny(method, **changes | {"train.max_steps": 1, "train.capture": "off"})
    alone = train(config, tmp_path / "run", callbacks=[TakeWeights()])["best"]
    together = json.loads((pair / name / "whole" / "metrics.json").read_text())["best"]
    assert len(alone) > 12
    assert alone | {"step": 8} == pytest.approx(together, rel=1e-5, abs=1e-6, nan_ok=True)
    means = torch.load(tmp_path / "run/model.ckpt")["state_dict"]["style_vectors"]
    torch.testing.assert_close(means, weights["style_vectors"])


@pytest.mark.parametrize("name", [*CASES, "validation"])
def test_a_signal_to_one_rank_stops_both_and_the_resume_is_exact(pair, name, outcome):
    first, second = endings(pair, name)
    assert (first[1:], second[1:]) == ([143, "finished"], [0, "finished"])
    assert outcome(pair / name / "broken") == outcome(pair / name / "whole")


def test_buffers_follow_all_ranks(pair):
    assert [r["weights"]["running"].item() for r in replicas(pair / "buffer")] == [6, 6]


def test_an_error_of_the_first_rank_stops_the_other(pair):
    first, second = endings(pair, "refused")
    assert "holds a different run (seed was 0, now 1)" in first
    assert second == 0


def test_the_command_starts_its_ranks_and_stops_them_on_ctrl_c(tmp_path, until, unbroken, tiny):
    config, run = tiny(**{"train.max_steps": 9000}), Run(tmp_path / "run")
    write_json(tmp_path / "config.json", config.to_dict())
    command = ["-m", "disentext", "train", "--config=config.json", "--out=run", "--devices=2"]
    process = subprocess.Popen(
        [sys.executable, *command],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        until(lambda: any(run.checkpoints.glob("step-*")), process)
    finally:
        os.killpg(process.pid, signal.SIGINT)
    messages = process.communicate()[1]  # It returns once both ranks have closed the pipe.
    step = int(max(run.checkpoints.glob("step-*")).stem.removeprefix("step-"))
    assert process.returncode == 130, messages
    assert messages.count(f"SIGINT: saved at step {step}.") == 1
    assert "Traceback" not in messages


@pytest.mark.parametrize(
    ("devices", "nodes", "environment", "message"),
    [
        (0, 1, {}, "cannot train on 0 devices"),
        (17, 1, {}, "batch_size must be at least 34"),
        (1, 2, {}, "srun or torchrun"),
        (2, 1, {"SLURM_STEP_NUM_TASKS": "3"}, "3 processes were started"),
    ],
)
def test_ranks_that_could_never_meet_are_refused(
    tiny, monkeypatch, devices, nodes, environment, message
):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(DisentextError, match=message):
        make_trainer(tiny().train, 6000, devices, nodes)
