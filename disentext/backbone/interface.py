"""The one interface through which a method gets its networks."""

import importlib
from abc import ABC, abstractmethod

import numpy as np
from torch import nn

from disentext.backbone.batch import Tokens
from disentext.backbone.config import BACKBONES, ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.backbone.encoder import Encoder, SequenceEncoder
from disentext.errors import DisentextError


class Backbone(ABC):
    """Makes encoders and decoders that share one table of token vectors, `embedding`.

    It is not a torch module. A method keeps what it asks for in attributes of its own, so the
    names in a stored run do not depend on the backbone.
    """

    embedding: nn.Embedding

    def __init__(
        self, config: ModelConfig, tokens: Tokens, vocabulary_size: int, revision: str | None = None
    ) -> None:
        """`revision` is the commit of `config.pretrained` that a run keeps to."""
        self.config, self.tokens, self.revision = config, tokens, revision
        self.embedding = self.make_embedding(vocabulary_size)

    @abstractmethod
    def make_embedding(self, vocabulary_size: int) -> nn.Embedding:
        """A new table with a vector for each token."""

    @abstractmethod
    def encoder(self, style: bool = True) -> Encoder:
        """q(s, c | x). A method that is given its style as a label turns the `style` code off."""

    @abstractmethod
    def sequence_encoder(self) -> SequenceEncoder:
        """An encoder that gives a vector for each token, and no codes."""

    @abstractmethod
    def decoder(self, code_dim: int, width: int | None = None) -> Decoder:
        """p(x | code). With a `width` it is a light one of that size, for an auxiliary loss."""

    def in_subwords(self, tokens: Tokens) -> "Backbone":
        """This backbone with a pretrained model's own tokens, whose vectors are not stored."""
        raise DisentextError("this method needs subwords; set model.backbone=pretrained")

    def load_word_vectors(self, vectors: np.ndarray) -> None:
        """Copy the rows that are not zero into `embedding`, at its own scale."""
        table = self.embedding.weight.data
        loaded = table.new_tensor(vectors)
        known = loaded.any(1)
        table[known] = loaded[known] * (table.std() / loaded[known].std())


def make_backbone(
    config: ModelConfig, tokens: Tokens, vocabulary_size: int, revision: str | None = None
) -> Backbone:
    """The backbone that `config.backbone` names, with a new table of token vectors."""
    module, _, name = BACKBONES[config.backbone].rpartition(".")
    return getattr(importlib.import_module(module), name)(config, tokens, vocabulary_size, revision)
