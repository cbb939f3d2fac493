import itertools
import math

import pytest
import torch
from torch import nn
from torch.distributions import Normal

from disentext.objectives import Club, gaussian_kernel, hsic


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_l1out_is_its_formula():
    club, (s, c) = Club(3, 3, 8), torch.randn(2, 5, 3)
    mean, log_var = club(c)
    p = [
        [Normal(mean[k], (log_var[k] / 2).exp()).log_prob(x).sum().exp() for k in range(5)]
        for x in s
    ]
    ratios = [(row[j] / ((sum(row) - row[j]) / 4)).log() for j, row in enumerate(p)]
    torch.testing.assert_close(club.leave_one_out(s, c), sum(ratios) / 5)


def test_with_the_true_conditional_l1out_gives_a_gaussians_mutual_information():
    rho, c, club = 0.6, torch.randn(3000, 1), Club(1, 1, 1, limit=1e4)
    club.net = nn.Linear(1, 2)
    club.net.weight.data = torch.tensor([[rho], [0.0]])
    club.net.bias.data = torch.tensor([0, math.log(1 - rho**2)])
    s = rho * c + math.sqrt(1 - rho**2) * torch.randn_like(c)
    assert club.leave_one_out(s, c).item() == pytest.approx(-math.log(1 - rho**2) / 2, abs=0.03)


def test_hsic_is_the_mean_over_all_quadruples():
    x, y = torch.randn(6, 2), torch.randn(6, 3)
    k, m = gaussian_kernel(x), gaussian_kernel(y)
    quadruples = itertools.permutations(range(6), 4)
    terms = [k[i, j] * (m[i, j] + m[q, r] - 2 * m[i, q]) for i, j, q, r in quadruples]
    torch.testing.assert_close(hsic(x, y), torch.stack(terms).mean())
    squares = torch.cdist(x, x).square()
    torch.testing.assert_close(k, (-squares / squares.mean()).exp())


def test_hsic_sees_a_dependence_without_correlation_and_ignores_scale():
    x, other = torch.randn(2, 500, 1)
    assert hsic(x, x.square()) > 20 * hsic(x, other).abs()
    torch.testing.assert_close(hsic(x / 50, x.square() * 9), hsic(x, x.square()))


@pytest.mark.parametrize("penalty", ["l1out", "hsic"])
def test_idel_trains_with_it_even_on_one_sentence(penalty, build, batch):
    module = build("idel", **{"loss.penalty": penalty})
    club = build("idel").training_step(batch, 0)["bound"]
    torch.manual_seed(0)
    assert module.training_step(batch, 0)["bound"] != club
    assert len(module.trainer.optimizers) == 1 + (penalty == "l1out")
    one = batch.rebuilt(batch.words, batch.lengths, slice(1))
    assert module.training_step(one, 0)["loss"].isfinite()
