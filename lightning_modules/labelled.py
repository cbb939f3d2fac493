"""The base of methods whose decoder takes a style label rather than a learned style code."""

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.backbone.encoder import Code, Encoder
from disentext.backbone.prior import FittedPrior as FittedPrior  # For its subclasses.
from disentext.backbone.style_reader import StyleReader
from disentext.lightning_modules.base import Method

READER_DIM = 64


class LabelledMethod(Method):
    """Training uses the true label, one-hot. A user's sentence comes without one, so a small
    classifier infers it: its probabilities are the style code, and a style's vector is its label.
    """

    fixed_styles = True

    def build(self, model: ModelConfig) -> None:
        self.style_vectors = torch.eye(len(self.given.styles))
        self.reader = StyleReader(model.embedding_dim, READER_DIM, len(self.given.styles))
        self.build_autoencoder(model)

    def build_autoencoder(self, model: ModelConfig) -> None:
        self.encoder = Encoder(model, style=False)
        self.decoder = Decoder(model, self.embedding, len(self.given.styles) + model.content_dim)

    def content(self, batch: Batch) -> Code:
        vectors = self.embedding(self.content_words(batch))
        return self.encoder.content(self.encoder.summarise(vectors, batch.lengths))

    def style_logits(self, batch: Batch) -> Tensor:
        # Detached, so that reading styles does not shape the autoencoder's word vectors.
        return self.reader(self.embedding(batch.words).detach(), batch.lengths)

    def reader_loss(self, batch: Batch) -> Tensor:
        return F.cross_entropy(self.style_logits(batch), batch.labels)

    def encode(self, batch: Batch) -> tuple[Code, Code]:
        return Code(self.style_logits(batch).softmax(-1)), self.content(batch)

    def other_labels(self, labels: Tensor) -> Tensor:
        """For each sentence, one of the other styles, uniformly."""
        styles = len(self.given.styles)
        return (labels + torch.randint_like(labels, 1, styles)) % styles


def over_ranks(value: Tensor) -> Tensor:
    """The mean of a statistic over all ranks, so that they all act on the same number."""
    value = value.detach().clone()
    if dist.is_initialized():
        dist.all_reduce(value)
        value /= dist.get_world_size()
    return value
