import math

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, cosine
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from disentext.evaluation import divergences as module
from disentext.evaluation.divergences import divergences


def groups(*sizes):
    rng = np.random.default_rng(0)
    parts = [rng.normal(size=(n, 6)) + rng.normal(size=6) for n in sizes]
    return parts, np.vstack(parts), np.repeat(range(len(sizes)), sizes)


@pytest.mark.parametrize(("n", "m"), [(30, 30), (30, 20)])
def test_each_agrees_with_another_way_to_compute_it(n, m):
    import ot

    (a, b), codes, labels = groups(n, m)
    u, v, cost = normalize(a), normalize(b), cdist(a, b, "cosine")
    if n == m:
        transport = ot.emd2([], [], cost)
    else:  # With each point repeated until the groups are equal, transport is an assignment.
        cost = cost.repeat(2, 0).repeat(3, 1)
        transport = cost[linear_sum_assignment(cost)].mean()
    uu, vv, uv = (rbf_kernel(x, y, gamma=0.5).mean() for x, y in ((u, u), (v, v), (u, v)))
    assert divergences(codes, labels) == pytest.approx(
        {
            "mad": cosine(a.mean(0), b.mean(0)),
            "ed": np.sum((u.mean(0) - v.mean(0)) ** 2),
            "wd": transport,
            "mmd": uu + vv - 2 * uv,
        }
    )


def test_many_styles_give_the_mean_over_pairs():
    _, codes, labels = groups(9, 9, 9)
    pairs = [divergences(codes[labels != k], labels[labels != k]) for k in range(3)]
    means = {name: np.mean([pair[name] for pair in pairs]) for name in pairs[0]}
    assert divergences(codes, labels) == pytest.approx(means)


@pytest.mark.parametrize(("styles", "size"), [(2, 900), (215, 70)])
def test_the_work_is_bounded_and_seeded(styles, size, monkeypatch):
    _, codes, labels = groups(*[size] * styles)
    cells, between = [], module._between
    monkeypatch.setattr(
        module, "_between", lambda a, b: cells.append(len(a) * len(b)) or between(a, b)
    )
    first = divergences(codes, labels)
    assert sum(cells) == 500**2
    assert divergences(codes, labels) == first


def test_degenerate_codes():
    _, codes, labels = groups(5, 5)
    assert math.isnan(divergences(codes, 0 * labels)["wd"])
    assert math.isnan(divergences(codes * np.nan, labels)["wd"])
    assert divergences(np.ones((10, 3)), labels)["wd"] == pytest.approx(0, abs=1e-12)
