"""`make test-gpu`. Without a usable GPU these fail, and say why."""

import signal
import subprocess
import sys

import pytest
import pytorch_lightning as pl
import torch

import disentext
from disentext import devices
from disentext.experiments.config import resolve
from disentext.experiments.training.fit import train
from disentext.files import read_json, write_json
from disentext.signals import Stopped
from tests.support.presets import LEARNT

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def gpu():
    devices.require_gpu()


@pytest.mark.parametrize("precision", ["32", "bf16"])
@pytest.mark.parametrize("method", LEARNT)
def test_it_learns_on_a_gpu(method, precision, tmp_path):
    if precision == "bf16" and not torch.cuda.is_bf16_supported(False):
        pytest.skip("this GPU has no bf16")
    settings = {"method": method, "train.precision": precision, "model.swap_salience": 3}
    metrics = train(resolve({"data": "toy", "profile": "smoke"}, settings), tmp_path)
    assert metrics["hardware"].startswith("1 × ")
    losses = [
        r["train/nll"] for r in read_json(tmp_path / "history.json")["rows"] if "train/nll" in r
    ]
    assert losses[-1] < losses[0] / 2 and metrics["best"]["dev/self_bleu"] > 20
    model = disentext.load(tmp_path)
    assert model.transfer("The soup at this cafe was awful.", "positive", decoding="beam")
    assert all(model.generate("negative", 3, seed=0, decoding="sample"))


def test_a_run_resumes_on_a_gpu(tiny, tmp_path):
    class Interrupt(pl.Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 7:
                signal.raise_signal(signal.SIGTERM)

    config = tiny(**{"train.precision": "32"})
    with pytest.raises(Stopped):
        train(config, tmp_path / "broken", callbacks=[Interrupt()])
    broken, whole = (train(config, tmp_path / name)["best"] for name in ("broken", "whole"))
    assert broken["dev/nll"] == pytest.approx(whole["dev/nll"], rel=0.01)


def test_two_ranks_train_on_two_gpus(tiny, tmp_path):
    if devices.gpu_count() < 2:
        pytest.skip("there is one GPU")
    write_json(tmp_path / "config.json", tiny().to_dict())
    command = ["-m", "disentext", "train", "--config=config.json", "--out=run", "--devices=2"]
    subprocess.run([sys.executable, *command], cwd=tmp_path, check=True, timeout=600)
    metrics = read_json(tmp_path / "run" / "metrics.json")
    assert metrics["hardware"].startswith("2 × ") and metrics["steps"] == 12
