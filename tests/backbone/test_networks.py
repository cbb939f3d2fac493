import itertools

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from disentext.backbone.batch import WHOLE_WORDS as TOKENS
from disentext.backbone.batch import Batch
from disentext.backbone.config import GREEDY, Decoding, ModelConfig
from disentext.backbone.decoding import Bounds, beam_search, decode
from disentext.backbone.rnn import CELLS, BiRNN, RNNBackbone
from disentext.backbone.softmax import AdaptiveSoftmax, ExactSoftmax
from disentext.backbone.style_classifier import WindowClassifier
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.lightning_modules.idel_plus.infiller import Infiller, Template, fill_gaps

PAD, BOS, EOS, UNK, MASK = TOKENS.special
SENTENCES = [[5, 6, 7, 5, 6], [7], [6, 6, 5]]
SMALL = {"embedding_dim": 6, "encoder_dim": 4, "content_dim": 5, "decoder_dim": 7}


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def decoder(**settings):
    return RNNBackbone(ModelConfig(**SMALL, **settings), Vocabulary([*"abc"])).decoder(3).eval()


def stepwise(step, state, words):
    total = 0
    for before, word in itertools.pairwise([BOS, *words, EOS]):
        log_probs, state = step(torch.tensor([before]), state)
        total += log_probs[0, word].item()
    return total


@pytest.mark.parametrize("cell", CELLS)
def test_the_encoder_equals_torchs_packed_bidirectional_rnn(cell):
    ours, theirs = BiRNN(cell, 3, 4), CELLS[cell](3, 4, batch_first=True, bidirectional=True)
    backward = {f"{name}_reverse": weight for name, weight in ours.back.state_dict().items()}
    theirs.load_state_dict(ours.ahead.state_dict() | backward)
    vectors, lengths = torch.randn(3, 5, 3), torch.tensor([2, 5, 1])
    packed, final = theirs(pack_padded_sequence(vectors, lengths, True, False))
    states, summary = ours(vectors, lengths)
    real = torch.arange(5) < lengths[:, None]
    torch.testing.assert_close(states[real], pad_packed_sequence(packed, True)[0][real])
    torch.testing.assert_close(summary, torch.cat([*(final[0] if cell == "lstm" else final)], 1))


def test_the_fused_exact_softmax_has_torchs_values_and_gradients():
    with torch.enable_grad():
        softmax, states = ExactSoftmax(6, torch.empty(50, 1)), torch.randn(9, 6, requires_grad=True)
        targets, scale, inputs = (
            torch.randint(50, (9,)),
            torch.randn(9),
            [states, *softmax.parameters()],
        )
        ours = softmax.nll(states, None, targets)
        plain = nn.functional.cross_entropy(softmax.logits(states), targets, reduction="none")
        gradients = (torch.autograd.grad(nll @ scale, inputs) for nll in (ours, plain))
        torch.testing.assert_close(ours, plain)
        torch.testing.assert_close(*gradients)


def test_the_adaptive_softmax_is_one_distribution_however_it_is_asked():
    table, states = torch.randn(5200, 4), torch.randn(8, 6)
    softmax = AdaptiveSoftmax(6, table)
    targets = torch.tensor([0, 499, 500, 1999, 2000, 4999, 5000, 5199])
    log_probs = softmax(states, table)
    torch.testing.assert_close(log_probs.exp().sum(1), torch.ones(8))
    torch.testing.assert_close(softmax.nll(states, table, targets), -log_probs[range(8), targets])
    torch.testing.assert_close(softmax(states, table, 600), log_probs[:, :600])
    # This device holds no data, so a step that waited for some would fail.
    elsewhere = (tensor.to("meta") for tensor in (states, table, targets))
    assert softmax.to("meta").nll(*elsewhere).shape == (8,)


@pytest.mark.parametrize(
    "settings",
    [{"cell": "gru", "positions": True}, {"decoder_layers": 2, "softmax": "exact"}],
)
def test_teacher_forcing_and_stepping_give_one_likelihood(settings):
    model, codes = decoder(**settings), torch.randn(3, 3)
    alone = [
        -stepwise(model.step, model.start(c[None]), s)
        for c, s in zip(codes, SENTENCES, strict=True)
    ]
    assert model.nll(Batch.of(SENTENCES), codes).tolist() == pytest.approx(alone, abs=1e-4)


def test_a_wide_beam_finds_every_sentence_with_its_probability():
    model, codes = decoder(positions=True), torch.randn(2, 3)
    limits, unknown = torch.tensor([3, 2]), torch.tensor([False, True])
    beams = beam_search(model.step, model.start(codes), Bounds(limits, unknown), 40, TOKENS)
    for beam, code, limit, words in zip(
        beams, codes, limits, ([5, 6, 7], [UNK, 5, 6, 7]), strict=True
    ):
        every = [s for n in range(1, limit + 1) for s in itertools.product(words, repeat=n)]
        expected = {s: stepwise(model.step, model.start(code[None]), s) for s in every}
        assert {tuple(s): score for score, s in beam} == pytest.approx(expected, abs=1e-4)


def test_finished_sentences_leave_the_batch_without_changing_the_others():
    model, codes, sizes = decoder(positions=True), 3 * torch.randn(12, 3), []
    bounds = Bounds(torch.arange(1, 13), torch.zeros(12, dtype=torch.bool))

    def counted(words, state):
        sizes.append(len(words))
        return model.step(words, state)

    together = decode(counted, model.start(codes), bounds, GREEDY, TOKENS)
    alone = [model.write(codes[[i]], bounds.at([i]), GREEDY)[0] for i in range(12)]
    assert together == alone
    assert together == model.write(codes, bounds, Decoding("beam", 1))
    assert sum(sizes) == sum(len(words) + 1 for words in together)


def test_sampling_follows_the_tempered_distribution():
    model, code, count = decoder(), torch.randn(1, 3), 4000
    bounds = Bounds(torch.ones(count, dtype=torch.long), torch.zeros(count, dtype=torch.bool))
    drawn = model.write(code.expand(count, 3), bounds, Decoding("sample", 1, 2))
    expected = (model.step(torch.tensor([BOS]), model.start(code))[0][0, 5:] / 2).softmax(0)
    assert np.bincount(np.ravel(drawn))[5:] / count == pytest.approx(expected.numpy(), abs=0.03)


def test_occlusion_equals_zeroing_each_word():
    reader, vectors, lengths = WindowClassifier(4, 6, 3), torch.randn(2, 7, 4), torch.tensor([7, 3])
    effects = reader.occlusion(vectors, lengths)
    for place in range(7):
        without = reader(vectors.index_fill(1, torch.tensor(place), 0), lengths)
        torch.testing.assert_close(effects[:, place], reader(vectors, lengths) - without)


def test_the_infiller_trains_on_the_likelihood_that_it_decodes_with():
    model = Infiller(RNNBackbone(ModelConfig(**SMALL), Vocabulary([*"abcdefg"])), 2).eval()
    words, style = [5, 6, 7, 8, 9, 10], torch.eye(2)[:1]
    batch = Batch.of([words])
    masked = torch.tensor([[1, 0, 1, 1, 0, 0, 0]]).bool()
    template = Template.cut(batch, masked, torch.arange(7)[None] == 6)
    assert template.words[0, :4].tolist() == [6, 9, 10, EOS]
    assert template.gaps[0, :4].tolist() == [True, True, False, True]
    with torch.no_grad():
        model.language_model.softmax.bias[EOS] += 10  # Or every gap is filled to its limit.
        (beam,) = fill_gaps(model, template, style, torch.zeros(1, dtype=torch.long), 6)
    assert len(beam) == 6
    for score, draft in beam:
        # A gap cannot hold the kept word that ends it, so the first match is the kept one.
        kept, filled = [6, 9, 10, EOS], []
        for word in [*draft, EOS]:
            filled.append(word != kept[0])
            kept = kept[not filled[-1] :]
        new = Batch.of([draft])
        states = model.language_model.teacher_forced(new, style)
        nll = model.nll(new, states, torch.tensor([filled]), template)
        assert not kept and nll.item() == pytest.approx(-score, abs=1e-4)
