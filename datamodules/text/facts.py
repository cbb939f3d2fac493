"""What a rewrite may not lose, move, change or invent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from unicodedata import normalize

import numpy as np
import regex

from disentext.backbone.salience import salience
from disentext.datamodules.text import lexicon
from disentext.datamodules.text.markup import PLACEHOLDER
from disentext.datamodules.text.sentences import ADDRESS, SURE, likely_language
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS, PLAIN, UNSPACED
from disentext.datamodules.text.vocabulary import Vocabulary

_ALNUM = rf"[\w--[{UNSPACED}]]"
_UNITS = (
    r"[ap]\.?m|[kmgt]b|[ckm]?m|[km]?g|m?l|lbs?|oz|ft|mph|(?:m|b|tr)illion|percent|inch(?:es)?"
    r"|(?:sec|second|min|minute|hr|hour|day|night|week|month|year|mile|degree)s?"
    r"|(?:dollar|euro|pound|cent)s?"
)
_EMOJI = r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|.\ufe0f)\X"
_LITERAL = regex.compile(
    rf"""(?P<address>{ADDRESS.pattern})
    | (?P<placeholder> {PLACEHOLDER} )
    | (?P<smileys> (?: (?<!\S) (?:>?[:;=][-'’]?[()DPO/|*]+|</?3|[-^>O;T]_+[-^<O;T]|\^\^)
        | [:;]-?[()]+ ) (?![^\s.,!?]) )
    | (?P<numbers>
        (?P<amount> (?:(?<!\S)[-−]|[<>≤≥~±]\ ?)? (?:\p{{Sc}}\ ?|\#)?
            (?<!{_ALNUM}) [{_ALNUM}--\d]*+ \d{_ALNUM}*+
            (?:[.,:/-]\d{_ALNUM}*+)* (?:\ ?(?:%|°[CF]?|\p{{Sc}}(?!\ ?\d)))?
            | (?<!\w)\#(?!\w) | \p{{No}} )
        (?: (?:\ \p{{L}}+)??[\ -](?P<unit>{_UNITS})\b )? )  # As in "3 damn weeks".
    | (?P<emoji> {_EMOJI} )""",
    regex.VERBOSE | regex.I | regex.V1,
)
# Digits and signs in the place of letters get an insult past a filter. It is no fact.
_INSULTS = (
    "ass asshole bastard bitch bullshit crap damn dick dumb fool fuck idiot jerk loser moron "
)
_INSULTS += "cunt noob piss retard shit shitty slut stupid suck trash whore"
_MASKS = {
    "a": "[a4@]",
    "e": "[e3]",
    "i": "[i1!]",
    "o": "[o0]",
    "s": "[s5$]",
    "t": "[t7]",
    "u": "[u40]",
}
MASKED_INSULT = regex.compile(
    rf"(?i)(?:{'|'.join(_INSULTS.translate(str.maketrans(_MASKS)).split())})(?<=\pL.*)(?:\pL?(?:s|ed|er|ing|y|head|[a4]ss))?"
)
_ONLY_WORDS = regex.compile(r"""[A-Za-z ,!?'"()-]*+[.!?]*""")  # Most text. It has no literal.
# "One" is mostly no number.
NUMBER_WORDS = frozenset(
    [
        "two",
        "three",
        "four",
        "five",
        "six",
        "seven",
        "eight",
        "nine",
        "ten",
        "eleven",
        "twelve",
        "thirteen",
        "fourteen",
        "fifteen",
        "sixteen",
        "seventeen",
        "eighteen",
        "nineteen",
        "twenty",
        "thirty",
        "forty",
        "fifty",
        "sixty",
        "seventy",
        "eighty",
        "ninety",
        "hundred",
        "thousand",
        "million",
        "dozen",
        "twice",
    ]
)
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:['’-]\p{Lu}[\p{L}\p{M}]*+)*+")
_OPENS = regex.compile(r"(?r)(?:^|[.!?:…\"“‘(—])\W*$")
_SPOKEN = regex.compile(r"(?<=\b(?:sa(?:ys?|id|ith|ying)|answered|asked)\b[^.!?,]*, )\w+,? ")
# A kind of fact is the style if one style has it this many times as often, in this share of its
# sentences.
KIND_RATIO, KIND_SHARE = 10, 0.05


def style_marks(words: Sequence[str], counts: np.ndarray, sentences: np.ndarray) -> frozenset[str]:
    """The words that a corpus shows to be its styles, and such kinds of fact, as in `<emoji>`."""
    kinds = {
        "<numbers>": np.isin(words, NUMBER_TOKENS),
        "<emoji>": np.array([bool(regex.match(_EMOJI, word)) for word in words]),
        "<smileys>": np.isin(words, ")") - 1 * np.isin(words, "("),  # Brackets without a partner.
    }
    marks = {word.lower() for word in lexicon.style_words(words, counts)}
    for kind, members in kinds.items():
        uses = np.stack([abs(counts @ members), counts @ (members == 0)], 1)
        if any((salience(uses, 1)[:, 0] >= KIND_RATIO) & (uses[:, 0] >= KIND_SHARE * sentences)):
            marks.add(kind)
    return frozenset(marks)


class _EveryWord(Vocabulary):
    """For a language of which no words are listed, so that none is a name for being unknown."""

    def __contains__(self, word: object) -> bool:
        return True


@dataclass(frozen=True)
class Facts:
    """Numbers with their units, names, placeholders, addresses, emoji, and the user's own terms."""

    known: Vocabulary
    marks: frozenset[str] = frozenset()  # From `style_marks`.
    language: str = "en"  # With "", each text tells its own, and `known` is English.
    reads_any_word: bool = False  # Whether the model makes sense of words beyond `known`.
    terms: Sequence[str] = ()

    def places(self, sentence: str, names: bool = True) -> list[tuple[int, int]]:
        """The start and end of each fact in a sentence, with or without its `names`."""
        places = [match.span() for match in self._names(sentence)] if names else []
        for match in self._literals(sentence):
            parts = match.lastgroup == "numbers" and [*match.spans("amount"), *match.spans("unit")]
            places += parts or [match.span()]
        return places

    def faces(self, text: str) -> list[tuple[int, int]]:
        """The start and end of each emoji and smiley that is a fact."""
        return [m.span() for m in self._literals(text) if m.lastgroup in ("emoji", "smileys")]

    def survive(self, source: str, rewrite: str) -> bool:
        """Whether the rewrite has just the source's facts, in their order, and its language."""
        if not self.language and (language := likely_language(source)) != "en":
            return replace(self, language=language, known=_EveryWord([])).survive(source, rewrite)
        both = source, rewrite
        before, after = ([_spelling(match) for match in self._literals(text)] for text in both)
        old, new = ([word.casefold() for word in _WORD.findall(text)] for text in both)
        remaining, counts = (
            iter(new),
            ([w for w in side if w in NUMBER_WORDS] for side in (old, new)),
        )
        # An unknown first word may be no name, but it is one if another takes its place.
        swapped = old and new and old[0] not in new and new[0] not in old
        renamed = swapped and not any(map(self._knows, (old[0], new[0])))
        return (
            before == after
            and next(counts) == next(counts)
            and not (renamed and source[:1].isupper() and self.language != "de")
            and all(name[0].casefold() in remaining for name in self._names(source))
            and all(name[0].casefold() in old for name in self._names(rewrite))
            and not (2 * len({*old} & {*new}) < len({*old}) and _is_translated(source, rewrite))
        )

    @cached_property
    def _terms(self) -> regex.Pattern:
        pattern = rf"(?P<term>(?<!{_ALNUM})\L<terms>(?!{_ALNUM}))"
        plain = [term.translate(PLAIN) for term in self.terms]
        spelt = [*self.terms, *plain, *(term.replace("'", "’") for term in plain)]
        terms = {normalize(form, term) for term in spelt for form in ("NFC", "NFD")}
        return regex.compile(pattern, regex.I | regex.V1, terms=sorted(terms))

    def _knows(self, word: str) -> bool:
        return self.known.known_spelling(word) in self.known

    def _literals(self, text: str) -> list[regex.Match]:
        literals = [
            match
            for match in _all_literals(text)
            if f"<{match.lastgroup}>" not in self.marks
            and not (match["numbers"] and match[0].lower() in self.marks)  # Such as gr8.
        ]
        terms = self._terms.finditer(text) if self.terms else ()
        return sorted([*literals, *terms], key=lambda match: match.start())

    def _names(self, text: str) -> Iterator[regex.Match]:
        """By their capitals, which say less at the start, in shouting, in a title and in German."""
        masked = text
        for match in _all_literals(text):
            masked = masked[: match.start()].ljust(match.end(), "0") + masked[match.end() :]
        words = list(_WORD.finditer(masked))
        capitalised = [word for word in words if word[0] != word[0].lower() and len(word[0]) > 1]
        habit = self.language == "de" or 2 < len(capitalised) > 0.7 * len(words)
        for word in capitalised:
            spelt, first = word[0], _OPENS.search(text, 0, word.start())
            if first and word.end() == len(text) and len(words) > 3 and spelt.istitle():
                first = None  # A signature.
            # Old texts begin what is said with a capital, as in "saying, Thou art".
            first = first or (self.reads_any_word and _SPOKEN.match(text, word.start()))
            if spelt.lower() in self.marks and (first or habit or spelt.isupper()):
                continue
            unknown = not self._knows(spelt)
            if not (spelt.isupper() or spelt[1:].islower()):  # iPhone, O'Brien
                yield word
            elif first or habit:
                in_title = not (first or spelt.isupper() or self.language == "de")
                if unknown and (in_title or not self.reads_any_word):
                    yield word
            elif unknown or not spelt.isupper():
                yield word


@lru_cache(8)  # A sentence and its rewrite are each searched several times.
def _all_literals(text: str) -> list[regex.Match]:
    literals = () if _ONLY_WORDS.fullmatch(text) else _LITERAL.finditer(text)
    return [one for one in literals if one[0].isupper() or not MASKED_INSULT.fullmatch(one[0])]


def _spelling(literal: regex.Match) -> str:
    if literal.lastgroup == "numbers":
        return regex.sub(r" |\.(?=m)", "", f"{literal['amount']}{literal['unit'] or ''}".casefold())
    if literal.lastgroup == "term":
        return normalize("NFC", literal[0].translate(PLAIN).casefold())
    return literal[0]


def _is_translated(source: str, rewrite: str) -> bool:
    import py3langid

    first, second = (py3langid.classify(text)[0] for text in (source, rewrite))
    if first == second:
        return False
    old, new = (dict(py3langid.rank(text)) for text in (source, rewrite))
    return min(old[first] - old[second], new[second] - new[first]) > SURE
