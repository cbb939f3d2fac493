"""Validation gives one answer, however the rows are shared among batches and processes."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from disentext.callbacks.validation import DevScore, DivergenceLogging, Validated
from disentext.evaluation.divergences import divergences
from disentext.styles import Styles

ROWS = list(range(20))
CODES = torch.randn(20, 4, generator=torch.Generator().manual_seed(0))
DEV = SimpleNamespace(
    styles=Styles(["calm", "loud"]),
    labels=np.arange(20) % 2,
    targets=np.ones(20, int),
    lengths=np.full(20, 7),
    texts=lambda rows: [f"the food was good on day {i}" for i in rows],
)
EXCLAIMS = SimpleNamespace(predict=lambda texts: np.array([int("!" in text) for text in texts]))


def measure(*epochs, ranks=1):
    """What is logged after the last of some epochs, each of which is a list of batches' rows."""
    logged, trainer = {}, SimpleNamespace(testing=False, world_size=ranks)
    module = SimpleNamespace(
        data=SimpleNamespace(corpus=SimpleNamespace(dev=DEV, selection_classifier=EXCLAIMS)),
        log=lambda name, value, **_: logged.update({name: value}),
    )
    for callback in DevScore(), DivergenceLogging():
        for batches in epochs:
            callback.on_validation_epoch_start(trainer, module)
            for rows in filter(None, batches):
                rewrites = [f"the food was good on day {i % 7}" + " !" * (i % 3) for i in rows]
                outputs = Validated(CODES[rows], -CODES[rows], rewrites, torch.tensor(rows) * 8.0)
                batch = SimpleNamespace(rows=torch.tensor(rows))
                callback.on_validation_batch_end(trainer, module, outputs, batch)
            callback.on_validation_epoch_end(trainer, module)
    return logged


def test_order_batching_repeats_and_earlier_epochs_change_nothing():
    logged = measure([ROWS])
    assert (logged["dev/acc"], logged["dev/nll"]) == pytest.approx((65, 9.5))
    for name, value in divergences(CODES.numpy(), DEV.labels).items():
        assert logged[f"dev/style_{name}"] == value
    assert measure([ROWS[:6:-1], [3, 4], ROWS[:7]]) == logged
    assert measure([ROWS], [ROWS[:9]]) == measure([ROWS[:9]])


@pytest.mark.slow
def test_uneven_and_empty_shards(tmp_path):
    command = [sys.executable, __file__, (tmp_path / "store").as_uri()]
    ranks = [subprocess.Popen([*command, rank], stdout=subprocess.PIPE) for rank in "01"]
    try:
        answers = [json.loads(rank.communicate(timeout=300)[0].splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert answers == [[measure([ROWS])] * 3] * 2


if __name__ == "__main__":
    rank = int(sys.argv[2])
    torch.distributed.init_process_group("gloo", sys.argv[1], world_size=2, rank=rank)
    shardings = [(ROWS[7:], ROWS[:7]), (ROWS, []), ([], ROWS)]
    print(json.dumps([measure([shards[rank]], ranks=2) for shards in shardings]))
    torch.distributed.destroy_process_group()
