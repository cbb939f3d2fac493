import math

import pytest
import torch
from torch import nn
from torch.distributions import Categorical, Normal, kl_divergence

from disentext.backbone.batch import WHOLE_WORDS
from disentext.backbone.encoder import Code
from disentext.datamodules.text.vocabulary import SPECIALS
from disentext.objectives import (
    BagOfWords,
    Club,
    entropy,
    gradient_penalty,
    kl_to_prior,
    rescale,
    standardise,
)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def correlated(count, dim, rho):
    x = torch.randn(count, dim)
    return rho * x + math.sqrt(1 - rho**2) * torch.randn(count, dim), x


@pytest.mark.parametrize(("information", "exact"), [(2, 4.43), (6, 16.44), (10, 34.37)])
def test_the_fitted_bound_matches_its_closed_form(information, exact):
    rho, club = math.sqrt(1 - math.exp(-2 * information / 20)), Club(20, 20, 128)
    optimizer = torch.optim.Adam(club.parameters(), 5e-3)
    for step in range(500):
        optimizer.param_groups[0]["lr"] = 5e-3 * (1 - step / 500)
        optimizer.zero_grad()
        club.nll(*correlated(256, 20, rho)).backward()
        optimizer.step()
    with torch.no_grad():
        bound = sum(club.full(*correlated(256, 20, rho)) for _ in range(20)).item() / 20
    assert bound == pytest.approx(exact * 255 / 256, rel=0.05)
    assert bound > information


def test_the_full_bound_is_equation_8():
    club, (s, c) = Club(3, 3, 8), correlated(6, 3, 0.7)
    mean, log_var = club(c)
    p = [Normal(mean[k], (log_var[k] / 2).exp()) for k in range(6)]
    r = [p[j].log_prob(s[j]).sum() - sum(q.log_prob(s[j]).sum() for q in p) / 6 for j in range(6)]
    torch.testing.assert_close(club.full(s, c), sum(r) / 6)


@torch.no_grad()
def test_the_sampled_bound_is_unbiased_for_the_full_one():
    club, (s, c) = Club(4, 4, 16), correlated(4, 4, 0.9)
    club.net[2].weight.mul_(4)
    draws = torch.stack([club.sampled(s, c) for _ in range(4000)])
    error, full = draws.std() / 4000**0.5, club.full(s, c)
    assert abs(draws.mean() - full) < 4 * error
    assert abs(full) / 3 > 4 * error  # Leaving out k = j would add a third, and be caught.


@pytest.mark.slow
@pytest.mark.parametrize(("weight", "low", "high"), [(0, 0.9, 1.1), (3, 0, 0.15)])
def test_minimising_the_bound_removes_a_planted_dependence(weight, low, high):
    def data(count):
        style, topic = torch.randn(2, count, 1)
        return style, topic, torch.cat([style, topic], 1)

    encoder, club = nn.Linear(2, 2), Club(2, 1, 32)
    with torch.no_grad():
        encoder.weight.copy_(torch.eye(2))
    own, its = (
        torch.optim.Adam(encoder.parameters(), 5e-3),
        torch.optim.Adam(club.parameters(), 1e-2),
    )
    for _ in range(500):
        style, topic, x = data(256)
        content = encoder(x) + 0.5 * torch.randn(256, 2)
        for _ in range(3):
            its.zero_grad()
            club.nll(style, content.detach()).backward()
            its.step()
        own.zero_grad()
        kept = (content[:, 1:] - topic).square().mean()
        (kept + weight * club.sampled(style, content).clamp(min=0)).backward()
        own.step()
    assert low <= encoder.weight[:, 0].norm() <= high
    assert encoder.weight[1, 1] > 0.8


def test_standardising_hides_scale_and_takes_a_single_row():
    codes = torch.randn(50, 3)
    torch.testing.assert_close(standardise(codes * 0.2 + 3), standardise(codes), atol=1e-3, rtol=0)
    assert standardise(codes[:1]).eq(0).all()


def test_kl_and_entropy_match_torch_distributions():
    mean, log_var = torch.randn(2, 5, 7)
    expected = kl_divergence(Normal(mean, (log_var / 2).exp()), Normal(0, 1)).sum(1).mean()
    torch.testing.assert_close(kl_to_prior(Code(mean, log_var)), expected)
    assert kl_to_prior(Code(mean)) == 0
    torch.testing.assert_close(entropy(mean), Categorical(logits=mean).entropy().mean())


def test_samples_have_the_variance_that_the_kl_assumes():
    code = Code(torch.zeros(20_000), torch.full((20_000,), math.log(4)))
    assert code.sample().var().item() == pytest.approx(4, rel=0.05)


def test_the_bag_counts_content_words_and_never_padding():
    bag = BagOfWords(
        [*SPECIALS, "the", "pizza", "great", "soup"], WHOLE_WORDS, {"the", "great"}, None
    )
    logits = torch.tensor([[1.0, 0.0], [3.0, 0.0]])
    words = torch.tensor([[5, 6, 6, 7, 8, 3, 0], [5, 7, 0, 0, 0, 0, 0]])
    expected = -(torch.tensor([2 / 3, 1 / 3]) @ logits[0].log_softmax(0)) / 2
    assert bag.size == 2
    torch.testing.assert_close(bag(words).cross_entropy(logits), expected)


def test_the_gradient_penalty_of_a_linear_critic():
    critic = nn.Linear(4, 1)
    penalty = gradient_penalty(critic, torch.randn(9, 4), torch.randn(9, 4))
    torch.testing.assert_close(penalty, (critic.weight.norm() - 1).square())


@pytest.mark.parametrize("rho", [0.3, 0.9])
def test_with_a_fixed_variance_the_bound_is_the_share_of_the_style_that_is_explained(rho):
    """Even beside a dimension of the style code that is idle, yet follows the content exactly."""
    style, content = correlated(2000, 1, rho)
    style, club = rescale(torch.cat([7 * style, content / 100], 1)), Club(1, 2, 8, limit=0)
    optimizer = torch.optim.Adam(club.parameters(), 0.02)
    for _ in range(150):
        optimizer.zero_grad()
        club.nll(style, content).backward()
        optimizer.step()
    explained = torch.corrcoef(torch.stack([style[:, 0], content[:, 0]]))[0, 1].item() ** 2
    assert club.full(style, content).item() == pytest.approx(explained, abs=0.015)
    assert club.saturation(content) == 0
