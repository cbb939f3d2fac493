"""Each family of causal models, against a plain forward pass."""

import pytest
import torch

from disentext import hub
from disentext.chat import local
from disentext.errors import DisentextError
from disentext.lightning_modules.prompt.local import (
    LocalWriter,
    SharedSearch,
    Widening,
    load_writer,
)
from tests.support.language_models import FAMILIES, TASK, save_model
from tests.support.presets import narrow

SENTENCES = ["The room was dirty.", "Rude </s> desk clerk, and a room!"]


@pytest.fixture
def writer_of(tmp_path, monkeypatch):
    monkeypatch.setattr("disentext.lightning_modules.prompt.local.has_bfloat16", lambda _: False)
    return lambda family: LocalWriter(save_model(tmp_path, family), None, torch.device("cpu"))


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_drafts_have_the_models_own_likelihood(writer_of, family):
    writer, found = writer_of(family), []
    search, tokenizer = writer.search, writer.tokenizer
    assert isinstance(search, SharedSearch) == (family in list(FAMILIES)[:5])
    writer.search = lambda *given: found.extend(beams := search(*given)) or beams
    bias = torch.randn(writer.size, generator=torch.manual_seed(0))
    for count in 1, 3:
        found.clear()
        assert [len(beam) for beam in writer.write(TASK, SENTENCES, count, bias)] == [count] * 2
        for sentence, beam in zip(SENTENCES, found, strict=True):
            prompt = tokenizer(TASK.text(sentence), split_special_tokens=True).input_ids
            assert (prompt[0] == 0) == ("qwen" not in family) and 1 not in prompt
            for score, ids in beam:
                logits = writer.model(torch.tensor([prompt + ids])).logits[0, len(prompt) - 1 :]
                log_probs = logits.log_softmax(-1)
                expected = (log_probs + bias)[range(len(ids)), ids].sum()
                expected += log_probs[-1, writer.ends].logsumexp(0) * ~writer.last[ids[-1]]
                assert score == pytest.approx(expected.item(), abs=2e-3)


def test_a_full_stop_that_is_one_token_with_the_line_break_is_kept(writer_of):
    writer = writer_of("qwen2")
    ((stop,),) = writer.ids([".\n\n"])
    bias = 50.0 * (torch.arange(writer.size) == stop)
    assert writer.write(TASK, SENTENCES[:1], 1, bias)[0][0].text == "."


def test_a_model_that_is_not_causal_is_refused():
    with pytest.raises(DisentextError, match="no causal language model"):
        LocalWriter(narrow("backtranslate")["loss.translator"], None, torch.device("cpu"))


def test_a_barred_word_is_avoided_in_that_sentence_alone(writer_of):
    writer, sentences = writer_of("llama"), ["The desk was dirty."] * 2
    ((room, *_),) = writer.ids([" room"])
    bias = 50.0 * (torch.arange(writer.size) == room)
    barred, free = writer.write(TASK, sentences, 1, bias, barred=[{"room"}, ()])
    piece = writer.tokenizer.decode([room]).strip()
    assert free[0].text.count(piece) > 10 > barred[0].text.count(piece)


@pytest.fixture
def halved(tmp_path, monkeypatch):
    """The folder of a model that is stored in 16 bits, where no device has bfloat16."""
    monkeypatch.setattr("disentext.lightning_modules.prompt.local.has_bfloat16", lambda _: False)
    folder = save_model(tmp_path / "whole", "qwen2")
    model = hub.load_model(folder, "AutoModelForCausalLM", dtype=torch.bfloat16)
    model.resize_token_embeddings(2**16, mean_resizing=False)  # To 4 MB, in all.
    hub.load_tokenizer(folder).save_pretrained(tmp_path / "halved")
    model.save_pretrained(tmp_path / "halved")
    return str(tmp_path / "halved")


@torch.no_grad()
def test_a_large_writer_keeps_16_bits_and_computes_as_in_32(halved, gpus, monkeypatch):
    gpus(1)
    ids, cpu = torch.tensor([[5, 6, 7]]), torch.device("cpu")
    expected = load_writer(halved, None, cpu)(ids).logits
    monkeypatch.setattr("disentext.lightning_modules.prompt.local.MOST_IN_FLOAT32", 0)
    widened = load_writer(halved, None, cpu)
    assert {m.stored.dtype for m in widened.modules() if type(m) is Widening} == {torch.bfloat16}
    torch.testing.assert_close(widened(ids).logits, expected)

    on_card = load_writer(halved, None, torch.device("meta"))  # It stands in for a GPU.
    stored = {(m.stored.dtype, m.stored.is_meta) for m in on_card.modules() if type(m) is Widening}
    assert stored == {(torch.bfloat16, True)} and on_card.model.layers[0].mlp(
        torch.ones(3, 16, device="meta")
    ).shape == (3, 16)


def test_a_writer_needs_room_for_the_type_that_it_is_loaded_in(halved, monkeypatch):
    monkeypatch.setattr(local, "available_megabytes", lambda _: local.WORKING_MEGABYTES + 6)
    assert local.load_language_model(halved, None, torch.device("cpu")).dtype == torch.bfloat16
    monkeypatch.setattr(hub, "load_model", lambda *_, **__: pytest.fail("it was loaded"))
    with pytest.raises(
        DisentextError, match="out of memory: it needs 608 MB, and this job has 606"
    ):
        LocalWriter(halved, None, torch.device("cpu"))
