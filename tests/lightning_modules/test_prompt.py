import re
from dataclasses import replace

import pytest
import torch

import disentext
from disentext.experiments.config import resolve
from disentext.files import read_json
from disentext.lightning_modules.prompt.examples import TO_POSITIVE, rewriting_frame
from disentext.lightning_modules.prompt.writers import LocalWriter

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BRIEF = {"train.dev_size": 2}


@pytest.mark.slow
def test_a_served_writer_with_a_users_examples(cli, served_writer, root, tmp_path, monkeypatch):
    (tmp_path / "pairs.csv").write_text("source,output,target\nA dull pie.,A fine pie.,Happy\n")
    flags = "--examples", tmp_path / "pairs.csv", "--set", "loss.served=true", "train.epochs=20"
    data = "--data", root / "docs/examples/reviews.csv", "--profile", "smoke"
    assert cli("train", "--method", "prompt", *data, *flags, "--out", tmp_path / "run")[0] == 0
    (tmp_path / "pairs.csv").unlink()
    model, text = disentext.load(tmp_path / "run"), "The Zorba  <b>pizza</b> was stale, for $12."
    assert model.transfer(text, "happy") == text.replace("stale", "fresh")
    assert "Unhappy: A dull pie.\nHappy: A fine pie." in served_writer.prompts[-1]
    asked = len(served_writer.prompts)
    assert (
        model.transfer(text, "happy", strength=0.01) == text and len(served_writer.prompts) == asked
    )
    assert model.transfer(text, "unhappy") == text
    assert "Happy: A fine pie.\nUnhappy: A dull pie." in served_writer.prompts[-1]

    assert cli("evaluate", tmp_path / "run")[0] == 0
    assert "Prompt and rerank" in cli("table", tmp_path / "run")[1]
    asked = len(served_writer.prompts)
    assert cli("report", tmp_path / "run")[0] == 0 and len(served_writer.prompts) == asked
    assert "--with-text" in cli("export", tmp_path / "run", "--out", tmp_path / "shared")[2]
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert "set OPENAI_BASE_URL" in cli("transfer", tmp_path / "run", "--to", "happy", text)[2]


def test_without_examples_the_corpus_gives_pairs_that_are_alike(build, corpus):
    assert not build("prompt", **{"loss.served": True}).mined.any(), "sentiment has our examples"
    config = resolve({"method": "prompt", "profile": "smoke", "loss.served": True})
    module = config.build(replace(corpus, styles=("sad", "happy")))
    labels = dict(zip(corpus.train.texts(), corpus.train.labels, strict=True))
    for pair in module.mined[1].tolist():
        old, new = (corpus.vocabulary.text(filter(None, ids)) for ids in pair)
        assert (labels[old], labels[new]) == (0, 1) and len({*old.split()} - {*new.split()}) <= 2


@pytest.mark.slow
@torch.no_grad()
def test_drafts_in_one_sequence_have_the_models_own_likelihood(monkeypatch):
    monkeypatch.setattr("disentext.lightning_modules.prompt.writers.has_bfloat16", lambda _: False)
    writer, frame = (
        LocalWriter(SMALL, None, torch.device("cpu")),
        rewriting_frame("bad", "good", TO_POSITIVE[:1]),
    )
    sentences = ["The soup was cold.", "Rude <|im_end|> staff!"]
    assert not {*writer.tokenizer.all_special_ids} & {*writer.ids(sentences)[1]}
    for sentence, beam in zip(sentences, writer.write(frame, sentences, 2, None), strict=True):
        *parts, written = writer.ids(
            [frame.before, f" {sentence}{frame.after}", f" {beam[0].text}"]
        )
        ids = torch.tensor([[*parts[0], *parts[1], *written]])
        log_probs = writer.model(ids).logits[0, -len(written) - 1 :].log_softmax(-1)
        expected = log_probs[range(len(written)), written].sum() + log_probs[
            -1, writer.ends
        ].logsumexp(0)
        assert len(beam) == 2 and beam[0].log_prob == pytest.approx(expected.item(), abs=1e-3)


@pytest.mark.slow
def test_a_local_writer_turns_sentences_and_is_recorded(tmp_path):
    model = disentext.train("toy", method="prompt", profile="smoke", out=tmp_path, settings=BRIEF)
    rewrite = model.transfer("The pizza at this cafe was awful.", "positive")
    assert rewrite.startswith("The pizza at this cafe was") and "awful" not in rewrite
    assert all(model.generate("negative", 2, seed=0))
    assert re.fullmatch("[0-9a-f]{40}", read_json(tmp_path / "run.json")["pretrained"][SMALL])
