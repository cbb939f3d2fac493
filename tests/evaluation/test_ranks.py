"""The validation metrics give one answer, however the rows are shared among processes."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from disentext.evaluation.divergences import Divergences
from disentext.evaluation.selection import TransferScore


class Exclaims:
    def predict(self, texts):
        return np.array([text.endswith("!") for text in texts])


def measure(rows):
    divergences, score = Divergences(), TransferScore(Exclaims())
    if rows:
        index = torch.tensor(rows)
        codes = torch.randn(20, 4, generator=torch.Generator().manual_seed(0))
        divergences.update(codes[index], index % 2, index)
        score.update(
            [f"the food was good on day {i}" for i in rows],
            [f"the food was good on day {i % 7}" + " !" * (i % 3) for i in rows],
            [1] * len(rows),
        )
    return {k: float(v) for k, v in (divergences.compute() | score.compute()).items()}


@pytest.mark.slow
def test_uneven_and_empty_shards(tmp_path):
    command = [sys.executable, __file__, (tmp_path / "store").as_uri()]
    ranks = [subprocess.Popen([*command, rank], stdout=subprocess.PIPE) for rank in "01"]
    try:
        answers = [json.loads(rank.communicate(timeout=300)[0].splitlines()[-1]) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert answers == [[measure(list(range(20)))] * 3] * 2


if __name__ == "__main__":
    rank, everything = int(sys.argv[2]), list(range(20))
    torch.distributed.init_process_group("gloo", sys.argv[1], world_size=2, rank=rank)
    shardings = [(everything[7:], everything[:7]), (everything, []), ([], everything)]
    print(json.dumps([measure(shards[rank]) for shards in shardings]))
    torch.distributed.destroy_process_group()
