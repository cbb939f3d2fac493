"""Prompt and rerank: a pretrained language model drafts rewrites, and the corpus chooses.

All that is trained is the reranker's style classifier. The style code is its verdict. There is no
learnt content code: the mean of its word vectors stands in for one, and no rewrite uses it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from disentext.backbone.batch import Batch, padding
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.encoder import Code
from disentext.datamodules.corpus import Split
from disentext.errors import DisentextError
from disentext.inference.raw import RawSentence
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.labelled import LabelledModule
from disentext.lightning_modules.prompt import examples
from disentext.lightning_modules.prompt.drafter import (
    Drafter,
    PromptOptions,
    as_drafts,
    takes_our_examples,
)
from disentext.lightning_modules.prompt.task import Draft
from disentext.lightning_modules.reranking import (
    Remembered,
    Reranker,
    counted,
    edit_costs,
)

# Its tokens, what the writer reads, and what gives the tokens of a draft.
Sentence = tuple[str, str, Callable[[str], list[str]]]


@dataclass
class PromptAloneOptions(PromptOptions):
    rewriting = tuple(option.name for option in fields(PromptOptions))  # Training uses none.


class Prompt(LabelledModule):
    options = PromptAloneOptions
    generates_by_sampling = reads_any_word = True
    loss_options: PromptOptions
    counts: Tensor  # Of each word, in each style.
    mined: Tensor  # Example pairs from the corpus.

    @classmethod
    def pretrained(cls, model: ModelConfig, loss: PromptOptions) -> dict[str, str | None]:  # type: ignore[override]
        return super().pretrained(model, loss) | loss.writers_commit()

    def build_autoencoder(self, model: ModelConfig) -> None:
        if model.content_dim != self.embedding.embedding_dim:
            raise DisentextError("prompt needs model.content_dim to equal model.embedding_dim")
        self.loss_options.check_examples(self.styles)
        self.register_buffer("counts", torch.zeros(len(self.styles), len(self.blueprint.words)))
        self.register_buffer("mined", examples.none_mined(len(self.styles)))
        self._beams = Remembered[list[Draft]]()

    def study(self, train: Split) -> None:
        self.counts = counted(train, *self.counts.shape)
        if not takes_our_examples(self.blueprint):
            self.mined = examples.mine(train, len(self.styles), self.tokens.unk)

    def forget_text(self) -> bool:
        if takes_our_examples(self.blueprint):
            self.mined.zero_()
        return not (self.loss_options.examples or self.mined.any())

    def on_fit_start(self) -> None:
        self.drafter.check()

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        # Hiding some words teaches the classifier what to make of the drafts' unknown ones.
        hidden = torch.rand(batch.words.shape, device=self.device) < 0.1
        vectors = self.embedding(batch.words.masked_fill(hidden, self.tokens.unk))
        loss = F.cross_entropy(self.reader(vectors, batch.lengths), batch.labels)
        self.update(self.trainer.optimizers[0], loss)
        return report(loss, classifier=loss)

    def content(self, batch: Batch) -> Code:
        real = ~padding(batch.lengths, batch.words.shape[1])[..., None]
        return Code((self.embedding(batch.words) * real).sum(1) / real.sum(1))

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        """Nothing is reconstructed, so validation's NLL is that of the labels."""
        return F.cross_entropy(self.style_logits(batch), batch.labels, reduction="none")

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """Lightning's steps give ids, in which the unknown words are lost."""
        known = self.blueprint.vocabulary
        texts = list(map(known.text, batch.sentences()))
        written = self.restyle_texts(texts, batch, style, 1, decoding)
        return [known.encode(text.split()) for text in written]

    def restyle_texts(
        self, texts: Sequence[str], batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[str]:
        tokenize = self.blueprint.tokenizer.tokenize
        sentences = [(text, self.drafter.plain(text), tokenize) for text in texts]
        return self.choose(sentences, goal, strength, decoding)

    def restyle_raw(
        self,
        raw: Sequence[RawSentence],
        batch: Batch,
        goal: Tensor,
        strength: float,
        decoding: Decoding,
    ) -> list[str]:
        """The writer sees case and numbers, and a draft that breaks a fact is never ranked."""
        sentences = [(one.source, one.shown, one.tokens_of) for one in raw]
        return self.choose(sentences, goal, strength, decoding)

    def choose(
        self, sentences: Sequence[Sentence], goal: Tensor, strength: float, decoding: Decoding
    ) -> list[str]:
        if strength <= 0:
            return [source for source, *_ in sentences]
        targets, encode, chosen = goal.argmax(1).tolist(), self.blueprint.vocabulary.encode, []
        reranker = Reranker(self.loss_options, edit_costs(self.counts, self.tokens.unk), encode)
        width = self.loss_options.width(decoding)
        beams = self.beams([shown for _, shown, _ in sentences], targets, width)
        for (source, _, tokenize), beam, target in zip(sentences, beams, targets, strict=True):
            drafts = as_drafts(source, beam, tokenize)
            logits = self.style_logits(self.batch_of(list(map(encode, drafts.words))))
            best = reranker.choose(drafts, logits, target, strength, decoding)
            chosen.append(" ".join(drafts.words[best]))
        return chosen

    def beams(self, texts: Sequence[str], targets: Sequence[int], count: int) -> list[list[Draft]]:
        def write(rows: list[int]) -> list[list[Draft]]:
            written: dict[int, list[Draft]] = {}
            for style in {targets[row] for row in rows}:
                own = [row for row in rows if targets[row] == style]
                found = self.drafter.write([texts[row] for row in own], style, count)
                written.update(zip(own, found, strict=True))
            return [written[row] for row in rows]

        return self._beams.of([(*both, count) for both in zip(texts, targets, strict=True)], write)

    def generate_texts(self, style: Tensor, decoding: Decoding) -> list[str]:
        targets, temperature = style.argmax(1).tolist(), 0.7 * decoding.temperature
        written = {
            target: iter(self.drafter.new_sentences(target, targets.count(target), temperature))
            for target in sorted(set(targets))
        }
        return [next(written[target]) for target in targets]

    @cached_property
    def drafter(self) -> Drafter:
        return Drafter(self.loss_options, self.blueprint, self.counts, self.mined)
