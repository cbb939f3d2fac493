"""IDEL's two codes and its bound, on a pretrained encoder and decoder.

The content code is a vector for each token. The decoder learns to write a sentence from its style
code and the content code of another: a copy with swapped words, or `prompt`'s rewrite of it.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.decoding import State
from disentext.backbone.encoder import Code
from disentext.backbone.salience import word_counts
from disentext.datamodules.corpus import Corpus
from disentext.errors import DisentextError
from disentext.inference.meaning import nli_commit
from disentext.lightning_modules.base import Method, Terms, report
from disentext.lightning_modules.base.bound import Bound
from disentext.lightning_modules.idel_pretrained.networks import ContentHead, StyleHead
from disentext.lightning_modules.idel_pretrained.pairs import Pair, parallel_pairs, written_pairs
from disentext.lightning_modules.idel_pretrained.rewriter import PretrainedRewriter
from disentext.lightning_modules.options import IDELPretrainedOptions
from disentext.objectives import kl_to_prior


class Encoded(NamedTuple):
    """What the encoder makes of a batch."""

    tokens: Tensor  # The content code: (sentences, places, dim)
    lengths: Tensor
    mean: Tensor  # Of those vectors. The bound and the probes take this.
    style: Code


class IDELPretrained(Method):
    """IDEL on a pretrained encoder-decoder, taught by word swaps and pseudo-parallel pairs."""

    options = IDELPretrainedOptions
    decodes = False  # Its content code is a vector for each token.
    counts: Tensor  # Of each word, in each style.
    encoder: Any  # A `SequenceEncoder`, which gives no codes by itself.
    loss_options: IDELPretrainedOptions

    @classmethod
    def pretrained(
        cls, model: ModelConfig, loss: IDELPretrainedOptions, language: str
    ) -> dict[str, str | None]:
        teacher = loss.writers_commit() if loss.lesson_tokens else {}
        return super().pretrained(model, loss, language) | teacher | nli_commit(language)

    def build(self, model: ModelConfig) -> None:
        self.loss_options.check_examples(self.styles)
        self.encoder = self.backbone.sequence_encoder()
        self.encoder.standardise = None  # The decoder was pretrained on the states as they are.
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
        self.pairs: list[Pair] = []

    def start_from(self, corpus: Corpus) -> None:
        super().start_from(corpus)
        self.counts.copy_(torch.from_numpy(word_counts(corpus.train, *self.counts.shape)))

    def forget_text(self) -> bool:
        self.loss_options = replace(self.loss_options, examples=[])  # They serve training alone.
        return super().forget_text()

    # Training

    def configure_optimizers(self) -> list[Optimizer]:
        return self.bounding.optimizers(self)

    def on_fit_start(self) -> None:
        """Get the pairs. Ranks wait at the cache's lock, since a barrier ends after 30 minutes."""
        budget, corpus = self.loss_options.lesson_tokens, self.data.corpus
        if budget and self.blueprint.parallel:
            self.pairs = parallel_pairs(corpus)
        elif budget:
            pairs = written_pairs(corpus, self.blueprint, self.loss_options, self.counts)
            self.pairs = self.trainer.strategy.broadcast(pairs)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight = self.loss_options
        sentences, labels, noisy, partners = self.paired(batch)
        written = self.batch_of(sentences, labels)._replace(weights=batch.weights)
        both, first = self.encoded(self.batch_of(sentences + noisy)), slice(written.size)
        q_style = both.style.at(first)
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
            terms["bound"] = self.bounding(*self.bounding.normalise(q_style.mean, both.mean[first]))
            loss = loss + self.beta * weight.bound * terms["bound"].clamp(min=0)
        self.update(self.trainer.optimizers[0], loss)

        # Only now, or the estimator would learn this small batch by heart before it bounds it.
        terms |= self.bounding.fit(self, Code(q_style.mean), Code(both.mean[first]))
        return report(loss, **terms)

    def paired(self, batch: Batch) -> tuple[list[list[int]], list[int], list[list[int]], list[int]]:
        """The sentences to write, their labels, the batch's noisy copies, and the partners.

        A sentence is written from its partner's content code. Partners are indices into the
        sentences followed by the copies: a sentence of the batch has its noisy copy, and the two
        sides of a pair have each other.
        """
        kept = (torch.rand(batch.size) >= self.loss_options.no_content).tolist()
        swapped = batch._replace(words=self.content_noise(batch.words)).sentences()
        noisy = [ids if keep else [] for ids, keep in zip(swapped, kept, strict=True)]
        pairs = self.draw_pairs(batch.words.shape[1])
        sides = [side for pair in pairs for side in (pair.source, pair.rewrite)]
        texts = batch.sentences() + self.ids_of(sides)
        labels = batch.labels.tolist() + [y for pair in pairs for y in (pair.label, pair.target)]
        partners = [*range(len(texts), len(texts) + batch.size)]
        partners += [batch.size + (side ^ 1) for side in range(2 * len(pairs))]
        return texts, labels, noisy, partners

    def draw_pairs(self, length: int) -> list[Pair]:
        """Some pairs, mostly of about that length, so that the batch has little padding."""
        if not (count := min(self.loss_options.lessons_per_step, len(self.pairs))):
            return []
        gaps = torch.tensor([abs(len(pair.source.split()) + 1 - length) for pair in self.pairs])
        return [self.pairs[i] for i in torch.multinomial(0.4 ** gaps.clamp(max=20), count)]

    # The codes

    def encoded(self, batch: Batch) -> Encoded:
        """The codes of a batch, to which it adds the start and the end."""
        words, lengths = F.pad(batch.closed, (1, 0), value=batch.tokens.bos), batch.lengths + 2
        outputs, mean = self.encoder(self.embedding(words), lengths)
        return Encoded(self.content(outputs), lengths, self.content(mean), self.style(mean))

    def encode_batch(self, batch: Batch) -> tuple[Code, Code]:
        encoded = self.encoded(batch)
        return encoded.style, Code(encoded.mean)

    def start(self, style: Tensor, tokens: Tensor, lengths: Tensor) -> State:
        """The decoder's first state, for a style code and a content code."""
        return self.decoder.attend(self.decoder.start(style), tokens, lengths)

    def start_on(self, batch: Batch, style: Tensor) -> State:
        """The decoder's first state, for writing a batch's content with these style codes."""
        return self.start(style, *self.encoded(batch)[:2])

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        return self.decoder.nll_from(batch, self.start_on(batch, style))

    @cached_property
    def rewriter(self) -> PretrainedRewriter:
        return PretrainedRewriter(self)
