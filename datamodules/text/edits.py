"""A model's output, applied to its source as edits. What no edit touches stays as it was.

A *gap* is the raw text between two tokens: spaces, markup, and punctuation that a scheme drops. A
*joint* is what the usual rules of spacing would put there.
"""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

from disentext.datamodules.text.sentences import MARKUP, Located
from disentext.datamodules.text.tokenizer import (
    CLITIC,
    ELISION,
    FUSED,
    NUMBER_TOKENS,
    PLAIN,
    UNSPACED,
    Span,
    Tokenizer,
)

BLANK = "\0"  # It stands for a character that a writer does not see.
_PIECE = regex.compile(rf"[\w--[{UNSPACED}]]+|(?![\s\0])\X", regex.V1)
_LETTER = regex.compile(r"\w")
_INSIDE_A_WORD = regex.compile(r"['’/-]")
_AMAZON_CLITICS = ("t", "s", "m", "d", "ll", "re", "ve")
_OPENING = ("(", "[", "{", "``", "¿", "¡", "«")
_CLOSING = regex.compile(rf"[.,!?;:%)\]}}»।،؟]+|''|{CLITIC.pattern}", regex.I)
_WIDE = regex.compile(rf"[{UNSPACED}\u3000-\u303f\uff00-\uff65]")
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ENGLISH = frozenset(("the", "was", "am", "and", "is", "it", "this", "you", "'m", "'ve", "n't"))


class _Word(NamedTuple):
    """A token of the output, with the place in the source that it belongs to."""

    token: str
    place: int  # The source token that it is, replaces, or is put before.
    kept: bool = False


def edited(source: Located, tokens: Sequence[str], tokenizer: Tokenizer) -> str:
    """The text from the source's first token to its last, changed so that it reads `tokens`."""
    text, spans = source.text, source.spans
    old = [text[start:end] for _, start, end in spans]
    gaps = ["", *(text[before.end : after.start] for before, after in pairwise(spans))]
    words = sorted(_align(source, tokens), key=lambda word: (word.place, word.kept))
    new = _spelt(words, source.tokens, old, tokenizer)
    joints_before = _joints(_plain(source.tokens, old), tokenizer.scheme)
    joints = _joints(_plain([word.token for word in words], new), tokenizer.scheme)

    parts, used = [], 0  # So many gaps have been written.
    for j, (word, joint) in enumerate(zip(words, joints, strict=True)):
        i = word.place
        crossed, used = gaps[used : i + 1], i + 1
        if j and len(crossed) == 1:
            untouched = word.kept and words[j - 1].kept
            alike = joint == joints_before[i] and _edges(*new[j - 1 : j + 1]) == _edges(
                *old[i - 1 : i + 1]
            )
            if untouched or alike:
                parts += [crossed[0], new[j]]
                continue
        if j and word.kept and gaps[i].isspace() and not joints_before[i]:
            joint = gaps[i]  # The source spaced this token against the rule, as in "was .5".
        parts += [_merged(crossed, joint), new[j]]
    return "".join([*parts, _merged(gaps[used:], "")])


def edited_to(text: str, blanked: str, draft: str) -> str:
    """`text`, changed to read as a writer's `draft` does, with the draft's spelling and capitals.

    `blanked` is the text with `BLANK` for what the writer did not see, which stays in its place.
    Where the draft has changed nothing, the text also keeps its own spaces and kinds of quote.
    """
    old, new = (
        [Span(piece[0].translate(PLAIN), *piece.span()) for piece in _PIECE.finditer(side)]
        for side in (blanked, draft)
    )
    gaps = [slice(0, 0), *(slice(before.end, after.start) for before, after in pairwise(old))]
    words = _align(Located(text, old), [piece.token for piece in new])
    parts, used = [text[: old[0].start]], 0  # So many gaps have been written.
    for word, (_, start, end) in zip(words, new, strict=True):
        crossed, used = gaps[used : word.place + 1], word.place + 1
        joint = " " if draft[:start].strip() and draft[start - 1].isspace() else ""
        if len(crossed) == 1 and bool(blanked[crossed[0]].strip(BLANK)) == bool(joint):
            parts.append(text[crossed[0]])
        else:
            parts.append(_merged([text[gap] for gap in crossed], joint))
        if word.kept:
            parts.append(text[old[word.place].start : old[word.place].end])
        else:
            parts.append(draft[start:end].replace("'", "’") if "’" in text else draft[start:end])
    return "".join([*parts, _merged([text[gap] for gap in gaps[used:]], ""), text[old[-1].end :]])


def natural(tokens: Sequence[str], tokenizer: Tokenizer, source: str = "") -> str:
    """Ordinary text for some tokens, with the names and numbers of `source` if there is one."""
    return edited(Located(source, tokenizer.spans(source)), tokens, tokenizer)


def plain(tokens: Sequence[str], tokenizer: Tokenizer) -> str:
    """Ordinary text for a pretrained model, in which the token for numbers becomes one."""
    return natural(["2" if token in NUMBER_TOKENS else token for token in tokens], tokenizer)


def _align(source: Located, tokens: Sequence[str]) -> Iterator[_Word]:
    """A fixed token is kept where it stood, even if the model has dropped or moved it."""
    old = source.tokens
    changes = list(_changes(old, list(tokens)))
    fixed = {
        old[i] for same, places, _ in changes for i in places if i in source.fixed and not same
    }
    for same, places, written in changes:
        yield from (_Word(old[i], i, True) for i in places if same or i in source.fixed)
        free = [i for i in places if i not in source.fixed] if places else [places.start]
        new = [token for token in written if token not in fixed] if free and not same else []
        yield from (_Word(token, free[min(k, len(free) - 1)]) for k, token in enumerate(new))


def _changes(old: list[str], new: list[str]) -> Iterator[tuple[bool, range, list[str]]]:
    """Stretches of `old` and what stands for them in `new`. The ends that match are matched."""
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old_middle, new_middle = old[head : len(old) - tail], new[head : len(new) - tail]
    yield True, range(head), []
    for kind, i, i_end, j, j_end in SequenceMatcher(
        None, old_middle, new_middle, False
    ).get_opcodes():
        yield kind == "equal", range(head + i, head + i_end), new_middle[j:j_end]
    yield True, range(len(old) - tail, len(old)), []


def _common_start(old: list[str], new: list[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _spelt(
    words: list[_Word], tokens: list[str], old: list[str], tokenizer: Tokenizer
) -> list[str]:
    """A number that has moved takes one of the source's that is left over, or else `#`."""
    kept = {word.place for word in words if word.kept}
    spare = [i for i, token in enumerate(tokens) if token in NUMBER_TOKENS and i not in kept]
    curly, new = any("’" in word for word in old), []
    for token, place, is_kept in words:
        if is_kept:
            new.append(old[place])
        elif token in NUMBER_TOKENS:
            left = [i for i in spare if tokens[i] == token]
            new.append(old[spare.pop(spare.index(left[0]))] if left else "#")
        elif token in ("``", "''"):
            new.append('"')
        else:
            new.append(token.replace("'", "’") if curly else token)
    return new if tokenizer.keeps_case else list(_capitalised(words, new, tokens, old, tokenizer))


def _capitalised(
    words: list[_Word], new: list[str], tokens: list[str], old: list[str], tokenizer: Tokenizer
) -> Iterator[str]:
    """New words follow the source's habits. A kept word changes only to begin a sentence, or
    because it no longer does.
    """
    letters = "".join(filter(str.isalpha, "".join(old)))
    shouted, lower_case = letters.isupper() and len(letters) > 3, letters[:1].islower()
    written = [word.token for word in words]
    capitals = _source_capitals(tokens, old)
    capitals |= {} if letters.islower() else _usual_capitals(written, tokenizer.scheme)
    was_first = _first_words(tokens)
    for word, spelt, first in zip(words, new, _first_words(written), strict=True):
        if word.kept and (shouted or first == was_first[word.place] or not spelt.isalpha()):
            yield spelt
        elif shouted:
            yield spelt.upper()
        elif word.token in capitals:
            yield capitals[word.token]
        else:
            spelt = word.token if word.kept else spelt
            yield spelt[:1].title() + spelt[1:] if first and not lower_case else spelt


def _plain(tokens: list[str], spelt: list[str]) -> list[str]:
    """What spacing goes by: the tokens, whose quotes are plain, but with their numbers."""
    return [word if t in NUMBER_TOKENS else t for t, word in zip(tokens, spelt, strict=True)]


def _edges(left: str, right: str) -> tuple[bool, bool]:
    return left[-1:].isalnum(), right[:1].isalnum()


def _merged(gaps: Sequence[str], joint: str) -> str:
    """One gap for several: all that they hold but their spaces, with `joint` after what closes."""
    closing = opening = ""
    for gap in gaps:
        if gap.strip() and not _INSIDE_A_WORD.fullmatch(gap):
            spaces = regex.search(r"(?r)\s+", MARKUP.sub(lambda tag: "x" * len(tag[0]), gap))
            start, end = spaces.span() if spaces else (len(gap), len(gap))
            if start:
                closing, opening = closing + opening + gap[:start], ""
            opening += gap[end:]
    return closing + joint + opening


def _joints(words: Sequence[str], scheme: str) -> list[str]:
    """What stands before each word: a space, nothing, or the apostrophe that Amazon drops."""
    joints: list[str] = []
    open_quotes: set[str] = set()
    previous, after_opening = "", True
    for index, word in enumerate(words):
        opening, closing = _attachment(word)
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
            joints.append("'")
        else:
            joints.append("" if after_opening or closing else " ")
        previous, after_opening = word, opening
    return joints


@lru_cache(2**16)
def _attachment(word: str) -> tuple[bool, bool]:
    """Whether a word takes no space after it, and whether it takes none before it."""
    wide = bool(_WIDE.match(word))
    opening = wide or word in _OPENING or bool(ELISION.fullmatch(word))
    return opening, wide or bool(_CLOSING.fullmatch(word))


def _first_words(tokens: Sequence[str]) -> list[bool]:
    """Whether each token stands where a sentence begins, with no word before it."""
    firsts, opens = [], True
    for token in tokens:
        firsts.append(opens)
        opens = token in (".", "!", "?") or (opens and not _LETTER.search(token))
    return firsts


def _usual_capitals(tokens: Sequence[str], scheme: str) -> dict[str, str]:
    """In Italian or Polish, `i` is an ordinary word."""
    english = scheme != "general" or not _ENGLISH.isdisjoint(tokens)
    return {day.lower(): day for day in _DAYS} | ({"i": "I"} if english else {})


def _source_capitals(tokens: Sequence[str], spelt: Sequence[str]) -> dict[str, str]:
    """The words of a sentence that have capitals wherever they stand, by their token."""
    capitals: dict[str, str] = {}
    lower_case, following = set(spelt), [*spelt[1:], ""]
    for token, word, after, first in zip(
        tokens, spelt, following, _first_words(tokens), strict=False
    ):
        # A sentence's first word counts if it is like `BBQ` or begins `Las Vegas`.
        begins_name = after[:1].isupper() and after != "I" and token not in _ENGLISH
        always_capital = not first or word[1:] != token[1:] or word == "I" or begins_name
        if always_capital and token not in lower_case and word.lower() == token:
            capitals.setdefault(token, word)
    return capitals
