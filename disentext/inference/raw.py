"""A sentence of a user's line: as a model reads it, and with a rewrite of it applied."""

from __future__ import annotations

from typing import TYPE_CHECKING

from disentext.datamodules.text.edits import edited
from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.sentences import ADDRESS, MARKUP, Sentence, sentence_tokens

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Blueprint

LONG_ADDRESS = 30  # Characters. A writer would spend a token on every one or two.


class RawSentence:
    """`source` is its tokens, and `shown` is what a pretrained writer reads."""

    def __init__(self, sentence: Sentence, blueprint: Blueprint, facts: Facts) -> None:
        self.sentence, self.facts, self.tokenizer = sentence, facts, blueprint.tokenizer
        self.start, self.end = sentence.spans[0].start, sentence.spans[-1].end
        self.text = sentence.text[self.start : self.end]
        # A model that keeps case may know `soup` and not `SOUP`.
        spell = blueprint.vocabulary.known_spelling if self.tokenizer.keeps_case else str
        self.tokens = list(map(spell, sentence.tokens))
        self.source = " ".join(self.tokens)

    @property
    def shown(self) -> str:
        shown = self.facts.without_faces(_words(self.text))
        for stand_in, address in self._long_addresses().items():
            shown = shown.replace(address, stand_in)
        return shown

    def tokens_of(self, draft: str) -> list[str]:
        """Of a writer's rewrite of `shown`. One that breaks a fact has none."""
        if not (draft and self.facts.survive(self.shown, draft)):
            return []
        for stand_in, address in self._long_addresses().items():
            draft = draft.replace(stand_in, address)
        return self._tokenize(self.rewritten(" ".join(self._tokenize(draft))) or "")

    def _tokenize(self, text: str) -> list[str]:
        return [token for tokens in sentence_tokens(text, self.tokenizer) for token in tokens]

    def rewritten(self, output: str) -> str | None:
        """Its text, edited to read as those tokens do but for its facts. None if that fails."""
        if output == self.source:
            return self.text
        new = edited(self._editable(), output.split(), self.tokenizer)
        return new if self.facts.survive(_words(self.text), _words(new)) else None

    def _editable(self) -> Sentence:
        """By writing `soup` a cased model changes `SOUP`, but not `Soup`, which may be a name."""
        hidden = MARKUP.sub(lambda tag: " " * len(tag[0]), self.text)
        places = self.facts.places(hidden, names=not self.tokenizer.keeps_case)
        held = {self.start + at for start, end in places for at in range(start, end)}
        spans = [
            span._replace(token=token) if span.token.istitle() else span
            for span, token in zip(self.sentence.spans, self.tokens, strict=True)
        ]
        fixed = self.sentence.fixed | {i for i, span in enumerate(spans) if span.start in held}
        return self.sentence._replace(spans=spans, fixed=fixed)

    def _long_addresses(self) -> dict[str, str]:
        found = {match[0] for match in ADDRESS.finditer(_words(self.text))}
        long = sorted((one for one in found if len(one) > LONG_ADDRESS), key=lambda a: (-len(a), a))
        # A writer would count on from a number in a stand-in.
        return {f"www.{'my' * place}example.com": address for place, address in enumerate(long)}


def _words(text: str) -> str:
    return " ".join(MARKUP.sub(lambda tag: " " * tag[0].startswith("<br"), text).split())
