"""The base of methods with one decoder for each style."""

import torch
from torch import Tensor, nn

from disentext.backbone.batch import Batch
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.lightning_modules.labelled import LabelledMethod


class PerStyleMethod(LabelledMethod):
    """A decoder for each style. A style code only chooses one, so `strength` does no more."""

    def build_autoencoder(self, model: ModelConfig) -> None:
        self.encoder = self.backbone.encoder(style=False)
        self.decoders = [self.backbone.decoder(model.content_dim) for _ in self.styles]
        self.registered = nn.ModuleList(self.decoders)

    def routes(self, style: Tensor) -> list[tuple[Decoder, Tensor]]:
        """Each decoder that some style codes choose, with the rows that choose it."""
        labels = style.argmax(1)
        return [(self.decoders[k], (labels == k).nonzero()[:, 0]) for k in labels.unique().tolist()]

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        if batch.fixed:  # Every decoder reads every sentence.
            by_each = torch.stack([decoder.nll(batch, content) for decoder in self.decoders], 1)
            return by_each.gather(1, style.argmax(1, keepdim=True))[:, 0]
        nll = content.new_zeros(batch.size)
        for decoder, rows in self.routes(style):
            nll = nll.index_add(0, rows, decoder.nll(batch.at(rows), content[rows]))
        return nll

    def write(
        self, style: Tensor, content: Tensor, decoding: Decoding, source: Batch | None = None
    ) -> list[list[int]]:
        bounds = self.bounds(len(style), source)
        written: dict[int, list[int]] = {}
        for decoder, rows in self.routes(style):
            sentences = decoder.write(content[rows], bounds.at(rows), decoding)
            written |= zip(rows.tolist(), sentences, strict=True)
        return [written[row] for row in range(len(style))]
