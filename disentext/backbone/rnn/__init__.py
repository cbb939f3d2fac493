"""The papers' backbone: recurrent networks over word vectors."""

from dataclasses import replace

from torch import nn

from disentext.backbone.interface import Backbone
from disentext.backbone.rnn.decoder import RNNDecoder
from disentext.backbone.rnn.encoder import BiRNN, RNNEncoder


class RNNBackbone(Backbone):
    """Makes LSTM or GRU encoders and decoders, over one table of word vectors."""

    def make_embedding(self, vocabulary_size: int) -> nn.Embedding:
        embedding = nn.Embedding(vocabulary_size, self.config.embedding_dim)
        nn.init.normal_(embedding.weight, std=0.3)
        return embedding.requires_grad_(not self.config.freeze_vectors)

    def encoder(self, style: bool = True) -> RNNEncoder:
        return RNNEncoder(self.config, style)

    def sequence_encoder(self) -> BiRNN:
        return BiRNN(self.config.cell, self.config.embedding_dim, self.config.encoder_dim)

    def decoder(self, code_dim: int, width: int | None = None) -> RNNDecoder:
        config = self.config
        if width is not None:
            config = replace(config, decoder_dim=width, decoder_layers=1)
        return RNNDecoder(config, self.embedding, self.tokens, code_dim)
