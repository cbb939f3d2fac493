"""From entries to the sentences that are trained on, with their styles settled."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import SAMPLE, rewrite_of
from disentext.datamodules.readers.entries import Entry, labelled
from disentext.datamodules.rows import BETWEEN_LABELS, NO_REWRITE, Notes, Row
from disentext.datamodules.text.sentences import SPLITTERS, language_of, sentence_tokens
from disentext.datamodules.text.tokenizer import Tokenizer, visible
from disentext.errors import DisentextError
from disentext.styles import style_key

MAX_TEXT = 100_000  # characters
ORIGINAL = "original"  # The style of sources, where the targets do not tell it.
_BETWEEN_WORDS = re.compile(r" and | ?[/+&] ?| ")
_DECIMAL = re.compile(r"[+−-]?\d+,[05]")  # Or, as in half a star, it might be two numbered labels.


class _Text(NamedTuple):
    tokens: str
    raw: str


def examples(
    entries: Iterator[Entry],
    tokenizer: Tokenizer,
    config: DataConfig,
    notes: Notes,
    whole_rows: bool = False,
) -> Iterator[Row]:
    """The tokenised sentences of each entry, numbered by the pair and the group that they are in.

    An entry that names no group is a group of its own.
    """
    groups: dict[str, int] = {}
    entries, pairs = _with_styles_settled(entries), itertools.count(1)
    if config.rules > 1:
        first = list(itertools.islice(entries, SAMPLE))
        texts = (text for entry in first for _, text in entry.sides)
        notes.language = config.language or language_of(texts)
        entries = _refusing_several_labels(itertools.chain(first, entries), config)
    if whole_rows or notes.attributes:  # Each label may be of another sentence of the row.
        config = replace(config, split_sentences=False)
    tokenizer = replace(tokenizer, language=notes.language or tokenizer.language)
    for number, (where, split, sides, name) in enumerate(entries, 1):
        group = groups.setdefault(name, number) if name else number if config.rules > 2 else 0
        if len(sides) > 1:
            sides = [(style, text if rewrite_of(text, config) else "") for style, text in sides]
        if any(len(text) > MAX_TEXT for _, text in sides):
            raise DisentextError(f"{where}: the text has over {MAX_TEXT:,} characters; break it up")
        read = [(style, _sentences(text, tokenizer, config)) for style, text in sides]
        usable = [(style, sentences) for style, sentences in read if style and sentences]
        usable.sort(key=lambda side: side[0].casefold())  # The order of columns says nothing.
        if not usable or not all(style for style, _ in read):
            notes.skip("no label" if any(sentences for _, sentences in read) else "no text", where)
            continue
        if len({style for style, _ in usable}) < len({style for style, _ in read}):
            notes.skip(NO_REWRITE, where)
        if len(usable) == 1:
            ((style, sentences),) = usable
            yield from (
                Row(split or "train", style, text, 0, raw, group) for text, raw in sentences
            )
            continue
        styles = [style for style, _ in usable]
        for together in _aligned([sentences for _, sentences in usable]):
            if len({text.tokens for text in together}) == 1:
                notes.skip("the same sentence in each style", where)
                continue
            pair, both = next(pairs), zip(styles, together, strict=True)
            distinct = {(style, tokens): raw for style, (tokens, raw) in both}
            yield from (
                Row(split or "train", *key, pair, raw, group) for key, raw in distinct.items()
            )


def _sentences(text: str, tokenizer: Tokenizer, config: DataConfig) -> list[_Text]:
    if config.reads_as_rewriting:
        read = sentence_tokens(text, tokenizer)
    else:
        parts = SPLITTERS[config.sentence_ends](text) if config.split_sentences else [text]
        read = ((tokenizer.tokenize(part), part) for part in parts)
    sentences = [
        _Text(" ".join(tokens), " ".join(visible(raw).split())) for tokens, raw in read if tokens
    ]
    return sentences if config.split_sentences or not sentences else [_joined(sentences)]


def _aligned(sides: list[list[_Text]]) -> Iterator[tuple[_Text, ...]]:
    """Sentence by sentence if the sides have equally many, and otherwise whole."""
    if len({*map(len, sides)}) > 1:
        sides = [[_joined(sentences)] for sentences in sides]
    return zip(*sides, strict=True)


def _joined(sentences: list[_Text]) -> _Text:
    return _Text(*map(" ".join, zip(*sentences, strict=True)))


def _with_styles_settled(entries: Iterator[Entry]) -> Iterator[Entry]:
    """Entries wait for the end where a style depends on which others there are.

    The label `-` is a style beside `+`, and otherwise no label. The source of a pair has the
    other style if there are two targets.
    """
    waiting, seen, signed = [], dict[object, str](), set[int]()
    for entry in entries:
        styles = [style for style, _ in entry.sides]
        seen |= {style_key(style): style for style in styles if style}
        labels = [
            pair for style in styles for pair in enumerate((style or "").split(BETWEEN_LABELS))
        ]
        signed |= {attribute for attribute, label in labels if label.startswith("+")}
        if None in styles or any(label == "-" for _, label in labels):
            waiting.append(entry)
        else:
            yield entry
    if not signed:
        seen.pop("-", None)

    def dashes_settled(style: str) -> str:
        labels = enumerate(style.split(BETWEEN_LABELS))
        return labelled(
            [label if label != "-" or place in signed else "" for place, label in labels]
        )

    for where, split, sides, group in waiting:
        others = [name for key, name in seen.items() if key != style_key(sides[-1][0] or "")]
        source = others[0] if len(seen) == 2 else ORIGINAL
        settled = [
            (source if style is None else dashes_settled(style), text) for style, text in sides
        ]
        yield Entry(where, split, [*settled], group)


def _refusing_several_labels(entries: Iterator[Entry], config: DataConfig) -> Iterator[Entry]:
    """`joy,surprise` is two labels if either is found alone, and `joy surprise` if both are."""
    places: dict[tuple[int, str], str] = {}
    for entry in entries:
        for attribute_and_label in enumerate((entry.sides[0][0] or "").split(BETWEEN_LABELS)):
            places.setdefault(attribute_and_label, entry.where)
        yield entry
    alone = {(attribute, _bare(label)) for attribute, label in places if label}
    for (attribute, label), where in places.items():
        parts = [(attribute, _bare(part)) for part in re.split("[,;|]", label)]
        known = all if label[:1].isdigit() else any
        listed = len(parts) > 1 and known(part in alone for part in parts)
        words = {(attribute, _bare(word)) for word in _BETWEEN_WORDS.split(label)}
        spaced = config.rules > 2 and len(words) > 1 and words <= alone
        if (listed or spaced) and not _DECIMAL.fullmatch(label):
            raise DisentextError(
                f"{where}: {label!r:.60} is several labels; give each sentence one style, or "
                "leave such rows out"
            )


def _bare(label: str) -> str:
    return label.strip(" []'\"").casefold()
