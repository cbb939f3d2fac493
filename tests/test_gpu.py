"""`make test-gpu`. Without a usable GPU these fail, and say why."""

import signal
import subprocess
import sys

import pytest
import pytorch_lightning as pl
import torch

import disentext
from disentext import devices
from disentext.callbacks import Capture
from disentext.callbacks.capture import replay
from disentext.callbacks.capture.proven import PROVEN
from disentext.datamodules import ToyDataModule
from disentext.experiments.config import resolve
from disentext.experiments.launch.job import Job
from disentext.experiments.launch.launcher import launch
from disentext.experiments.methods import preset
from disentext.experiments.training.fit import train
from disentext.files import read_json, write_json
from disentext.lightning_modules import IDEL
from disentext.signals import Stopped
from tests.lightning_modules.test_methods import ENTANGLED
from tests.support.presets import LEARNT, TABLE_1, used_by

pytestmark = pytest.mark.gpu


@pytest.fixture(autouse=True)
def gpu():
    devices.require_gpu()


@pytest.fixture(params=["32", "bf16"])
def precision(request):
    if request.param == "bf16" and not torch.cuda.is_bf16_supported(False):
        pytest.skip("this GPU has no bf16")
    return request.param


class Graphs(Capture):
    """Remembers whether a checked graph was still in use at the end."""

    def on_train_end(self, trainer, module):
        self.trusted = self.replayer and any(g.checked for g in self.replayer.graphs.values())
        super().on_train_end(trainer, module)


@pytest.mark.parametrize(
    ("method", "capture"), [*((m, "off") for m in LEARNT), *((m, "auto") for m in PROVEN)]
)
def test_it_learns_on_a_gpu(method, capture, precision, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(replay, "CHECK_EVERY", 37)
    settings = {"method": method, "train.precision": precision, "model.swap_salience": 3}
    config, graphs = resolve({"data": "toy", "profile": "smoke"}, settings), Graphs(capture)
    metrics = train(config, tmp_path, callbacks=[graphs])
    assert bool(graphs.trusted) == (capture == "auto")
    assert metrics["hardware"].startswith("1 × ")
    rows = [row for row in read_json(tmp_path / "history.json")["rows"] if "train/nll" in row]
    assert {row.get("train/captured") for row in rows} == {1 if capture == "auto" else None}
    assert rows[-1]["train/nll"] < rows[0]["train/nll"] / 2
    assert metrics["best"]["dev/self_bleu"] > 20
    model = disentext.load(tmp_path)
    rewrites = model.rewrite(corpus.test.texts()[:20], "positive", decoding="beam")
    assert method in ENTANGLED or any(line.status == "rewritten" for line in rewrites)
    assert all(model.generate("negative", 3, seed=0, decoding="sample"))


def test_prompt_writes_on_a_gpu(tmp_path):
    model = disentext.train("toy", method="prompt", profile="smoke", out=tmp_path)
    assert read_json(tmp_path / "metrics.json")["hardware"].startswith("1 × ")
    rewrite = model.transfer("The soup at this cafe was awful.", "positive")
    assert "soup" in rewrite and "awful" not in rewrite


@pytest.mark.parametrize("profile", ["gpu", "paper"])
@pytest.mark.parametrize("method", TABLE_1)
def test_graphs_agree_at_the_real_sizes(method, profile, precision, trainer):
    """Larger batches take other kernels, and `paper` has dropout, layers and the exact softmax."""
    data, graphs = ToyDataModule(), Graphs("on")
    model = preset(method).cls.from_preset(
        data, profile, used_by(method, {"model.vectors": "random"})
    )
    options = {"precision": "bf16-mixed" if precision == "bf16" else 32, "limit_val_batches": 0}
    trainer(accelerator="cuda", devices=1, max_steps=20, callbacks=[graphs], **options).fit(
        model, data
    )
    assert graphs.trusted


@pytest.mark.parametrize("method", TABLE_1)
def test_graphs_agree_on_the_transformer(method, trainer):
    data, graphs = ToyDataModule(), Graphs("on")
    settings = {"model.backbone": "transformer", "model.vectors": "random"}
    model = preset(method).cls.from_preset(data, "plain", settings)
    options = {"precision": "bf16-mixed", "limit_val_batches": 0, "callbacks": [graphs]}
    trainer(accelerator="cuda", devices=1, max_steps=20, **options).fit(model, data)
    assert graphs.trusted


@pytest.mark.parametrize("method", ["idel", "drlst"])
def test_it_learns_in_float16_with_accumulated_batches(method, trainer):
    data = ToyDataModule(batch_size=16)
    model = preset(method).cls.from_preset(data, "smoke", {"model.backbone": "transformer"})
    options = {"precision": "16-mixed", "accumulate_grad_batches": 2, "gradient_clip_val": 5}
    fitted = trainer(accelerator="cuda", devices=1, max_steps=200, **options)
    fitted.fit(model, data)
    assert fitted.global_step == 200 and fitted.callback_metrics["dev/self_bleu"] > 40


def test_training_goes_on_after_a_recording_has_failed(trainer, caplog):
    class Unrecordable(IDEL):
        def bound(self, style, content):
            if torch.cuda.is_current_stream_capturing():
                torch.cuda.synchronize()
            return super().bound(style, content)

    data, fitted = ToyDataModule(), trainer(accelerator="cuda", devices=1, max_steps=10)
    fitted.fit(Unrecordable.from_preset(data, "smoke", {"train.capture": "on"}), data)
    assert fitted.global_step == 10 and fitted.callback_metrics["train/loss"].isfinite()
    assert caplog.text.count("runs without capture") == 1


def test_runs_share_a_card(tiny, tmp_path):
    jobs = [Job(tiny(seed=seed), tmp_path / str(seed), evaluate=True) for seed in range(3)]
    assert [error for _, error in launch(jobs)] == [None] * 3
    assert all(read_json(job.out / "metrics.json")["hardware"][:4] == "1 × " for job in jobs)


@pytest.mark.parametrize("capture", ["off", "on"])
def test_a_run_resumes_on_a_gpu(capture, tiny, tmp_path):
    class Interrupt(pl.Callback):
        def on_train_batch_start(self, trainer, *_):
            if trainer.global_step == 7:
                signal.raise_signal(signal.SIGTERM)

    config = tiny(**{"train.precision": "32", "train.capture": capture})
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
