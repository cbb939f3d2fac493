"""What a user is told about each line, and rewriting with no run."""

import json

import numpy as np
import pytest
import torch

import disentext
from disentext.backbone.encoder import Code
from disentext.inference import rewriter
from disentext.styles import Styles
from tests.support.chat import saying

BAD, GOOD = "The soup at this cafe was awful.", "The soup at this cafe was delicious."


def test_each_line_says_what_became_of_it(cli, smoke_run):
    lines = BAD, GOOD, "Xyzzy plugh.", f"{BAD} Xyzzy plugh.", ""
    command = "transfer", smoke_run("idel-plus"), "--to", "positive"
    status, out, err = cli(*command, "--json", *lines)
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["status"] for row in rows] == ["rewritten", "already", *["failed"] * 2, "already"]
    assert [row["source"] for row in rows] == list(lines)
    assert [row["rewrite"] == row["source"] for row in rows] == [False, *[True] * 4]
    assert [row["reason"] for row in rows] == [None, None, *[rewriter.UNREADABLE] * 2, None]
    assert rows[0]["confidence"] > 0.5 > rows[2]["confidence"]
    assert status == 3 and err.splitlines()[-1] == "2 of 5 line(s) failed: 3, 4"
    assert cli(*command, *lines)[1].splitlines()[3] == f"{rows[0]['rewrite']} Xyzzy plugh."


def test_a_sentence_far_longer_than_those_of_training_fails(smoke_run):
    text = f"{BAD[:-1]}{' and the pizza at this cafe was awful' * 5}."
    line = disentext.load(smoke_run("idel-plus")).rewrite(text, "positive")
    assert line.reason == rewriter.UNUSUALLY_LONG


@pytest.mark.parametrize("opinion", ["awful", "delicious"])
def test_a_sentence_of_mostly_unknown_words_fails_whatever_its_style_seems(smoke_run, opinion):
    text = f"Mechanics gouging pensioners was {opinion}."
    line = disentext.load(smoke_run("idel-plus")).rewrite(text, "positive")
    assert (line.rewrite, line.status, line.reason) == (text, "failed", rewriter.UNREADABLE)


def test_a_rewrite_that_keeps_the_old_style_has_failed(smoke_run, monkeypatch):
    model, still_bad = disentext.load(smoke_run("idel")), "the soup at this cafe was terrible ."
    module = model._rewriter.module
    monkeypatch.setattr(
        module, "restyle", lambda *_: module.batch_of_tokens([still_bad.split()]).sentences()
    )
    outcome = model.rewrite(BAD, "positive")
    assert outcome[:3] == (BAD, BAD, "failed") and outcome.confidence < 0.5
    assert outcome.reason == rewriter.OLD_STYLE
    assert "terrible" in model.transfer(BAD, "positive", strength=0.5), (
        "it was not to go all the way"
    )


@pytest.mark.slow
@pytest.mark.parametrize("by", ["examples", "description"])
def test_rewriting_needs_no_corpus(by, cli, served_writer, tmp_path):
    (tmp_path / "a.csv").write_text("source,output,target\nA dull pie.,A fine pie.,positive\n")
    given = ("--examples", tmp_path / "a.csv") if by == "examples" else ("--describe", "positive")
    lines = "Ana's pizza was stale, for $12.", "It rained 3 times."
    status, out, _ = cli("rewrite", *given, "--set", "loss.served=true", "--json", *lines)
    first, second = map(json.loads, out.splitlines())
    assert status == 3 and first["rewrite"] == "Ana's pizza was fresh, for $12."
    assert (first["status"], first["confidence"], second["status"]) == ("rewritten", None, "failed")
    assert ("A dull pie." in str(served_writer.requests[0])) == (by == "examples")


def test_rewriting_needs_one_way_to_know_the_style(cli, tmp_path):
    (tmp_path / "a.csv").write_text("source,output,target\na,b,calm\nc,d,loud\n")
    examples = "--examples", tmp_path / "a.csv"
    assert "either --examples" in cli("rewrite", "text")[2]
    assert "either --examples" in cli("rewrite", *examples, "--describe", "calm", "text")[2]
    assert "calm, loud" in cli("rewrite", *examples, "text")[2]
    assert "unknown target" in cli("rewrite", *examples, "--to", "sad", "text")[2]


def test_a_code_at_its_mean_is_sure_however_many_styles_lie_in_a_row(build):
    module = build("idel")
    module.blueprint.styles, steps = Styles("abcde"), torch.tensor([0.0, 1, 2, 4, 9])
    module.style_vectors = steps[:, None].expand(5, 4)
    module.encode = lambda _: (Code(module.style_vectors), None)
    (probabilities,) = module.rewriter.classify([["a"]] * 5)
    assert probabilities.diagonal().tolist() == pytest.approx([0.982] * 5, abs=1e-3)
    assert probabilities[~np.eye(5, dtype=bool)].max() < 0.02


def test_a_draft_must_show_the_attribute_and_so_must_a_part_of_the_text(build, served_writer):
    def logits(sentences):
        styles = torch.tensor([[0.0, 4 if "fresh" in words else -4] for words in sentences])
        return [styles], torch.tensor([[float("soup" in words)] for words in sentences])

    module, silent = build("prompt", **{"loss.served": True}), "The cake was stale."
    module.rewriter.logits, served_writer.best_first = logits, True
    mixed, alone = module.as_model().rewrite(
        [f"{silent}\n\nThe soup was stale.", silent], "positive"
    )
    assert mixed[1:3] == (f"{silent}\n\nThe soup was fresh.", "rewritten")
    assert alone[2:5] == ("failed", 0, rewriter.NOT_SHOWN)
    served_writer.answer = lambda _: saying("The tea was fresh.")
    assert module.as_model().rewrite("The soup was cold.", "positive").status == "failed"


def test_several_examples_are_all_taken(cli, smoke_run, monkeypatch):
    model, seen = disentext.load(smoke_run("idel")), []
    monkeypatch.setattr("disentext.cli.infer._load", lambda _: model)
    monkeypatch.setattr(
        model._rewriter, "rewrite", lambda _, targets, *a, **k: seen.append(next(targets)) or []
    )
    cli("transfer", "run", "--like", BAD, "--like", GOOD, "text")
    model.transfer(["text"], like=[BAD, GOOD])
    assert [[example.text for example in target.examples] for target in seen] == [[BAD, GOOD]] * 2
