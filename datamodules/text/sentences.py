"""Where the sentences of raw text lie, and what in them no model may change."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex
import sentencex

from disentext.datamodules.text.tokenizer import ABBREVIATION, Span, Tokenizer, visible

# HTML's tags and comments, and Markdown's emphasis and link targets. No model sees these.
# Asterisks close only what others have opened, so f*** is a word.
MARKUP = regex.compile(
    r"""<!--[^<>]*--> | <[/!?]?[a-zA-Z](?:[^<>"]|"[^"<]*+"|")*+>
    | \[(?=[^\[\]]*\]\() | \]\([^()\s]*\)
    | (?<![\w*])\*{1,3}(?=\w)
    | \*(?<=(?<![\w*])\*{1,3}\w.{0,999}?(?<=[\w.!?”’)])\*)\*{0,2}(?![\w*])""",
    regex.VERBOSE,
)
BLOCK_TAG = regex.compile(
    r"</?(?:p|[bh]r|div|li|[ou]l|t[dhr]|table|h\d|blockquote|title)\b", regex.I
)
# A model sees each of these as one token: a link, an email or web address, a @name, a #tag, &amp;.
_PATH = r"""(?:[!#-'*-;=?-~]|\(\w*\)|[^\P{Latin}!-~])*(?:[\p{Latin}\d_/=#&~-]|\(\w*\))"""
ADDRESS = regex.compile(
    rf"""(?<![a-z])(?:[a-z]{{2,10}}://|www\.|mailto:) {_PATH}
    | (?<![\w.+-]) (?:
        [\w.+-]++@[\w-]++(?:\.[\w-]++)+
        | (?:[a-z\d-]++\.)+ (?:(?:com|org|net|edu|gov|io)\b(?:[/?]{_PATH})? | [a-z]{{2}}/{_PATH})
    ) | (?<!\w) (?:@\w++(?:\.(?-i:[a-z_])\w*)* | \#\d*+[^\W\d]\w*)
    | &(?:[a-z]{{2,8}}|\#\d{{2,6}}|\#x[\da-f]{{2,6}});""",
    regex.VERBOSE | regex.I,
)
# So is a word whose full stop ends no sentence, as in "no. 5", and a number such as .5.
_WHOLE = regex.compile(
    ADDRESS.pattern + r"| (?<![\w.'’-])\p{L}{1,6}\.(?=\ +\w) | (?<!\S)\.\d+", ADDRESS.flags
)
_FIELD = regex.compile(r"[^\t-\r\x1c-\x1e\x85\u2028\u2029]+")  # Between tabs and line breaks.
_SPACE = regex.compile(r"[^\S ]")
SURE = 10  # The log-odds between two languages at which a sentence is surely in one.
_HALF_EMOJI = regex.compile(r"[\ud800-\udfff]")

_MARK = regex.compile(r"""[.!?…।؟](?:\ ?[.!?…]){0,99}+["'”’)\]»]*+(?=\s)|[。！？]++[”’」』）]*+""")
_NO_END = regex.compile(rf"(?<!\w)(?:(?i:{ABBREVIATION})|[A-HJ-Z]\.)$|(?:\.\.|…)$")


class Located(NamedTuple):
    """A sentence's tokens with their places in `text`, which may hold other sentences too."""

    text: str
    spans: list[Span]
    fixed: frozenset[int] = frozenset()  # The spans that no edit may change.

    @property
    def tokens(self) -> list[str]:
        """Its tokens, without their places."""
        return [span.token for span in self.spans]


def language_of(texts: Iterable[str]) -> str:
    """The code of the language that some texts are in, as in "en"."""
    import py3langid

    shown = (ADDRESS.sub(" ", MARKUP.sub(" ", text[:200])) for text in texts)
    return py3langid.classify(visible("\n".join(shown)))[0]


def likely_language(text: str) -> str:
    """A short text's language: English, unless it is surely another."""
    import py3langid

    scores = dict(py3langid.rank(text))
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] - scores["en"] > SURE else "en"


def read_sentences(text: str, tokenizer: Tokenizer) -> Iterator[Located]:
    """Each sentence that has a token. A tab, a line break or a tag such as <p> also ends one."""
    for shown, offset in _stretches(text, tokenizer.language):
        spans, addresses = _spans(shown, offset, tokenizer)
        if spans:
            yield Located(text, spans, addresses)


def sentence_tokens(text: str, tokenizer: Tokenizer) -> Iterator[tuple[list[str], str]]:
    """Each sentence's tokens and text. Without their places, this is several times as fast."""
    for shown, _ in _stretches(text, tokenizer.language):
        if _WHOLE.search(shown):
            yield [span.token for span in _spans(shown, 0, tokenizer)[0]], shown
        elif tokens := tokenizer.tokenize(shown):
            yield tokens, shown


def all_tokens(text: str, tokenizer: Tokenizer) -> list[str]:
    """The tokens of all of a text's sentences together."""
    return [token for tokens, _ in sentence_tokens(text, tokenizer) for token in tokens]


def _stretches(text: str, language: str) -> Iterator[tuple[str, int]]:
    """Each sentence with its markup blanked, and where it begins."""
    shown = MARKUP.sub(lambda tag: ("\n" if BLOCK_TAG.match(tag[0]) else " ") * len(tag[0]), text)
    for field in _FIELD.finditer(shown):
        # The full stop inside an address ends nothing, and sentencex panics at a wide space.
        words = ADDRESS.sub(lambda address: "x" * len(address[0]), field[0])
        for start, end in sentence_bounds(_SPACE.sub(" ", words), language):
            yield field[0][start:end], field.start() + start


def sentence_bounds(text: str, language: str = "en") -> Iterator[tuple[int, int]]:
    """The start and end of each sentence. What has no word, such as a smiley, joins the last."""
    text, start, end = _HALF_EMOJI.sub("\ufffd", text), 0, 0
    for sentence in map(str.strip, sentencex.segment(language, text)):
        place = text.index(sentence, end)
        if end and regex.search(r"\w", sentence):
            yield start, place
            start = place
        end = place + len(sentence)
    yield start, len(text)


def _split_by_sentencex(line: str) -> list[str]:
    return [line[start:end].strip() for start, end in sentence_bounds(line)]


def _split_at_marks(line: str) -> list[str]:
    """The sentences of a corpus whose `sentence_ends` is "marks", as stored runs have it."""
    sentences, start = [], 0
    for end in _MARK.finditer(line):
        if not _NO_END.search(line, max(start, end.end() - 20), end.end()):
            sentences.append(line[start : end.end()].strip())
            start = end.end()
    rest = line[start:].strip()
    if sentences and not regex.search(r"\w", rest):
        return [*sentences[:-1], sentences[-1] + line[start:].rstrip()]
    return [*sentences, rest] if rest else sentences


SPLITTERS = {"sentencex": _split_by_sentencex, "marks": _split_at_marks}


def _spans(shown: str, offset: int, tokenizer: Tokenizer) -> tuple[list[Span], frozenset[int]]:
    addresses = [
        Span(match[0] if tokenizer.keeps_case else match[0].lower(), *match.span())
        for match in _WHOLE.finditer(shown)
    ]
    rest = _WHOLE.sub(lambda address: " " * len(address[0]), shown)
    spans = sorted([*tokenizer.spans(rest), *addresses], key=lambda span: span.start)
    places = {address.start for address in addresses}
    return (
        [Span(token, offset + start, offset + end) for token, start, end in spans],
        frozenset(i for i, span in enumerate(spans) if span.start in places),
    )
