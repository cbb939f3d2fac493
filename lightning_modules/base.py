"""What every method shares: the backbone, optimiser steps, validation and decoding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

import pytorch_lightning as pl
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.backbone.config import GREEDY, Decoding, ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.backbone.decoding import decode
from disentext.backbone.encoder import Code, Encoder
from disentext.backbone.noise import swap_words
from disentext.backbone.prior import FittedPrior
from disentext.backbone.swaps import MarkedSwaps
from disentext.backbone.tokens import UNK
from disentext.datamodules.corpus import Split
from disentext.errors import require_at_least

Terms = dict[str, Tensor]
SLACK = 6  # A rewrite may be this many words longer than its source.


@dataclass
class Options:
    """A method's own settings: the `loss` section of a config. No number may be negative."""

    def __post_init__(self) -> None:
        numbers = (f.name for f in fields(self) if isinstance(getattr(self, f.name), int | float))
        require_at_least(0, self, *numbers)


@dataclass
class Setup:
    """What a method is built from. A run directory stores all of it."""

    model: ModelConfig
    words: Sequence[str]
    styles: Sequence[str]
    max_length: int
    stop_words: frozenset[str] = field(default_factory=frozenset)
    style_words: frozenset[str] = field(default_factory=frozenset)
    learning_rate: float = 1e-3
    clip: float | None = None


class Reading(NamedTuple):
    """The codes of a batch. Outside training, no word is swapped and the last two are one."""

    style: Code
    content: Code
    unswapped_content: Code


class Validated(NamedTuple):
    """One dev batch, as the callbacks get it."""

    style: Tensor
    content: Tensor
    nll: Tensor
    targets: Tensor
    rewrites: list[list[int]]


class Method(pl.LightningModule):
    """An autoencoder with a style code and a content code.

    A subclass adds its heads, and writes `training_step` as calls to `update`.
    """

    options: ClassVar[type[Options]] = Options
    protocol: ClassVar[str] = "mean"  # Its paper transfers to a style's "mean" or an "example".
    needs_lexicon: ClassVar[bool] = False  # Whether `Setup.style_words` must be filled.
    fixed_styles: ClassVar[bool] = False  # Whether `style_vectors` are given, not class means.
    lossless: ClassVar[bool] = False  # Whether it copies words, so strength 0 is the text itself.
    max_styles: ClassVar[int | None] = None
    style_vectors: Tensor

    def __init__(self, setup: Setup, loss: Any) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.given, self.loss = setup, loss
        # Lightning's `global_step` counts every optimiser's steps, so schedules go by this.
        self.batches_done = 0
        self.beta = self.kl_weight = 1.0  # The annealing callbacks set these.
        model = setup.model
        self.embedding = nn.Embedding(len(setup.words), model.embedding_dim)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.embedding.requires_grad_(not model.freeze_vectors)
        self.register_buffer("style_vectors", torch.zeros(len(setup.styles), model.style_dim))
        self.marked_swaps: MarkedSwaps | None = None
        self.fitted_prior: FittedPrior | None = None  # A finished run has one.
        self.build(model)

    def build(self, model: ModelConfig) -> None:
        self.encoder = Encoder(model)
        self.decoder = Decoder(model, self.embedding, model.style_dim + model.content_dim)

    def prepare(self, train: Split) -> None:
        """Called once before training, and again before a resume."""
        model, size = self.given.model, len(self.given.words)
        if model.swap_salience:
            self.marked_swaps = MarkedSwaps(train, size, model.swap_salience, model.stray_discount)
        self.study(train)

    def study(self, train: Split) -> None:
        """Fill buffers with statistics of the training split."""

    def schedules(self) -> list[pl.Callback]:
        """The annealing callbacks that this method's paper calls for."""
        return []

    # Training

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        if self.training and self.marked_swaps is not None:
            return batch._replace(weights=self.marked_swaps.weights)
        return batch

    def configure_optimizers(self) -> list[Optimizer]:
        """The autoencoder's optimiser comes first; only its learning rate decays."""
        return [self.adam()]

    def adam(self, *apart: nn.Module) -> Optimizer:
        """Adam on every weight but those of the modules that are trained `apart`."""
        theirs = {weight for module in apart for weight in module.parameters()}
        ours = [w for w in self.parameters() if w.requires_grad and w not in theirs]
        return torch.optim.Adam(ours, self.given.learning_rate, fused=True)

    def update(self, optimizer: Optimizer, loss: Tensor) -> None:
        """One step on `loss`, of this optimiser's weights alone, averaged over all ranks.

        DDP's own hooks would send every weight's gradient at each of a batch's updates.
        """
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        for weight, gradient in zip(weights, _average(gradients), strict=True):
            weight.grad = gradient.contiguous()
        if self.given.clip:
            nn.utils.clip_grad_norm_(weights, self.given.clip, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        torch.clear_autocast_cache()  # It holds bf16 copies of the weights before this step.

    # Inference

    def encode(self, batch: Batch) -> tuple[Code, Code]:
        """q(s | x) and q(c | x)."""
        return self.read(batch)[:2]

    def read(self, batch: Batch) -> Reading:
        """In training, the style is read from the sentence and the content from a noisy copy."""
        swapped, encoder = self.content_words(batch), self.encoder
        if swapped is batch.words:
            style, content = encoder(self.embedding(batch.words), batch.lengths)
            return Reading(style, content, content)
        both = self.embedding(torch.cat([batch.words, swapped]))
        clean, noisy = encoder.summarise(both, batch.lengths.repeat(2)).chunk(2)
        return Reading(encoder.style(clean), encoder.content(noisy), encoder.content(clean))

    def content_words(self, batch: Batch) -> Tensor:
        """What the content code is read from: in training, a noisy copy of the words."""
        words, share = batch.words, self.given.model.word_swap
        if self.training and self.marked_swaps is not None:
            words = self.marked_swaps(words)
        return swap_words(words, share) if self.training and share else words

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        """-log p(x | s, c), one value a sentence."""
        return self.decoder.nll(batch, torch.cat([style, content], -1))

    def write(
        self, style: Tensor, content: Tensor, decoding: Decoding, source: Batch | None = None
    ) -> list[list[int]]:
        """Decode p(x | s, c). A `source` bounds the length, and lets its unknown words through."""
        state = self.decoder.start(torch.cat([style, content], -1))
        return decode(self.decoder.step, state, *self.bounds(len(style), source), decoding)

    def bounds(self, count: int, source: Batch | None) -> tuple[Tensor, Tensor]:
        if source is not None:
            return source.lengths + SLACK, (source.words == UNK).any(1)
        limits = torch.full((count,), self.given.max_length + SLACK, device=self.device)
        return limits, torch.zeros_like(limits, dtype=torch.bool)

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """The batch's content in the given style codes."""
        return self.write(style, self.encode(batch)[1].mean, decoding, batch)

    def generate(self, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """New sentences in the given style codes, with content drawn from the prior."""
        return self.write(style, self.draw_content(len(style)), decoding)

    def draw_content(self, count: int) -> Tensor:
        if self.fitted_prior is not None:
            return self.fitted_prior.sample(count)
        return torch.randn(count, self.given.model.content_dim, device=self.device)

    def validation_step(self, batch: Batch, batch_idx: int) -> Validated:  # type: ignore[override]
        style, content = (code.mean for code in self.encode(batch))
        targets = (batch.labels + 1) % len(self.given.styles)
        rewrites = self.rewrite(batch, self.style_vectors[targets], GREEDY)
        nll = self.reconstruction(batch, style, content)
        return Validated(style, content, nll, targets, rewrites)


def report(loss: Tensor, **terms: Tensor) -> Terms:
    """What `training_step` returns: the terms to log, under `train/`."""
    return {name: value.detach() for name, value in {"loss": loss, **terms}.items()}


def _average(gradients: Sequence[Tensor]) -> Iterable[Tensor]:
    if not dist.is_initialized():
        return gradients
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    dist.all_reduce(flat)
    parts = flat.div_(dist.get_world_size()).split([gradient.numel() for gradient in gradients])
    return (part.view(gradient.shape) for part, gradient in zip(parts, gradients, strict=True))
