"""The base of the methods that write whole sentences as they are read, and choose among them."""

from collections.abc import Collection, Sequence
from functools import partial

from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import GREEDY, Decoding
from disentext.datamodules.corpus import Corpus, Split
from disentext.datamodules.text.edits import plain
from disentext.inference.raw import RawSentence
from disentext.lightning_modules.base import TransferModule
from disentext.lightning_modules.prompt.editor import Case, Editor, Request, Sentence
from disentext.lightning_modules.prompt.task import Draft
from disentext.lightning_modules.reranking import (
    Remembered,
    Reranker,
    counted,
    counts_by_attribute,
    edit_costs,
)

ALREADY = 0.99  # A sentence that has the wanted value with this probability is left as it is.


class Drafting(TransferModule):
    generates_by_sampling = True
    counts: Tensor  # Of each word, in each style.
    beams: Remembered[list[Draft]]
    enough = Editor.enough
    bars_words = False  # Whether `drafts` can avoid some.

    # What a method defines, besides `chances` and `generate_texts`

    def drafts(
        self, sentences: Sequence[str], target: int, count: int, barred: Sequence[Collection[str]]
    ) -> list[list[Draft]]:
        raise NotImplementedError

    def judge(self, attribute: int, drafts: list[list[str]]) -> tuple[Tensor, Tensor | float]:
        """The attribute's logits, and how far each draft has changed the first one's others."""
        raise NotImplementedError

    def wanted(self, goal: Tensor) -> Tensor:
        """In the layout of logits: 0, except for the strength at each value that is asked for."""
        raise NotImplementedError

    # The corpus

    def start_from(self, corpus: Corpus) -> None:
        self.blueprint.sides = () if self.styles.several else corpus.sides[0]
        super().start_from(corpus)

    def study(self, train: Split) -> None:
        self.counts = counted(train, *self.counts.shape)

    def plain(self, words: Sequence[str]) -> str:
        return plain(words, self.blueprint.tokenizer)

    # Rewriting

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        return self.restyle(batch, style, 1, decoding)

    def restyle(
        self, batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[list[int]]:
        """From ids, in which the unknown words are lost."""
        texts = list(map(self.blueprint.vocabulary.text, batch.sentences()))
        return self.ids_of(self.restyle_texts(texts, batch, goal, strength, decoding))

    def rewrite_held_out(self, split: str, batch: Batch, goals: Tensor) -> list[list[int]]:
        texts = self.data.texts(split, batch.rows)
        return self.ids_of(self.restyle_texts(texts, batch, goals, 1, GREEDY))

    def restyle_texts(
        self, texts: Sequence[str], batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[str]:
        return self.turn(self.sentences(texts), strength * self.wanted(goal), decoding)

    def restyle_raw(
        self,
        raw: Sequence[RawSentence],
        batch: Batch,
        goal: Tensor,
        strength: float,
        decoding: Decoding,
    ) -> list[str]:
        """It reads case and numbers, and a draft that breaks a fact is never ranked."""
        sentences = [Sentence(one.source, one.shown, one.tokens_of) for one in raw]
        return self.turn(sentences, strength * self.wanted(goal), decoding)

    def generate(self, style: Tensor, decoding: Decoding) -> list[list[int]]:
        return self.ids_of(self.generate_texts(style, decoding))

    def sentences(self, texts: Sequence[str]) -> list[Sentence]:
        tokenize = self.blueprint.tokenizer.tokenize
        return [Sentence(text, self.plain(text.split()), tokenize) for text in texts]

    def turn(
        self, sentences: list[Sentence], wanted: Tensor, decoding: Decoding, skip: bool = True
    ) -> list[str]:
        """Attributes change one after another. `skip` leaves the sentences that need no change."""
        for attribute, part in enumerate(self.parts.split_logits(wanted)):
            strengths, values = (own.tolist() for own in part.max(1))
            rows = [row for row, own in enumerate(strengths) if own > 0 and sentences[row].source]
            if skip and rows:
                chances = self.chances([sentences[row].source for row in rows])[attribute]
                done = [own[values[r]] >= ALREADY for r, own in zip(rows, chances, strict=True)]
                rows = [row for row, there in zip(rows, done, strict=True) if not there]
            editor, cases = self.editor(attribute), [Case(sentences[r], values[r]) for r in rows]
            editor.draft(cases, self.loss_options.counts(decoding))
            for row, case in zip(rows, cases, strict=True):
                sentences[row] = editor.choose(case, strengths[row], decoding)
        return [sentence.source for sentence in sentences]

    def editor(self, attribute: int) -> Editor:
        counts, known = counts_by_attribute(self.counts, self.styles), self.blueprint.vocabulary
        costs = edit_costs(counts[attribute], known.tokens.unk)
        reranker = Reranker(self.loss_options.for_sides(self.blueprint.sides), costs, known.encode)
        write, judge = partial(self._write, attribute), partial(self.judge, attribute)
        return Editor(write, judge, self.confidence, reranker, self.enough, self.bars_words)

    def _write(self, attribute: int, requests: list[Request]) -> list[list[Draft]]:
        def write(rows: list[int]) -> list[list[Draft]]:
            written: dict[int, list[Draft]] = {}
            for value in {requests[row].value for row in rows}:
                own = [row for row in rows if requests[row].value == value]
                shown, _, (count, *_), barred = zip(*(requests[row] for row in own), strict=True)
                found = self.drafts(shown, int(self.styles.alone(attribute)[value]), count, barred)
                written.update(zip(own, found, strict=True))
            return [written[row] for row in rows]

        return self.beams.of([(attribute, request) for request in requests], write)
