"""On the real Slurm that `make test-cluster` starts: one node with two processors."""

import os
import signal
import subprocess
import threading
from functools import partial
from pathlib import Path

import pytest
import yaml

from disentext.cli import main
from disentext.errors import DisentextError
from disentext.experiments.launch.job import Job
from disentext.experiments.launch.launcher import launch
from disentext.experiments.sweeps.state import Sweep
from disentext.experiments.training.fit import train
from disentext.files import read_json

pytestmark = pytest.mark.cluster


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture(autouse=True)
def private_slurm(unbroken):
    if "ClusterName=test\n" not in Path(os.environ.get("SLURM_CONF", os.devnull)).read_text():
        pytest.skip("these jobs are only for the Slurm of `make test-cluster`")


def saved(run):
    return max((path.name for path in run.glob("checkpoints/step-*")), default="")


def test_a_sweep_job_is_preempted_then_warned_and_ends_as_if_unbroken(
    tmp_path, settings, tiny, forks, until, outcome
):
    steps = {"train.max_steps": 80}
    spec = {
        "settings": {k: v for k, v in settings.items() if k not in steps} | {"method": "idel"},
        "parameters": {"train.max_steps": [80, 4]},
        "slurm": {"time": 20, "mem": "1G"},
    }
    (path := tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    out = tmp_path / "sweep"
    command = ["sweep", str(path), "--out", str(out), "--launcher", "slurm", "--workers", "1"]
    run, id_file = out / "trial-0" / "seed-0", out / "trial-0" / "seed-0.slurm"

    def killed_once_submitted():
        def kill():
            until(lambda: len(list(out.glob("*/*.slurm"))) == 2)
            os.kill(os.getpid(), signal.SIGKILL)

        threading.Thread(target=kill).start()
        main(command)

    def disturb():
        until(partial(saved, run))
        slurm("srun", "--partition=urgent", "--exclusive", "--chdir=/", "true")
        before = saved(run)
        until(lambda: saved(run) > before)
        slurm("scancel", "--signal=USR2", job)

    def resume():
        assert main(command) == 0

    assert forks(killed_once_submitted) == [-signal.SIGKILL]
    job = id_file.read_text().strip()
    assert job.endswith("_0")
    assert forks(resume, disturb) == [0, 0]

    log = run.with_suffix(".log").read_text()
    assert "SIGTERM: saved" in log and "SIGUSR2: saved" in log and log.count("Resuming") == 2
    assert log.count("Launched") == 1  # The second launcher took the first one's jobs over.
    assert "Restarts=2" in slurm("scontrol", "show", "job", job)
    assert [trial.state for trial in Sweep.load(out).trials] == ["finished", "finished"]
    train(tiny(**steps), tmp_path / "unbroken")
    assert outcome(run) == outcome(tmp_path / "unbroken")


def test_reproduce_runs_a_job_of_two_ranks(tmp_path, settings, capsys):
    pairs = [f"{key}={value}" for key, value in settings.items() if key.startswith("train.")]
    command = ["reproduce", "table1", "--data=toy", "--profile=smoke", "--methods=idel"]
    options = ["--runs", str(tmp_path), "--slurm", "ntasks_per_node=2", "time=0:20:00"]
    assert main([*command, *options, "--launcher=slurm", "--set", *pairs]) == 0
    assert "ours, 1 seed" in capsys.readouterr().out
    assert read_json(tmp_path / "toy/smoke/idel/seed-0/metrics.json")["hardware"][:7] == "2 cores"


@pytest.mark.parametrize(
    ("options", "message"),
    [({"partition": "absent"}, "(?i)sbatch failed.*invalid partition"), ({"tiem": 5}, "tiem")],
)
def test_bad_options_get_one_line(tiny, tmp_path, options, message):
    with pytest.raises(DisentextError, match=message):
        list(launch([Job(tiny(), tmp_path / "run")], "slurm", slurm=options))


def test_ctrl_c_cancels_the_jobs(tiny, tmp_path, until):
    def interrupt():
        until((tmp_path / "run.slurm").exists)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    held = {"additional_parameters": {"hold": True}}
    with pytest.raises(SystemExit, match="130"):
        list(launch([Job(tiny(), tmp_path / "run")], "slurm", slurm=held))
    assert not slurm("squeue", "--noheader")
