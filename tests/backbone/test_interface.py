"""No method may depend on the RNNs, on where the special ids lie, or on an id being a word."""

import copy
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from disentext.backbone import config
from disentext.backbone.batch import Batch, Tokens, padding
from disentext.backbone.decoder import Decoder
from disentext.backbone.encoder import SequenceEncoder
from disentext.backbone.interface import Backbone
from disentext.backbone.noise import MarkerSwaps, attribute_saliences, corrupt, swap_words
from disentext.backbone.softmax import ExactSoftmax
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.inference.rewriter import Target
from disentext.lightning_modules.drg import find_markers, mark
from disentext.lightning_modules.idel_plus.cuts import Cuts
from disentext.styles import Styles
from tests.support.modules import ready
from tests.support.presets import LEARNT, mostly_slow

WIDTH = 12  # Unlike any size in the presets.
SUBWORDS = Tokens(continuations=frozenset({20, 21}))
PIECES = [[5, 6, 20, 21, 7, 8, 20], [5, 9, 21, 7], [5, 10, 7, 11]]  # Words of one to three pieces.


class Summed(SequenceEncoder):
    dim = WIDTH

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(WIDTH, WIDTH)

    def forward(self, vectors, lengths):
        states = self.layer(vectors).tanh() * ~padding(lengths, vectors.shape[1])[..., None]
        return states, states.sum(1)


class SummedDecoder(Decoder):
    dim = WIDTH

    def __init__(self, embedding, tokens, code_dim):
        super().__init__(embedding, tokens, 0.1)
        self.to_state = nn.Linear(code_dim, WIDTH)
        self.softmax = ExactSoftmax(WIDTH, embedding.weight)

    def start(self, code):
        return (self.to_state(code),)

    def attend(self, state, vectors, lengths):
        return (state[0] + vectors.sum(1),)

    def read(self, vectors, state):
        sums = state[0][:, None] + vectors.cumsum(1)
        return sums.tanh(), (sums[:, -1],)


class Sums(Backbone):
    """The least that the interface asks for."""

    def make_embedding(self):
        return nn.Embedding(len(self.words), WIDTH)

    def sequence_encoder(self):
        return Summed()

    def decoder(self, code_dim, width=None):
        return SummedDecoder(self.embedding, self.tokens, code_dim)

    light_decoder = decoder


class Renumbered(Vocabulary):
    """A vocabulary and a training split with each id `i` changed to `new[i]`."""

    def __init__(self, corpus, new, continuations):
        self.words = [corpus.vocabulary.words[i] for i in np.argsort(new)]
        self._ids = {word: int(new[i]) for word, i in corpus.vocabulary._ids.items()}
        self._unknown = int(new[corpus.vocabulary.tokens.unk])
        continuing = frozenset(new[continuations].tolist())
        self.tokens = Tokens(*new[:5].tolist(), continuing, new.tolist())
        self.train = copy.copy(corpus.train)
        self.train.tokens = new[corpus.train.tokens]


@pytest.mark.parametrize("method", mostly_slow(LEARNT))
def test_another_backbone_with_subwords_fits_and_no_loss_depends_on_the_ids(
    method, build, batch, corpus, monkeypatch
):
    monkeypatch.setitem(sys.modules, "sums", sys.modules[__name__])
    monkeypatch.setitem(config.BACKBONES, "rnn", "sums.Sums")
    few = {"caae": "soft_words", "ctrlgen": "soft_words", "drlst": "bow_size"}
    settings = {f"loss.{few[method]}": 30} if method in few else {}
    settings |= {"loss.temperature": 0.001} if method == "bt" else {}  # A draw goes by id.
    if method == "idel-pretrained":  # So does that of a marked word.
        settings |= {"model.content_dim": WIDTH, "model.swap_salience": None}
    plan = build(method, **settings, **{"model.backbone": "rnn"})
    size = len(corpus.vocabulary)
    continuations = corpus.vocabulary.encode(["very", "really", "at", "."])

    def step(new):
        vocabulary = Renumbered(corpus, new, continuations)
        torch.manual_seed(0)
        module = type(plan)(replace(plan.blueprint, vocabulary=vocabulary))
        for weight in module.parameters():
            if len(weight) == size:  # The token vectors and the output layers.
                weight.data[new] = weight.data.clone()
        module.study(vocabulary.train)
        sentences = [new[words] for words in batch.sentences()]
        own = Batch.of(sentences, batch.labels.numpy(), tokens=vocabulary.tokens)
        terms = ready(module, vocabulary).training_step(own, 0)
        texts, targets = map(vocabulary.text, sentences), map(Target, (1 - own.labels).tolist())
        lines = module.rewriter.rewrite(texts, targets, tokenized=True)
        rewrites = [vocabulary.encode(line.rewrite.split()) for line in lines]
        assert not any(isinstance(part, nn.RNNBase) for part in module.modules())
        return terms, [np.argsort(new)[words].tolist() for words in rewrites]

    plain, mixed = step(np.arange(size)), step(np.random.default_rng(0).permutation(size))
    torch.testing.assert_close(mixed[0], plain[0], rtol=1e-4, atol=1e-4)
    assert np.mean([a == b for a, b in zip(mixed[1], plain[1], strict=True)]) > 0.8
    assert all(words and min(words) > 4 for words in mixed[1])


def words_of(pieces):
    starts = [i for i, piece in enumerate(pieces) if piece not in SUBWORDS.continuations]
    return [tuple(part) for part in np.split(pieces, starts[1:])]


def test_noise_moves_drops_and_blanks_whole_words():
    torch.manual_seed(0)
    batch = Batch.of(PIECES * 40, tokens=SUBWORDS)
    noisy = corrupt(batch, shuffle=3, drop=0.4, blank=0.3).sentences()
    for before, after in zip(batch.sentences(), noisy, strict=True):
        assert after and set(words_of(after)) <= {*words_of(before), (SUBWORDS.mask,)}
    assert len(set(map(tuple, noisy))) > 50


def test_only_words_of_one_piece_are_swapped():
    torch.manual_seed(0)
    batch = Batch.of([*PIECES, [5, 12, 7, 13]] * 40, np.arange(160) % 2, tokens=SUBWORDS)
    train = SimpleNamespace()
    train.tokens, train.labels = np.concatenate(batch.sentences()), batch.labels.numpy()
    train.offsets = np.r_[0, batch.lengths.cumsum(0)]
    for swapped in (
        swap_words(batch.words, 1, SUBWORDS),
        MarkerSwaps(train, SUBWORDS, attribute_saliences(train, Styles("ab"), 22)[0], 1.1)(
            batch.words
        ),
    ):
        changed = swapped != batch.words
        assert (
            set(batch.words[changed].tolist()) == set(swapped[changed].tolist()) == {*range(10, 14)}
        )


def test_cuts_and_markers_take_whole_words():
    torch.manual_seed(0)
    batch = Batch.of(PIECES[:1], tokens=SUBWORDS)
    cuts = Cuts(batch, torch.tensor([[0, 0, 1, 0, 0, 0, 0, -torch.inf]]))
    found = {"".join(map(str, cut[0].int().tolist())) for cut in cuts.candidates([1.0], True)}
    assert found == {"01110000", "11110000", "01111000", "11111000", "01111110"}
    for _ in range(100):
        masked, opened = cuts.for_training()
        assert masked[0, 1] == masked[0, 2] == masked[0, 3] and masked[0, 5] == masked[0, 6]
        assert not opened[0, [2, 3, 6]].any()
    markers = find_markers([([9, 21, 7], 0)] * 3, SUBWORDS, 2, 2, 9)
    assert set(markers) == {(9, 21), (7,), (9, 21, 7)}
    assert mark([6, 20, 7], {(6,), (20, 7), (7,)}, SUBWORDS) == [False, False, True]
