"""Raw text to a corpus's tokens, and tokens back to natural text."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

import regex

from disentext.datamodules.text.lines import visible
from disentext.errors import unknown

SCHEMES = ("general", "yelp", "amazon")

_PLAIN = str.maketrans({"‘": "'", "’": "'", "ʼ": "'", "“": '"', "”": '"', "„": '"', "…": "..."})
# Scripts written without spaces are read a character, with its marks, at a time.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[\w--[{_UNSPACED}\p{{Variation_Selector}}]]"
_ABBREVIATION = r"(?:[a-z]\.){2,9}|(?:mrs?|ms|dr|prof|st|jr|sr|vs)\."
_CLITIC = regex.compile(r"n't|'(?:s|m|d|ll|re|ve)", regex.I)
_ELISION = regex.compile(r"(?:[cdjlmnst]|qu)'", regex.I)  # French and Italian: l'eau.
_TOKEN = regex.compile(
    rf"""(?:https?://|www\.)[!-~]*[\w/] | <unk>
    | ^(?:{_CLITIC.pattern}|{_ELISION.pattern}|'em|'n|w/)$
    | (?:{_ABBREVIATION})(?!\w)
    | {_LETTER}+ (?: (?:[-'/*@]|(?<=\d)[.,:](?=\d)|\.(?=(?:com|org|net)\b)) {_LETTER}+ )* \+*
    | \.{{2,}} | -{{2,}} | \*+ | `` | '' | \X""",
    regex.VERBOSE | regex.I | regex.V1,
)
_PARTS = regex.compile(
    rf"({_ELISION.pattern}(?=[aeiouhyàâéèêîô]))?(.*?\w)({_CLITIC.pattern}){{0,9}}", regex.I
)
_FUSED = ("cannot", "gonna", "wanna", "gotta", "gimme", "lemme")  # Cut after three letters.
_NUMBER = regex.compile(r"\d+(?:[.,]\d+)*")
_YELP_NUMBER = regex.compile(r"\d+(?:\.\d+)?")
_NUMBER_TOKENS = ("_num_", "num_num", "num_extend")
_AMAZON_TOKEN = regex.compile(r"[.,!?:$%]|(?:\d[.,](?=\d)|[^.,!?:$%'\"()\[\]/*&#=~-])+")
_AMAZON_CLITICS = ("t", "s", "m", "d", "ll", "re", "ve")
# Yelp's own lines are lower case and end in a spaced mark. They have tokens such as `food-` and
# `p.m`, which stay whole unless they show that the line is raw after all.
_YELP_LINE = regex.compile(r"[^\p{Lu}\P{ASCII}]* [.!?]+\s*")
_STILL_RAW = regex.compile(rf"[!?;$%&()\"]|[,:](?!\d)|\.\.|.(?:{_CLITIC.pattern})\b")

_SENTENCE_END = regex.compile(
    r"""[.!?…।؟](?:\ ?[.!?…]){0,99}+["'”’)\]»]*+(?=\s)|[。！？]++[”’」』）]*+"""
)
_NO_END = regex.compile(rf"(?<!\w)(?:(?i:{_ABBREVIATION})|[A-HJ-Z]\.)$|(?:\.\.|…)$")
_OPENING = ("(", "[", "{", "``", "¿", "¡", "«")
_CLOSING = regex.compile(rf"[.,!?;:%)\]}}»।،؟]+|''|{_CLITIC.pattern}", regex.I)
_WIDE = regex.compile(rf"[{_UNSPACED}\u3000-\u303f\uff00-\uff65]")
_WORD = regex.compile(r"\w")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ENGLISH = frozenset(("the", "was", "am", "and", "is", "it", "this", "you", "'m", "'ve", "n't"))


@dataclass(frozen=True)
class Tokenizer:
    """How one corpus was tokenised. Every scheme is lower case, with a token for numbers.

    `yelp` is the Penn Treebank's (`was n't`, `gon na`, two kinds of quote) with `_num_`. `amazon`
    drops apostrophes, hyphens and brackets, and has `num_num` and `num_extend` (as in `16gb`).
    `general` is like `yelp` but keeps quotes and `gonna` as they are, and suits any script.
    """

    scheme: str = "general"

    def __post_init__(self) -> None:
        if self.scheme not in SCHEMES:
            raise unknown("tokenizer", self.scheme, SCHEMES)

    def tokenize(self, raw: str) -> list[str]:
        """The tokens of `raw`. Text that is already tokenised comes through unchanged."""
        return [self._token(piece) for piece in self._pieces(raw)]

    def detokenize(self, tokens: Iterable[str], source: str = "") -> str:
        """Natural text, in which what is unchanged from the raw `source` is written as it was.

        A number that has moved takes one of the source's that is left over, or else `#`.
        """
        tokens, pieces = list(tokens), self._pieces(source)
        theirs = [self._token(piece) for piece in pieces]
        blocks = SequenceMatcher(None, theirs, tokens, autojunk=False).get_matching_blocks()
        origin = {j + k: i + k for i, j, size in blocks for k in range(size)}
        spare = [
            i for i, t in enumerate(theirs) if t in _NUMBER_TOKENS and i not in origin.values()
        ]
        between = _between(pieces, visible(source).translate(_PLAIN))
        joints = {
            j: between[i] for j, i in origin.items() if origin.get(j - 1) == i - 1 and i in between
        }
        capitals = self._capitals(pieces, source.isupper()) | {day.lower(): day for day in _DAYS}
        # In Italian or Polish, `i` is an ordinary word.
        if self.scheme != "general" or not _ENGLISH.isdisjoint(tokens):
            capitals["i"] = "I"
        words, opens = [], True
        for j, token in enumerate(tokens):
            word = capitals.get(token, token)
            if token in _NUMBER_TOKENS:
                if j not in origin and (left := [i for i in spare if theirs[i] == token]):
                    spare.remove(origin.setdefault(j, left[0]))
                word = pieces[origin[j]] if j in origin else ""
                word = word if word not in ("", token) else "#"
            elif not source.isupper() and (
                joints.get(j) == "" or (j in origin and pieces[origin[j]].isupper() and token[1:])
            ):
                word = pieces[origin[j]]  # As in menu.pdf or AT&T.
            elif opens and word == token:
                word = word[:1].title() + word[1:]
            words.append(word)
            opens = _opens_next(token, opens)
        return self._join(words, joints)

    def sentences(self, line: str) -> list[str]:
        """The sentences of a raw line. Nothing but the space between them is lost."""
        found, start = [], 0
        for end in _SENTENCE_END.finditer(line):
            if not _NO_END.search(line, max(start, end.end() - 20), end.end()):
                found.append(line[start : end.end()].strip())
                start = end.end()
        rest = line[start:].strip()
        if found and not _WORD.search(rest):  # A smiley belongs to the sentence before it.
            return [*found[:-1], found[-1] + line[start:].rstrip()]
        return [*found, rest] if rest else found

    def _pieces(self, raw: str) -> list[str]:
        """The tokens as the text spells them: with their capitals and their digits."""
        raw = visible(raw).translate(_PLAIN)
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
            return [p for w in pieces for p in ((w[:3], w[3:]) if w.lower() in _FUSED else (w,))]
        return pieces

    def _token(self, piece: str) -> str:
        if piece.isalpha():
            return piece.lower()
        if self.scheme == "amazon" and _NUMBER.search(piece):
            return "num_num" if _NUMBER.fullmatch(piece) else "num_extend"
        number = _YELP_NUMBER if self.scheme == "yelp" else _NUMBER
        return "_num_" if number.fullmatch(piece) else piece.lower()

    def _capitals(self, pieces: list[str], shouted: bool) -> dict[str, str]:
        """The source's words that have capitals of their own, by their token."""
        capitals: dict[str, str] = {}
        lower_case, opens = set(pieces), True
        for piece, following in zip(pieces, [*pieces[1:], ""], strict=False):
            token = self._token(piece)
            if token not in lower_case and not shouted:
                # A sentence's first word counts if it is like `BBQ` or begins `Las Vegas`.
                begins_name = following[:1].isupper() and following != "I" and token not in _ENGLISH
                if not opens or piece[1:] != token[1:] or piece == "I" or begins_name:
                    capitals.setdefault(token, piece)
            opens = _opens_next(token, opens)
        return capitals

    def _join(self, words: list[str], joints: dict[int, str]) -> str:
        """`joints` gives what stood before some of the words in the source."""
        text: list[str] = []
        open_quotes: set[str] = set()
        previous, after_opening = "", True
        for index, word in enumerate(words):
            opening = word in _OPENING or bool(_ELISION.fullmatch(word))
            closing = bool(_CLOSING.fullmatch(word))
            if previous in ("$", "£"):
                closing |= word[:1].isdigit() or word in ("#", previous)
            if word in ('"', "'"):
                # A lone apostrophe ends a word, as in `kids'` and `chillin'`.
                lone = word == "'" and word not in words[index + 1 :]
                closing = word in open_quotes or lone
                opening = not closing
                open_quotes = open_quotes | {word} if opening else open_quotes - {word}
            elif self.scheme == "amazon" and word.lower() in _AMAZON_CLITICS and previous.isalpha():
                joints = {index: "'"} | joints
            elif self.scheme == "yelp" and len(previous) == 3:
                closing |= (previous + word).lower() in _FUSED
            if index in joints:
                text.append(joints[index])
            elif not (after_opening or closing or _WIDE.match(previous) or _WIDE.match(word)):
                text.append(" ")
            text.append('"' if word in ("``", "''") else word)
            previous, after_opening = word, opening
        return "".join(text)


def _between(pieces: list[str], raw: str) -> dict[int, str]:
    """What stands before each piece, unless it is a plain space, which tokenised text has too."""
    found, end = {}, 0
    for index, piece in enumerate(pieces):
        spelt = '"' if piece in ("``", "''") and piece not in raw else piece
        if (start := raw.find(spelt, end)) < 0:
            break
        if not (gap := raw[end:start]).isspace() or _WIDE.match(piece) or _WIDE.match(raw, end - 1):
            found[index] = gap
        end = start + len(spelt)
    return found


def _opens_next(token: str, opens: bool) -> bool:
    """Whether the word after `token` is a sentence's first, given whether `token` could be."""
    return token in (".", "!", "?") or (opens and not _WORD.search(token))
