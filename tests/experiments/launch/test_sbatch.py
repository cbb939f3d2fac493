"""What is asked of Slurm, seen through `--dry-run`. These tests have no Slurm."""

import os
from pathlib import Path

import pytest
import yaml

from disentext.experiments.launch.slurm import SbatchOptions
from disentext.experiments.training import trainer as trainers

TABLE = "reproduce", "table1", "--launcher", "slurm", "--dry-run"


@pytest.fixture(autouse=True)
def bare_login_node(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "PATH", "DISENTEXT_DATA", "DISENTEXT_CACHE":
        monkeypatch.setenv(name, str(tmp_path / "absent"))


def sbatch(out):
    (line,) = (line for line in out.splitlines() if "sbatch " in line)
    return line.split()


def test_a_dry_run_of_a_table_says_everything_and_changes_nothing(cli, tmp_path):
    status, out, _ = cli(*TABLE, "--seeds", 0, 1, "--workers", 4, "--slurm", "partition=big")
    assert status == 0 and not list(tmp_path.iterdir())
    assert out.count("train   runs/") == 28 and "runs/personality/plain/drlst/seed-1" in out
    assert "Profile plain: 28 of 28 runs to do, 4 at a time, in roughly 105 min and 2,800 MB" in out
    assert "1 × GPU" in out
    assert {"--partition=big", "--gpus-per-node=1", "--array=0-27%4"} <= set(sbatch(out))


def test_a_job_of_several_runs_gets_a_core_for_each_and_one_gpu(cli):
    out = cli(*TABLE, "--workers", 8, "--slurm", "runs_per_job=4")[1]
    assert {"--cpus-per-task=4", "--gpus-per-node=1", "--array=0-3%2"} <= set(sbatch(out))
    assert "14 of 14 runs to do, 8 at a time" in out
    for mistake in ("runs_per_job=0",), ("runs_per_job=2", "nodes=2"):
        status, _, err = cli(*TABLE, "--slurm", *mistake)
        assert status and "runs_per_job" in err


def test_a_dry_run_of_a_sweep(cli, tmp_path):
    spec = {
        "parameters": {"loss.bound": [1, 2, 3]},
        "settings": {"method": "idel"},
        "seeds": [0, 5],
    }
    Path("spec.yaml").write_text(yaml.safe_dump(spec | {"slurm": {"time": 30}}))
    status, out, _ = cli("sweep", "spec.yaml", "--dry-run", "--launcher", "slurm")
    assert status == 0 and list(tmp_path.iterdir()) == [tmp_path / "spec.yaml"]
    assert "runs/sweeps/spec/trial-2/seed-5" in out and "Profile gpu: 6 of 6" in out
    assert {"--time=30", "--gpus-per-node=1"} <= set(sbatch(out))
    out = cli("sweep", "spec.yaml", "--dry-run", "--launcher", "slurm", "--profile", "cpu")[1]
    assert "gpu" not in out.replace(str(tmp_path), "").lower()
    out = cli("sweep", "spec.yaml", "--dry-run", "--workers", 2)[1]
    assert "Profile cpu: 6 of 6 runs to do, 2 at a time" in out and "sbatch" not in out


@pytest.mark.parametrize(
    ("option", "ours"),
    [
        ("mem_per_gpu=8G", True),
        ("cpus_per_gpu=2", True),
        ("gres=scratch:10", True),
        ("additional_parameters={gpu-bind: closest}", True),
        ("gres=gpu:a100:1", False),
        ("gpus_per_task=1", False),
        ("additional_parameters={gpus: 1}", False),
        ("additional_parameters={gpus-per-socket: 1}", False),
    ],
)
def test_a_gpu_is_asked_for_once(option, ours, cli):
    out = cli(*TABLE, "--slurm", option)[1]
    assert ("--gpus-per-node=1" in sbatch(out)) == ours and "1 × GPU" in out


def test_a_request_for_no_gpu_is_respected(cli):
    assert "1 × CPU" in cli(*TABLE, "--slurm", "gpus_per_node=0")[1]


def test_sbatch_sees_the_users_variables_and_not_the_enclosing_jobs(monkeypatch):
    users = {"SLURM_CONF": "/etc/mine", "SBATCH_ACCOUNT": "lab", "SBATCH_PARTITION": "small"}
    jobs = {
        "SBATCH_EXPORT": "NONE",
        "SLURM_JOB_ID": "7",
        "SLURM_MEM_PER_NODE": "9",
        "CUDA_VISIBLE_DEVICES": "3",
    }
    for name, value in (users | jobs).items():
        monkeypatch.setenv(name, value)

    def seen(**given):
        with SbatchOptions(None, given).environment():
            return {name: os.environ[name] for name in users | jobs if name in os.environ}

    assert seen() == users
    assert set(seen(partition="big")) == {"SLURM_CONF", "SBATCH_ACCOUNT"}  # It would win.
    assert os.environ.items() >= (users | jobs).items()


@pytest.mark.parametrize(("visible", "index", "nodes"), [(1, 0, 4), (4, 2, 1)])
def test_sruns_tasks_are_the_ranks_whichever_gpus_each_sees(
    visible, index, nodes, tiny, gpus, monkeypatch
):
    slurm = {"JOB_NAME": "interactive", "STEP_NUM_TASKS": 4, "PROCID": 2, "LOCALID": 2, "NODEID": 0}
    for name, value in slurm.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    gpus(visible)
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda *_: False)
    monkeypatch.setattr("torch.cuda.device_count", lambda: visible)
    monkeypatch.setattr(trainers.rank_zero_only, "rank", 0)
    trainer = trainers.make_trainer(tiny().train, 6000, devices=4)
    assert (trainer.global_rank, trainer.world_size, trainer.num_nodes) == (2, 4, nodes)
    assert str(trainer.strategy.root_device) == f"cuda:{index}"
    assert trainer.strategy.cluster_environment.creates_processes_externally
    trainer.strategy.set_world_ranks()
    assert (trainer.global_rank, trainer.world_size) == (2, 4)


@pytest.mark.parametrize("typed_in_the_shell", [True, False])
def test_a_shell_from_srun_pty_starts_its_own_ranks(typed_in_the_shell, tiny, monkeypatch):
    for name, value in {
        "STEP_NUM_TASKS": 2,
        "PTY_PORT": 1,
        "NODEID": 0,
        "PROCID": 0,
        "LOCALID": 0,
    }.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setattr(os, "isatty", lambda _: typed_in_the_shell)
    environment = trainers.make_trainer(tiny().train, 6000, devices=2).strategy.cluster_environment
    assert environment.creates_processes_externally != typed_in_the_shell
