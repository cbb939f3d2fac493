"""What is syntax in a user's text stays as it is, whatever the writer drafts."""

import json

import pytest

from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.markup import protect
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.text.vocabulary import Vocabulary
from disentext.inference.reading import Reader
from tests.support.chat import question_of, saying
from tests.support.writers import SERVED, Scripted, turned

READER = Reader(Tokenizer(), Facts(Vocabulary(["a", "the"]), reads_any_word=True))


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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('![terrible food](img/bad.png "bad food")', '![great food](img/bad.png "bad food")'),
        (
            "[bad food](<bad page.html> 'bad') and <https://a.b/bad>",
            "[good food](<bad page.html> 'bad') and <https://a.b/bad>",
        ),
        ("The food was terrible[^bad].", "The food was great[^bad]."),
        (
            'Set `mode = "bad"` if ``a `bad` b`` is slow.',
            'Set `mode = "bad"` if ``a `bad` b`` is quick.',
        ),
        ("Run <code>make bad</code>, it was awful.", "Run <code>make bad</code>, it was lovely."),
        (
            'It is bad:\n```python\nx = "bad"\n\n# bad\n```\n',
            'It is good:\n```python\nx = "bad"\n\n# bad\n```\n',
        ),
        (
            "It is bad.\n\n    x = bad(1)\n\n    It is slow.",
            "It is good.\n\n    x = bad(1)\n\n    It is quick.",
        ),
        (
            "<script>\nbad = 1\n</script>\n<p title='bad'>bad soup</p>",
            "<script>\nbad = 1\n</script>\n<p title='bad'>good soup</p>",
        ),
        ("~~~ what bad soup\nand slow, too", None),
        ("# Bad or bad\n> 1. bad soup\n\n| a bad pie | slow \\| cold |\n|-|-|\n| rude | 3 |", None),
        (r"The service was slow,\Nterrible and rude.", None),
        (r"The food was bad\nrude staff too", None),
        (r"{\an8}The food was {\i1}terrible{\i0}.", None),
        (r"C:\new\bad.txt is bad \u00e9", r"C:\new\bad.txt is good \u00e9"),
        (
            "{n, plural, one {# order was bad} other {# orders by {bad} were bad}}",
            "{n, plural, one {# order was good} other {# orders by {bad} were good}}",
        ),
        (
            "The food at {{ bad.name | title }} and %place% was bad, :name.",
            "The food at {{ bad.name | title }} and %place% was good, :name.",
        ),
        (
            "All %ld meals at %@ or __place__ were bad.",
            "All %ld meals at %@ or __place__ were good.",
        ),
        (
            '<head><style>\n.bad {}\n\n</style></head>\n<a id="bad"\n  href="bad">bad pie.</a>\n',
            '<head><style>\n.bad {}\n\n</style></head>\n<a id="bad"\n  href="bad">good pie.</a>\n',
        ),
        ('"bad": "See a.py, it is bad."', '"bad": "See a.py, it is good."'),
        ("    It is bad (really)\n\nI don`t like bad pies and won`t.", None),
        ("A <i#a> bad {a} pie.", None),
    ],
)
def test_syntax_is_kept_and_the_words_are_turned(cli, chat_server, tmp_path, text, expected):
    chat_server.answer = lambda r: saying(
        json.dumps({"sentence": turned(question_of(r)["source"])})
    )
    (file := tmp_path / "a.md").write_text(text)
    _, out, _ = cli("rewrite", "--describe", "positive", *SERVED, "--input", file)
    assert out.rstrip("\n") == (expected or turned(text)).rstrip("\n")


@pytest.mark.parametrize(
    "labels",
    [
        "Subject: Re: FW: ",
        "> > Subject: ",
        "Subject:",
        "Subject:Re: ",
        "Re:Fw: ",
        "Betreff: AW: ",
        "Objet : ",
    ],
)
def test_a_subject_line_keeps_its_labels(labels):
    model = (writer := Scripted(lambda text, _: turned(text))).model()
    text = f"{labels}the bad pie\n\nThe soup was bad."
    assert model.transfer(text, "positive") == turned(text)
    assert sorted(writer.asked[0][1]) == ["The soup was bad.", "the bad pie"]


@pytest.mark.parametrize("text", ["aw:) a bad pie", "tr:hover is bad", "res://a/b is bad"])
def test_a_short_label_that_no_space_follows_is_no_subject(text):
    assert protect(text).text.removeprefix("<p#a>").startswith(text.partition(":")[0])
