import pytest
import torch
from torch import nn

import disentext
from disentext import DisentextError
from disentext.backbone import subwords
from disentext.backbone.batch import Batch, padding
from disentext.backbone.config import ModelConfig
from disentext.backbone.transformer import Layer, TransformerBackbone
from disentext.experiments.config import resolve
from disentext.experiments.methods import PROFILES
from tests.support.presets import LEARNT, mostly_slow

SMALL = {"backbone": "transformer", "embedding_dim": 8, "attention_heads": 2, "content_dim": 12}


@torch.no_grad()
def test_a_layer_is_torchs_own():
    torch.manual_seed(0)
    ours = Layer(8, 20, 2)
    theirs = nn.TransformerEncoderLayer(8, 2, 20, 0, batch_first=True, norm_first=True)
    theirs.self_attn.in_proj_weight.copy_(ours.to_queries_keys_values[1].weight)
    theirs.self_attn.in_proj_bias.copy_(ours.to_queries_keys_values[1].bias)
    theirs.self_attn.out_proj.load_state_dict(ours.from_heads.state_dict())
    theirs.linear1, theirs.linear2 = ours.feed_forward[1], ours.feed_forward[3]
    states, hidden = torch.randn(2, 5, 8), padding(torch.tensor([5, 2]), 5)
    expected = theirs(states, src_key_padding_mask=hidden)
    torch.testing.assert_close(ours(states, ~hidden[:, None, None])[0], expected)


@pytest.mark.parametrize("vectors", [1, 4])
@torch.no_grad()
def test_the_cache_and_the_padding_change_nothing(vectors, corpus):
    backbone = TransformerBackbone(ModelConfig(**SMALL, content_vectors=vectors), corpus.vocabulary)
    encoder, decoder = backbone.encoder(), backbone.decoder(14)
    both, alone = Batch.of([[5, 6, 7], range(5, 14)]), Batch.of([[5, 6, 7]])
    padded, bare = (encoder(backbone.embedding(b.words), b.lengths) for b in (both, alone))
    torch.testing.assert_close([code.at(slice(1)) for code in padded], list(bare))

    state = decoder.start(code := torch.randn(2, 14))
    for place, expected in enumerate(decoder.teacher_forced(both, code).unbind(1)):
        log_probs, state = decoder.step(both.inputs[:, place], state)
        torch.testing.assert_close(log_probs, decoder.log_probs(expected))


@torch.no_grad()
def test_each_content_vector_reaches_the_decoder_at_its_own_place(corpus):
    config = ModelConfig(**SMALL, content_vectors=4)
    decoder, batch = TransformerBackbone(config, corpus.vocabulary).decoder(14), Batch.of([[5] * 3])
    code = torch.randn(1, 14)
    other = code + (torch.arange(14) == 8)  # After the style's two numbers, in the third vector.
    change = decoder.teacher_forced(batch, code) - decoder.teacher_forced(batch, other)
    assert change[0].any(1).tolist() == [False, False, True, True]


@pytest.mark.parametrize("method", mostly_slow(LEARNT))
@pytest.mark.parametrize("in_subwords", [False, True])
def test_every_method_trains_and_writes_on_it(method, in_subwords, little, trainer):
    if method == "idel-pretrained":
        pytest.skip("it needs an encoder-decoder")
    settings = {"model.backbone": "transformer", "model.subwords": in_subwords}
    model, data = little(method, settings)
    fitted = trainer(max_steps=2, enable_checkpointing=False, num_sanity_val_steps=0)
    fitted.fit(model, data)
    assert fitted.callback_metrics["train/loss"].isfinite()
    assert model.transfer("the soup was bad .", "positive", tokenized=True)
    assert len(model.generate("negative", 2)) == 2


@pytest.mark.slow
def test_in_subwords_it_learns_to_keep_capitals_and_an_export_writes_the_same(cli, tmp_path):
    settings = {"model.backbone": "transformer", "model.subwords": True}
    run, text = tmp_path / "run", "Our waiter was very rude on Monday."
    model = disentext.train("toy", method="idel", profile="smoke", out=run, settings=settings)
    decoded = model.decode(model.style_codes["positive"], model.encode(text).content)
    assert (
        decoded.startswith("Our waiter") and decoded.endswith("Monday.") and "rude" not in decoded
    )
    assert "--with-text" in cli("export", run, "--out", tmp_path / "export")[2]
    assert cli("export", run, "--out", tmp_path / "export", "--with-text")[0] == 0
    assert disentext.load(tmp_path / "export").transfer(text, "positive") == decoded


def test_examples_are_read_with_their_capitals(little):
    model, _ = little("idel", {"model.backbone": "transformer", "model.subwords": True})
    texts = "THE SOUP WAS GOOD.", "the soup was good."
    with torch.no_grad():
        goals = model.eval().rewriter.goals(
            [model.rewriter.like([text], [0], False) for text in texts]
        )
    torch.testing.assert_close(goals, torch.from_numpy(model.encode(texts).style))
    assert not torch.allclose(*goals)


def test_no_learnt_subword_is_a_whole_address_or_number():
    tokenizer = subwords.from_json(subwords.learn(["Ask uma@firm.org on 5550123."] * 50, 1000))
    assert tokenizer.tokenize(" Ask uma@firm.org") == ["ĠAsk", "Ġuma", "@", "firm", ".", "org"]
    assert len(tokenizer.tokenize("5550123")) == 7


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("backbone", ["transformer", "pretrained"])
def test_a_backbone_brings_its_settings_to_every_method(backbone, profile):
    for method in {*LEARNT} - {"idel-pretrained"}:
        config = resolve({"method": method, "profile": profile, "model.backbone": backbone})
        assert config.train.warmup and config.train.learning_rate <= 0.005
        assert config.model.content_vectors > 1


def test_your_own_settings_win_over_a_backbones(tmp_path):
    (file := tmp_path / "mine.yaml").write_text(
        "extends: idel\nall: {model: {backbone: transformer}, train: {warmup: 0.3}}"
    )
    config = resolve({"method": file, "profile": "smoke", "model.content_vectors": 2})
    assert (config.train.warmup, config.train.learning_rate) == (0.3, 0.005)
    assert config.model.content_vectors == 2
    with pytest.raises(DisentextError, match=r"unknown backbone.*FILE\.CLASS"):
        resolve({"method": "idel", "profile": "smoke", "model.backbone": "transfomer"})
