"""IDEL's two codes and its bound, on a pretrained encoder and decoder.

The content code is a vector for each token. The decoder learns to write a sentence from its style
code and the content code of another: a copy with swapped words, or `prompt`'s rewrite of it.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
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
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.text.edits import natural
from disentext.errors import DisentextError
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.base.bound import Bound
from disentext.lightning_modules.idel_pretrained.heads import ContentHead, StyleHead
from disentext.lightning_modules.idel_pretrained.lessons import Lesson, given_lessons, make_lessons
from disentext.lightning_modules.idel_pretrained.spelling import CorpusWords, Subwords
from disentext.lightning_modules.options import (
    IDELPretrainedOptions,
)
from disentext.lightning_modules.prompt import examples
from disentext.lightning_modules.prompt.drafter import Drafter
from disentext.lightning_modules.prompt.drafting import Drafting
from disentext.lightning_modules.prompt.task import Draft
from disentext.lightning_modules.reranking import Remembered
from disentext.objectives.kl import kl_to_prior

TOKENS_AT_ONCE = 3000  # Of all the drafts that are searched together.


class Reading(NamedTuple):
    tokens: Tensor  # The content code: (sentences, places, dim)
    lengths: Tensor
    mean: Tensor  # Of those vectors. The bound and the probes take this.
    style: Code


class IDELPretrained(Drafting):
    options = IDELPretrainedOptions
    enough = 0.6, 0.6  # It is the fast one of the two.
    loss_options: IDELPretrainedOptions

    @classmethod
    def pretrained(
        cls, model: ModelConfig, loss: IDELPretrainedOptions, language: str
    ) -> dict[str, str | None]:
        teacher = loss.writers_commit() if loss.lesson_tokens else {}
        return super().pretrained(model, loss, language) | teacher

    def build(self, model: ModelConfig) -> None:
        self.loss_options.check_examples(self.styles)
        self.spelling: Subwords | CorpusWords = CorpusWords(self.blueprint)
        if self.loss_options.subwords:
            self.spelling = Subwords(model.pretrained, self.backbone.revision)
            self.backbone = self.backbone.in_subwords(self.spelling.tokens)
            self.embedding = self.backbone.embedding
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
        self._sources: list[tuple[str, str]] = []  # Each training sentence's tokens and raw text.
        self._waivers: Tensor | None = None
        self.beams, self._logits = Remembered[list[Draft]](), Remembered[Tensor]()

    def load_word_vectors(self, corpus: Corpus) -> None:
        if not self.loss_options.subwords:
            super().load_word_vectors(corpus)

    def weights_loaded(self) -> None:
        super().weights_loaded()
        self._forget_drafts()

    def _forget_drafts(self) -> None:
        self.beams.clear()
        self._logits.clear()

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
        self._sources = list(zip(corpus.train.texts(), corpus.train.raw(), strict=True))
        self._waivers = self._in_own_tokens(self.content_noise.waivers)
        if budget and self.blueprint.parallel:
            self.lessons = given_lessons(corpus)
        elif budget:
            mined = examples.mine(corpus.train, len(self.styles), self.tokens.unk)
            drafter = Drafter(self.loss_options, self.blueprint, self.counts, mined)
            self.lessons = self.trainer.strategy.broadcast(make_lessons(corpus, drafter, budget))

    def _in_own_tokens(self, weights: Tensor | None) -> Tensor | None:
        """From each word's weight in each style. A word of several tokens counts fully."""
        if weights is None or not self.loss_options.subwords:
            return weights
        spelt = enumerate(self.spelling.ids(self.blueprint.words))
        words, tokens = zip(*((word, ids[0]) for word, ids in spelt if len(ids) == 1), strict=True)
        own = weights.new_ones(len(weights), self.embedding.num_embeddings)
        own[:, list(tokens)] = weights[:, list(words)]
        return own

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight = self.loss_options
        self._forget_drafts()
        texts, labels, stand_ins, partners = self.paired(batch)
        written = self.spelt(texts, labels)._replace(weights=self._waivers)
        both, own = self.read(self.spelt(texts + stand_ins)), slice(written.size)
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

    def paired(self, batch: Batch) -> tuple[list[str], list[int], list[str], list[int]]:
        """Sentences to write, their labels, further ones to read, and each one's partner in all.

        The batch's partners are its noisy copies. The two sides of a lesson partner each other.
        """
        known, tokenizer = self.blueprint.vocabulary, self.blueprint.tokenizer
        kept = (torch.rand(batch.size) >= self.loss_options.no_content).tolist()
        swapped = batch._replace(words=self.content_noise(batch.words)).sentences()
        texts, noisy = [], []
        for row, ids, other, keep in zip(batch.rows, batch.sentences(), swapped, kept, strict=True):
            tokens, raw = self._sources[row] if self._sources else (known.text(ids), "")
            raw = raw or self.plain(tokens.split())
            texts.append(natural(known.text(ids, tokens).split(), tokenizer, raw))
            noisy.append(natural(known.text(other, tokens).split(), tokenizer, raw) * keep)
        lessons = self.draw_lessons(batch.words.shape[1])
        texts += [side for one in lessons for side in (one.source, one.rewrite)]
        labels = batch.labels.tolist() + [y for one in lessons for y in (one.label, one.target)]
        partners = [*range(len(texts), len(texts) + batch.size)]
        partners += [batch.size + (side ^ 1) for side in range(2 * len(lessons))]
        return texts, labels, noisy, partners

    def draw_lessons(self, length: int) -> list[Lesson]:
        """Mostly of about that length, so that the batch has little padding."""
        if not (count := min(self.loss_options.lessons_per_step, len(self.lessons))):
            return []
        gaps = torch.tensor([abs(len(own.source.split()) + 1 - length) for own in self.lessons])
        return [self.lessons[i] for i in torch.multinomial(0.4 ** gaps.clamp(max=20), count)]

    # The codes

    def spelt(self, texts: Sequence[str], labels: Sequence[int] | None = None) -> Batch:
        return Batch.of(self.spelling.ids(texts), labels, None, self.spelling.tokens).to(
            self.device
        )

    def respelt(self, batch: Batch) -> Batch:
        """A batch of the corpus's words, in the networks' tokens."""
        if not self.loss_options.subwords:
            return batch
        known = self.blueprint.vocabulary
        return self.spelt([self.plain(known.text(ids).split()) for ids in batch.sentences()])

    def read(self, batch: Batch) -> Reading:
        """With the start and end tokens, as a pretrained encoder expects."""
        words, lengths = F.pad(batch.closed, (1, 0), value=batch.tokens.bos), batch.lengths + 2
        outputs, mean = self.encoder(self.embedding(words), lengths)
        return Reading(self.content(outputs), lengths, self.content(mean), self.style(mean))

    def encode(self, batch: Batch) -> tuple[Code, Code]:
        reading = self.read(self.respelt(batch))
        return reading.style, Code(reading.mean)

    def encode_texts(self, texts: Sequence[str], batch: Batch) -> tuple[Code, Code]:
        if not self.loss_options.subwords:
            return self.encode(batch)
        reading = self.read(self.spelt([self.plain(text.split()) for text in texts]))
        return reading.style, Code(reading.mean)

    def start(self, style: Tensor, tokens: Tensor, lengths: Tensor) -> State:
        return self.decoder.attend(self.decoder.start(style), tokens, lengths)

    def start_on(self, batch: Batch, style: Tensor) -> State:
        reading = self.read(batch)
        return self.start(style, reading.tokens, reading.lengths)

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        return self.decoder.nll_from(own := self.respelt(batch), self.start_on(own, style))

    # Rewriting

    def wanted(self, goal: Tensor) -> Tensor:
        return F.one_hot(torch.cdist(goal, self.style_vectors).argmin(1), len(self.styles)).float()

    def drafts(
        self, sentences: Sequence[str], target: int, count: int, barred: Sequence[Collection[str]]
    ) -> list[list[Draft]]:
        size, found = max(TOKENS_AT_ONCE * 4 // (count * max(*map(len, sentences), 1)), 1), []
        for part in (sentences[at : at + size] for at in range(0, len(sentences), size)):
            batch = self.spelt(part)
            state = self.start_on(batch, self.style_vectors[target].expand(batch.size, -1))
            bounds = self.bounds(batch.size, batch)
            beams = beam_search(self.decoder.step, state, bounds, count, batch.tokens)
            for source, beam in zip(part, beams, strict=True):
                found.append([Draft(self.spelling.text(ids, source), own) for own, ids in beam])
        return found

    def judge(self, attribute: int, drafts: list[list[str]]) -> tuple[Tensor, float]:
        texts = list(map(self.plain, drafts))

        def classify(rows: list[int]) -> list[Tensor]:
            return list(self.classifier(self.read(self.spelt([texts[r] for r in rows])).style.mean))

        return torch.stack(self._logits.of(texts, classify)), 0.0

    def chances(self, texts: Sequence[str]) -> list[Tensor]:
        return [self.judge(0, [text.split() for text in texts])[0].float().softmax(-1)]

    def generate_texts(self, style: Tensor, decoding: Decoding) -> list[str]:
        state = self.start_on(self.spelt([""] * len(style)), style)
        sampling = Decoding("sample", temperature=0.7 * decoding.temperature)
        written = self.decoder.write_from(state, self.bounds(len(style), None), sampling)
        texts = (self.spelling.text(ids, "2") for ids in written)
        return [" ".join(self.blueprint.tokenizer.tokenize(text)) for text in texts]
