import dataclasses
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disentext.backbone.batch import WHOLE_WORDS
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.lines import read_lines
from disentext.datamodules.text.sentences import SPLITTERS
from disentext.datamodules.text.tokenizer import SCHEMES, Tokenizer
from disentext.datamodules.text.vocabulary import SPECIALS, Vocabulary

seeded = settings(derandomize=True, deadline=None, max_examples=150)
tokenizers = st.sampled_from(SCHEMES).map(Tokenizer)
FOOD = "The food wasn't great, and it cost $12."
CASES = [
    ("yelp", FOOD, "the food was n't great , and it cost $ _num_ ."),
    ("general", FOOD, "the food was n't great , and it cost $ _num_ ."),
    ("amazon", FOOD, "the food wasn t great , and it cost $ num_num ."),
    ("amazon", "I've a 16GB iPod for 9.99!", "i ve a num_extend ipod for num_num !"),
    ("yelp", 'Dr. Lee said "I cannot" (twice)...', "dr. lee said `` i can not '' ( twice ) ..."),
    ("yelp", "We're gonna check-in at 6:30.", "we 're gon na check-in at 6:30 ."),
    ("general", 'She said "no" to 1,200.50!', 'she said " no " to _num_ !'),
    ("general", "The kids' menu is 5% off.", "the kids ' menu is _num_ % off ."),
    ("general", "It was 'fine' for chillin' out.", "it was ' fine ' for chillin ' out ."),
    ("general", "L'eau était à Paris.", "l' eau était à paris ."),
    ("general", "¿Dónde está el Niño?", "¿ dónde está el niño ?"),
    ("general", "Mama i tata.", "mama i tata ."),
    ("general", "这个iPhone很好，要30元。", "这 个 iphone 很 好 ， 要 _num_ 元 。"),
    ("general", "ラーメンがすき", "ラ ー メ ン が す き"),
    ("general", "ดีมาก", "ดี ม า ก"),
    ("general", "खाना अच्छा है।", "खाना अच्छा है ।"),
    ("general", "See https://a.org/b?c=d 👍🏽", "see https://a.org/b?c=d 👍🏽"),
]


@pytest.mark.parametrize(("scheme", "raw", "tokens"), CASES)
def test_raw_text_becomes_tokens_and_comes_back(scheme, raw, tokens):
    tokenizer = Tokenizer(scheme)
    assert tokenizer.tokenize(raw) == tokens.split()
    assert tokenizer.tokenize(tokens) == tokens.split()
    assert natural(tokens.split(), tokenizer, raw) == raw


@pytest.mark.parametrize("scheme", ["general", "yelp", "amazon"])
@pytest.mark.parametrize(
    "raw",
    [
        "Write to jo.smith@shop.de for menu.pdf today.",
        "It was -5 outside, 1/2 of it cost €12.",
        "Ask @bob about #deals at AT&T now.",
        "อาหารอร่อย บริการแย่",
    ],
)
def test_unchanged_text_is_written_as_it_was(scheme, raw):
    tokenizer = Tokenizer(scheme)
    assert natural(tokenizer.tokenize(raw), tokenizer, raw) == raw


def test_typographic_spellings_are_the_plain_ones():
    tokenize = Tokenizer().tokenize
    assert tokenize("\x1b[1m“It’s\u00a0a cafe\u0301…”\u200b") == tokenize('"It\'s a café..."')


@pytest.mark.parametrize(
    ("source", "tokens", "text"),
    [
        ("Bad BBQ for 2 at $30.", "i love bbq for _num_ at $ _num_ !", "I love BBQ for 2 at $30!"),
        ("For $12 we got 3 tacos.", "we got _num_ tacos .", "We got 3 tacos."),
        (
            "It was 5 awful and cost $12.",
            "it was good and cost $ _num_ .",
            "It was good and cost $12.",
        ),
        ("Las Vegas was dull.", "we love las vegas .", "We love Las Vegas."),
        ("Service was slow.", "great service . go monday !", "Great service. Go Monday!"),
        ("NEVER GO THERE", "always go there", "ALWAYS GO THERE"),
        ("", "save your $ and pay $ _num_", "Save your $ and pay $#"),
        ("", "_num_ stars .", "# stars."),
    ],
)
def test_a_rewrite_takes_numbers_and_names_from_its_source(source, tokens, text):
    assert natural(tokens.split(), Tokenizer("yelp"), source) == text


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee and J. Doe charge $3.50 at 5 p.m. daily.", "Really?!", '"Yes."', "Fine. :)"],
        ["it was ok ... i guess .", "wow ! !", "no"],
        ["很好。", "不好！"],
        [],
    ],
)
def test_the_sentences_that_stored_runs_were_split_into(sentences):
    assert SPLITTERS["marks"](" ".join(sentences)) == sentences


@seeded
@given(tokenizers, st.text())
def test_any_text_is_handled_and_nothing_is_lost(tokenizer, raw):
    tokens = tokenizer.tokenize(raw)
    assert " ".join(tokens).split() == tokens
    assert bool(natural(tokens, tokenizer, raw)) == bool(tokens)
    assert "".join("".join(SPLITTERS["sentencex"](raw)).split()) == "".join(raw.split())


WORDS = "the I Joe's can't they'd've U.S. e-mail 3rd 12 $4.50 7% 好吃 naïve iPad (so) \"big\""
words = st.sampled_from(WORDS.split())
clauses = st.lists(words, min_size=1, max_size=5).map(" ".join)
prose = st.builds("We {}{} {} now{}".format, clauses, st.sampled_from(",;:"), clauses, st.just("!"))


@seeded
@given(tokenizers, prose)
def test_tokenising_twice_changes_nothing(tokenizer, raw):
    tokens = tokenizer.tokenize(raw)
    assert tokenizer.tokenize(" ".join(tokens)) == tokens


@seeded
@given(st.sampled_from(["general", "yelp"]).map(Tokenizer), prose.filter(lambda s: "好" not in s))
def test_ordinary_prose_survives_the_round_trip(tokenizer, raw):
    assert natural(tokenizer.tokenize(raw), tokenizer, raw) == raw


@pytest.mark.parametrize(
    ("scheme", "name"),
    [
        ("yelp", "yelp/sentiment.test.0"),
        ("yelp", "yelp/sentiment.test.1"),
        ("amazon", "amazon/q_test.txt"),
    ],
)
def test_published_test_sets_come_through_unchanged(real_data, scheme, name):
    for line in read_lines(real_data / name):
        assert Tokenizer(scheme).tokenize(line) == line.split()


def test_a_tokenizer_is_restored_from_json():
    stored = json.dumps(dataclasses.asdict(Tokenizer("amazon")))
    assert Tokenizer(**json.loads(stored)) == Tokenizer("amazon")


def test_vocabulary_is_by_falling_frequency_within_its_limits():
    counts = {"rare": 1, "b": 2, "a": 2, "top": 9, "<pad>": 99}
    assert Vocabulary.from_counts(counts, 2, 10).words == [*SPECIALS, "top", "a", "b"]
    assert Vocabulary.from_counts(counts, 1, 2).words == [*SPECIALS, "top", "a"]


def test_text_cannot_spell_a_special_token():
    vocabulary = Vocabulary([*SPECIALS, "good"])
    assert len(vocabulary) == len(SPECIALS) + 1
    assert vocabulary.encode([*SPECIALS, "new"]) == [WHOLE_WORDS.unk] * 6
    ids = vocabulary.encode(["new", "good", "newer"])
    assert vocabulary.text(ids, "first good second third") == "first good second"
    assert vocabulary.text(ids) == "good"
    assert "good" in vocabulary and "</s>" not in vocabulary
