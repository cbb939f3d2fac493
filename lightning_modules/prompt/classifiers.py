"""What helps to verify `prompt`'s drafts, beside its classifier of words."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.backbone.style_classifier import WindowClassifier
from disentext.errors import DisentextError
from disentext.inference.cache import BatchCache
from disentext.lightning_modules.labelled import CLASSIFIER_DIM
from disentext.styles import OPEN


class Probe(nn.Module):
    """A vector for any word, and for each attribute a logistic regression on whole sentences."""

    centre: Tensor
    projection: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, encoder: SentenceEncoder, sizes: Sequence[int], word_dim: int) -> None:
        super().__init__()
        if word_dim > encoder.dim:
            raise DisentextError(
                f"model.embedding_dim can be at most {encoder.dim}, as {encoder.name}'s"
            )
        self.encoder, self.sizes, self._seen = encoder, list(sizes), BatchCache[np.ndarray]()
        self.register_buffer("centre", torch.zeros(encoder.dim))
        self.register_buffer("projection", torch.zeros(encoder.dim, word_dim))
        self.register_buffer("weight", torch.zeros(sum(sizes), encoder.dim))
        self.register_buffer("bias", torch.zeros(sum(sizes)))

    def fit_words(self, words: Sequence[str]) -> Tensor:
        """Find the directions in which some words differ most, and give their vectors in those."""
        embedded = self._embedded(words)
        self.centre, centred = embedded.mean(0), embedded - embedded.mean(0)
        directions = torch.linalg.eigh(centred.T @ centred)[1][:, -self.projection.shape[1] :]
        self.projection = directions / (centred @ directions).std()
        return centred @ self.projection

    def fit_sentences(self, texts: Sequence[str], values: np.ndarray) -> None:
        """Fit the regressions. `values` has each text's value of each attribute, or `OPEN`."""
        from sklearn.linear_model import LogisticRegression

        vectors = self.encoder(texts)
        mean, spread = vectors.mean(0), vectors.var(0).mean() ** 0.5
        attributes = self.weight.split(self.sizes), self.bias.split(self.sizes), values.T
        for weight, bias, labels in zip(*attributes, strict=True):
            model = LogisticRegression(C=0.02, class_weight="balanced", max_iter=300)
            model.fit((vectors[labels != OPEN] - mean) / spread, labels[labels != OPEN])
            slopes, rows = model.coef_ / spread, model.classes_[-len(model.coef_) :]
            weight[rows] = weight.new_tensor(slopes)  # Of two values, the first keeps logit 0.
            bias[rows] = bias.new_tensor(model.intercept_ - slopes @ mean)

    def words(self, words: Sequence[str]) -> Tensor:
        """The vector of each word, whether the corpus has it or not."""
        return (self._embedded(words) - self.centre) @ self.projection

    def forward(self, texts: Sequence[str]) -> Tensor:
        with torch.autocast(self.weight.device.type, enabled=False):
            return self._embedded(texts) @ self.weight.T + self.bias

    def _embedded(self, texts: Sequence[str]) -> Tensor:
        return self.centre.new_tensor(np.stack(self._seen.of(texts, self.encoder)))


class Mentions(nn.Module):
    """Whether a sentence shows each attribute, learnt from which rows have its label.

    A review's sentence about the service must stay as it is when the food is to change. Where
    labels are missing only by chance, every sentence is found to show every attribute.
    """

    usual: Tensor  # The share of training rows that have each label.

    def __init__(self, inputs: int, attributes: int) -> None:
        super().__init__()
        self.reader = WindowClassifier(inputs, CLASSIFIER_DIM, attributes)
        self.register_buffer("usual", torch.ones(attributes))

    def loss(self, vectors: Tensor, lengths: Tensor, labelled: Tensor) -> Tensor:
        """The loss of guessing which attributes each sentence is labelled for."""
        logits = self.reader(vectors, lengths)
        return F.binary_cross_entropy_with_logits(logits, labelled.float()) * labelled.shape[1]

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """From 0 to 1, where 1 is as likely to be labelled as a usual row, or more."""
        return (self.reader(vectors, lengths).sigmoid() / self.usual).clamp(max=1)
