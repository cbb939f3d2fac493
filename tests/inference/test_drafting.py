"""Drafting again where a draft fails, and ranking the drafts."""

import pytest
import torch
from torch import nn

from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.inference import rewriter
from disentext.inference.drafting import Candidate, Case, Draft, DraftRewriter, Ranker
from disentext.inference.reading import Reader
from disentext.inference.rewriter import Target, fault
from disentext.lightning_modules.options import RankOptions
from disentext.styles import Styles

READER = Reader(Tokenizer(), Facts(Vocabulary(["a", "the"]), reads_any_word=True))


class Scripted(DraftRewriter):
    """Its classifier objects to two words, and `answer` gives the draft of a sentence."""

    def __init__(self, answer, bars_words=True):
        super().__init__(
            Styles(["bad", "good"]), READER, nn.Module(), RankOptions(), [lambda _: 0.1]
        )
        self.answer, self.bars_words, self.asked = answer, bars_words, []

    def write(self, sentences, label, count, barred):
        self.asked.append(
            [(text, count, words) for text, words in zip(sentences, barred, strict=True)]
        )
        return [[Draft(self.answer(text, words))] for text, _, words in self.asked[-1]]

    def logits(self, sentences):
        logits = [[9.0 * bool({"bad", "vile"} & {*words}), 4] for words in sentences]
        return [torch.tensor(logits)], torch.ones(len(sentences), 1)

    def invent(self, labels, decoding):
        return ["NASA's pie, for $3."] * len(labels)

    def results(self, *texts):
        return list(self.rewrite(texts, [Target(1)] * len(texts)))


def test_only_a_sentence_that_fails_gets_more_drafts_and_without_its_telling_word():
    def answer(text, barred):
        return "a fine pie" if barred else text.replace("bad", "fine")

    barring, free = Scripted(answer), Scripted(answer, bars_words=False)
    assert [line.rewrite for line in barring.results("a bad pie", "a vile pie")] == [
        "a fine pie"
    ] * 2
    assert barring.asked[1:] == [[("a vile pie", 6, {"vile"})]] and len(barring.asked[0]) == 2
    assert free.results("a vile pie")[0].reason == rewriter.SAME_TEXT
    assert [attempt[0][1:] for attempt in free.asked] == [(1, set()), (6, set())]


def test_the_words_of_a_draft_that_breaks_a_fact_are_barred():
    (sentence,) = READER.line("I paid 3 times.").sentences
    case = Case(sentence, 0, 1, [Candidate(Draft(sentence.shown), sentence.text, sentence.tokens)])
    case.add([Draft("I paid twice.", -9), Draft("I paid three times.", -1)])
    assert case.barred == {"three"} and len(case.candidates) == 1
    case.add([Draft("I gladly paid 1 time.")])
    assert case.barred == {"three", *"012456789"}, "and not `gladly`, which was no fault"


def test_a_line_whose_drafts_all_break_a_fact_says_so():
    (line,) = Scripted(lambda *_: "A fine pie.").results("A bad pie for $3.")
    assert line[1:3] == ("A bad pie for $3.", "failed") and line.reason == rewriter.BREAKS_FACT


@pytest.mark.parametrize(
    ("text", "draft", "expected"),
    [
        ("hey, i think its a bad pie", "I think it is a fine pie.", None),
        ("THE PIE IS BAD", "The pie is fine.", None),
        ("A bad pie.", "A very well-made pie (really).", None),
        ("It’s a  “bad” <b>pie</b> :(", 'It\'s a "fine" pie', "It’s a  “fine” <b>pie</b> :("),
        (
            "so <i>bad</i> a pie",
            "Not so fine a pie, isn't it",
            "Not so <i>fine</i> a pie, isn't it",
        ),
        ("a <b>bad old</b> pie 🙄 here", "a pie here", "a<b></b> pie 🙄 here"),
        ("这个bad很差", "这个很好", None),
    ],
)
def test_a_draft_keeps_its_capitals_and_the_text_its_markup(text, draft, expected):
    (sentence,) = (line := READER.line(text)).sentences
    assert line.rewritten([sentence.with_draft(draft)]) == (expected or draft)


def test_a_new_sentence_keeps_its_capitals_and_numbers():
    assert Scripted(None).generate([1]) == ["NASA's pie, for $3."]
    assert Scripted(None).generate([1], tokenized=True) == ["nasa 's pie , for $ _num_ ."]


@pytest.mark.parametrize(
    ("draft", "evidence", "reason"),
    [
        ("b", (0.5, 0.5, 0.6, 0.4), None),
        ("b", (None, 0.5), None),
        (None, (1, 0.5), rewriter.BREAKS_FACT),
        ("a", (1, 0.5), rewriter.SAME_TEXT),
        ("b", (0.4, 0.5), rewriter.OLD_STYLE),
        ("b", (1, 0.5, 0.7), rewriter.LOSES_CONTENT),
        ("b", (1, 0.5, 0, 0.5), rewriter.DRIFTS),
    ],
)
def test_the_verdict_on_a_draft(draft, evidence, reason):
    assert fault("a", draft, *evidence) == reason


def candidates(*drafts, log_probs=(0, -1, -1)):
    return [Candidate(Draft(t, p), t, list(t)) for t, p in zip(drafts, log_probs, strict=True)]


def test_the_ranker_trades_style_against_the_words_that_change():
    ranker = Ranker(RankOptions(), lambda word: 1 if word == "a" else 0.1)
    # The source, a draft that changes a cheap word, and a surer one that also loses a dear word.
    drafts, logits = candidates("ab", "ac", "d"), torch.tensor([[4.0, 0], [0, 2], [0, 8]])
    assert [ranker.best(drafts, logits, 1, strength) for strength in (0.01, 1, 10)] == [0, 1, 2]


@pytest.mark.parametrize(("odds", "chosen"), [(0, 1), (1, 2)])
def test_the_odds_prefer_a_whole_change_of_style_to_half_a_one(odds, chosen):
    ranker, drafts = (
        Ranker(RankOptions(rank_odds=odds), lambda _: 0.2),
        candidates("ab", "cb", "cd"),
    )
    logits = torch.tensor([[8.0, 0, 0], [0, 8, 0], [0, 12, 1]])
    assert ranker.best(drafts, logits, 1) == chosen
    logits[2, 2] = 5  # The odds are against all the other styles.
    assert ranker.best(drafts, logits, 1) == 1


@pytest.mark.parametrize(
    ("source", "weight", "chosen"), [("ab", 0, 1), ("ab", 2, 2), ("acc", 2, 1)]
)
def test_a_word_said_again_costs_unless_the_source_repeats_it_too(source, weight, chosen):
    ranker = Ranker(RankOptions(rank_repeated=weight), lambda _: 0)
    drafts = candidates(source, "cc", "cd", log_probs=(0, -1, -2))
    assert ranker.best(drafts, torch.tensor([[4.0, 0], [0, 4], [0, 4]]), 1) == chosen
