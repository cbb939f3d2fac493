"""The local launcher, with real worker processes."""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from disentext.errors import DisentextError
from disentext.experiments.launch.job import Job
from disentext.experiments.launch.launcher import Launcher, launch
from disentext.experiments.launch.local import LocalPool
from disentext.experiments.runs.directory import Run
from disentext.files import read_json
from disentext.signals import Stopped

LONG = {"train.max_steps": 9000}


def saving(job):
    return any(Run(job.out).checkpoints.glob("step-*"))


@pytest.mark.slow
def test_jobs_train_and_evaluate_and_a_failure_spares_the_rest(tiny, tmp_path, unbroken, outcome):
    bad = Job(tiny(**{"model.vectors": str(tmp_path / "absent.txt")}), tmp_path / "bad")
    good = Job(replace(tiny(), corpus_section="toy"), tmp_path / "good", evaluate=True)
    errors = {job.out.name: error for job, error in launch([bad, good], Launcher(workers=1))}
    assert errors["good"] is None and "absent.txt" in errors["bad"]
    assert outcome(good.out) == outcome(unbroken)
    assert Run(good.out).record["corpus_section"] == "toy"
    assert "acc" in read_json(good.out / "evaluation.json")["transfer"]
    assert read_json(good.out / "metrics.json")["hardware"].startswith(("1 core", "1 ×"))


@pytest.mark.slow
def test_sigterm_makes_the_workers_save_and_leaves_none_behind(tiny, tmp_path, until):
    first, second = (Job(tiny(**LONG), tmp_path / name) for name in "ab")

    def interrupt():
        until(lambda: saving(first))
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(Stopped):
        list(launch([first, second], Launcher(workers=1)))
    assert "SIGTERM: saved at step" in first.log.read_text()
    assert not second.out.exists() and not multiprocessing.active_children()


@pytest.mark.slow
def test_a_killed_worker_is_a_failure_however_it_ended_before(tiny, tmp_path, until):
    job = Job(tiny(**LONG), tmp_path / "run")
    job.outcome.write_text('{"error": null}')
    with closing(LocalPool(1)) as pool:
        pool.start(job, pool.hardware[0])
        until(lambda: saving(job))
        pool.running[0].process.kill()
        until(pool.wait)
    assert "killed" in job.error()


@pytest.mark.slow
def test_a_worker_saves_and_stops_if_its_launcher_is_killed(tiny, tmp_path, until, forks):
    job = Job(tiny(**LONG), tmp_path / "run")

    def launcher():
        sys.stderr = sys.__stderr__  # Not pytest's, or the worker's log would stay empty.
        pool = LocalPool(1)
        pool.context = multiprocessing.get_context("fork")  # This process is warm already.
        pool.start(job, pool.hardware[0])
        until(lambda: saving(job))
        os.kill(os.getpid(), signal.SIGKILL)

    assert forks(launcher) == [-signal.SIGKILL]
    until(lambda: "SIGTERM: saved at step" in job.log.read_text())


def test_a_launcher_that_is_not_there_is_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(DisentextError, match="sbatch is not on the PATH"):
        list(launch([], Launcher("slurm")))
    with pytest.raises(DisentextError, match="did you mean 'slurm'"):
        Launcher("slum")
