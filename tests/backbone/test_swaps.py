from types import SimpleNamespace

import numpy as np
import pytest
import torch

from disentext.backbone.batch import WHOLE_WORDS
from disentext.backbone.noise import MarkerSwaps, attribute_saliences, fitting_threshold
from disentext.backbone.salience import salience, word_counts
from disentext.styles import Styles

PAD, EOS = WHOLE_WORDS.pad, WHOLE_WORDS.eos
THE, SOUP, WAS, RUDE, SLOW, KIND, NEVER, SIZE = range(5, 13)
# After `was`, the first style has 300 `rude` and 100 `slow`, and the second 400 `kind`.
TRAIN = SimpleNamespace(
    tokens=np.ravel([[THE, SOUP, WAS, w] for w in [RUDE] * 300 + [SLOW] * 100 + [KIND] * 400]),
    offsets=np.arange(0, 3201, 4),
    labels=np.arange(800) // 400,
)


def marked(train):
    return attribute_saliences(train, Styles("ab"), SIZE)[0]


@pytest.fixture(scope="module")
def swaps():
    return MarkerSwaps(TRAIN, WHOLE_WORDS, marked(TRAIN), 3)


def test_salience_is_a_ratio_of_rates_whatever_the_sizes_of_the_styles():
    counts = 1000 * np.array([[60, 20, 20], [30, 60, 210], [10, 20, 70]])
    labels, words = np.divmod(np.repeat(np.arange(9), counts.ravel()), 3)
    counts = word_counts(
        SimpleNamespace(tokens=words, labels=labels, offsets=np.arange(len(words) + 1)), 3, 4
    )
    expected = [0.6 / 0.1, 1, 0.7 / 0.45, 1]  # The last word never occurs.
    np.testing.assert_allclose(salience(counts, 2).max(0), expected, rtol=1e-3)


def test_a_word_seen_once_marks_no_style():
    assert salience(np.array([[49, 1], [50, 0]]), 2)[0, 1] == 1.5


def leaning(ratio, fillers):
    """`rude` and `kind` are `ratio` times as frequent in their own style, beside neutral words."""
    first = np.repeat([RUDE, KIND], [round(10_000 * ratio), 10_000])
    last = np.r_[first, RUDE + KIND - first]
    tokens = np.c_[np.full((len(last), fillers), SOUP), last].ravel()
    offsets = np.arange(0, len(tokens) + 1, fillers + 1)
    return SimpleNamespace(
        tokens=tokens, offsets=offsets, labels=np.arange(len(last)) // len(first)
    )


@pytest.mark.parametrize(
    ("ratio", "fillers", "expected"),
    [
        (10, 9, 3),
        # The chance of a swap is 0.85 at a threshold of ratio × (0.15 / 0.85)^(1/6).
        (3, 9, 2.2),
        (2, 9, 1.45),
        (1.2, 9, 1.25),
        # Where half of the words are marked, a chance of 0.5 already swaps a quarter of all.
        (2.02, 1, 2),
    ],
)
def test_the_threshold_falls_until_swaps_hide_the_style_or_cost_too_much(ratio, fillers, expected):
    train = leaning(ratio, fillers)
    assert fitting_threshold(train, WHOLE_WORDS, marked(train)) == expected


def test_auto_swaps_at_the_fitting_threshold(build):
    module, train = build("idel", **{"model.swap_salience": "auto"}), leaning(2, 9)
    train.styles = module.styles
    module.content_noise.prepare(train)
    assert module.content_noise.swaps[0].probability[RUDE] == pytest.approx(
        1 / (1 + (1.45 / 2) ** 6), abs=1e-3
    )


@pytest.mark.parametrize("word", [RUDE, KIND])
def test_a_swapped_word_tells_nothing_of_the_one_that_it_replaced(word, swaps):
    torch.manual_seed(0)
    swapped = swaps(torch.tensor([[THE, SOUP, WAS, word, PAD]] * 20_000))
    shares = swapped[:, 3].bincount(minlength=SIZE)[[RUDE, SLOW, KIND]] / 20_000
    torch.testing.assert_close(shares, torch.tensor([3 / 8, 1 / 8, 1 / 2]), atol=0.01, rtol=0)
    assert (swapped[:, [0, 1, 2, 4]] == torch.tensor([THE, SOUP, WAS, PAD])).all()


def test_a_word_stays_where_no_other_can_follow(swaps):
    words = torch.tensor([[NEVER, RUDE, KIND]] * 50)
    assert torch.equal(swaps(words), words)


@pytest.mark.parametrize("discount", [0, 0.5, 1])
def test_only_a_marked_word_in_another_style_is_discounted(discount):
    weights, expected = (
        MarkerSwaps(TRAIN, WHOLE_WORDS, marked(TRAIN), 3, discount).weights,
        torch.ones(2, SIZE),
    )
    expected[1, [RUDE, SLOW]] = expected[0, KIND] = 1 - discount
    torch.testing.assert_close(weights, expected)


def test_a_discount_reaches_the_training_loss_alone(build, batch):
    module = build("idel", **{"model.swap_salience": 3, "model.stray_discount": 1})
    weighted = module.on_after_batch_transfer(batch, 0)
    expected = [
        sum(module.content_noise.weights[label, word] for word in [*words, EOS])
        for words, label in zip(batch.sentences(), batch.labels, strict=True)
    ]
    for same in weighted, weighted.rebuilt(batch.words, batch.lengths):
        totals = same.per_sentence(torch.ones(len(batch.targets)))
        torch.testing.assert_close(totals, torch.stack(expected))
    assert module.content_noise.weights.min() < 0.1
    assert module.eval().on_after_batch_transfer(batch, 0).weights is None


def test_the_tables_are_not_stored_and_a_swap_never_waits_for_the_device(swaps):
    assert not swaps.state_dict()
    with_no_data = {name: table.to("meta") for name, table in swaps.named_buffers()}
    words = torch.zeros(3, 4, dtype=torch.long, device="meta")
    assert torch.func.functional_call(swaps, with_no_data, words).shape == words.shape


def test_only_training_swaps(build, batch):
    module = build("idel", **{"model.word_swap": 0, "model.swap_salience": 3})
    style, content, unswapped = module.read(batch)
    assert not torch.allclose(content.mean, unswapped.mean)
    for code, expected in zip(module.eval().encode(batch), (style, unswapped), strict=True):
        torch.testing.assert_close(code.mean, expected.mean)


def test_on_apples_gpus_the_tables_have_no_float64(build, corpus, batch):
    noise = build("idel", **{"model.swap_salience": 3}).content_noise
    assert torch.float64 in {table.dtype for table in noise.buffers()}
    noise.prepare(corpus.train, "mps")
    assert torch.float64 not in {table.dtype for table in noise.buffers()}
    assert not noise(batch.words).equal(batch.words)
