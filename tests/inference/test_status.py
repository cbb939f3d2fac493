"""What a user is told about each line, and rewriting with no run."""

import json
import math
from dataclasses import replace

import pytest
import torch

import disentext
from disentext.backbone.encoder import Code
from disentext.inference.status import Rewrite
from disentext.lightning_modules.options import RankOptions
from disentext.lightning_modules.prompt.editor import Case, Editor, Sentence
from disentext.lightning_modules.prompt.task import Draft
from disentext.lightning_modules.reranking import Reranker
from disentext.styles import Styles

BAD, GOOD = "The soup at this cafe was awful.", "The soup at this cafe was delicious."


def test_each_line_says_what_became_of_it(cli, smoke_run):
    lines = BAD, GOOD, "Xyzzy plugh.", f"{BAD} Xyzzy plugh.", ""
    command = "transfer", smoke_run("idel-plus"), "--to", "positive"
    status, out, err = cli(*command, "--json", *lines)
    rows = [json.loads(line) for line in out.splitlines()]
    assert [row["status"] for row in rows] == ["rewritten", "already", *["failed"] * 2, "already"]
    assert [row["source"] for row in rows] == list(lines)
    assert [row["rewrite"] == row["source"] for row in rows] == [False, *[True] * 4]
    assert rows[0]["confidence"] > 0.5 > rows[2]["confidence"]
    assert status == 0 and err.splitlines()[-1].startswith("2 of 5 line(s) failed")
    assert cli(*command, *lines)[1].splitlines()[3] == f"{rows[0]['rewrite']} Xyzzy plugh."


def test_a_rewrite_that_keeps_the_old_style_has_failed(smoke_run, monkeypatch):
    model, still_bad = disentext.load(smoke_run("idel")), "the soup at this cafe was terrible ."
    monkeypatch.setattr(model._rewriter.module, "restyle_raw", lambda *_: [still_bad])
    outcome = model.rewrite(BAD, "positive")
    assert outcome[:3] == (BAD, BAD, "failed") and outcome.confidence < 0.5
    assert "terrible" in model.transfer(BAD, "positive", strength=0.5), (
        "it was not to go all the way"
    )


def test_only_a_sentence_that_fails_gets_more_drafts_and_without_its_telling_word():
    asked = []

    def write(requests):
        asked.append([(own.shown, own.drafts, own.barred) for own in requests])
        return [
            [Draft("a fine pie" if own.barred else own.shown.replace("bad", "fine"))]
            for own in requests
        ]

    def judge(drafts):
        return torch.tensor([[9.0 * bool({"bad", "vile"} & {*own}), 4] for own in drafts]), 0.0

    reranker = Reranker(RankOptions(), torch.full([1], 0.1), lambda words: [0] * len(words))
    editor = Editor(write, judge, lambda _, after: after, reranker)
    cases = [Case(Sentence(text, text, str.split), 1) for text in ("a bad pie", "a vile pie")]
    editor.draft(cases, [1, 6, 6])
    assert asked[1:] == [[("a vile pie", 6, {"vile"})]] and len(asked[0]) == 2
    assert [editor.choose(case).source for case in cases] == ["a fine pie"] * 2
    asked.clear()
    replace(editor, bars=False).draft([Case(cases[1].sentence, 1)], [1, 6, 6])
    assert [own[0][1:] for own in asked] == [(1, set()), (6, set()), (6, set())]


def test_the_words_of_a_draft_that_breaks_a_fact_are_barred():
    case = Case(Sentence("", "I paid 3 times.", lambda _: []), 1)
    case.add([Draft("I paid twice.", -9), Draft("I paid three times.", -1)])
    assert case.barred == {"three"} and not case.beam
    case.add([Draft("I gladly paid 1 time.")])
    assert case.barred == {"three", *"012456789"}, "and not `gladly`, which was no fault"


@pytest.mark.slow
@pytest.mark.parametrize("by", ["examples", "description"])
def test_rewriting_needs_no_corpus(by, cli, served_writer, tmp_path):
    (tmp_path / "a.csv").write_text("source,output,target\nA dull pie.,A fine pie.,positive\n")
    given = ("--examples", tmp_path / "a.csv") if by == "examples" else ("--describe", "positive")
    lines = "Ana's pizza was stale, for $12.", "It rained 3 times."
    status, out, _ = cli("rewrite", *given, "--set", "loss.served=true", "--json", *lines)
    first, second = map(json.loads, out.splitlines())
    assert status == 0 and first["rewrite"] == "Ana's pizza was fresh, for $12."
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
    (chances,) = module.chances([*"abcde"])
    assert chances.diagonal().tolist() == pytest.approx([0.982] * 5, abs=1e-3)
    assert chances.fill_diagonal_(0).max() < 0.02


def test_a_line_that_never_shows_the_attribute_has_failed():
    silent, turned = Rewrite("a", "a", "already", math.inf), Rewrite("b", "c", "rewritten", 0.7)
    assert Rewrite.of_line("a b", "a c", [silent, turned], False)[2:] == ("rewritten", 0.7)
    assert Rewrite.of_line("a a", "a a", [silent, silent], False)[2:] == ("failed", 0)
