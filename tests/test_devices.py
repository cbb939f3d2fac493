import pytest
import torch

from disentext import DisentextError, devices
from disentext.experiments.config import resolve
from disentext.experiments.training.fit import train
from disentext.experiments.training.trainer import make_trainer
from disentext.files import write_text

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


JOB = "system.slice/slurmstepd.scope/job_7"


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        (  # Slurm limits the job, and runs each task in a cgroup inside it.
            f"0::/{JOB}/step_0/task_0",
            {
                f"{JOB}/step_0/task_0/memory.max": "max",
                f"{JOB}/memory.max": 2**29,
                "system.slice/memory.max": 2**30,
                "system.slice/slurmstepd.scope/job_8/memory.max": 2**20,
            },
        ),
        (
            "5:cpu,cpuacct:/other\n4:memory:/slurm/job:7/step_0\n0::/",
            {
                "memory/slurm/job:7/step_0/memory.limit_in_bytes": 2**63 - 4096,
                "memory/slurm/job:7/memory.limit_in_bytes": 2**29,
                "memory/other/memory.limit_in_bytes": 2**20,
            },
        ),
        ("0::/", {"memory.max": 2**29}),  # A container sees its own cgroup as the root.
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 2**29}),
    ],
    ids=["slurm v2", "slurm v1", "container v2", "container v1"],
)
def test_memory_is_the_tightest_limit_around_this_process(
    memberships, files, tmp_path, monkeypatch
):
    monkeypatch.setattr(devices, "CGROUPS", tmp_path)
    monkeypatch.setattr(devices, "MEMBERSHIPS", tmp_path / "cgroup")
    assert devices.host_megabytes() > 512  # The machine's own, as on macOS.
    for name, content in (files | {"cgroup": memberships}).items():
        write_text(tmp_path / name, f"{content}\n")
    assert devices.available_megabytes(torch.device("cpu")) == 512


def test_the_room_on_a_gpu_is_what_is_free_of_that_one(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: ([2**30, 2**29][gpu.index], 2**33))
    assert devices.available_megabytes(torch.device("cuda:1")) == 512


def test_the_tests_see_no_gpu():
    assert torch.cuda.device_count() == devices.gpu_count() == 0
