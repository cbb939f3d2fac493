"""Importing torch and Lightning takes longer than these runs, so most are forks of this process."""

import json
import multiprocessing
import time
from pathlib import Path

import pytest
import torch

from disentext import devices
from disentext.experiments.config import resolve
from disentext.experiments.training.fit import train
from disentext.files import cached
from tests.support.presets import narrow, used_by

TINY = {
    "data.source": "toy",
    "profile": "smoke",
    "model.swap_salience": 3,
    "train.max_steps": 12,
    "train.validations": 2,
    "train.log_every": 5,
    "train.checkpoint_every": 2,
    "train.dev_size": 31,
    "train.style_sample": 51,
}
PATIENCE = 600  # Seconds. Only a hang takes so long.


@pytest.fixture(scope="session")
def settings():
    return TINY


@pytest.fixture(scope="session")
def tiny():
    def make(method="idel", **changes):
        return resolve(used_by(method, TINY), {"method": method}, narrow(method), changes)

    return make


@pytest.fixture(autouse=True)
def ordinary_floats(monkeypatch):
    """Training flushes denormals and `--wandb` sets a variable, each for the whole process."""
    monkeypatch.setenv("DISENTEXT_WANDB", "off")
    yield
    torch.set_flush_denormal(False)


@pytest.fixture(scope="session")
def unbroken(private_folders, tmp_path_factory, tiny):
    """A finished run. Making it also warms this process up for its forks."""
    out = tmp_path_factory.mktemp("unbroken") / "run"
    train(tiny(), out)
    return out


@pytest.fixture(scope="session")
def forks(unbroken):
    """Run functions side by side, each in a process of its own, and give their exit statuses."""

    def run(*functions):
        processes = [multiprocessing.get_context("fork").Process(target=f) for f in functions]
        for process in processes:
            process.start()
        for process in processes:
            process.join(PATIENCE)
            process.kill()
        return [process.exitcode for process in processes]

    return run


@pytest.fixture(scope="session")
def outcome():
    """All that a run produced but its timings, in a form that `==` compares bit for bit."""

    def read(run: Path):
        history = json.loads((run / "history.json").read_text())
        model = torch.load(run / "model.ckpt", weights_only=True)
        weights = model["state_dict"] | (model["disentext"]["prior"] or {})
        return {
            "weights": {name: weight.numpy().tobytes() for name, weight in weights.items()},
            "rows": json.dumps([row | {"seconds": 0} for row in history["rows"]]),
            "rewrites": history["rewrites"],
            "best": json.dumps(json.loads((run / "metrics.json").read_text())["best"]),
            "dev_scores": json.dumps(model["disentext"]["dev_scores"]),
        }

    return read


@pytest.fixture(scope="session")
def until():
    """Wait for a condition, for as long as a process that should bring it about is alive."""

    def wait(condition, process=None):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert time.monotonic() < deadline
            assert process is None or process.poll() is None
            time.sleep(0.05)
        return found

    return wait


@pytest.fixture(scope="session")
def smoke_run(private_folders):
    """A preset trained to the end on the toy corpus, once for all the tests and their workers."""

    def get(method):
        config = resolve({"method": method, "profile": "smoke", "data": "toy"})
        return cached(
            "tests", method, lambda root: train(config, root / "run"), lambda p: p / "run"
        )

    return get


@pytest.fixture
def gpus(monkeypatch):
    """Make it seem that this process has found so many usable GPUs."""
    return lambda count: monkeypatch.setattr(
        devices, "_decided", devices.GPUs(count, present=count > 0)
    )
