"""A sentence of a user's line: as a model reads it, and with a rewrite of it applied."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from disentext.datamodules.text.edits import edited
from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.sentences import ADDRESS, MARKUP, Sentence, all_tokens

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Blueprint

BLANK = "\0"  # It stands where markup is hidden.
LONG_ADDRESS = 30  # Characters. A writer would spend a token on every one or two.


class RawSentence:
    """`source` is its tokens, and `shown` is what a pretrained writer reads."""

    def __init__(self, sentence: Sentence, blueprint: Blueprint, facts: Facts) -> None:
        self.sentence, self.facts, self.tokenizer = sentence, facts, blueprint.tokenizer
        self.start, self.end = sentence.spans[0].start, sentence.spans[-1].end
        self.text = sentence.text[self.start : self.end]
        # A model that keeps case may know `soup` and not `SOUP`.
        self._spell = blueprint.vocabulary.known_spelling if self.tokenizer.keeps_case else str
        self.tokens = list(map(self._spell, sentence.tokens))
        self.source = " ".join(self.tokens)
        self._known = {self.source: self.text}  # The text that some tokens stand for.

    @cached_property
    def shown(self) -> str:
        shown = self._plain
        for stand_in, address in self._long_addresses.items():
            shown = shown.replace(address, stand_in)
        return shown

    def read(self, text: str) -> str:
        """The tokens of a rewrite of it."""
        return " ".join(map(self._spell, all_tokens(text, self.tokenizer)))

    def tokens_of(self, draft: str) -> list[str]:
        """Of a writer's rewrite of `shown`. One that breaks a fact has none."""
        if not (draft and self.facts.survive(self.shown, draft)):
            return []
        for stand_in, address in self._long_addresses.items():
            draft = draft.replace(stand_in, address)
        new = self.rewritten(" ".join(all_tokens(draft, self.tokenizer))) or ""
        nothing_hidden = self._plain == self.text
        alike = new and all(map(self.facts.spells_names_as, (new, draft), (draft, new)))
        if nothing_hidden and not alike:
            new = draft  # Edits keep the user's spacing and quotes, but know no new capitals.
        self._known.setdefault(" ".join(tokens := all_tokens(new, self.tokenizer)), new)
        return tokens

    def rewritten(self, output: str) -> str | None:
        """Its text, edited to read as those tokens do. Facts that this would break are held in
        their places. None if that is not enough.
        """
        if output in self._known:
            return self._known[output]
        for places in self._held():
            new = edited(self._editable(places), output.split(), self.tokenizer)
            if self.facts.survive(*(_words(_blank(text)) for text in (self.text, new))):
                return new
        return None

    def _held(self) -> Iterator[list[tuple[int, int]]]:
        yield []
        text = self._blanked.replace(BLANK, " ")
        yield [found.span() for found in self.facts.faces(text)]
        yield self.facts.places(text, names=not self.tokenizer.keeps_case)

    def _editable(self, places: list[tuple[int, int]]) -> Sentence:
        """By writing `soup` a cased model changes `SOUP`, but not `Soup`, which may be a name."""
        held = {self.start + at for start, end in places for at in range(start, end)}
        spans = [
            span._replace(token=token) if span.token.istitle() else span
            for span, token in zip(self.sentence.spans, self.tokens, strict=True)
        ]
        fixed = self.sentence.fixed | {i for i, span in enumerate(spans) if span.start in held}
        return self.sentence._replace(spans=spans, fixed=fixed)

    @cached_property
    def _plain(self) -> str:
        return self.facts.without_faces(_words(self._blanked))

    @cached_property
    def _blanked(self) -> str:
        return _blank_line(self.sentence.text)[self.start : self.end]

    @cached_property
    def _long_addresses(self) -> dict[str, str]:
        """By their stand-ins. These have no number, from which a writer would count on."""
        found = {match[0] for match in ADDRESS.finditer(_words(self._blanked))}
        long = sorted((one for one in found if len(one) > LONG_ADDRESS), key=lambda a: (-len(a), a))
        return {f"www.{'my' * place}example.com": address for place, address in enumerate(long)}


def _blank(text: str) -> str:
    return MARKUP.sub(lambda tag: BLANK * len(tag[0]), text)


_blank_line = lru_cache(1)(_blank)  # A line may have many sentences.


def _words(blanked: str) -> str:
    return " ".join(blanked.replace(BLANK, "").split())
