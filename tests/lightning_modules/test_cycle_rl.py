import itertools
import math

import pytest
import torch
from torch.distributions import Bernoulli

from disentext.backbone.batch import Batch
from disentext.lightning_modules.cycle_rl import AttentionClassifier, reward, sentence_bleu


def test_the_reward_is_a_weighted_harmonic_mean():
    bleu, confidence = torch.tensor([0.2, 0.9, 0.5]), torch.tensor([0.8, 0.1, 0.5])
    expected = 1.25 / (1 / bleu + 0.25 / confidence)
    torch.testing.assert_close(reward(bleu, confidence, 0.5), expected)
    assert reward(torch.zeros(2), torch.tensor([0.0, 1.0]), 0.5).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ([5, 6, 7, 8, 9], 1),
        ([5, 6, 7, 8, 11], (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25),
        ([5, 6], math.exp(1 - 5 / 2)),
        ([12, 13], 0),
        ([], 0),
    ],
)
def test_sentence_bleu_by_hand(output, expected):
    assert sentence_bleu([output], [[5, 6, 7, 8, 9]]).item() == pytest.approx(expected)


def test_a_word_is_emotional_above_the_mean_attention_of_its_own_sentence():
    classifier = AttentionClassifier(1, 1, 2)
    for weight in classifier.scores.parameters():
        torch.nn.init.constant_(weight, 1 if weight.dim() == 2 else 0)
    vectors = torch.tensor([[0, 3, 0, 0], [-3, 0, 9, 9.0]])[..., None]
    emotional = classifier(vectors, torch.tensor([4, 2]))[1]
    assert emotional.tolist() == [[False, True, False, False], [False, True, False, False]]


def test_the_policy_gradient_is_that_of_the_expected_reward(build, monkeypatch):
    def paid(removed):
        return removed[:, 0] - 2 * removed[:, 1] * removed[:, 2]

    module, tries = build("cycle-rl", **{"loss.rewarded": None}), 20_000
    monkeypatch.setattr(module, "cycle", lambda batch, removed, other: paid(removed))
    logits = torch.tensor([0.3, -0.5, 1.0, 2.0], requires_grad=True)  # The last is of padding.
    batch = Batch.of([[5, 6, 7]] * tries + [[5, 6, 7, 8]], [0] * (tries + 1))
    loss, mean = module.policy_gradient(batch, Bernoulli(logits=logits.expand(tries + 1, 4)))

    every = torch.tensor(list(itertools.product([0.0, 1.0], repeat=4)))
    expected = Bernoulli(logits=logits).log_prob(every).sum(1).exp() @ paid(every)
    ours, exact = (torch.autograd.grad(value, logits)[0] for value in (-loss, expected))
    torch.testing.assert_close(ours, exact, atol=0.01, rtol=0)
    assert mean.item() == pytest.approx(expected.item(), abs=0.02)


def test_the_cycle_begins_when_pretraining_ends(build, batch):
    module = build("cycle-rl")
    module.beta = 0.99
    assert module.training_step(batch, 0)["reward"] == 0
    module.beta = 1
    assert module.training_step(batch, 1)["reward"] > 0
