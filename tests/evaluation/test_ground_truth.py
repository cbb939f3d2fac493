import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from studies.ground_truth import bits, examine, plant


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_planted_leak_has_the_stated_size(share):
    codes, styles = plant(share, "plain", np.random.default_rng(0))
    assert mutual_info_score(styles, codes[:, -1] > 0) / np.log(2) == pytest.approx(
        bits(share), abs=0.02
    )


@pytest.mark.slow
def test_an_entangled_leak_needs_a_probe_with_a_hidden_layer():
    found = examine(1.0, "entangled", shuffles=5)
    assert found["MLP probe"][0] > 90 and found["MLP probe"][1] and found["Linear probe"][0] < 60
