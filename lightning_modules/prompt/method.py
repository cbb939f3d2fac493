"""Prompt and rerank: a pretrained language model drafts rewrites, and the corpus chooses.

All that is trained is the reranker's style classifier. The style code is its verdict. There is no
learnt content code: the mean of its word vectors stands in for one, and no rewrite uses it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple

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
from disentext.lightning_modules.prompt.attributes import Mentions, drift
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
    counts_by_attribute,
    edit_costs,
)
from disentext.styles import OPEN

SHOWN = 0.5  # By `Mentions`. A sentence that shows an attribute less is left as it is.
SURE = 0.9  # So is one that has the wanted value with this probability.


class Sentence(NamedTuple):
    source: str  # Its tokens.
    shown: str  # What the writer reads.
    tokenize: Callable[[str], list[str]]  # Gives the tokens of a draft.


@dataclass
class PromptAloneOptions(PromptOptions):
    rewriting = tuple(option.name for option in fields(PromptOptions))  # Training uses none.


class Prompt(LabelledModule):
    options = PromptAloneOptions
    generates_by_sampling = reads_any_word = takes_attributes = True
    loss_options: PromptOptions
    counts: Tensor  # Of each word, in each style.
    mined: Tensor  # Example pairs from the corpus.

    @classmethod
    def pretrained(
        cls, model: ModelConfig, loss: PromptOptions, language: str
    ) -> dict[str, str | None]:
        return super().pretrained(model, loss, language) | loss.writers_commit()

    def build_autoencoder(self, model: ModelConfig) -> None:
        if model.content_dim != self.embedding.embedding_dim:
            raise DisentextError("prompt needs model.content_dim to equal model.embedding_dim")
        self.loss_options.check_examples(self.styles)
        self.register_buffer("counts", torch.zeros(len(self.styles), len(self.blueprint.words)))
        self.register_buffer("mined", examples.none_mined(len(self.styles)))
        self._beams = Remembered[list[Draft]]()
        if self.styles.several:
            self.mentions = Mentions(model.embedding_dim, len(self.styles.attributes))

    def study(self, train: Split) -> None:
        self.counts = counted(train, *self.counts.shape)
        if self.styles.several:
            self.mentions.usual = (self.parts.values[train.labels] != OPEN).float().mean(0)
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
        logits = self.reader(vectors, batch.lengths)
        terms = {"classifier": self.parts.cross_entropy(logits, batch.labels)}
        if self.styles.several:
            labelled = self.parts.values[batch.labels] != OPEN
            terms["mentions"] = self.mentions.loss(vectors, batch.lengths, labelled)
        loss = torch.stack([*terms.values()]).sum()
        self.update(self.trainer.optimizers[0], loss)
        return report(loss, **terms)

    def content(self, batch: Batch) -> Code:
        real = ~padding(batch.lengths, batch.words.shape[1])[..., None]
        return Code((self.embedding(batch.words) * real).sum(1) / real.sum(1))

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        """Nothing is reconstructed, so validation's NLL is that of the labels."""
        return self.parts.nll(self.style_logits(batch), batch.labels)

    def aim(self, own: Tensor, goal: Tensor, strengths: Tensor) -> Tensor:
        """Each attribute's strength at its wanted value, and zeros everywhere else."""
        each = zip(self.parts.split(goal), strengths.T, strict=True)
        return torch.cat([F.one_hot(p.argmax(1), p.shape[1]) * s[:, None] for p, s in each], -1)

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """Lightning's steps give ids, in which the unknown words are lost."""
        known = self.blueprint.vocabulary
        texts = list(map(known.text, batch.sentences()))
        written = self.restyle_texts(texts, batch, style, 1, decoding)
        return [known.encode(text.split()) for text in written]

    def restyle_texts(
        self, texts: Sequence[str], batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[str]:
        return self.choose(self._read(texts), goal, decoding, strength)

    def restyle_raw(
        self,
        raw: Sequence[RawSentence],
        batch: Batch,
        goal: Tensor,
        strength: float,
        decoding: Decoding,
    ) -> list[str]:
        """The writer sees case and numbers, and a draft that breaks a fact is never ranked."""
        sentences = [Sentence(one.source, one.shown, one.tokens_of) for one in raw]
        return self.choose(sentences, goal, decoding, strength)

    def _read(self, texts: Sequence[str]) -> list[Sentence]:
        tokenize = self.blueprint.tokenizer.tokenize
        return [Sentence(text, self.drafter.plain(text), tokenize) for text in texts]

    def choose(
        self,
        sentences: list[Sentence],
        goal: Tensor,
        decoding: Decoding,
        strength: float,
        only_shown: bool = True,
    ) -> list[str]:
        """Several attributes change in turn. Their strengths are in `goal`, from `aim`."""
        for attribute, part in enumerate(self.parts.split(goal)):
            strengths = strength * (part.amax(1) if self.styles.several else part.any(1).float())
            values = part.argmax(1)
            due = strengths > 0
            if only_shown and self.styles.several:
                due &= self._needs_change(sentences, attribute, values)
            rows = due.nonzero()[:, 0].tolist()
            targets = self.styles.alone(attribute)[values[rows].tolist()].tolist()
            width = self.loss_options.width(decoding)
            beams = self.beams([sentences[row].shown for row in rows], targets, width)
            costs = edit_costs(
                counts_by_attribute(self.counts, self.styles)[attribute], self.tokens.unk
            )
            reranker = Reranker(self.loss_options, costs, self.blueprint.vocabulary.encode)
            for row, beam in zip(rows, beams, strict=True):
                source, shown, tokenize = sentences[row]
                drafts = as_drafts(source, beam, tokenize)
                logits, others = self._judged(drafts.words, attribute)
                asked = int(values[row]), float(strengths[row]), decoding
                best = reranker.choose(drafts, logits, *asked, drift=others)
                written = [shown, *(draft.text for draft in beam if tokenize(draft.text))]
                sentences[row] = Sentence(" ".join(drafts.words[best]), written[best], tokenize)
        return [sentence.source for sentence in sentences]

    def _needs_change(
        self, sentences: Sequence[Sentence], attribute: int, values: Tensor
    ) -> Tensor:
        """A sentence may not show this attribute, or may be sure to have the value."""
        logits, shown = self._readings([sentence.source.split() for sentence in sentences])
        there = logits[attribute].softmax(-1).gather(1, values[:, None])[:, 0]
        return (shown[:, attribute] >= SHOWN) & (there < SURE)

    def _judged(self, drafts: list[list[str]], attribute: int) -> tuple[Tensor, Tensor | float]:
        """An attribute's logits, and how far the drafts have changed the others."""
        logits, shown = self._readings(drafts)
        others = [drift(own, shown[:, a]) for a, own in enumerate(logits) if a != attribute]
        return logits[attribute], sum(others)

    def _readings(self, sentences: list[list[str]]) -> tuple[tuple[Tensor, ...], Tensor]:
        """Each attribute's logits, and whether it shows."""
        batch = self.batch_of(list(map(self.blueprint.vocabulary.encode, sentences)))
        logits = self.parts.split(self.style_logits(batch))
        if not self.styles.several:
            return logits, torch.ones(batch.size, 1)
        return logits, self.mentions(self.embedding(batch.words), batch.lengths)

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
        """With several attributes, it writes for the first, and then turns the others."""
        first, *others = self.parts.split(style)
        targets = self.styles.alone(0)[first.argmax(1).tolist()].tolist()
        temperature = 0.7 * decoding.temperature
        written = {
            target: iter(self.drafter.new_sentences(target, targets.count(target), temperature))
            for target in sorted(set(targets))
        }
        texts = [next(written[target]) for target in targets]
        rest = torch.cat([0 * first, *others], -1)
        return self.choose(self._read(texts), rest, decoding, 1, only_shown=False)

    @cached_property
    def drafter(self) -> Drafter:
        return Drafter(self.loss_options, self.blueprint, self.counts, self.mined)
