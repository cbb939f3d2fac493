"""A rewrite changes only what it means to."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disentext.datamodules.text.edits import edited
from disentext.datamodules.text.sentences import read_sentences
from disentext.datamodules.text.tokenizer import SCHEMES, Tokenizer

seeded = settings(derandomize=True, deadline=None, max_examples=200)
tokenizers = st.sampled_from(SCHEMES).map(Tokenizer)
BITS = (
    "The|soup|wasn’t|cannot|“|”|\"|'|…|.|!|,|(|12|$|e\u0301|\u200b|\x1b[1m|<b>|</b>|#fail|a@b.org"
)
bits = st.sampled_from([*BITS.split("|"), "👍🏽", "好", "\ud83d", " ", " ", "  ", "\t", "\r\n"])
texts = st.text() | st.lists(bits, max_size=20).map("".join)


def applied(text, tokens, scheme="yelp"):
    tokenizer = Tokenizer(scheme)
    (sentence,) = read_sentences(text, tokenizer)
    start, end = sentence.spans[0].start, sentence.spans[-1].end
    return text[:start] + edited(sentence, tokens.split(), tokenizer) + text[end:]


@seeded
@given(tokenizers, texts)
def test_spans_are_the_tokens_in_order(tokenizer, text):
    spans = tokenizer.spans(text)
    assert [span.token for span in spans] == tokenizer.tokenize(text)
    places = [place for span in spans for place in span[1:]]
    assert places == sorted(places)


@seeded
@given(tokenizers, texts)
def test_any_text_survives_an_empty_edit(tokenizer, text):
    end = 0
    for sentence in read_sentences(text, tokenizer):
        assert end <= (start := sentence.spans[0].start)
        end = sentence.spans[-1].end
        assert edited(sentence, sentence.tokens, tokenizer) == text[start:end]


@seeded
@given(tokenizers, texts, st.data())
def test_one_edit_changes_nothing_outside_its_span(tokenizer, text, data):
    for sentence in read_sentences(text, tokenizer):
        tokens, spans = sentence.tokens, sentence.spans
        words = [i for i, t in enumerate(tokens) if t.isalpha() and t.isascii() and len(t) > 3]
        if words := [i for i in words if i not in sentence.fixed]:
            i = data.draw(st.sampled_from(words))
            new = edited(sentence, [*tokens[:i], "zebra", *tokens[i + 1 :]], tokenizer)
            before, after = (
                text[spans[0].start : spans[i].start],
                text[spans[i].end : spans[-1].end],
            )
            assert new.startswith(before) and new.endswith(after)
            assert new[len(before) : len(new) - len(after)].strip().lower() == "zebra"


@pytest.mark.parametrize(
    ("text", "tokens", "expected"),
    [
        ("It  was <b>bad</b> :( ", "it was very good : (", "It  was <b>very good</b> :( "),
        ("It was <b>very bad</b> food.", "it was very food .", "It was <b>very</b> food."),
        ("It was <b>very bad</b> food.", "it was bad food .", "It was <b>bad</b> food."),
        ("It was <i>bad</i> and cold.", "it was great .", "It was <i>great</i>."),
        (
            'See <a href="a.b/bad">it</a>, bad.',
            "see it , good .",
            'See <a href="a.b/bad">it</a>, good.',
        ),
        ("It was **very bad**.", "it was good .", "It was **good**."),
        ("A [bad menu](bad.html).", "a good menu .", "A [good menu](bad.html)."),
        ("Bad #fail @Yelp", "great _num_ !", "Great #! #fail @Yelp"),
        ("See https://a.org/Bad now", "see now https://a.org/bad", "See now https://a.org/Bad"),
        ("Mail Jo@a.org, it's bad", "we love it", "We Jo@a.org love it"),
        ("The “soup” wasn’t good…", "the `` soup '' is n't bad ...", "The “soup” isn’t bad…"),
        ("It wasn't good.", "it was good .", "It was good."),
        ("Jo’s was good.", "jo 's was n't good .", "Jo’s wasn’t good."),
        ("The kids' meals were bad", "the kids ' meals were good", "The kids' meals were good"),
        ("It was bad&cold", "it was bad and cold", "It was bad and cold"),
        ("It was only .5 miles", "it was .5 miles", "It was .5 miles"),
        ("Table no. 5 was dirty.", "table no. _num_ was clean .", "Table no. 5 was clean."),
        ("THE FOOD WAS BAD!", "the food was great !", "THE FOOD WAS GREAT!"),
        ("bad food , i left .", "good food , i stayed .", "good food , i stayed ."),
        ("Not good at all", "good", "Good"),
    ],
)
def test_an_edit(text, tokens, expected):
    assert applied(text, tokens) == expected


@pytest.mark.parametrize(
    "address",
    [
        "bit.ly/abc",
        "a.com?ref=bad",
        "http://a.de/x_(y)",
        "@john.doe",
        "@2pac",
        "#2024fail",
        "&amp;",
    ],
)
def test_an_address_is_one_token_that_is_kept(address):
    for before, after in ("See ", ", it is bad."), ("Link-(", ")"), ("请看 ", "，很差"):
        (sentence,) = read_sentences(f"{before}{address}{after}", Tokenizer())
        assert [sentence.tokens[i] for i in sentence.fixed] == [address]


def test_what_amazons_tokens_leave_out_is_kept_unless_it_joined_a_word():
    assert applied('It isn\'t "good" (top-notch).', "it is good top class .", "amazon") == (
        'It is "good" (top-class).'
    )


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Acme, Inc. is a terrible company.", 1),
        ("The soup, salad, etc. were terrible.", 1),
        ("We waited 20 min. for a pizza at table no. 5 today.", 1),
        ("“This soup is awful!” she said.", 1),
        ("It is at www.A.Org/x. Bad! :(", 2),
        ("Bad soup\nRude staff\n\nStale bread\tid 4", 4),
        ("<li>Bad soup</li><li>Rude <b>staff</b></li>", 2),
    ],
)
def test_where_sentences_end(text, count):
    assert len(list(read_sentences(text, Tokenizer()))) == count
