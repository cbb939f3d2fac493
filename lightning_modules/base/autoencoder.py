"""The usual kind of method: an autoencoder with one vector for each code."""

from typing import NamedTuple

import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.encoder import Code
from disentext.lightning_modules.base.transfer import SLACK, TransferModule


class Reading(NamedTuple):
    """The codes of a batch. Outside training, no word is swapped and the last two are one."""

    style: Code
    content: Code
    unswapped_content: Code


class Method(TransferModule):
    """A subclass adds its heads in `build`, and writes `training_step` as calls to `update`."""

    draws_content = True

    def build(self, model: ModelConfig) -> None:
        self.encoder = self.backbone.encoder()
        self.decoder = self.backbone.decoder(model.style_dim + model.content_dim)

    def encode(self, batch: Batch) -> tuple[Code, Code]:
        return self.read(batch)[:2]

    def read(self, batch: Batch) -> Reading:
        """In training, the style is read from the sentence and the content from a noisy copy."""
        swapped, encoder = self.content_noise(batch.words), self.encoder
        if swapped is batch.words:
            style, content = encoder(self.embedding(batch.words), batch.lengths)
            return Reading(style, content, content)
        both = self.embedding(torch.cat([batch.words, swapped]))
        clean, noisy = encoder.summarise(both, batch.lengths.repeat(2)).chunk(2)
        return Reading(encoder.style(clean), encoder.content(noisy), encoder.content(clean))

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        return self.decoder.nll(batch, torch.cat([style, content], -1))

    def write(
        self, style: Tensor, content: Tensor, decoding: Decoding, source: Batch | None = None
    ) -> list[list[int]]:
        """Decode p(x | s, c), within the bounds that a `source` sets."""
        code = torch.cat([style, content], -1)
        return self.decoder.write(code, self.bounds(len(style), source), decoding)

    def write_batch(
        self, style: Tensor, content: Tensor, decoding: Decoding, source: Batch
    ) -> Batch:
        """The same as a batch, for a step that trains on its own rewrites."""
        if not source.fixed:
            return self.batch_of(self.write(style, content, decoding, source))
        code, bounds = torch.cat([style, content], -1), self.bounds(len(style), source)
        width = source.words.shape[1] + SLACK
        return source.rebuilt(*self.decoder.write_padded(code, bounds, decoding, width))

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        return self.write(style, self.encode(batch)[1].mean, decoding, batch)

    def generate(self, style: Tensor, decoding: Decoding) -> list[list[int]]:
        return self.write(style, self.draw_content(len(style)), decoding)

    def draw_content(self, count: int) -> Tensor:
        if self.fitted_prior is not None:
            return self.fitted_prior.sample(count).to(self.device)
        return torch.randn(count, self.blueprint.model.content_dim, device=self.device)
