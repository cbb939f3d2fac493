"""The sentences in a user's lines: as a model reads them, and with its rewrites put back in."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple, Self, TypeVar

from disentext.datamodules.text.edits import BLANK, edited, edited_to, plain
from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.lines import PAUSE
from disentext.datamodules.text.markup import Protected, adds_syntax, protect
from disentext.datamodules.text.sentences import (
    BLOCK_TAG,
    MARKUP,
    Located,
    all_tokens,
    read_sentences,
)
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS, Tokenizer
from disentext.errors import DisentextError

log = logging.getLogger(__name__)

T = TypeVar("T")
CHUNK = 2048  # Lines in memory at once.
MAX_SENTENCE = 1000  # Tokens.
PARAGRAPH = 120  # Tokens. A longer one is rewritten in parts, of whole sentences.


class Sentence:
    """A tokenised sentence. Its rewrites are tokenised too, and nothing in them is checked.

    It lies in its line from `start` to `end`, where it reads `text`.
    """

    def __init__(self, text: str, tokenizer: Tokenizer) -> None:
        self.tokenizer, self.tokens = tokenizer, text.split()
        self.text, self.start, self.end = " ".join(self.tokens), 0, len(text)

    @cached_property
    def words(self) -> list[str]:
        """Its tokens but for numbers, punctuation, and the names of stand-ins such as {a}."""
        tokens = (token for before, token in pairwise(["", *self.tokens]) if before != "{")
        return [t for t in tokens if t not in NUMBER_TOKENS and any(map(str.isalpha, t))]

    @cached_property
    def shown(self) -> str:
        """The natural text that a pretrained writer reads."""
        return plain(self.tokens, self.tokenizer)

    def shown_of(self, rewrite: str) -> str:
        """The natural text of what `with_tokens` or `with_draft` gave."""
        return plain(rewrite.split(), self.tokenizer)

    def tokens_of(self, rewrite: str) -> list[str]:
        """The tokens of what `with_tokens` or `with_draft` gave."""
        return rewrite.split()

    def tokens_of_draft(self, draft: str) -> list[str]:
        """The tokens of a natural text, such as `shown`."""
        return all_tokens(draft, self.tokenizer)

    def with_tokens(self, tokens: list[str]) -> str | None:
        """Its rewrite, given a decoder's tokens. None if they break a fact."""
        return " ".join(tokens)

    def with_draft(self, draft: str) -> str | None:
        """Its rewrite, given a writer's draft of `shown`. None if it is empty or breaks a fact."""
        return " ".join(self.tokenizer.tokenize(draft)) or None


class RawSentence(Sentence):
    """A sentence or a paragraph of a user's. A rewrite keeps its facts, markup and spacing."""

    def __init__(self, located: Located, tokenizer: Tokenizer, facts: Facts) -> None:
        super().__init__("", tokenizer)
        self.located, self.facts = located, facts
        self.start, self.end = located.spans[0].start, located.spans[-1].end
        self.text, self.tokens = located.text[self.start : self.end], self._known(located.tokens)

    @cached_property
    def shown(self) -> str:
        """Without markup and emoji."""
        return _visible(self._without_faces)

    def shown_of(self, rewrite: str) -> str:
        return without_markup(rewrite)

    def tokens_of(self, rewrite: str) -> list[str]:
        return self._known(all_tokens(rewrite, self.tokenizer))

    def tokens_of_draft(self, draft: str) -> list[str]:
        return self.tokens_of(draft)

    def with_tokens(self, tokens: list[str]) -> str | None:
        """Facts that the tokens would break are held in their places, if that is enough."""
        if tokens == self.tokens:
            return self.text
        for places in self._places_to_hold():
            rewrite = edited(self._holding(places), tokens, self.tokenizer)
            if self.facts.survive(without_markup(self.text), without_markup(rewrite)):
                return rewrite
        return None

    def with_draft(self, draft: str) -> str | None:
        if not (draft and self.shown and self.facts.survive(self.shown, draft)):
            return None
        rewrite = edited_to(self.text, self._without_faces, draft)
        return None if adds_syntax(self.text, rewrite) else rewrite

    def _known(self, tokens: list[str]) -> list[str]:
        """A model that keeps case may know `soup` and not `SOUP`."""
        if self.tokenizer.keeps_case:
            return list(map(self.facts.known.known_spelling, tokens))
        return tokens

    def _places_to_hold(self) -> Iterator[list[tuple[int, int]]]:
        """None at first, then those of the emoji, and at last those of all its facts."""
        yield []
        text = self._without_markup.replace(BLANK, " ")
        if faces := self.facts.faces(text):
            yield faces
        yield self.facts.places(text, names=not self.tokenizer.keeps_case)

    def _holding(self, places: list[tuple[int, int]]) -> Located:
        """By writing `soup` a cased model changes `SOUP`, but not `Soup`, which may be a name."""
        held = {self.start + place for start, end in places for place in range(start, end)}
        spans = [
            span._replace(token=token) if span.token.istitle() else span
            for span, token in zip(self.located.spans, self.tokens, strict=True)
        ]
        fixed = self.located.fixed | {i for i, span in enumerate(spans) if span.start in held}
        return self.located._replace(spans=spans, fixed=fixed)

    @cached_property
    def _without_markup(self) -> str:
        return _blanked_line(self.located.text)[self.start : self.end]

    @cached_property
    def _without_faces(self) -> str:
        """A writer would change the mood of emoji. Each is hidden with the space before it."""
        text = self._without_markup
        for start, end in self.facts.faces(text.replace(BLANK, " ")):
            text = text[:start].rstrip().ljust(end, BLANK) + text[end:]
        return text


def without_markup(text: str) -> str:
    """A text as it would be read aloud."""
    return _visible(_blanked(text))


def _blanked(text: str) -> str:
    return MARKUP.sub(lambda tag: BLANK * len(tag[0]), text)


_blanked_line = lru_cache(1)(_blanked)  # A line may have many sentences.


def _visible(blanked: str) -> str:
    return " ".join(blanked.replace(BLANK, "").split())


class Line(NamedTuple):
    """A line with those of its sentences that have words."""

    text: str
    protected: Protected  # The sentences lie in its text.
    sentences: list[Sentence]

    def rewritten(self, rewrites: Iterable[str]) -> str:
        """The line with these texts in the places of its sentences."""
        parts, end = [], 0
        for sentence, rewrite in zip(self.sentences, rewrites, strict=True):
            parts += [self.protected.text[end : sentence.start], rewrite]
            end = sentence.end
        return self.protected.restored("".join([*parts, self.protected.text[end:]]))


@dataclass(frozen=True)
class Reader:
    """Finds the sentences of lines, for a model that was trained on up to `longest` tokens."""

    tokenizer: Tokenizer
    facts: Facts
    longest: int = MAX_SENTENCE
    tokenized: bool = False
    paragraphs: bool = False  # Whether the sentences of a paragraph are rewritten as one.

    def for_text(self, tokenized: bool, keep: Sequence[str] = ()) -> Self:
        """The same for raw or for tokenised text, in which the terms in `keep` are facts too."""
        return replace(self, tokenized=tokenized, facts=replace(self.facts, terms=keep))

    def line(self, text: str) -> Line:
        """Tokenised text is one sentence. Raw text may have several, or none, as "12345" has."""
        if self.tokenized:
            text = text.strip()
            return Line(text, Protected(text, {}), [Sentence(text, self.tokenizer)] if text else [])
        protected = protect(text)
        places = read_sentences(protected.text, self.tokenizer)
        sentences = (
            RawSentence(place, self.tokenizer, self.facts)
            for place in (_paragraphs(places) if self.paragraphs else places)
        )
        return Line(text, protected, [sentence for sentence in sentences if sentence.words])

    def known_share(self, sentence: Sentence) -> float:
        """The share of a sentence's words that the model can read. A benchmark's all count."""
        if self.facts.reads_any_word or self.tokenized:
            return 1
        return fmean(word in self.facts.known for word in sentence.words)

    def readable(self, line: Line) -> list[Sentence]:
        """The sentences of a line in which the model knows a word."""
        return list(filter(self.known_share, line.sentences))

    def stream(self, texts: Iterable[str], size: int = CHUNK) -> Iterator[list[Line]]:
        """A user's lines, some at a time. It ends by warning of what the model could not read."""
        unknown, long_on, known = Counter[str](), Counter[int](), self.facts.known

        def read(number: int, text: str) -> Line:
            line = self.line(text)
            if self.tokenized and not any(map(str.isalpha, text)):  # Such as "---".
                line.sentences.clear()
            for sentence in line.sentences:
                if (length := len(sentence.tokens)) > MAX_SENTENCE:
                    raise DisentextError(
                        f"line {number} has a sentence of {length:,} tokens, and the limit is "
                        f"{MAX_SENTENCE:,}; break it up"
                    )
                # To bound memory, long sentences are all counted on the first one's line, and
                # unknown words after the first thousand are counted together.
                if length > self.longest:
                    long_on[min(long_on, default=number)] += 1
                for word in sentence.tokens:
                    if word not in known:
                        unknown[word if word in unknown or len(unknown) < 1000 else "…"] += 1
            return line

        yield from chunked(texts, read, size)
        if self.facts.reads_any_word:  # Such a model is not bound to its corpus's lengths either.
            return
        if unknown:
            words = ", ".join(f"{word:.30}" for word, _ in unknown.most_common(10))
            log.warning("Words that the model does not know (%d): %s", unknown.total(), words)
        for first, count in long_on.items():
            log.warning(
                "Sentences longer than the %d tokens that the model was trained on (%d, first on "
                "line %d) may lose words",
                *(self.longest, count, first),
            )


def _paragraphs(sentences: Iterable[Located]) -> Iterator[Located]:
    """Sentences that have no break between them, joined up to the size of a paragraph."""
    joined: Located | None = None
    for sentence in sentences:
        if joined and len(joined.spans) + len(sentence.spans) <= PARAGRAPH:
            gap = sentence.text[joined.spans[-1].end : sentence.spans[0].start]
            if gap.isprintable() and not BLOCK_TAG.search(gap):
                joined.spans.extend(sentence.spans)
                continue
        if joined:
            yield joined
        joined = sentence
    if joined:
        yield joined


def chunked(
    texts: Iterable[str], read: Callable[[int, str], T], size: int = CHUNK
) -> Iterator[list[T]]:
    """What `read` makes of each line's number and text, some lines at a time.

    A pause in a pipe ends a chunk, and so does a bad line: those before it are still given.
    """
    chunk: list[T] = []
    number = 0
    try:
        for text in texts:
            if text is not PAUSE:
                number += 1
                if not isinstance(text, str):
                    raise DisentextError(f"line {number} is {text!r:.40}, which is not text")
                chunk.append(read(number, text))
                number += text.rstrip("\n").count("\n")
            if chunk and (text is PAUSE or len(chunk) == size):
                yield chunk
                chunk = []
    except DisentextError:
        yield chunk
        raise
    if chunk:
        yield chunk
