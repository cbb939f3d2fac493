"""On the real Slurm that `make test-cluster` starts: one node with two processors."""

import io
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import zipfile
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
import yaml

from disentext.cli import main
from disentext.datamodules import pins
from disentext.errors import DisentextError
from disentext.experiments.launch.job import Job
from disentext.experiments.launch.launcher import Launcher, launch
from disentext.experiments.launch.slurm import SlurmPool
from disentext.experiments.sweeps.state import Sweep
from disentext.experiments.training.fit import train
from disentext.files import cache_dir, read_json, write_json
from tests.support.wandb_files import records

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
    command += ["--wandb", "offline"]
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
    parts = [record.run for record in records(run) if record.HasField("run")]
    assert len(parts) == 3 and {(part.run_id, part.resume) for part in parts} == {
        (parts[0].run_id, True)
    }
    train(tiny(**steps), tmp_path / "unbroken")
    assert outcome(run) == outcome(tmp_path / "unbroken")


def test_a_job_of_several_runs_is_requeued_and_loses_only_the_cancelled_one(
    tiny, tmp_path, until, unbroken, outcome
):
    short = Job(tiny(), tmp_path / "short")
    endless = Job(tiny(**{"train.max_steps": 9000}), tmp_path / "endless")
    with closing(SlurmPool(tmp_path, None, {"runs_per_job": 2})) as pool:
        pool.submit([short, endless])
        (name,) = pool.active
        until(lambda: short.outcome.exists() and saved(endless.out))
        slurm("scancel", "--signal=USR2", name)
        until(lambda: "Resuming" in endless.log.read_text())
        pool.cancel([endless])
        assert len(until(pool.wait)) == 2
    assert short.error() is None and outcome(short.out) == outcome(unbroken)
    assert short.log.read_text().count("Done.") == 1
    assert endless.error() == "it was cancelled" and "SIGTERM: saved" in endless.log.read_text()


def test_after_prepare_an_outside_method_on_two_ranks_needs_no_download(
    tmp_path, settings, capsys, mirror, monkeypatch
):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("glove.6B.300d.txt", "soup" + " 1" * 16 + " 2" * 16)
    monkeypatch.setattr(pins, "GLOVE", mirror.publish(pins.GLOVE.name, buffer.getvalue()))
    pairs = [f"{key}={value}" for key, value in settings.items() if key.startswith("train.")]
    (tmp_path / "mine.py").write_text(
        "from disentext.lightning_modules import IDEL\nclass Mine(IDEL): pass"
    )
    (tmp_path / "mine.yaml").write_text("extends: idel\nmodule: mine.Mine")
    table = ["table1", "--data=toy", "--profile=smoke", f"--methods={tmp_path / 'mine.yaml'}"]
    table += ["--set", "model.vectors=glove", *pairs]
    assert main(["prepare", *table]) == 0 and mirror.requests == [pins.GLOVE.name]
    built = sorted(cache_dir().glob("*/*/"))
    (mirror.folder / pins.GLOVE.name).unlink()

    options = ["--runs", str(tmp_path), "--slurm", "ntasks_per_node=2", "time=0:20:00"]
    command = ["reproduce", *table, *options, "--launcher=slurm"]
    assert main([*command, "--dry-run"]) == 0
    (foretold,) = (line for line in capsys.readouterr().out.splitlines() if line[:6] == "sbatch")
    assert main(command) == 0
    assert "ours, 1 seed" in capsys.readouterr().out
    assert read_json(tmp_path / "toy/smoke/mine/seed-0/metrics.json")["hardware"][:7] == "2 cores"
    assert mirror.requests == [pins.GLOVE.name] and sorted(cache_dir().glob("*/*/")) == built
    script = next(tmp_path.rglob("*_submission.sh")).read_text()
    asked = re.findall("#SBATCH (?!--output|--open-mode|--wckey)(.*)", script)  # Not submitit's.
    assert sorted(foretold.split()[1:]) == sorted(asked)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 1),
        ({"mem_per_gpu": "1G"}, 1),
        ({"cpus_per_gpu": 1}, 1),
        ({"gres": "gpu:2"}, 2),
        ({"gpus_per_node": 2}, 2),
        ({"gpus_per_task": 1, "ntasks_per_node": 2}, 2),
        ({"additional_parameters": {"gpus": 2}}, 2),
    ],
    ids=str,
)
def test_each_spelling_gets_its_gpus_from_inside_a_job(options, count, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("disentext.experiments.launch.slurm.STALE", 0)  # It leaves no outcome.
    monkeypatch.setenv("SLURM_JOB_ID", "999")
    monkeypatch.setenv("SBATCH_PARTITION", "urgent")
    granted = tmp_path / "granted"
    report = f'echo "$SLURM_JOB_PARTITION $SLURM_JOB_GPUS" > {shlex.quote(str(granted))}; exit'
    with closing(SlurmPool(tmp_path, None, options | {"setup": [report]})) as pool:
        pool.submit([Job(tiny(profile="gpu"), tmp_path / "run")])
        while not pool.wait():
            pass
    partition, gpus = granted.read_text().split()
    assert (partition, len(gpus.split(","))) == ("urgent", count)


def test_a_job_that_cannot_use_its_gpu_fails_at_once(tiny, tmp_path):
    job = Job(tiny(), tmp_path / "run")
    ((_, error),) = launch([job], Launcher("slurm", slurm={"gres": "gpu:1"}))
    assert error.startswith("this needs a GPU, but") and not job.out.exists()


def test_srun_inside_salloc_starts_the_ranks(tiny, tmp_path):
    write_json(tmp_path / "config.json", tiny().to_dict())
    command = [sys.executable, "-m", "disentext", "train", "--config=config.json", "--out=run"]
    allocation = ["salloc", "--job-name=interactive", "--ntasks-per-node=2", "srun"]
    done = subprocess.run(
        [*allocation, *command, "--devices=2"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (done.returncode, done.stdout) == (0, "run\n"), done.stderr
    assert read_json(tmp_path / "run" / "metrics.json")["hardware"][:7] == "2 cores"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition": "absent"}, "(?i)sbatch failed.*invalid partition"),
        ({"tiem": 5}, "tiem"),
        ({"gres": "gpu:9"}, "sbatch failed.*--profile cpu"),
    ],
)
def test_bad_options_get_one_line(tiny, tmp_path, options, message):
    with pytest.raises(DisentextError, match=message):
        list(launch([Job(tiny(), tmp_path / "run")], Launcher("slurm", slurm=options)))


def test_ctrl_c_cancels_the_jobs(tiny, tmp_path, until):
    def interrupt():
        until((tmp_path / "run.slurm").exists)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    held = {"additional_parameters": {"hold": True}}
    with pytest.raises(SystemExit, match="130"):
        list(launch([Job(tiny(), tmp_path / "run")], Launcher("slurm", slurm=held)))
    assert not slurm("squeue", "--noheader")
