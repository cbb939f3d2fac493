"""Sharing GPUs. The cards and the workers' processes are imitated."""

import signal
from types import SimpleNamespace

import pytest

from disentext import devices
from disentext.experiments.launch import gpus as gpu_cards
from disentext.experiments.launch import local
from disentext.experiments.launch.gpus import find_devices
from disentext.experiments.launch.job import Job, outcome_of
from disentext.experiments.launch.local import LocalPool
from disentext.experiments.training import machine
from disentext.files import write_json

FULL = "OutOfMemoryError('CUDA out of memory. Tried to allocate 20.00 MiB.')"
EXCLUSIVE = (
    "this needs a GPU, but … (CUDA error: CUDA-capable device(s) is/are busy or unavailable)"
)


@pytest.fixture
def host(monkeypatch):
    def imitate(gigabytes_of_cards, cores, gigabytes=512):
        sizes = [size * 1024 for size in gigabytes_of_cards]
        monkeypatch.setattr(devices, "_decided", devices.GPUs(len(sizes), megabytes=sizes))
        monkeypatch.setattr(machine, "cores", lambda: cores)
        monkeypatch.setattr(gpu_cards, "host_megabytes", lambda: gigabytes * 1024)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,7")

    return imitate


@pytest.mark.parametrize(
    ("hardware", "workers", "rooms"),
    [
        (([80], 16), None, [16]),
        (([80, 8], 16), None, [8, 3]),
        (([24], 16, 16), None, [6]),
        (([2, 80], 1), None, [1, 1]),
        (([8, 8], 2), 5, [3, 3]),
        (([], 4), None, [4]),
        (([], 64, 4), None, [4]),
        (([], 4, 1), 3, [3]),
    ],
)
def test_a_card_takes_as_many_as_the_cores_and_both_memories_allow(hardware, workers, rooms, host):
    host(*hardware)
    assert [card.room for card in find_devices(workers)] == rooms


@pytest.fixture
def work_through(tiny, tmp_path, monkeypatch):
    """Each job's error, and each start. `fate` gives a worker's error from its card and company."""
    monkeypatch.setattr(local.multiprocessing.connection, "wait", lambda *_: None)

    def run(count, fate, workers=None, config=None):
        pool, starts, errors = LocalPool(workers), [], {}
        has_gpu = devices.gpu_count() > 0
        assert pool.context.get_start_method() == "spawn" or not has_gpu

        def process(target, args):
            card, outcome = args[0]["CUDA_VISIBLE_DEVICES"], outcome_of(args[1]["out"])
            assert args[2] == has_gpu and args[0]["OMP_NUM_THREADS"] == "1"
            company = sum(worker.device.name in (card, None) for worker in pool.running)
            starts.append((card, company))
            if (error := fate(card, company)) != "killed":
                write_json(outcome, {"error": error})
            status = -signal.SIGKILL if error == "killed" else int(bool(error))
            return SimpleNamespace(start=int, is_alive=bool, sentinel=0, exitcode=status)

        pool.context = SimpleNamespace(Process=process)
        config = config or tiny()
        pool.submit([Job(config, tmp_path / str(number)) for number in range(count)])
        while len(errors) < count:
            errors |= {job.out.name: job.error() for job in pool.wait()}
        return list(errors.values()), starts, [card.room for card in pool.hardware]

    return run


def test_runs_are_spread_over_the_visible_cards(host, work_through):
    host([80, 80], 8)
    starts = work_through(4, lambda *_: None, workers=3)[1]
    assert starts == [("5", 0), ("7", 0), ("5", 1), ("5", 0)]


@pytest.mark.parametrize(("error", "fits"), [(FULL, 2), ("killed", 3), (EXCLUSIVE, 1)])
def test_a_crowded_card_takes_fewer_and_loses_no_run(error, fits, host, work_through):
    host([80, 80], 8)
    errors, _, rooms = work_through(
        20, lambda card, n: error if card == "5" and n >= fits else None
    )
    assert errors == [None] * 20 and rooms == [fits, 4]


@pytest.mark.parametrize(
    ("hardware", "settings", "workers", "at_once"),
    [
        (([], 8, 16), {}, None, 2),
        (([], 8, 4), {}, None, 1),
        (([20], 8), {}, None, 2),
        (([], 8, 16), {"loss.served": True}, None, 8),
        (([], 8, 16), {}, 5, 5),
    ],
)
def test_runs_that_load_a_writer_start_only_as_far_as_they_fit(
    hardware, settings, workers, at_once, host, work_through, tiny
):
    host(*hardware)
    errors, starts, _ = work_through(9, lambda *_: None, workers, tiny("prompt", **settings))
    assert errors == [None] * 9 and max(company for _, company in starts) + 1 == at_once


def test_runs_that_the_system_kills_on_a_cpu_wait_for_room(host, work_through):
    host([], 4)
    errors, _, rooms = work_through(6, lambda _, company: "killed" if company >= 2 else None)
    assert errors == [None] * 6 and rooms[0] < 4


def test_a_run_that_is_too_large_alone_fails(host, work_through):
    host([80], 3)
    errors, starts, _ = work_through(3, lambda *_: FULL)
    assert errors == [FULL] * 3 and starts[-3:] == [("5", 0)] * 3


def test_another_failure_is_not_tried_again(host, work_through):
    host([80], 3)
    errors, starts, rooms = work_through(3, lambda *_: "training diverged")
    assert errors == ["training diverged"] * 3 and len(starts) == 3 and rooms == [3]
