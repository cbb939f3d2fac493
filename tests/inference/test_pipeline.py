"""Protect, draft and verify, with writers whose drafts are scripted."""

import json

import numpy as np
import pytest

import disentext
from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.kinds import names_sentiment
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.inference import rewriter
from disentext.inference.meaning import Verifier
from disentext.inference.prompting.task import described
from tests.support.chat import question_of, saying
from tests.support.writers import SERVED, Scripted, turned


def test_only_a_text_that_falls_short_is_drafted_again_and_then_leans_from_copying():
    writer = Scripted(lambda text, lean: text.replace("vile" if lean < -1 else "bad", "fine"))
    assert writer.model().transfer(["a bad pie", "a vile pie"], "positive") == ["a fine pie"] * 2
    assert writer.asked[0][2] == [-0.5, -0.5], "an opinion leans a little from the start"
    assert [asked[1:] for asked in writer.asked[1:]] == [(["a vile pie"], [-2.0])]


def test_the_last_attempt_has_the_description_alone():
    writer = Scripted(lambda text, _: text)
    assert writer.model().rewrite("a vile pie", "positive").reason == rewriter.SAME_TEXT
    assert [asked[0] for asked in writer.asked] == [False, False, True]


def test_a_writer_that_changes_a_fact_leans_toward_copying_and_the_reason_says_so():
    writer = Scripted(lambda *_: "A fine pie.")
    line = writer.model().rewrite("A bad pie for $3.", "positive")
    assert line[1:3] == ("A bad pie for $3.", "failed") and line.reason == rewriter.BREAKS_FACT
    assert writer.asked[1][2] == [1.0]


def test_a_letter_goes_a_paragraph_at_a_time_and_the_part_that_fails_is_named():
    wrapped = (
        "The soup that we had at your place last night was bad, and so was\nthe bread. We left."
    )
    letter = f"Hi Ann,\n\n{wrapped}\n\nIt was `x` vile.\n\nThanks,\nUma\n"
    model = (writer := Scripted(lambda text, _: turned(text))).model()
    assert model.transfer(letter, "positive") == turned(letter)
    assert sorted(writer.asked[0][1]) == ["It was {d} vile.", wrapped.replace("\n", " ")]
    assert model.rewrite(letter, "positive").failures == (("It was `x` vile.", rewriter.SAME_TEXT),)


@pytest.mark.parametrize(
    ("before", "after", "status"), [(-6, -3, "rewritten"), (-4, -3, "failed"), (0, 0, "rewritten")]
)
def test_a_draft_that_the_writer_doubts_must_gain_on_its_source(before, after, status, monkeypatch):
    monkeypatch.setattr(Verifier, "kept", lambda _, sources, *rest: np.ones(len(sources)))
    writer = Scripted(lambda *_: "You have it.")
    writer.judge = lambda _, texts: np.array([before if "hast" in t else after for t in texts])
    assert writer.model().rewrite("Thou hast it.", "positive", meaning="kept").status == status


@pytest.mark.parametrize(
    ("description", "origin"),
    [
        ("more politely", "rude"),
        ("In plain modern English", "archaic"),
        ("informal", "formal"),
        ("in formal German", "informal"),
        ("formalised", ""),
    ],
)
def test_a_description_that_begins_with_a_known_style_gets_its_examples(description, origin):
    assert described(description)[0].origin == origin


def test_a_new_sentence_keeps_its_capitals_and_numbers():
    model = Scripted(None).model()
    assert model.generate("positive") == ["NASA's pie, for $3."]
    assert model.generate("positive", tokenized=True) == ["nasa 's pie , for $ _num_ ."]


@pytest.mark.parametrize(
    ("source", "reply", "expected"),
    [
        (
            r'<string name="a">It wasn\'t good.</string>',
            "It's good.",
            r'<string name="a">It\'s good.</string>',
        ),
        (
            r"The food was bad\nthe staff was rude",
            "The food was good the staff was kind",
            r"The food was good\nthe staff was kind",
        ),
        (
            "The food was terrible >:( really",
            "The food was great really",
            "The food was great >:( really",
        ),
        (
            "The food was terrible -_- really",
            "The food was great really",
            "The food was great -_- really",
        ),
        (
            "The food was terrible :o really",
            "The food was great really",
            "The food was great :o really",
        ),
        ("i cannot open a pdf", "I cannot open a PDF.", "I cannot open a PDF."),
        ("This report is cr4p, you $tupid 1d10t.", "This report is good.", "This report is good."),
        ("Send it, you @ss.", "Please send it.", "Please send it."),
        ("We had three tacos, all bad.", "We had ten tacos, all good.", None),
        ("The ½ chicken was bad.", "The whole chicken was good.", None),
        ("It is bad at <5 mg.", "It is good at >5 mg.", None),
        ("The tacos were bad.", "The twelve tacos were good.", None),
        ("The Galaxy A55 was bad.", "The Galaxy was good.", None),
        ("The soup was bad and we sat outside.", "The soup was and we sat outside.", None),
        ("The soup was not good.", "The soup was good.", "The soup was good."),
        ("The food was [awful](a.html) here.", "The food here rocked.", None),
        ("It was bad and slow.", "It was good & quick.", None),
        ("The soup was bad. Uma", "The soup was good.", None),
        (
            "Hast du morgen keine Zeit für mich?",
            "Haben Sie morgen Zeit für mich?",
            "Haben Sie morgen Zeit für mich?",
        ),
        ("<string>It is bad.</string>", "It's good.", r"<string>It\'s good.</string>"),
        ("I did not like the food.", "I'm sorry, but I can't assist with that.", None),
        ("The B12 was bad.", "The pill was good.", None),
        ("All %ld meals were bad.", "All the meals were good.", None),
        ("The food at %@ was bad.", "The food was good.", None),
        (
            "The soup was bad, and we will tell all of our friends about it.",
            "The soup was good.",
            None,
        ),
        ("The soup was bad.", "I'm sorry, but I can't assist with that.", None),
        ("The soup was bad.", "null", None),
        ("The soup was bad.", "Error: rate limit exceeded", None),
    ],
)
def test_what_becomes_of_a_draft(chat_server, source, reply, expected):
    chat_server.answer = lambda _: saying(json.dumps({"sentence": reply}))
    model = disentext.rewriter(describe="positive", settings={"loss.served": True})
    line = model.rewrite(source, "positive")
    assert line[1:3] == ((expected, "rewritten") if expected else (source, "failed"))


@pytest.mark.parametrize("reply", ["null", "Internal Server Error", "I cannot do that."])
def test_an_errors_text_is_no_rewrite_of_a_short_line(chat_server, reply):
    chat_server.answer = lambda _: saying(reply)
    model = disentext.rewriter(describe="positive", settings={"loss.served": True})
    assert model.rewrite("Awful", "positive").status == "failed"


def test_a_server_that_takes_no_request_stops_the_command(cli, chat_server):
    chat_server.answer = lambda _: (400, {"error": "no such model"})
    assert cli("rewrite", "--describe", "positive", *SERVED, "It is bad.")[:2] == (1, "")


@pytest.mark.parametrize(
    ("name", "flips"),
    [
        ("more positive", True),
        ("Negativ", True),
        ("bad food", True),
        ("happy and enthusiastic", True),
        ("positive and polite", False),
        ("without negative words", False),
        ("good English", False),
    ],
)
def test_only_a_name_that_is_all_opinion_flips_the_meaning(name, flips):
    assert names_sentiment(name) == flips


@pytest.mark.parametrize("term", ["don't", "don’t"])
def test_a_term_is_kept_with_either_apostrophe(term):
    facts = Facts(Vocabulary(["do"]), reads_any_word=True, terms=[term])
    assert facts.survive("We don’t eat it.", "We don't want it.")
    assert not facts.survive("We don’t eat it.", "We do eat it.")


def test_a_refused_line_fails_alone_and_is_numbered(cli, chat_server, tmp_path):
    def answer(request):
        source = question_of(request)["source"]
        return (403, {"error": "flagged"}) if "pie" in source else saying(turned(source))

    chat_server.answer = answer
    text = "The soup that we had at your place last night was bad, and so was\nthe bread.\n\n"
    (file := tmp_path / "a.txt").write_text(f"{text}The pie was bad.\nThe tea was bad.\n")
    command = "rewrite", "--describe", "positive", *SERVED, "--input", file
    status, out, err = cli(*command)
    assert (status, out) == (3, f"{turned(text)}The pie was bad.\nThe tea was good.\n")
    assert err.endswith("1 of 5 line(s) failed: 4\n") and "flagged" in err
    rows = list(map(json.loads, cli(*command, "--json")[1].splitlines()))
    assert [row["source"] for row in rows] == file.read_text().splitlines()
    assert [row["rewrite"] for row in rows] == out.splitlines()
    assert rows[3]["failures"] == [{"part": "The pie was bad.", "reason": rewriter.NO_DRAFT}]


@pytest.mark.slow
def test_a_style_that_keeps_the_meaning_is_held_to_entailment():
    peanuts, refund = "Do not give the kid the damn peanuts.", "Your shitty app deleted my files"
    pairs = {
        (peanuts, "Please do not give the kid the peanuts."): True,
        (peanuts, "Please give the kid the peanuts."): False,
        (peanuts, "I'm sorry, but that goes against my guidelines."): False,
        (f"{refund} and I want a refund.", "Your app deleted my files and I want a refund."): True,
        (f"{refund} and I want a refund.", "Please delete my files and I want a refund."): False,
        (f"{refund} and I want a refund.", "Your app deleted my files."): False,
        ("where the hell is the station?", "Where is the station?"): True,
        ("where the hell is the station?", "The station is on the left."): False,
        ("Never open the damn valve before noon.", "Never open the valve after noon."): False,
    }
    kept = Verifier((), "en", True).kept(*zip(*pairs, strict=True), "kept")
    assert dict(zip(pairs, (kept >= 0.5).tolist(), strict=True)) == pairs


@pytest.mark.slow
def test_examples_that_contradict_their_sources_flip_the_meaning(served_writer, tmp_path):
    def status(example, **options):
        (file := tmp_path / "a.csv").write_text(f"source,output,target\n{example},B\n")
        model = disentext.rewriter(examples=file, settings={"loss.served": True})
        return model.rewrite("The bread was stale.", "B", **options).status

    assert status("It was cold.,It was hot.") == "rewritten"
    assert status("It was damn cold.,It was very cold.") == "failed"
    assert status("It was damn cold.,It was very cold.", meaning="flipped") == "rewritten"


@pytest.mark.parametrize(
    ("source", "rewrite", "kept"),
    [
        ("Your soup was awful.", "Your soup was cheerful.", True),
        ("The pie was fresh. The soup was awful.", "The pie was fresh. The soup was fresh.", True),
        ("The pie was fresh. The soup was awful.", "The pie was fresh. The soup was.", False),
        ("Your soup was awful.", "Your soup at marco's was cheerful.", False),
        (
            "The burger that my cousin ordered yesterday evening was awful.",
            "The burger was fresh.",
            False,
        ),
        ("The mechanic overcharged my grandmother.", "The pizza delighted my friends.", False),
    ],
)
def test_a_model_of_words_may_change_only_those_of_the_style(source, rewrite, kept):
    verifier = Verifier({"awful", "cheerful", "fresh"}, "en", pretrained=False)
    assert (verifier.kept([source], [rewrite], "flipped")[0] >= 0.5) == kept
