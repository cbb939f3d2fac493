"""Whatever a model writes, a user's facts come through."""

import json

import numpy as np
import pytest
import torch

from disentext.datamodules.text.facts import Facts, style_marks
from disentext.datamodules.text.vocabulary import Vocabulary
from tests.support.chat import question_of, saying

KNOWN = Vocabulary(
    ["the", "soup", "was", "bad", "thou", "we", "suppe", "great", "best", "sorry", "el"]
)
FACTS = Facts(KNOWN, frozenset({"thou", "gr8"}), reads_any_word=True, terms=["house blend", "C++"])


@pytest.mark.parametrize(
    ("source", "rewrite", "kept"),
    [
        ("The iPhone 15 costs $1,199, damn.", "The iPhone 15 costs $1,199.", True),
        ("The iPhone 15 costs $1,199.", "The 15 costs $1,199.", False),
        ("It costs $1,199.", "It costs 1,199.", False),
        ("We waited 50 minutes for 3 burgers.", "We waited 3 minutes for 50 burgers.", False),
        ("It is 3 weeks late.", "It is 3 days late.", False),
        ("It is 3 damn weeks late at 5pm.", "It is 3 weeks late at 5 pm.", True),
        ("It is 3 damn weeks late.", "It is 3 late.", False),
        ("It was -5 degrees.", "It was 5 degrees.", False),
        ("It was 20°C.", "It was 20°F.", False),
        ("Greg is an idiot.", "Tom is mistaken.", False),
        ("Call John Smith, Acme Corp.", "Call mary jones, other Corp.", False),
        ("It was bad:(", "It was good.", False),
        ("The soup was bad.", "The soup was # good.", False),
        ("The soup was bad.", "The soup was good on Monday.", False),
        ("Tell that idiot Greg.", "Greg should be told.", True),
        ("We paid Ann for Bob.", "We paid Bob for Ann.", False),
        ("Awful soup. I left.", "Great soup. I stayed.", True),
        ("The soup was BAD.", "The soup was GOOD.", False),
        ("The soup was BAD.", "The soup was good.", True),
        ("Worst Soup In The World", "Best Soup In The World", True),
        ("Sorry {first_name}, %s was bad.", "Hello {first_name}, %s was good.", True),
        ("Sorry {first_name}, %s was bad.", "Hello {name}, %s was good.", False),
        ("It was bad, %(agent)s.", "It was good, agent.", False),
        ("Bad 👨‍👩‍👧 soup 🇨🇦", "Good 👨‍👩‍👧 soup 🇨🇦", True),
        ("Bad 👨‍👩‍👧 soup 🇨🇦", "Good 👨 soup 🇨🇦", False),
        ("Great food :) thanks", "Great food : thanks", False),
        ("等了5分钟很差", "等了5分钟很好", True),
        ("Thou art gr8.", "You are great.", True),
        ("He said to me, Enquire of them.", "He said to me, Ask them.", True),
        ("It is a bit like Thou.", "It is a bit like that.", False),
        ("We had three tacos.", "We had tacos.", False),
        ("The House blend was bad in C++.", "The house blend was good in C++.", True),
        ("The house blend was bad.", "The house wine was good.", False),
        (
            "El servicio fue terrible y la comida horrible.",
            "The service and food were great.",
            False,
        ),
        ("El servicio fue terrible y la comida horrible.", "Nos atendieron de maravilla.", True),
    ],
)
def test_what_breaks_a_fact(source, rewrite, kept):
    assert FACTS.survive(source, rewrite) == kept


def test_german_nouns_are_no_names():
    pair = "Die Suppe war kalt.", "Das Essen war warm."
    assert Facts(KNOWN, language="de", reads_any_word=True).survive(*pair)
    assert not FACTS.survive(*pair)


def test_a_kind_of_fact_that_one_style_is_made_of_is_free():
    words = [*Vocabulary([]).words, "soup", "_num_", "😀", "🙄"]
    counts = np.array([[0] * 5 + [900, 30, 40, 40], [0] * 5 + [900, 10, 1, 0]])
    marks = style_marks(words, counts, np.array([200, 200]))
    assert {mark for mark in marks if mark.startswith("<")} == {"<emoji>"}
    assert Facts(KNOWN, marks).survive("We had 2 😀", "We had 2.")


@pytest.mark.parametrize(
    ("text", "tokens", "expected"),
    [
        (
            "The iPhone 15 was bad at $9.",
            "the _num_ was good at .",
            "The iPhone 15 was good at $9.",
        ),
        (
            "The soup at Luigi was bad.",
            "the soup at lunch was good .",
            "The soup at Luigi was good.",
        ),
        ("The soup was bad :) thanks", "the soup was good : thanks", "The soup was good :) thanks"),
        ("The {dish} was bad 🙄", "the was good", "The {dish} was good 🙄"),
        ("The soup was bad.", "the soup was _num_ stars .", None),
    ],
)
def test_a_models_edits_spare_the_facts_or_are_withheld(
    cli, run, monkeypatch, text, tokens, expected
):
    monkeypatch.setattr(Vocabulary, "text", lambda *_: tokens)
    _, out, err = cli("transfer", run, "--to", "positive", text)
    assert out == f"{expected or text}\n" and ("1 of 1 line(s) failed" in err) == (expected is None)
    assert cli("transfer", run, "--to", "positive", "--tokenized", text)[1] == f"{tokens}\n"


@pytest.mark.parametrize(
    ("text", "draft", "expected"),
    [
        ("The damn thing broke on Monday.", "On Monday, the thing broke.", None),
        ("Tell Maria that her damn bus is late.", "Please tell Maria that her bus is late.", None),
        ("I paid a stupid $5 to Ann.", "I paid Ann $5.", None),
        ("Hi {name}, you are stupid.", "Hi {name}, that name is unusual.", None),
        ("Greg from Sales broke it.", "It was broken by Greg from Sales.", None),
        ("This soup is sh** and f*** you.", "This soup is bad.", None),
        ("**The “soup”** is  bad :(", 'The "soup" is good', "The “soup”** is  good :("),
    ],
)
def test_a_draft_that_keeps_the_facts_is_not_tampered_with(build, text, draft, expected):
    (sentence,) = build("prompt", **{"loss.served": True}).text_reader.line(text).sentences
    assert sentence.with_draft(draft) == (expected or draft)


def test_a_users_own_term_is_kept(cli, run):
    words = "transfer", run, "--to", "positive", "The pizza at this cafe was awful."
    assert "awful" not in cli(*words)[1] and "awful" in cli(*words, "--keep", "Awful")[1]


def test_a_writer_reads_the_raw_sentence_and_loses_no_fact(chat_server, build):
    def answer(request):
        turned = question_of(request)["source"].replace("rude", "polite")
        drafts = [turned.replace("45", "3"), turned.replace("Zed", "he"), f"{turned} Yes."]
        return saying(*(json.dumps({"sentence": draft}) for draft in drafts))

    chat_server.answer = answer
    settings = {"served": True, "drafts": 3, "attempts": 1}
    module = build("prompt", **{f"loss.{name}": value for name, value in settings.items()})
    module.rewriter.logits = lambda drafts: (
        (torch.tensor([[0.0, 9 * ("polite" in words) - 1] for words in drafts]),),
        torch.ones(len(drafts), 1),
    )
    address = f"https://example.com/{'a1' * 5000}"
    text = f"For 45 minutes <b>Zed</b> was rude 🙄, see {address}."
    assert module.transfer([text, "12 34"], "positive") == [
        f"{text.replace('rude', 'polite')} Yes.",
        "12 34",
    ]
    (request,) = chat_server.requests
    assert question_of(request)["source"] == "For 45 minutes Zed was rude, see {c}."
