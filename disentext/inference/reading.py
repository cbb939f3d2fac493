"""Users' lines as a model reads them, and with its rewrites put back in."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.lines import PAUSE
from disentext.datamodules.text.sentences import read_sentences
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS
from disentext.errors import DisentextError
from disentext.inference.raw import RawSentence
from disentext.inference.rewriter import MAX_SENTENCE

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Blueprint

log = logging.getLogger(__name__)

CHUNK = 2048  # Lines in memory at once.


class TokenizedLine:
    """`sources` are the sentences to rewrite. There is none in "12345" or "---"."""

    def __init__(self, text: str) -> None:
        self.text, self.unread = text, list[str]()
        self.sentences: list[RawSentence] = []
        self.sources = [" ".join(text.split())] if any(map(str.isalpha, text)) else []

    def rewritten(self, outputs: Sequence[str]) -> str:
        return outputs[0] if outputs else self.text.strip()


class RawLine:
    """A model can say nothing about a sentence of which it knows no word, so that one is left."""

    def __init__(self, text: str, blueprint: Blueprint, facts: Facts) -> None:
        self.text, self.sentences, self.unread = text, [], []
        for found in read_sentences(text, blueprint.tokenizer):
            sentence = RawSentence(found, blueprint, facts)
            words = [
                t for t in sentence.tokens if t not in NUMBER_TOKENS and any(map(str.isalpha, t))
            ]
            if any(facts.reads_any_word or word in blueprint.vocabulary for word in words):
                self.sentences.append(sentence)
            elif words:
                self.unread.append(" ".join(found.tokens))
        self.sources = [sentence.source for sentence in self.sentences]

    def rewritten(self, outputs: Sequence[str]) -> str:
        """With these texts in the places of its sentences."""
        parts, end = [], 0
        for sentence, new in zip(self.sentences, outputs, strict=True):
            parts += [self.text[end : sentence.start], new]
            end = sentence.end
        return "".join([*parts, self.text[end:]])


Line = RawLine | TokenizedLine


def require_text(number: int, line: object) -> str:
    if not isinstance(line, str):
        raise DisentextError(f"line {number} is {line!r:.40}, which is not text")
    return line


def read_chunks(
    text: str | Iterable[str], blueprint: Blueprint, facts: Facts, tokenized: bool
) -> Iterator[list[Line]]:
    """The lines before a bad one are still given. Ends by saying what the model cannot read."""
    remarks, chunk, number = _Remarks(blueprint), [], 0
    try:
        for given in [text] if isinstance(text, str) else text:
            if given is not PAUSE:
                number += 1
                require_text(number, given)
                line = TokenizedLine(given) if tokenized else RawLine(given, blueprint, facts)
                remarks.see(number, line)
                chunk.append(line)
            if chunk and (given is PAUSE or len(chunk) == CHUNK):
                yield chunk
                chunk = []
    except DisentextError:
        yield chunk
        raise
    if chunk:
        yield chunk
    if not facts.reads_any_word:  # Such a model is not bound to its corpus's lengths either.
        remarks.tell()


class _Remarks:
    """Counts unknown words and overlong sentences, in bounded memory."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.known, self.longest = blueprint.vocabulary, blueprint.longest
        self.examples: Counter[str] = Counter()
        self.unknown = self.long = self.first_long = 0

    def see(self, number: int, line: Line) -> None:
        for tokens in map(str.split, line.sources + line.unread):
            if len(tokens) > MAX_SENTENCE:
                raise DisentextError(
                    f"line {number} has a sentence of {len(tokens):,} tokens, and the limit is "
                    f"{MAX_SENTENCE:,}; break it up"
                )
            if len(tokens) > self.longest:
                self.long, self.first_long = self.long + 1, self.first_long or number
            for word in tokens:
                if word not in self.known:
                    self.unknown += 1
                    if word in self.examples or len(self.examples) < 1000:
                        self.examples[word] += 1

    def tell(self) -> None:
        if self.unknown:
            words = ", ".join(f"{word:.30}" for word, _ in self.examples.most_common(10))
            log.warning("Words that the model does not know (%d): %s", self.unknown, words)
        if self.long:
            log.warning(
                "Sentences longer than the %d tokens that the model was trained on (%d, first on "
                "line %d) may lose words",
                *(self.longest, self.long, self.first_long),
            )
