"""IDEL's two codes and its bound, on a pretrained encoder and decoder.

The content code is a vector for each token. The decoder learns to write a sentence from its style
code and the content code of another: a copy with swapped words, or `prompt`'s rewrite of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.decoding import State, beam_search
from disentext.backbone.encoder import Code
from disentext.callbacks.annealing import BetaAnnealing, KLAnnealing
from disentext.datamodules.corpus import Split
from disentext.errors import DisentextError
from disentext.lightning_modules.base import Terms, TransferModule, report
from disentext.lightning_modules.base.bound import Bound, BoundOptions
from disentext.lightning_modules.idel_pretrained.heads import ContentHead, StyleHead
from disentext.lightning_modules.idel_pretrained.lessons import Lesson, given_lessons, make_lessons
from disentext.lightning_modules.prompt import examples
from disentext.lightning_modules.prompt.drafter import Drafter, PromptOptions
from disentext.lightning_modules.reranking import (
    Drafts,
    Remembered,
    Reranker,
    counted,
    edit_costs,
)
from disentext.objectives.kl import kl_to_prior

TOKENS_AT_ONCE = 3000  # Of all the drafts that are searched together.


@dataclass
class IDELPretrainedOptions(PromptOptions, BoundOptions):
    """Those up to `fixed_variance` are as in `IDELOptions`."""

    kl_style: float = 2.0
    classifier: float = 20.0
    bound: float = 2.0
    beta_warmup: float = 0.05
    kl_warmup: float = 0.1
    estimator_steps: int = 2
    bound_moves_style: bool = False
    fixed_variance: bool = True
    lesson_tokens: int = 12_000  # Of the training sentences that the writer rewrites.
    lessons_per_step: int = 8
    no_content: float = 0.06  # The share of sentences written from the style alone, for `generate`.
    rewriting = ("rank_odds", "rank_repeated")  # The lessons are ranked by the others too.


class Reading(NamedTuple):
    tokens: Tensor  # The content code: (sentences, places, dim)
    lengths: Tensor
    mean: Tensor  # Of those vectors. The bound and the probes take this.
    style: Code


class IDELPretrained(TransferModule):
    options = IDELPretrainedOptions
    generates_by_sampling = True
    loss_options: IDELPretrainedOptions
    counts: Tensor  # Of each word, in each style.

    @classmethod
    def pretrained(
        cls, model: ModelConfig, loss: IDELPretrainedOptions, language: str
    ) -> dict[str, str | None]:
        teacher = loss.writers_commit() if loss.lesson_tokens else {}
        return super().pretrained(model, loss, language) | teacher

    def build(self, model: ModelConfig) -> None:
        self.loss_options.check_examples(self.styles)
        self.encoder = self.backbone.sequence_encoder()
        self.decoder = self.backbone.decoder(model.style_dim)
        if model.content_dim != self.encoder.dim:
            raise DisentextError(f"this encoder needs model.content_dim={self.encoder.dim}")
        self.style = StyleHead(self.encoder.dim, model.style_dim, model.variational)
        self.content = ContentHead(self.encoder.dim, model.adapter_rank)
        self.classifier = nn.Linear(model.style_dim, len(self.styles))
        nn.init.normal_(self.classifier.weight)  # A run is too short for small weights to grow.
        self.bounding = Bound(model, self.loss_options)
        self.estimator = self.bounding.estimator
        self.register_buffer("counts", torch.zeros(len(self.styles), len(self.blueprint.words)))
        self.lessons: list[Lesson] = []
        self._drafts = Remembered[tuple[Drafts[int], Tensor]]()

    def study(self, train: Split) -> None:
        self.counts = counted(train, *self.counts.shape)

    def weights_loaded(self) -> None:
        super().weights_loaded()
        self._drafts.clear()

    def forget_text(self) -> bool:
        self.loss_options = replace(self.loss_options, examples=[])  # They serve the lessons alone.
        return True

    # Training

    def schedules(self) -> list[pl.Callback]:
        options = self.loss_options
        return [BetaAnnealing(options.beta_warmup), KLAnnealing(options.kl_warmup)]

    def configure_optimizers(self) -> list[Optimizer]:
        return self.bounding.optimizers(self)

    def on_fit_start(self) -> None:
        """Ranks wait at the cache's lock, since waiting for each other ends after 30 minutes."""
        budget, corpus = self.loss_options.lesson_tokens, self.data.corpus
        if budget and self.blueprint.parallel:
            self.lessons = given_lessons(corpus.train)
        elif budget:
            mined = examples.mine(corpus.train, len(self.styles), self.tokens.unk)
            drafter = Drafter(self.loss_options, self.blueprint, self.counts, mined)
            self.lessons = self.trainer.strategy.broadcast(make_lessons(corpus, drafter, budget))

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight = self.loss_options
        self._drafts.clear()
        written, stand_ins, partners = self.paired(batch)
        both = self.read(self.batch_of(written.sentences() + stand_ins))
        own = slice(written.size)
        q_style = both.style.at(own)
        s = q_style.sample()

        # L_VAE, with each sentence's content code read from its partner
        state = self.start(s, both.tokens[partners], both.lengths[partners])
        nll, kl_s = self.decoder.nll_from(written, state).mean(), kl_to_prior(q_style)
        loss = nll + self.kl_weight * weight.kl_style * kl_s
        terms = {"nll": nll, "kl_style": kl_s}

        # L*_Dis (Eq. 7), without the content-only decoder
        terms["classifier"] = F.cross_entropy(self.classifier(s), written.labels)
        loss = loss + self.beta * weight.classifier * terms["classifier"]
        if weight.bound:
            terms["bound"] = self.bounding(*self.bounding.normalise(q_style.mean, both.mean[own]))
            loss = loss + self.beta * weight.bound * terms["bound"].clamp(min=0)
        self.update(self.trainer.optimizers[0], loss)

        # Only now, or the estimator would learn this small batch by heart before it bounds it.
        terms |= self.bounding.fit(self, Code(q_style.mean), Code(both.mean[own]))
        return report(loss, **terms)

    def paired(self, batch: Batch) -> tuple[Batch, list[list[int]], list[int]]:
        """The sentences to write, further ones to read, and each one's partner among them all.

        The batch's partners are its noisy copies. The two sides of a lesson partner each other.
        """
        kept = torch.rand(batch.size, device=self.device) >= self.loss_options.no_content
        swapped = self.content_noise(batch.words)
        noisy = batch._replace(words=swapped, lengths=batch.lengths * kept).sentences()
        lessons = self.draw_lessons(batch.words.shape[1])
        sentences = batch.sentences() + [s for one in lessons for s in (one.source, one.rewrite)]
        labels = batch.labels.tolist() + [y for one in lessons for y in (one.label, one.target)]
        written = Batch.of(sentences, labels, tokens=self.tokens).to(self.device)
        partners = [*range(written.size, written.size + batch.size)]
        partners += [batch.size + (side ^ 1) for side in range(2 * len(lessons))]
        return written._replace(weights=batch.weights), noisy, partners

    def draw_lessons(self, length: int) -> list[Lesson]:
        """Mostly of about that length, so that the batch has little padding."""
        if not (count := min(self.loss_options.lessons_per_step, len(self.lessons))):
            return []
        gaps = torch.tensor([abs(len(lesson.source) - length) for lesson in self.lessons])
        return [self.lessons[i] for i in torch.multinomial(0.4 ** gaps.clamp(max=20), count)]

    # The codes

    def read(self, batch: Batch) -> Reading:
        """With the start and end tokens, as a pretrained encoder expects."""
        words, lengths = F.pad(batch.closed, (1, 0), value=self.tokens.bos), batch.lengths + 2
        outputs, mean = self.encoder(self.embedding(words), lengths)
        return Reading(self.content(outputs), lengths, self.content(mean), self.style(mean))

    def encode(self, batch: Batch) -> tuple[Code, Code]:
        reading = self.read(batch)
        return reading.style, Code(reading.mean)

    def start(self, style: Tensor, tokens: Tensor, lengths: Tensor) -> State:
        return self.decoder.attend(self.decoder.start(style), tokens, lengths)

    def start_on(self, batch: Batch, style: Tensor) -> State:
        reading = self.read(batch)
        return self.start(style, reading.tokens, reading.lengths)

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        return self.decoder.nll_from(batch, self.start_on(batch, style))

    # Rewriting

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        return self.restyle(batch, style, 1, decoding)

    def restyle(
        self, batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[list[int]]:
        """Drafts are written in the goal's code. The strength weighs style against the edits."""
        if strength <= 0:
            return batch.sentences()
        reranker = Reranker[int](self.loss_options, edit_costs(self.counts, self.tokens.unk), list)
        targets = torch.cdist(goal, self.style_vectors).argmin(1).tolist()
        written = self.drafts(batch.sentences(), goal, self.loss_options.width(decoding))
        return [
            drafts.words[reranker.choose(drafts, logits, target, strength, decoding)]
            for (drafts, logits), target in zip(written, targets, strict=True)
        ]

    def drafts(
        self, sentences: list[list[int]], goal: Tensor, count: int
    ) -> list[tuple[Drafts[int], Tensor]]:
        """Each sentence's beam, and the classifier's logits for it."""
        size = max(TOKENS_AT_ONCE // (count * max(*map(len, sentences), 1)), 1)

        def search(rows: list[int]) -> Iterable[tuple[Drafts[int], Tensor]]:
            part = self.batch_of([sentences[row] for row in rows])
            state, bounds = self.start_on(part, goal[rows]), self.bounds(part.size, part)
            beams = beam_search(self.decoder.step, state, bounds, count, self.tokens)
            found = list(map(Drafts.of, part.sentences(), beams))
            every = self.batch_of([words for drafts in found for words in drafts.words])
            logits = self.classifier(self.encode(every)[0].mean)
            return zip(found, logits.split([len(own.words) for own in found]), strict=True)

        def write(rows: list[int]) -> list[tuple[Drafts[int], Tensor]]:
            return [own for at in range(0, len(rows), size) for own in search(rows[at : at + size])]

        keys = [(*ids, *code, count) for ids, code in zip(sentences, goal.tolist(), strict=True)]
        return self._drafts.of(keys, write)

    def generate(self, style: Tensor, decoding: Decoding) -> list[list[int]]:
        state = self.start_on(self.batch_of([[]] * len(style)), style)
        sampling = Decoding("sample", temperature=0.7 * decoding.temperature)
        return self.decoder.write_from(state, self.bounds(len(style), None), sampling)
