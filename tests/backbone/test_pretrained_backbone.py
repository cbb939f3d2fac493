"""Each family of published models, as a tiny random one, against its own plain forward pass."""

from dataclasses import replace

import pytest
import torch
import transformers

from disentext import DisentextError, hub
from disentext.backbone import pretrained, subwords
from disentext.backbone.batch import Batch
from disentext.backbone.config import GREEDY, ModelConfig
from disentext.backbone.pretrained import PretrainedBackbone
from disentext.datamodules.vectors import word_vectors
from disentext.files import cached
from tests.support.presets import WIDTH

TEXTS = ["The soup was cold and late.", "Fine!"]
BERT_LIKE = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 2}
BERT_LIKE |= {"num_hidden_layers": 2, "initializer_range": 0.2}
BART = {"layers": 2, "attention_heads": 2, "ffn_dim": WIDTH}
# The class, its sizes, and the special tokens that its tokeniser has, as in the published ones.
FAMILIES = {
    "t5": (
        "T5ForConditionalGeneration",
        {"d_model": WIDTH, "d_kv": 8, "d_ff": WIDTH, "num_heads": 2, "num_layers": 2}
        | {"decoder_start_token_id": 0, "bos_token_id": None},
        ("pad", "eos", "unk"),
    ),
    "bart": (
        "BartForConditionalGeneration",
        {f"{side}_{key}": size for key, size in BART.items() for side in ("encoder", "decoder")}
        | {"d_model": WIDTH, "init_std": 0.2, "scale_embedding": True},
        subwords.ROLES,
    ),
    "gpt2": ("GPT2LMHeadModel", {"n_embd": WIDTH, "n_head": 2, "n_layer": 2}, ("eos",)),
    "llama": ("LlamaForCausalLM", BERT_LIKE | {"num_key_value_heads": 1}, ("bos", "eos")),
    "roberta": ("RobertaForMaskedLM", BERT_LIKE | {"hidden_size": 24}, subwords.ROLES),
}
WRITERS = ["t5", "bart", "gpt2", "llama"]


@pytest.fixture(scope="session")
def folder_of(corpus):
    def save(family, folder):
        architecture, sizes, roles = FAMILIES[family]
        tokenizer = subwords.from_json(subwords.learn(corpus.written(corpus.dev, range(200)), 400))
        for role in {*subwords.ROLES} - {*roles}:
            setattr(tokenizer, f"{role}_token", None)
        cls = getattr(transformers, architecture)
        ids = {
            "vocab_size": len(tokenizer),
            "pad_token_id": 0,
            "bos_token_id": 1,
            "eos_token_id": 2,
        }
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            cls(cls.config_class(**ids | sizes)).save_pretrained(folder)
        tokenizer.save_pretrained(folder)

    return lambda family: cached("tests", f"tiny-{family}", lambda at: save(family, at), str)


@pytest.fixture
def backbone_of(folder_of, corpus):
    def make(family, **settings):
        config = ModelConfig(backbone="pretrained", pretrained=folder_of(family), subwords=True)
        config = replace(config, pretrained_bf16=False, **settings)
        return PretrainedBackbone(config, corpus.vocabulary)

    return make


def settings_for(folder):
    return {"model.backbone": "pretrained", "model.pretrained": folder}


@pytest.mark.parametrize("family", WRITERS)
@torch.no_grad()
def test_before_training_it_is_the_model_whether_it_reads_at_once_or_by_steps(family, backbone_of):
    backbone = backbone_of(family)
    model = hub.load_model(backbone.config.pretrained, FAMILIES[family][0])
    batch = Batch.of(backbone.subwords.ids(TEXTS), tokens=backbone.tokens)
    encoder, decoder = backbone.sequence_encoder().eval(), backbone.decoder(3).eval()
    state, real = decoder.start(torch.zeros(2, 3)), batch.words != batch.tokens.pad
    words = batch.words.masked_fill(~real, 0)
    opening = {"t5": [0], "bart": [2, 1]}.get(family, [1])
    written = torch.cat([torch.tensor([opening] * 2), words[:, :2]], 1)
    memory = encoder(backbone.embedding(batch.words), batch.lengths)[0]
    if model.config.is_encoder_decoder:
        plain = model(words, real, decoder_input_ids=written)
        state, states = (
            decoder.attend(state, memory, batch.lengths),
            plain.encoder_last_hidden_state,
        )
    else:
        plain, states = model(written), model.base_model(words, attention_mask=real)[0]
    torch.testing.assert_close(memory[real], states[real], atol=1e-4, rtol=1e-4)

    expected = plain.logits[:, -3:].log_softmax(-1)
    vectors, size = backbone.embedding(batch.inputs[:, :3]), expected.shape[-1]
    at_once = decoder.log_probs(decoder.read_whole(vectors, state))
    torch.testing.assert_close(at_once[..., :size], expected, atol=1e-4, rtol=1e-4)
    for place in range(3):
        log_probs, state = decoder.step(batch.inputs[:, place], state)
        torch.testing.assert_close(log_probs[:, :size], expected[:, place], atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_an_encoder_of_another_width_reads_for_a_causal_model(backbone_of, folder_of):
    backbone = backbone_of("gpt2", pretrained_encoder=folder_of("roberta"))
    batch = Batch.of(backbone.subwords.ids(["The soup was cold."]), tokens=backbone.tokens)
    states = backbone.sequence_encoder().eval()(backbone.embedding(batch.words), batch.lengths)[0]
    expected = hub.load_model(folder_of("roberta"), "AutoModel")(batch.words)[0]
    torch.testing.assert_close(states, expected, atol=1e-4, rtol=1e-4)
    assert backbone.decoder(3).nll(batch, torch.zeros(1, 3)).isfinite()


@pytest.mark.parametrize("family", WRITERS)
def test_any_text_is_spelt_without_a_special_token(family, backbone_of):
    backbone, text = backbone_of(family), "The iPhone 15 costs $1,199 in Zürich <eos> 🙂."
    (ids,) = backbone.subwords.ids([text])
    assert backbone.subwords.text(ids) == text
    assert len({*backbone.tokens.special} - {*ids}) == 5
    assert sorted(backbone.tokens.by_frequency) == [*range(len(backbone.embedding.weight))]


def test_a_whole_word_of_one_subword_has_the_models_own_vector(backbone_of, corpus):
    backbone = backbone_of("t5", subwords=False)
    tokenizer, table = backbone.tokenizer(None), backbone.models[0].table
    vectors = torch.from_numpy(word_vectors(backbone, corpus))
    for word, piece in ("was", "Ġwas"), (".", "."):
        vector = vectors[corpus.vocabulary.words.index(word)]
        torch.testing.assert_close(vector, table[tokenizer.convert_tokens_to_ids(piece)])


@pytest.mark.parametrize(
    ("method", "family"),
    [("idel", "t5"), ("drlst", "gpt2"), ("multi-decoder", "bart"), ("ctrlgen", "llama")],
)
def test_the_papers_methods_learn_on_it_and_store_only_what_they_add(
    method, family, build, folder_of, corpus
):
    module = build(method, **settings_for(folder_of(family)))
    texts = corpus.written(corpus.train, range(0, 6000, 750))
    batch = module.batch_of(module.ids_of(texts), corpus.train.labels[::750])
    losses = [module.training_step(batch, 0)["nll"] for _ in range(8)]
    assert losses[-1] < 0.97 * losses[0]
    assert all(module.eval().rewrite(batch, module.style_vectors[1 - batch.labels], GREEDY))
    stored = [name for name, w in module.state_dict().items() if "stack" in name and w.ndim > 1]
    assert stored and all("lora_" in name for name in stored)


@pytest.mark.parametrize("family", ["t5", "gpt2", "transformer"])
def test_gradient_checkpointing_keeps_less_and_gives_the_same_gradients(family, build, folder_of):
    settings = {"model.backbone": family}
    if family != "transformer":
        settings = settings_for(folder_of(family)) | {"model.pretrained_bf16": False}

    def gradients(checkpointing):
        module, kept = (
            build("vae", **settings, **{"model.gradient_checkpointing": checkpointing}),
            [],
        )
        batch = module.batch_of(module.ids_of(TEXTS))
        with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.append(1) or t, lambda t: t):
            module.reconstruction(
                batch, *(code.mean for code in module.encode(batch))
            ).sum().backward()
        return [weight.grad for weight in module.parameters()], len(kept)

    (plain, kept), (recomputed, fewer) = gradients(False), gradients(True)
    torch.testing.assert_close(recomputed, plain)
    assert fewer < kept


def test_a_sentence_longer_than_the_models_places_has_codes(build, folder_of):
    module = build("drlst", **settings_for(folder_of("bart"))).eval()
    assert all(code.mean.isfinite().all() for code in module.encode(Batch.of([[7] * 1100])))


def test_a_model_that_cannot_do_the_job_is_refused(build, folder_of, batch):
    with pytest.raises(DisentextError, match=r"reads ahead.*model\.pretrained_encoder"):
        build("drlst", **settings_for(folder_of("roberta")))
    with pytest.raises(DisentextError, match="needs an encoder-decoder"):
        build("idel-pretrained", **settings_for(folder_of("gpt2"))).training_step(batch, 0)


@pytest.mark.parametrize("native", [False, True])
def test_frozen_weights_are_halved_only_where_that_is_native(native, build, folder_of, monkeypatch):
    monkeypatch.setattr(pretrained, "has_bfloat16", lambda device: native)
    stack = build("vae", **settings_for(folder_of("t5"))).decoder.stack
    assert {b.dtype for b in stack.buffers()} == {torch.bfloat16 if native else torch.float32}
    assert {weight.dtype for weight in stack.parameters()} == {torch.float32}
