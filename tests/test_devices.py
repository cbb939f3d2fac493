import pytest
import torch

from disentext import DisentextError, devices
from disentext.experiments.config import resolve
from disentext.experiments.training.fit import train
from disentext.experiments.training.trainer import make_trainer

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update it."
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nSearch for more."


@pytest.fixture
def counted(monkeypatch):
    """torch counts two GPUs. A kernel raises `error`, if there is one."""
    tried, ones = [], torch.ones

    def imitate(error=None):
        def kernel(*size, device=None, **options):
            tried.append(device)
            if error:
                raise RuntimeError(error)
            return ones(*size, **options)

        monkeypatch.setattr(devices, "_decided", None)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
        monkeypatch.setattr(torch, "ones", kernel)
        return tried

    return imitate


@pytest.mark.parametrize(("error", "cause"), [(OLD_DRIVER, "too old"), (OLD_CARD, "no kernel")])
def test_a_gpu_that_is_counted_but_cannot_run_a_kernel_is_none(
    error, cause, counted, caplog, tmp_path
):
    tried, config = counted(error), resolve({"profile": "cpu"})
    for meant_for_it in lambda: resolve({}), lambda: train(resolve({"profile": "gpu"}), tmp_path):
        with pytest.raises(DisentextError, match=f"{cause}.*--profile cpu"):
            meant_for_it()
    assert devices.best_device() == "cpu"
    assert make_trainer(config.train, 100).strategy.root_device.type == "cpu"
    with pytest.raises(DisentextError, match=f"{cause}.*make install TORCH="):
        devices.require_gpu()
    assert tried == ["cuda:0"] and caplog.text.count(cause) == 1


def test_each_rank_tries_its_own_gpu(counted, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    tried = counted()
    assert (devices.gpu_count(), resolve({}).profile, tried) == (2, "gpu", ["cuda:1"])


@pytest.mark.slow
def test_a_launcher_runs_no_kernel_itself(counted):
    tried = counted()
    assert devices.gpu_count(apart=True) == 0 and not tried  # The other process sees the truth.


def test_the_tests_see_no_gpu():
    assert torch.cuda.device_count() == devices.gpu_count() == 0
