"""The base of methods whose decoder takes a style label rather than a learned style code."""

import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.backbone.style_classifier import WindowClassifier
from disentext.lightning_modules.base import Method
from disentext.lightning_modules.base.parts import Parts

CLASSIFIER_DIM = 64


class LabelledMethod(Method):
    """An autoencoder whose decoder reads a label and the content code.

    Training uses the true label, one-hot. A user's sentence comes without one, so a small
    classifier, `reader`, infers it. Its probabilities are the style code.
    """

    def build(self, model: ModelConfig) -> None:
        self.parts = Parts(self.styles, self.styles.sizes)
        self.style_vectors = self.parts.one_hot(torch.arange(len(self.styles)))
        self.reader = WindowClassifier(
            self.embedding.embedding_dim, CLASSIFIER_DIM, sum(self.styles.sizes)
        )
        self.build_autoencoder(model)

    def build_autoencoder(self, model: ModelConfig) -> None:
        """Make the encoder of the content code, and the decoder."""
        self.encoder = self.backbone.encoder(style=False)
        self.decoder = self.backbone.decoder(sum(self.styles.sizes) + model.content_dim)

    def find_style_vectors(self) -> Tensor:
        """A style's code is its label, whatever the weights."""
        return self.style_vectors

    def encode_batch(self, batch: Batch) -> tuple[Code, Code]:
        return Code(self.parts.probabilities(self.style_logits(batch))), self.content(batch)

    def content(self, batch: Batch) -> Code:
        """q(c | x), which in training is read from a noisy copy."""
        vectors = self.embedding(self.content_noise(batch.words))
        return self.encoder.content(self.encoder.summarise(vectors, batch.lengths))

    def labelled_nll(self, batch: Batch, content: Tensor) -> Tensor:
        """-log p(x | y, c) for the true labels y, averaged over the batch."""
        return self.reconstruction(batch, self.style_vectors[batch.labels], content).mean()

    def style_logits(self, batch: Batch) -> Tensor:
        """The logits of the classifier, whose gradient does not reach the shared word vectors."""
        return self.reader(self.embedding(batch.words).detach(), batch.lengths)

    def classifier_loss(self, batch: Batch) -> Tensor:
        """The cross-entropy of the classifier that infers a label."""
        return self.parts.cross_entropy(self.style_logits(batch), batch.labels)

    def other_labels(self, labels: Tensor) -> Tensor:
        """For each sentence, one of the other styles, uniformly."""
        styles = len(self.styles)
        return (labels + torch.randint_like(labels, 1, styles)) % styles
