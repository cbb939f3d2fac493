import pytest
import torch

from disentext.backbone.batch import WHOLE_WORDS as TOKENS
from disentext.backbone.batch import Batch
from disentext.backbone.noise import corrupt, swap_words

PAD, BOS, EOS, UNK, MASK = TOKENS.special


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_a_swapped_word_follows_the_same_word_elsewhere():
    words = torch.tensor([[5, 6, 0], [5, 7, 8], [9, 10, 11]])
    swapped = torch.stack([swap_words(words, 1.0, TOKENS) for _ in range(30)])
    assert set(swapped[:, :2, 1].flatten().tolist()) == {6, 7}
    assert set(swapped[:, 2, 0].tolist()) == {5, 9}
    assert (swapped[:, :, 2] == words[:, 2]).all() and (swapped[:, 2, 1] == 10).all()
    assert swap_words(words, 0.0, TOKENS).equal(words)


def test_corruption_moves_words_a_little_and_empties_nothing():
    batch = Batch.of([list(range(10, 30))] * 50 + [[7]])
    moved = (corrupt(batch, shuffle=3).words - batch.words).abs()
    assert moved.max() == 2
    assert corrupt(batch, drop=1).lengths.eq(1).all()
    assert corrupt(batch, blank=1).sentences()[-1] == [MASK]
