"""Each family of causal models, against a plain forward pass."""

import subprocess
import sys

import pytest
import torch

from disentext import hub
from disentext.chat import local
from disentext.chat.completion import Completer
from disentext.chat.quantised import QuantisedLinear
from disentext.errors import DisentextError
from tests.support.language_models import FAMILIES, TASK, save_model
from tests.support.presets import narrow

TEXTS = ["The room was dirty.", "Rude </s> desk clerk, and a room!"]
PROMPTS, CPU = list(map(TASK.prompt, TEXTS)), torch.device("cpu")


@pytest.fixture
def writer_of(tmp_path):
    return lambda family: Completer(save_model(tmp_path, family), None, CPU)


def plain_logits(model, ids):
    return model(torch.tensor([ids])).logits[0, -1]


@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_lines_are_those_of_a_plain_greedy_loop(tmp_path, family, monkeypatch):
    """The lean makes it copy in part, so that some guesses are right and some are wrong."""
    writer = Completer(folder := save_model(tmp_path, family), None, CPU)
    model, steps = hub.load_model(folder, "AutoModelForCausalLM"), []
    assert writer.maskable == (family in list(FAMILIES)[:5])
    goes_on = writer._goes_on

    def six_tokens(row, guess, scores):
        steps.append(row)
        return goes_on(row, guess, scores) and len(row.written) < 6

    monkeypatch.setattr(writer, "_goes_on", six_tokens)
    bias = torch.randn(writer.size, generator=torch.manual_seed(0))
    bias[[i for i in range(writer.size) if i in writer.ends or "\n" in writer._text([i])]] = -99
    writer.complete(TASK.opening(), PROMPTS, TEXTS, [4, 0], bias)
    answers = writer.choose(TASK.opening(), PROMPTS, [" room", " desk"])

    for row, prompt, answer in zip(
        {id(r): r for r in steps}.values(), PROMPTS, answers, strict=True
    ):
        ids = writer.tokenizer(TASK.opening() + prompt, split_special_tokens=True).input_ids
        assert (ids[0] == 0) == ("qwen" not in family) and 1 not in ids
        firsts = [word[0] for word in writer.ids([" room", " desk"])]
        expected = plain_logits(model, ids).log_softmax(-1)[firsts]
        torch.testing.assert_close(answer, expected, atol=1e-3, rtol=0)
        for token in row.written:
            scores = plain_logits(model, ids) + bias
            scores[row.source] += row.lean
            assert token == scores.argmax()
            ids.append(token)


def test_a_line_that_copies_its_source_takes_few_steps(writer_of, monkeypatch):
    writer, text, steps = writer_of("llama"), " ".join(["The room was dirty and the desk"] * 3), []
    (wanted,), read = writer.ids([f" {text}"]), writer._read

    def copying(cache, shared, rows, guessed):
        scores, done = read(cache, shared, rows, guessed), len(rows[0].written)
        scores[range(len(scores)), [*wanted, *[1] * 9][done : done + len(scores)]] = 99
        steps.append(done)
        return scores

    monkeypatch.setattr(writer, "_read", copying)
    assert writer.complete(TASK.opening(), [TASK.prompt(text)], [text], [0]) == [text]
    assert len(steps) <= len(wanted) // 8 + 1


def test_a_line_ends_at_its_break_and_one_that_never_ends_is_no_draft(writer_of):
    writer = writer_of("qwen2")
    for piece, line in (".\n\n", "."), (" room", ""):
        bias = 50.0 * (torch.arange(writer.size) == writer.ids([piece])[0][0])
        assert writer.complete(TASK.opening(), PROMPTS[:1], TEXTS[:1], [0], bias) == [line]


def test_a_model_that_is_not_causal_is_refused():
    with pytest.raises(DisentextError, match="no causal language model"):
        Completer(narrow("backtranslate")["loss.translator"], None, CPU)


@pytest.fixture
def halved(tmp_path):
    """The folder of a model that is stored in 16 bits."""
    folder = save_model(tmp_path / "whole", "qwen2")
    model = hub.load_model(folder, "AutoModelForCausalLM", dtype=torch.bfloat16)
    model.resize_token_embeddings(2**16, mean_resizing=False)  # To 4 MB, in all.
    hub.load_tokenizer(folder).save_pretrained(tmp_path / "halved")
    model.save_pretrained(tmp_path / "halved")
    return str(tmp_path / "halved")


@torch.no_grad()
def test_a_large_writer_is_stored_in_8_bits_once_and_computes_nearly_the_same(halved, monkeypatch):
    ids = torch.arange(5, 105)[None]  # More tokens than one product takes.
    expected = local.load_language_model(halved, None, CPU)(ids).logits
    monkeypatch.setattr(local, "MOST_IN_FLOAT32", 0)
    for _ in range(2):
        model = local.load_language_model(halved, None, CPU)
        kinds = set(map(type, model.modules()))
        assert QuantisedLinear in kinds and torch.nn.Linear not in kinds
        assert 0 < (model(ids).logits - expected).norm() / expected.norm() < 0.05
        monkeypatch.setattr(
            "disentext.chat.quantised.atomic_write", lambda *_: pytest.fail("again")
        )


@pytest.mark.slow
def test_openvino_reports_nothing_to_its_makers():
    code = "import sys, disentext.chat.quantised; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert " openvino " in modules and "openvino_telemetry" not in modules


def test_a_writer_needs_room_for_the_type_that_it_is_loaded_in(halved, monkeypatch):
    monkeypatch.setattr(local, "available_megabytes", lambda _: local.WORKING_MEGABYTES + 6)
    monkeypatch.setattr(hub, "load_model", lambda *_, **__: pytest.fail("it was loaded"))
    with pytest.raises(DisentextError, match="memory: it needs 608 MB, and this job has 606"):
        Completer(halved, None, CPU)
