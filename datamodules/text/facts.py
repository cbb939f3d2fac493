"""What a rewrite may not lose, move, change or invent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex

from disentext.backbone.salience import salience
from disentext.datamodules.text import lexicon
from disentext.datamodules.text.sentences import ADDRESS
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS, UNSPACED
from disentext.datamodules.text.vocabulary import Vocabulary

_ALNUM = rf"[\w--[{UNSPACED}]]"
_UNITS = (
    r"[ap]\.?m|[kmgt]b|[ckm]?m|[km]?g|m?l|lbs?|oz|ft|mph|(?:m|b|tr)illion|percent"
    r"|(?:sec|second|min|minute|hr|hour|day|night|week|month|year|mile|dollar|euro|pound|cent)s?"
)
_EMOJI = r"(?=[\p{Emoji_Presentation}\p{Regional_Indicator}]|.\ufe0f)\X"
_LITERAL = regex.compile(
    rf"""(?P<address>{ADDRESS.pattern})
    | (?P<placeholder> \$?\{{\{{?[^{{}}]{{0,40}}\}}\}}? | (?<!\d)%(?:\(\w+\)|\d\$)?[sdf]\b
        | (?-i:\[[A-Z][A-Z_\ ]+\] | \$[A-Z_]{{2,}}\b) )
    | (?P<smileys> (?<!\S)(?:[:;=][-']?[()DP/|]+|<3|\^_?\^)(?![^\s.,!?]) )
    | (?P<numbers> (?:\p{{Sc}}\ ?|\#)? (?<!{_ALNUM}) [{_ALNUM}--\d]*+ \d{_ALNUM}*+
        (?:[.,:/-]\d{_ALNUM}*+)* (?:\ ?(?:[%°]|\p{{Sc}}(?!\ ?\d))|[\ -](?:{_UNITS})\b)?
        | (?<!\w)\#(?!\w) )
    | (?P<emoji> {_EMOJI} )""",
    regex.VERBOSE | regex.I | regex.V1,
)
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*+(?:['’-]\p{Lu}[\p{L}\p{M}]*+)*+")
_OPENS = regex.compile(r"(?r)(?:^|[.!?:…\"“‘(—])\W*$")
# A kind of fact is the style if one style has it this many times as often, in this share of its
# sentences.
KIND_RATIO, KIND_SHARE = 10, 0.05
SURE = 10  # The log-odds between two languages at which a sentence is surely in one.


def style_marks(words: Sequence[str], counts: np.ndarray, sentences: np.ndarray) -> frozenset[str]:
    """The words that a corpus shows to be its styles, and such kinds of fact, as in `<emoji>`."""
    kinds = {
        "<numbers>": np.isin(words, NUMBER_TOKENS),
        "<emoji>": np.array([bool(regex.match(_EMOJI, word)) for word in words]),
        "<smileys>": np.isin(words, ")"),
    }
    marks = {word.lower() for word in lexicon.style_words(words, counts)}
    for kind, own in kinds.items():
        uses = np.stack([counts[:, own].sum(1), counts[:, ~own].sum(1)], 1)
        if any((salience(uses, 1)[:, 0] >= KIND_RATIO) & (uses[:, 0] >= KIND_SHARE * sentences)):
            marks.add(kind)
    return frozenset(marks)


@dataclass(frozen=True)
class Facts:
    """Numbers with their units, names, placeholders, addresses, emoji, and the user's own terms."""

    known: Vocabulary
    marks: frozenset[str] = frozenset()  # From `style_marks`.
    language: str = "en"
    reads_any_word: bool = False  # Whether the model makes sense of words beyond `known`.
    terms: Sequence[str] = ()

    def places(self, sentence: str, names: bool = True) -> list[tuple[int, int]]:
        found = [*self._literals(sentence), *(self._names(sentence) if names else ())]
        return [match.span() for match in found]

    def without_faces(self, text: str) -> str:
        """Without the emoji and smileys that are facts. A writer would change their mood."""
        for found in reversed(self._literals(text)):
            if found.lastgroup in ("emoji", "smileys"):
                text = text[: found.start()].rstrip() + text[found.end() :]
        return text.strip()

    def survive(self, source: str, rewrite: str) -> bool:
        """Whether the rewrite has just the source's facts, in their order, and its language."""
        both = source, rewrite
        before, after = ([_spelling(found) for found in self._literals(text)] for text in both)
        old, new = ([word.casefold() for word in _WORD.findall(text)] for text in both)
        remaining = iter(new)
        return (
            before == after
            and all(name[0].casefold() in remaining for name in self._names(source))
            and all(name[0].casefold() in old for name in self._names(rewrite))
            and not (2 * len({*old} & {*new}) < len({*old}) and _is_translated(source, rewrite))
        )

    @cached_property
    def _terms(self) -> regex.Pattern:
        pattern = (
            rf"(?P<term>(?<!{_ALNUM})\L<terms>(?!{_ALNUM}))" if self.terms else r"\L<terms>(?!)"
        )
        return regex.compile(pattern, regex.I | regex.V1, terms=list(self.terms))

    def _literals(self, text: str) -> list[regex.Match]:
        found = [
            match
            for match in _LITERAL.finditer(text)
            if f"<{match.lastgroup}>" not in self.marks
            and not (match["numbers"] and match[0].lower() in self.marks)  # Such as gr8.
        ]
        return sorted([*found, *self._terms.finditer(text)], key=lambda match: match.start())

    def _names(self, text: str) -> Iterator[regex.Match]:
        """By their capitals, which say less at the start, in shouting, in a title and in German."""
        words = list(_WORD.finditer(_LITERAL.sub(lambda found: "0" * len(found[0]), text)))
        capitalised = [word for word in words if word[0] != word[0].lower() and len(word[0]) > 1]
        habit = self.language == "de" or 2 < len(capitalised) > 0.7 * len(words)
        for word in capitalised:
            spelt, first = word[0], _OPENS.search(text, 0, word.start())
            if spelt.lower() in self.marks:
                continue
            unknown = self.known.known_spelling(spelt) not in self.known
            if not (spelt.isupper() or spelt[1:].islower()):  # iPhone, O'Brien
                yield word
            elif first or habit:
                yield from [word] * (unknown and not self.reads_any_word)
            elif unknown or not spelt.isupper():
                yield word


def _spelling(found: regex.Match) -> str:
    return found[0].casefold() if found.lastgroup in ("term", "numbers") else found[0]


def _is_translated(source: str, rewrite: str) -> bool:
    import py3langid

    old, new = (dict(py3langid.rank(text)) for text in (source, rewrite))
    first, second = (max(scores, key=scores.__getitem__) for scores in (old, new))
    return min(old[first] - old[second], new[second] - new[first]) > SURE
