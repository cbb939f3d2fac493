"""A run that is killed, stopped or short of disk ends just as an unbroken one does."""

import os
import random
import resource
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import pytorch_lightning as pl

from disentext.errors import DisentextError
from disentext.experiments.runs.directory import Run
from disentext.experiments.training.fit import train
from disentext.signals import STOPS, Stopped
from disentext.tensor_files import save_tensors


class At(pl.Callback):
    """Does something during batch number `step`, and notes the first batch that it sees."""

    def __init__(self, step=None, action=None):
        self.step, self.action, self.start = step, action, None

    def on_train_batch_start(self, trainer, module, *_):
        self.start = module.global_step if self.start is None else self.start
        if module.global_step + 1 == self.step:
            self.action()


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def saved(out):
    return [int(path.stem[5:]) for path in sorted(Run(out).checkpoints.glob("step-*"))]


def stop_at(step, config, out, number=signal.SIGTERM):
    with pytest.raises(Stopped) as stopped:
        train(config, out, callbacks=[At(step, lambda: signal.raise_signal(number))])
    return stopped.value.code


def resume(config, out):
    train(config, out, callbacks=[watcher := At()])
    return watcher.start


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_killed_at_random_moments(seed, forks, tiny, tmp_path, unbroken, outcome):
    rng = random.Random(seed)

    def attempt(step, delay):
        signal.signal(signal.SIGPROF, die)  # The timer counts processor time, whatever the load.
        arm = At(step, lambda: signal.setitimer(signal.ITIMER_PROF, delay))
        train(tiny(), tmp_path, callbacks=[arm])

    statuses = []
    while not Run(tmp_path).finished:
        step = max(saved(tmp_path), default=0) + rng.randint(1, 5)
        statuses += forks(partial(attempt, step, rng.uniform(0.001, 0.03)))
        assert statuses[-1] in (0, -signal.SIGKILL)
    assert statuses[0] == -signal.SIGKILL
    assert outcome(tmp_path) == outcome(unbroken)


@pytest.mark.slow
def test_killed_during_and_just_after_the_save_of_each_file(
    forks, tiny, tmp_path, unbroken, outcome
):
    out, deaths, replace = tmp_path / "run", tmp_path / "deaths", Path.replace
    deaths.mkdir()

    def die_once(name):
        if not (deaths / name).exists():
            (deaths / name).touch()
            die()

    def fatal_replace(partial, path):
        if partial.is_file() and not (deaths / f"during-{path.name}").exists():
            os.truncate(partial, partial.stat().st_size // 2)
        die_once(f"during-{path.name}")
        replace(partial, path)
        die_once(f"after-{path.name}")

    def attempt():
        Path.replace = fatal_replace
        train(tiny(), out)

    while (status := forks(attempt)[0]) == -signal.SIGKILL:
        pass
    assert status == 0
    assert len(list(deaths.glob("*-step-*"))) == 14
    for name in "during-model.ckpt", "after-history.json", "during-metrics.json", "after-.update":
        assert (deaths / name).exists()
    assert outcome(out) == outcome(unbroken)
    assert not list(out.rglob("*.partial"))


@pytest.mark.parametrize(("number", "step"), list(zip(STOPS, [3, 5, 7, 11], strict=True)))
def test_a_signal_saves_at_that_very_batch(number, step, tiny, tmp_path, unbroken, outcome):
    before = signal.getsignal(number)
    assert stop_at(step, tiny(), tmp_path, number) == 128 + number
    assert signal.getsignal(number) == before
    assert resume(tiny(), tmp_path) == step
    assert outcome(tmp_path) == outcome(unbroken)


@pytest.mark.parametrize("step", [6, 12])
def test_a_signal_before_a_validation_does_not_wait_for_it(step, tiny, tmp_path, unbroken, outcome):
    assert stop_at(step, tiny(), tmp_path) == 143
    assert resume(tiny(), tmp_path) == step - 1
    assert outcome(tmp_path) == outcome(unbroken)


@pytest.mark.parametrize(
    ("during", "step"),
    [
        ("disentext.lightning_modules.IDEL.rewrite", 5),
        ("disentext.callbacks.finishing.calibrate", 11),
    ],
    ids=["a validation", "the choice of strength"],
)
def test_long_work_is_abandoned_at_once(
    during, step, tiny, tmp_path, unbroken, outcome, monkeypatch
):
    def signalled(*_):
        signal.raise_signal(signal.SIGTERM)
        raise AssertionError("it went on")

    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(during, signalled)
        train(tiny(), tmp_path)
    assert resume(tiny(), tmp_path) == step
    assert outcome(tmp_path) == outcome(unbroken)


@pytest.mark.parametrize(("minutes", "steps"), [(0, [2, 3]), (5, [])])
def test_checkpoints_also_come_by_time(minutes, steps, tiny, tmp_path):
    config = tiny(**{"train.checkpoint_every": 1000, "train.checkpoint_minutes": minutes})
    with pytest.raises(SystemExit):
        train(config, tmp_path, callbacks=[At(4, sys.exit)])
    assert saved(tmp_path) == steps


@pytest.mark.parametrize("step", [3, 4, 5, 8])
def test_it_resumes_around_the_end_of_an_epoch(step, tiny, little_text, tmp_path, outcome):
    """An epoch has four batches, and the validations come after 4, 8 and 10."""
    own = {"data.source": str(little_text), "data.min_count": 1, "train.batch_size": 16}
    config = tiny("vae", **own, **{"train.max_steps": 10, "train.validations": 3})
    train(config, tmp_path / "whole")
    with pytest.raises(SystemExit):
        train(config, tmp_path / "broken", callbacks=[At(step + 1, sys.exit)])
    assert resume(config, tmp_path / "broken") == {5: 4}.get(step, step)
    assert outcome(tmp_path / "broken") == outcome(tmp_path / "whole")


def test_a_damaged_checkpoint_falls_back(tiny, tmp_path, unbroken, outcome):
    stop_at(7, tiny(), tmp_path)
    assert saved(tmp_path) == [6, 7]
    newest = max(Run(tmp_path).checkpoints.iterdir())
    content = bytearray(newest.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 200] = b"\xff" * 200
    newest.write_bytes(content)
    Run(tmp_path).weights_file.write_bytes(b"damaged too")
    stop_at(8, tiny(), tmp_path)
    assert saved(tmp_path) == [6, 8]
    assert resume(tiny(), tmp_path) == 8
    assert outcome(tmp_path) == outcome(unbroken)


def test_a_newer_checkpoint_is_refused_and_kept(tiny, tmp_path):
    stop_at(1, tiny(), tmp_path)
    save_tensors(Run(tmp_path).checkpoints / "step-000000002.ckpt", {"disentext": {"format": 99}})
    with pytest.raises(DisentextError, match="newer disentext"):
        train(tiny(), tmp_path)
    assert saved(tmp_path) == [1, 2]


def test_a_write_that_runs_out_of_room_keeps_the_last_checkpoint(
    forks, tiny, tmp_path, unbroken, outcome
):
    def attempt():
        sys.dont_write_bytecode = True  # The limit would cut cached bytecode short.
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
        with pytest.raises(DisentextError, match=r"cannot write .*step-000000004.ckpt: File too"):
            train(tiny(), tmp_path, callbacks=[At(3, limit)])

    assert forks(attempt) == [0]
    assert resume(tiny(), tmp_path) == 2
    assert outcome(tmp_path) == outcome(unbroken)


@pytest.mark.cluster  # Only `make test-cluster` may mount a file system.
def test_a_full_disk_keeps_the_last_checkpoint(tiny, tmp_path, unbroken, outcome):
    out, filler = tmp_path / "run", tmp_path / "filler"

    def fill():
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(20_000_000))

    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", tmp_path], check=True)
    try:
        with pytest.raises(DisentextError, match=r"cannot write .*: No space left on device"):
            train(tiny(), out, callbacks=[At(5, fill)])
        filler.unlink()
        assert resume(tiny(), out) == 4
        assert outcome(out) == outcome(unbroken)
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_two_processes_cannot_write_one_run(forks, tiny, tmp_path, unbroken, outcome):
    statuses = []

    def second():
        with pytest.raises(DisentextError, match="another process is training"):
            train(tiny(), tmp_path)

    train(tiny(), tmp_path, callbacks=[At(3, lambda: statuses.extend(forks(second)))])
    assert statuses == [0]
    assert outcome(tmp_path) == outcome(unbroken)
