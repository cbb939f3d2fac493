import json
import re
from itertools import product

import numpy as np
import pytest
import torch

import disentext
from disentext.datamodules import TextDataModule
from disentext.datamodules.batching import take
from disentext.datamodules.text.kinds import SENTIMENT
from disentext.files import read_json
from disentext.inference.prompting.task import GENERAL
from disentext.lightning_modules import Prompt
from tests.support.chat import question_of, saying

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEY = {"stale": "bad", "fresh": "good"}
BRIEF = {"train.dev_size": 2}


def example_in(request):
    question, answer = (json.loads(message["content"]) for message in request["messages"][1:3])
    return *question.values(), answer["sentence"]


@pytest.mark.slow
def test_a_served_writer_with_a_users_examples(cli, served_writer, root, tmp_path, monkeypatch):
    (tmp_path / "pairs.csv").write_text("source,output,target\nA dull pie.,A fine pie.,Happy\n")
    flags = "--examples", tmp_path / "pairs.csv", "--set", "loss.served=true", "train.epochs=20"
    data = "--data", root / "docs/examples/reviews.csv", "--profile", "smoke"
    assert cli("train", "--method", "prompt", *data, *flags, "--out", tmp_path / "run")[0] == 0
    (tmp_path / "pairs.csv").unlink()
    model, text = disentext.load(tmp_path / "run"), "The Zorba  <b>pizza</b> was stale, for $12."
    assert model.transfer(text, "happy") == text.replace("stale", "fresh")
    assert example_in(served_writer.requests[-1]) == ("A dull pie.", "positive", "A fine pie.")
    asked = len(served_writer.requests)
    assert (
        model.transfer(text, "happy", strength=0) == text and len(served_writer.requests) == asked
    )
    assert model.transfer(text, "unhappy") == text
    assert example_in(served_writer.requests[-1]) == ("A fine pie.", "negative", "A dull pie.")

    assert cli("evaluate", tmp_path / "run")[0] == 0
    assert "Prompt and rerank" in cli("table", tmp_path / "run")[1]
    asked = len(served_writer.requests)
    assert cli("report", tmp_path / "run")[0] == 0 and len(served_writer.requests) == asked
    assert "--with-text" in cli("export", tmp_path / "run", "--out", tmp_path / "shared")[2]
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert "set OPENAI_BASE_URL" in cli("transfer", tmp_path / "run", "--to", "happy", text)[2]


def test_examples_of_other_styles_ask_for_a_corpus(cli, tmp_path):
    (tmp_path / "pairs.csv").write_text("source,output,target\nhi u,Hello.,formal\n")
    assert "--data" in cli("train", "--method", "prompt", "--examples", tmp_path / "pairs.csv")[2]


def test_it_is_scored_on_what_a_user_gets(served_writer, trainer, tmp_path):
    names = [f"N{a}{b}" for a in "abcdef" for b in "abcd"]
    rows = [
        f"We saw {name} be {word} at 5pm.,{KEY[word]}"
        for name in names
        for word in ("stale", "fresh")
    ]
    (tmp_path / "a.csv").write_text("\n".join(["text,label", *rows]))
    data, served_writer.best_first = (
        TextDataModule(tmp_path / "a.csv", language="en", min_count=3),
        True,
    )
    module = Prompt.from_preset(data, "smoke", {"loss.served": True})
    (fitted := trainer(max_steps=40, enable_checkpointing=False)).fit(module, data)
    assert fitted.callback_metrics["dev/acc"] == 100 and "dev/nll" not in fitted.callback_metrics

    (outputs,), test = fitted.predict(module, data), data.corpus.test
    assert {*test.raw()} <= {question_of(request)["source"] for request in served_writer.requests}
    for source, target, output in zip(test.raw(), test.targets, outputs, strict=True):
        rewrite = module.transfer(source, style := module.styles[target])
        assert (
            rewrite
            == re.sub("stale|fresh", "fresh" if style == "good" else "stale", source)
            != source
        )
        assert output == data.corpus.tokenize(rewrite)


@pytest.mark.slow
def test_a_style_of_no_known_kind_gets_examples_from_its_own_sentences(chat_server, cli, tmp_path):
    def answer(request):
        source = question_of(request)["source"]
        turned = (
            source.replace("purchased", "bought")
            if "purchased" in source
            else source.replace("bought", "purchased")
        )
        return saying(json.dumps({"sentence": turned}))

    things = product(("red", "old", "big", "new"), ("car", "hat", "boat", "pen", "cup", "map"))
    rows = [
        f"My aunt {verb} a {kind} {thing} today.,{label}"
        for kind, thing in things
        for label, verb in enumerate(("bought", "purchased"))
    ]
    (tmp_path / "a.csv").write_text("\n".join(["text,label", *rows]))
    chat_server.answer, flags = answer, ("--profile", "smoke", "--set", "loss.served=true")
    command = "train", "--data", tmp_path / "a.csv", *flags, "--out"
    assert "say which style" in cli(*command, tmp_path / "bare", "--describe", "stiff")[2]
    assert cli(*command, tmp_path / "run", "--describe", "1=stiff")[0] == 0
    text = "We bought a house."
    assert disentext.load(tmp_path / "run").transfer(text, "1") == "We purchased a house."
    source, target, rewrite = example_in(chat_server.requests[-1])
    assert f"{rewrite},1" in rows and (source, target) == (
        rewrite.replace("purchased", "bought"),
        "stiff",
    )
    assert "--with-text" in cli("export", tmp_path / "run", "--out", tmp_path / "shared")[2]


@pytest.mark.slow
def test_a_local_writer_turns_sentences_and_is_recorded(tmp_path):
    model = disentext.train("toy", method="prompt", profile="smoke", out=tmp_path, settings=BRIEF)
    rewrite = model.transfer("The pizza at this cafe was awful.", "positive")
    assert rewrite.startswith("The pizza at this cafe was") and "awful" not in rewrite
    assert all(model.generate("negative", 2, seed=0))
    assert re.fullmatch("[0-9a-f]{40}", read_json(tmp_path / "run.json")["pretrained"][SMALL])


@pytest.mark.slow
def test_the_judge_reads_words_that_the_corpus_lacks(build, corpus, monkeypatch):
    monkeypatch.setattr("disentext.lightning_modules.prompt.method.PROBE_SENTENCES", 200)
    module = build("prompt", **{"loss.served": True, "loss.encoder": "auto"})
    for step in range(60):
        module.training_step(take(corpus.train, np.arange(step, 6000, 100)), 0)
    words = "horrible", "dreadful", "wonderful", "superb"
    sentences = [f"the soup at this cafe was {word} .".split() for word in words]
    with torch.no_grad():
        (probabilities,) = module.rewriter.classify(sentences)
    assert not any(word in corpus.vocabulary for word in words)
    assert probabilities.argmax(1).tolist() == [0, 0, 1, 1]


def test_its_content_code_comes_with_one_warning(build, served_writer, caplog):
    model = build("prompt", **{"loss.served": True}).as_model()
    model.transfer("The pizza was stale.", like="The soup was great.")
    assert "keeps the style" not in caplog.text
    model.encode("The pizza was stale."), list(model.encode_stream(["The soup was great."]))
    assert caplog.text.count("keeps the style") == 1


def test_a_rewriter_that_was_not_trained_has_no_codes(served_writer):
    model = disentext.rewriter(describe="politely", settings={"loss.served": True})
    for use in (
        lambda: model.encode("Go away."),
        lambda: model.decode([1], [1]),
        lambda: model.style_codes,
        lambda: model.interpolate("Go away.", "Please leave."),
        lambda: model.transfer("Go away.", like="Please leave."),
    ):
        with pytest.raises(disentext.DisentextError, match="has no codes"):
            use()


@pytest.mark.parametrize(
    ("settings", "first_is_ours"),
    [({}, True), ({"loss.examples": [["A dull pie.", "A fine pie.", "positive"]]}, False)],
)
def test_our_examples_of_an_opinion_come_before_a_corpuss_and_after_a_users(
    build, settings, first_is_ours
):
    module = build("prompt", **{"loss.served": True} | settings)
    module.blueprint.pairs = [["A dull pie.", "A fine pie.", "positive"]]
    for module.blueprint.sides in ("negative", "positive"), ("", ""):  # Found, or only named.
        *tasks, by_name = module.rewriter.tasks(1)
        ours, theirs = tasks if first_is_ours else tasks[::-1]
        assert theirs.pairs == [("A dull pie.", "A fine pie.")] and by_name.examples == GENERAL
        assert ours.pairs[-2:] == SENTIMENT.paragraphs and ours.lean < 0
