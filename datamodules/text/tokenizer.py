"""Raw text to a corpus's tokens, and where each of them stands in the text."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from disentext.errors import unknown

SCHEMES = ("general", "cased", "yelp", "amazon")

_INVISIBLE = regex.compile(
    r"\x1b\[[\d;]*m|[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]"
)
_ONE_QUOTE = str.maketrans('`"', "''")
PLAIN = str.maketrans({"‘": "'", "’": "'", "ʼ": "'", "“": '"', "”": '"', "„": '"', "…": "..."})
# Scripts written without spaces are read a character, with its marks, at a time.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[\w--[{UNSPACED}\p{{Variation_Selector}}]]"
ABBREVIATION = r"(?:[a-z]\.){2,9}|(?:mrs?|ms|dr|prof|st|jr|sr|vs)\."
CLITIC = regex.compile(r"n't|'(?:s|m|d|ll|re|ve)", regex.I)
ELISION = regex.compile(r"(?:[cdjlmnst]|qu)'", regex.I)  # French and Italian: l'eau.
_TOKEN = regex.compile(
    rf"""(?:https?://|www\.)[!-~]*[\w/] | <unk>
    | ^(?:{CLITIC.pattern}|{ELISION.pattern}|'em|'n|w/)$
    | (?:{ABBREVIATION})(?!\w)
    | {_LETTER}+ (?: (?:[-'/*@]|(?<=\d)[.,:](?=\d)|\.(?=(?:com|org|net)\b)) {_LETTER}+ )* \+*
    | \.{{2,}} | -{{2,}} | \*+ | `` | '' | \X""",
    regex.VERBOSE | regex.I | regex.V1,
)
_PARTS = regex.compile(
    rf"({ELISION.pattern}(?=[aeiouhyàâéèêîô]))?(.*?\w)({CLITIC.pattern}){{0,9}}", regex.I
)
FUSED = ("cannot", "gonna", "wanna", "gotta", "gimme", "lemme")  # Cut after three letters.
_NUMBER = regex.compile(r"\d+(?:[.,]\d+)*")
_YELP_NUMBER = regex.compile(r"\d+(?:\.\d+)?")
NUMBER_TOKENS = ("_num_", "num_num", "num_extend")
_AMAZON_TOKEN = regex.compile(r"[.,!?:$%]|(?:\d[.,](?=\d)|[^.,!?:$%'\"()\[\]/*&#=~-])+")
# Yelp's own lines are lower case and end in a spaced mark. They have tokens such as `food-` and
# `p.m`, which stay whole unless they show that the line is raw after all.
_YELP_LINE = regex.compile(r"[^\p{Lu}\P{ASCII}]* [.!?]+\s*")
_STILL_RAW = regex.compile(rf"[!?;$%&()\"]|[,:](?!\d)|\.\.|.(?:{CLITIC.pattern})\b")


class Span(NamedTuple):
    """A token, and the stretch of raw text that it was read from."""

    token: str
    start: int
    end: int


@dataclass(frozen=True)
class Tokenizer:
    """How one corpus was tokenised. Every scheme has a token for numbers.

    `yelp` is the Penn Treebank's (`was n't`, `gon na`, two kinds of quote) with `_num_`. `amazon`
    drops apostrophes, hyphens and brackets, and has `num_num` and `num_extend` (as in `16gb`).
    `general` is like `yelp` but keeps quotes and `gonna` as they are, and suits any script.
    These three are lower case. `cased` is `general` with its capitals.
    """

    scheme: str = "general"
    language: str = "en"  # Raw text is split into sentences by its rules.

    def __post_init__(self) -> None:
        if self.scheme not in SCHEMES:
            raise unknown("tokenizer", self.scheme, SCHEMES)

    @property
    def keeps_case(self) -> bool:
        """Whether its tokens have capitals."""
        return self.scheme == "cased"

    def tokenize(self, raw: str) -> list[str]:
        """The tokens of `raw`. Text that is already tokenised comes through unchanged."""
        return [self._token(piece) for piece in self._pieces(raw)]

    def spans(self, raw: str) -> list[Span]:
        """The same tokens, each with its place. The places are in order and never overlap."""
        yelp = self.scheme == "yelp"  # It reads " as two characters, `` or ''.
        quotes = _ONE_QUOTE if yelp else {}
        letters, starts, ends = _letters(raw, '""' if yelp else '"')
        letters, spans, read, end = letters.translate(quotes), [], 0, 0
        for piece in self._pieces(raw):
            first = letters.index(piece.translate(quotes), read)
            read = first + len(piece)
            start, end = max(starts[first], end), ends[read - 1]
            spans.append(Span(self._token(piece), start, end))
        return spans

    def _pieces(self, raw: str) -> list[str]:
        """The tokens as the text spells them: with their capitals and their digits."""
        raw = visible(raw).translate(PLAIN)
        yelp = self.scheme == "yelp"
        tokenized = yelp and _YELP_LINE.fullmatch(raw)
        pieces: list[str] = []
        for chunk in raw.split():
            if (chunk.isascii() and chunk.isalpha()) or (
                tokenized and not _STILL_RAW.search(chunk)
            ):
                pieces.append(chunk)
            elif self.scheme == "amazon":
                pieces += _AMAZON_TOKEN.findall(chunk)
            else:
                if yelp and '"' in chunk:
                    chunk = regex.sub(r'(?<![^(\[])"', "``", chunk).replace('"', "''")
                for piece in _TOKEN.findall(chunk):
                    if "'" in piece and (parts := _PARTS.fullmatch(piece)):
                        pieces += [*parts.captures(1), parts[2], *parts.captures(3)]
                    else:
                        pieces.append(piece)
        if yelp:
            return [p for w in pieces for p in ((w[:3], w[3:]) if w.lower() in FUSED else (w,))]
        return pieces

    def _token(self, piece: str) -> str:
        word = piece if self.keeps_case else piece.lower()
        if piece.isalpha():
            return word
        if self.scheme == "amazon" and _NUMBER.search(piece):
            return "num_num" if _NUMBER.fullmatch(piece) else "num_extend"
        number = _YELP_NUMBER if self.scheme == "yelp" else _NUMBER
        return "_num_" if number.fullmatch(piece) else word


def visible(text: str) -> str:
    """Text with its accents composed, and no control characters, colour codes or half emoji."""
    if text.isascii() and text.isprintable():
        return text
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _letters(raw: str, quote: str) -> tuple[str, Sequence[int], Sequence[int]]:
    """The plain, visible spelling of `raw`, and where each of its letters starts and ends."""
    if raw.isascii() and raw.isprintable() and '"' not in raw:
        return raw, range(len(raw)), range(1, len(raw) + 1)
    hidden = {i for match in _INVISIBLE.finditer(raw) for i in range(*match.span())}
    visible_places = [i for i in range(len(raw)) if i not in hidden]
    letters, starts, ends = "", [], []
    for cluster in regex.finditer(r"\X", "".join(raw[i] for i in visible_places)):
        places = visible_places[cluster.start() : cluster.end()]
        parts = [(raw[i], i, i + 1) for i in places]
        if (composed := unicodedata.normalize("NFC", cluster[0])) != cluster[0]:
            parts = [(composed, places[0], places[-1] + 1)]
        for part, start, end in parts:
            letters += (spelt := part.translate(PLAIN).replace('"', quote))
            starts += [start] * len(spelt)
            ends += [end] * len(spelt)
    return letters, starts, ends
