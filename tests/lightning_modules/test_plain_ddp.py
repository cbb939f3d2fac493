"""Every preset under `Trainer(strategy="ddp")`. One pair of processes does them all."""

import os
import socket
from functools import partial

import pytest
import pytorch_lightning as pl
import torch

from disentext.files import cached
from tests.support.presets import KINDS, LEARNT, narrow

pytestmark = pytest.mark.slow


class Rows(pl.Callback):
    def on_train_start(self, trainer, module):
        self.rows = []

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.rows += batch.rows.tolist()


def train_pair(forks, little, root):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for method in LEARNT:
        narrow(method)  # Now, since transformers saves a model only on the first rank.

    def rank(number):
        os.environ.update(LOCAL_RANK=str(number), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
        for method in LEARNT:
            (model, data), seen = little(method), Rows()
            trainer = pl.Trainer(
                accelerator="cpu",
                strategy="ddp",
                devices=2,
                max_steps=6,
                max_time={"hours": 1},  # The ranks' clocks differ, and their schedules must not.
                default_root_dir=root / method,
                enable_progress_bar=False,
                limit_val_batches=1.0 if method in KINDS else 0,
                callbacks=[seen],
            )
            trainer.fit(model, data)
            outcome = {"weights": model.state_dict(), "rows": seen.rows}
            if method in KINDS:
                (outcome["test"],) = trainer.test(model, data, verbose=False)
                outcome["predicted"] = [t for batch in trainer.predict(model, data) for t in batch]
            torch.save(outcome, root / f"{method}-{number}.pt")

    assert forks(partial(rank, 0), partial(rank, 1)) == [0, 0]


@pytest.fixture(scope="module")
def pair(forks, little):
    return cached("tests", "plain-ddp", partial(train_pair, forks, little), lambda root: root)


@pytest.mark.parametrize("method", LEARNT)
def test_replicas_stay_equal_and_score_as_one_process_does(method, pair, little, trainer):
    first, second = (torch.load(pair / f"{method}-{rank}.pt") for rank in (0, 1))
    assert sorted(first["rows"][:32] + second["rows"][:32]) == list(range(64))
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)

    untrained, data = little(method)
    model = type(untrained).load_from_checkpoint(next((pair / method).rglob("*.ckpt")))
    torch.testing.assert_close(model.state_dict(), first["weights"], rtol=0, atol=0)
    before, after = (next(w for w in m.parameters() if w.requires_grad) for m in (untrained, model))
    assert not after.equal(before)
    if method not in KINDS:  # Scoring is the base classes' work.
        return
    (alone,) = trainer().test(model, data, verbose=False)
    assert first["test"] == pytest.approx(alone, rel=1e-5, abs=1e-6)
    predicted = [text for batch in trainer().predict(model, data) for text in batch]
    assert first["predicted"] + second["predicted"] == predicted
