"""Users' lines as a model reads them, and with its rewrites put back in."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from disentext.datamodules.text.edits import edited
from disentext.datamodules.text.lines import PAUSE
from disentext.datamodules.text.sentences import Sentence, read_sentences
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS
from disentext.errors import DisentextError
from disentext.inference.rewriter import MAX_SENTENCE

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Blueprint

log = logging.getLogger(__name__)

CHUNK = 2048  # Lines in memory at once.


class TokenizedLine:
    """`sources` are the sentences to rewrite. There is none in "12345" or "---"."""

    def __init__(self, text: str, blueprint: Blueprint) -> None:
        self.text, self.unread = text, list[str]()
        self.sources = [" ".join(text.split())] if any(map(str.isalpha, text)) else []

    def rewritten(self, outputs: Iterator[str]) -> str:
        return next(outputs) if self.sources else self.text.strip()


class RawLine:
    """A model can say nothing about a sentence of which it knows no word, so that one is left."""

    def __init__(self, text: str, blueprint: Blueprint) -> None:
        self.text, self.tokenizer, self.known = text, blueprint.tokenizer, blueprint.vocabulary
        self.sentences, self.unread = [], []
        for sentence in read_sentences(text, self.tokenizer):
            words = (t for t in self._seen(sentence) if t in self.known and t not in NUMBER_TOKENS)
            if any(map(str.isalpha, "".join(sentence.tokens if blueprint.pretrained else words))):
                self.sentences.append(sentence)
            elif any(map(str.isalpha, "".join(sentence.tokens))):
                self.unread.append(" ".join(sentence.tokens))
        self.sources = [" ".join(self._seen(sentence)) for sentence in self.sentences]

    def rewritten(self, outputs: Iterator[str]) -> str:
        parts, end = [], 0
        for sentence, source, output in zip(self.sentences, self.sources, outputs, strict=False):
            if output != source:
                new = edited(self._as_spelt(sentence), output.split(), self.tokenizer)
                parts += [self.text[end : sentence.spans[0].start], new]
                end = sentence.spans[-1].end
        return "".join([*parts, self.text[end:]])

    def _seen(self, sentence: Sentence) -> list[str]:
        """A model that keeps case may know `soup` and not `SOUP`."""
        tokens = sentence.tokens
        return list(map(self.known.known_spelling, tokens)) if self.tokenizer.keeps_case else tokens

    def _as_spelt(self, sentence: Sentence) -> Sentence:
        """By writing `soup` that model changes `SOUP`, but not `Soup`, which may be a name."""
        seen = zip(sentence.spans, self._seen(sentence), strict=True)
        spans = [
            span._replace(token=token) if span.token.istitle() else span for span, token in seen
        ]
        return sentence._replace(spans=spans)


Line = RawLine | TokenizedLine


def read_chunks(
    text: str | Iterable[str], blueprint: Blueprint, tokenized: bool
) -> Iterator[list[Line]]:
    """The lines before a bad one are still given. Ends by saying what the model cannot read."""
    remarks, chunk, number = _Remarks(blueprint), [], 0
    try:
        for given in [text] if isinstance(text, str) else text:
            if given is not PAUSE:
                number += 1
                if not isinstance(given, str):
                    raise DisentextError(f"line {number} is {given!r:.40}, which is not text")
                line: Line = (TokenizedLine if tokenized else RawLine)(given, blueprint)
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
    if not blueprint.pretrained:  # Such a model is not bound to its corpus's words and lengths.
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
