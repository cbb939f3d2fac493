"""A pretrained BART (Lewis et al. 2020) as the backbone, tuned through low-rank adapters.

It reads and writes the corpus's own words, so every method works on it unchanged. A method may ask
for BART's subwords instead.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from disentext.backbone.decoder import Decoder
from disentext.backbone.interface import Backbone
from disentext.backbone.pretrained.adapters import FrozenEmbedding, adapted, load_bart
from disentext.backbone.pretrained.networks import BartDecoder, BartEncoder, BartStates
from disentext.backbone.rnn.decoder import RNNDecoder
from disentext.backbone.tokens import Tokens


class PretrainedBackbone(Backbone):
    """Makes encoders and decoders from one published BART, each with adapters of its own."""

    @property
    def bart(self) -> Any:
        """The published model."""
        return load_bart(self.config.pretrained, self.revision, self.config.dropout)

    def make_embedding(self, vocabulary_size: int) -> nn.Embedding:
        embedding = nn.Embedding(vocabulary_size, self.bart.config.d_model)
        return embedding.requires_grad_(not self.config.freeze_vectors)

    def in_subwords(self, tokens: Tokens) -> Backbone:
        other: Any = copy.copy(self)
        other.tokens, other.embedding = tokens, FrozenEmbedding(self.bart.shared, self.config)
        return other

    def load_word_vectors(self, vectors: np.ndarray) -> None:
        """Copy the vectors into `embedding`. They are BART's own, so they keep their scale."""
        table = self.embedding.weight.data
        table.copy_(table.new_tensor(vectors))

    def encoder(self, style: bool = True) -> BartEncoder:
        return BartEncoder(self.sequence_encoder(), self.config, style)

    def sequence_encoder(self) -> BartStates:
        return BartStates(adapted(self.bart.encoder, self.config))

    def decoder(self, code_dim: int, width: int | None = None) -> Decoder:
        if width is None:
            stack = adapted(self.bart.decoder, self.config)
            return BartDecoder(stack, self.config, self.embedding, self.tokens, code_dim)
        sizes = {"embedding_dim": self.embedding.embedding_dim, "decoder_dim": width}
        light = replace(self.config, decoder_layers=1, **sizes)  # type: ignore[arg-type]
        return RNNDecoder(light, self.embedding, self.tokens, code_dim)
