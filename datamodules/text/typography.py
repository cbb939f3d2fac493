"""The spacing and capitals that tokens get where no source text says how they were written."""

from collections.abc import Sequence

import regex

from disentext.datamodules.text.tokenizer import CLITIC, ELISION, FUSED, UNSPACED

_AMAZON_CLITICS = ("t", "s", "m", "d", "ll", "re", "ve")
_OPENING = ("(", "[", "{", "``", "¿", "¡", "«")
_CLOSING = regex.compile(rf"[.,!?;:%)\]}}»।،؟]+|''|{CLITIC.pattern}", regex.I)
_WIDE = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uff65]")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ENGLISH = frozenset(("the", "was", "am", "and", "is", "it", "this", "you", "'m", "'ve", "n't"))


def joints(words: Sequence[str], scheme: str) -> list[str]:
    """What stands before each word: a space, nothing, or the apostrophe that Amazon drops."""
    found: list[str] = []
    open_quotes: set[str] = set()
    previous, after_opening = "", True
    for index, word in enumerate(words):
        opening = word in _OPENING or bool(ELISION.fullmatch(word))
        closing = bool(_CLOSING.fullmatch(word))
        if previous in ("$", "£"):
            closing |= word[:1].isdigit() or word in ("#", previous)
        if word in ('"', "'"):
            # A lone apostrophe ends a word, as in `kids'` and `chillin'`.
            lone = word == "'" and word not in words[index + 1 :]
            closing = word in open_quotes or lone
            opening = not closing
            open_quotes = open_quotes | {word} if opening else open_quotes - {word}
        elif scheme == "yelp" and len(previous) == 3:
            closing |= (previous + word).lower() in FUSED
        if scheme == "amazon" and word.lower() in _AMAZON_CLITICS and previous.isalpha():
            found.append("'")
        else:
            glued = after_opening or closing or _WIDE.match(previous) or _WIDE.match(word)
            found.append("" if glued else " ")
        previous, after_opening = word, opening
    return found


def first_words(tokens: Sequence[str]) -> list[bool]:
    """Whether each token stands where a sentence begins, with no word before it."""
    found, opens = [], True
    for token in tokens:
        found.append(opens)
        opens = token in (".", "!", "?") or (opens and not regex.search(r"\w", token))
    return found


def usual_capitals(tokens: Sequence[str], scheme: str) -> dict[str, str]:
    """In Italian or Polish, `i` is an ordinary word."""
    english = scheme != "general" or not _ENGLISH.isdisjoint(tokens)
    return {day.lower(): day for day in _DAYS} | ({"i": "I"} if english else {})


def own_capitals(tokens: Sequence[str], spelt: Sequence[str]) -> dict[str, str]:
    """The words of a sentence that have capitals wherever they stand, by their token."""
    found: dict[str, str] = {}
    lower_case, following = set(spelt), [*spelt[1:], ""]
    for token, word, after, first in zip(
        tokens, spelt, following, first_words(tokens), strict=False
    ):
        # A sentence's first word counts if it is like `BBQ` or begins `Las Vegas`.
        begins_name = after[:1].isupper() and after != "I" and token not in _ENGLISH
        own = not first or word[1:] != token[1:] or word == "I" or begins_name
        if own and token not in lower_case and word.lower() == token:
            found.setdefault(token, word)
    return found
