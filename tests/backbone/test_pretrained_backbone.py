import pytest
import torch

from disentext import DisentextError, hub
from disentext.backbone import pretrained
from disentext.backbone.batch import Batch, Tokens
from disentext.backbone.config import GREEDY, ModelConfig
from disentext.backbone.interface import make_backbone
from disentext.datamodules.vectors import word_vectors

BART = "facebook/bart-base"
ITS_TOKENS = Tokens(pad=1, bos=0, eos=2, unk=3, mask=50264)
TINY = {"model.backbone": "pretrained", "model.pretrained_layers": 1}


@pytest.mark.slow
@torch.no_grad()
def test_before_training_it_is_bart_whether_it_reads_at_once_or_step_by_step():
    bart, ids = hub.load_model(BART, "BartModel"), hub.load_tokenizer(BART)
    backbone = make_backbone(
        ModelConfig(backbone="pretrained", pretrained_bf16=False), ITS_TOKENS, 50265
    )
    backbone.load_word_vectors(bart.shared.weight.numpy())
    encoder, decoder = backbone.sequence_encoder(), backbone.decoder(3)
    given = ids(["The soup was cold and late.", "Fine!"], padding=True, return_tensors="pt")
    words, lengths = given.input_ids, given.attention_mask.sum(1)
    written = torch.cat([torch.full((2, 1), ITS_TOKENS.eos), words[:, :4]], 1)
    expected = bart(**given, decoder_input_ids=written).last_hidden_state[:, 1:]

    memory = encoder(backbone.embedding(words), lengths)[0]
    state = decoder.attend(decoder.start(torch.zeros(2, 3)), memory, lengths)
    vectors = backbone.embedding(words[:, :4])
    torch.testing.assert_close(decoder.read(vectors, state)[0], expected, atol=1e-3, rtol=1e-3)
    for place in range(4):
        output, state = decoder.read(vectors[:, place, None], state)
        torch.testing.assert_close(output[:, 0], expected[:, place], atol=1e-3, rtol=1e-3)


@pytest.mark.slow
def test_a_word_of_one_piece_has_barts_own_vector(corpus):
    vectors = word_vectors(ModelConfig(backbone="pretrained"), corpus)
    table, tokenizer = hub.load_model(BART, "BartModel").shared.weight, hub.load_tokenizer(BART)
    for word, piece in ("pizza", "Ġpizza"), (".", "."), ("</s>", "</s>"):
        own = torch.from_numpy(vectors[corpus.vocabulary.words.index(word)])
        torch.testing.assert_close(own, table[tokenizer.convert_tokens_to_ids(piece)])


@pytest.mark.parametrize("method", ["drlst", "idel", "multi-decoder"])
@pytest.mark.slow
def test_the_papers_methods_learn_on_it_and_store_only_what_they_add(method, build, batch):
    module = build(method, **TINY, **{"train.learning_rate": 0.001})
    losses = [module.training_step(batch, 0)["nll"] for _ in range(6)]
    assert losses[-1] < 0.8 * losses[0]
    assert all(module.eval().rewrite(batch, module.style_vectors[1 - batch.labels], GREEDY))
    assert not any(name.endswith("fc1.weight") for name in module.state_dict())
    assert len(module.blueprint.pretrained[BART]) == 40


@pytest.mark.slow
def test_a_sentence_longer_than_barts_positions_has_codes(build):
    style, content = build("drlst", **TINY).eval().encode(Batch.of([[7] * 1100]))
    assert style.mean.isfinite().all() and content.mean.isfinite().all()


def test_other_models_and_backbones_are_refused(build, batch, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "t5"}')
    with pytest.raises(DisentextError, match="must name a BART model"):
        build("drlst", **TINY, **{"model.pretrained": str(tmp_path)})
    recurrent = {"model.backbone": "rnn", "model.content_dim": 64}
    with pytest.raises(DisentextError, match=r"set model\.backbone=pretrained"):
        build("idel-pretrained", **recurrent).training_step(batch, 0)


@pytest.mark.parametrize("halving", ["cpu", "meta"])
def test_frozen_weights_take_the_dtype_that_suits_the_device_they_are_on(halving, monkeypatch):
    monkeypatch.setattr(pretrained, "has_bfloat16", lambda device: device.type == halving)
    layers = torch.nn.Sequential(
        pretrained.FrozenEmbedding(torch.nn.Embedding(3, 4), ModelConfig()),
        pretrained.LoRALinear(torch.nn.Linear(4, 4), ModelConfig()),
    )
    for device in "cpu", "meta":
        dtype = torch.bfloat16 if device == halving else torch.float32
        assert {(b.device.type, b.dtype) for b in layers.to(device).buffers()} == {(device, dtype)}
    assert layers.state_dict().keys() == {"1.down", "1.up"}
