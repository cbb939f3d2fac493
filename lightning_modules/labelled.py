"""The base of methods whose decoder takes a style label rather than a learned style code."""

import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.backbone.style_reader import StyleReader
from disentext.lightning_modules.base import Method, TransferModule
from disentext.lightning_modules.base.parts import Parts

READER_DIM = 64


class LabelledModule(TransferModule):
    """Training uses the true label, one-hot. A user's sentence comes without one, so a small
    classifier infers it: its probabilities are the style code, and a style's vector is its label.
    """

    def build(self, model: ModelConfig) -> None:
        self.parts = Parts(self.styles, self.styles.sizes)
        self.style_vectors = self.parts.one_hot(torch.arange(len(self.styles)))
        self.reader = StyleReader(self.embedding.embedding_dim, READER_DIM, sum(self.styles.sizes))
        self.build_autoencoder(model)

    def build_autoencoder(self, model: ModelConfig) -> None:
        raise NotImplementedError

    def content(self, batch: Batch) -> Code:
        raise NotImplementedError

    def find_style_vectors(self) -> Tensor:
        return self.style_vectors

    def style_logits(self, batch: Batch) -> Tensor:
        # Detached, so that reading styles does not shape the autoencoder's word vectors.
        return self.reader(self.embedding(batch.words).detach(), batch.lengths)

    def reader_loss(self, batch: Batch) -> Tensor:
        return self.parts.cross_entropy(self.style_logits(batch), batch.labels)

    def encode(self, batch: Batch) -> tuple[Code, Code]:
        return Code(self.read_style(batch)), self.content(batch)

    def read_style(self, batch: Batch) -> Tensor:
        return torch.cat(
            [own.softmax(-1) for own in self.parts.split(self.style_logits(batch))], -1
        )

    def given_style(self, batch: Batch) -> Tensor:
        """The true labels, one-hot. The classifier fills in those that are missing."""
        given = self.style_vectors[batch.labels]
        if not self.styles.several:
            return given
        each = zip(*map(self.parts.split, (given, self.read_style(batch).detach())), strict=True)
        return torch.cat([own.where(own.any(1, keepdim=True), read) for own, read in each], -1)

    def other_labels(self, labels: Tensor) -> Tensor:
        """For each sentence, one of the other styles, uniformly."""
        styles = len(self.styles)
        return (labels + torch.randint_like(labels, 1, styles)) % styles


class LabelledMethod(LabelledModule, Method):
    """An autoencoder whose one decoder reads the label and the content code."""

    def build_autoencoder(self, model: ModelConfig) -> None:
        self.encoder = self.backbone.encoder(style=False)
        self.decoder = self.backbone.decoder(sum(self.styles.sizes) + model.content_dim)

    def content(self, batch: Batch) -> Code:
        vectors = self.embedding(self.content_noise(batch.words))
        return self.encoder.content(self.encoder.summarise(vectors, batch.lengths))
