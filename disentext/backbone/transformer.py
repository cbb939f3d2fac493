"""A Transformer (Vaswani et al. 2017) that is trained from scratch, with the norms first."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from disentext.backbone.batch import in_chunks, padding
from disentext.backbone.config import ModelConfig
from disentext.backbone.decoder import CodeProjection, Decoder, at_places
from disentext.backbone.decoding import State
from disentext.backbone.encoder import SequenceEncoder, mean_over_tokens
from disentext.backbone.interface import Backbone
from disentext.backbone.softmax import SOFTMAXES

PLACES = 128  # Later places reuse the first ones.


class Layer(nn.Module):
    """Self-attention and a feed-forward net, each added to its input."""

    def __init__(self, dim: int, hidden: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_queries_keys_values = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 3 * dim))
        self.from_heads = nn.Linear(dim, dim)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, hidden), nn.ReLU(), nn.Linear(hidden, dim)
        )

    def forward(self, states: Tensor, visible: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        """The new states, with the keys and values of the `past` tokens and of these."""
        projected = self.to_queries_keys_values(states).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4)
        if past:
            keys, values = torch.cat([past[0], keys], 2), torch.cat([past[1], values], 2)
        attended = F.scaled_dot_product_attention(queries, keys, values, visible)
        states = states + self.from_heads(attended.transpose(1, 2).flatten(2))
        return states + self.feed_forward(states), keys, values


class Stack(nn.Module):
    """Some layers over token vectors, with a learnt vector for each place."""

    def __init__(self, config: ModelConfig, layers: int, hidden: int) -> None:
        super().__init__()
        dim, self.checkpointing = config.embedding_dim, config.gradient_checkpointing
        self.places = nn.Parameter(0.1 * torch.randn(1, PLACES, dim))
        self.layers = nn.ModuleList(
            Layer(dim, hidden, config.attention_heads) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(dim)

    def forward(
        self, vectors: Tensor, visible: Tensor, past: Sequence[Tensor] = ()
    ) -> tuple[Tensor, list[Tensor]]:
        """The last states, and each layer's keys and values. `visible` masks the attention."""
        first, cache = visible.shape[-1] - vectors.shape[1], list[Tensor]()
        states = vectors + at_places(self.places, first, vectors.shape[1])
        cached = in_chunks(past, 2) or [()] * len(self.layers)
        for layer, earlier in zip(self.layers, cached, strict=True):
            if self.checkpointing and torch.is_grad_enabled():
                states, *kept = checkpoint(layer, states, visible, *earlier, use_reentrant=False)
            else:
                states, *kept = layer(states, visible, *earlier)
            cache += kept
        return self.norm(states), cache


class TransformerStates(SequenceEncoder):
    """The encoder, which gives its state at each token and the mean of those."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.dim, self.dropout = config.embedding_dim, nn.Dropout(config.dropout)
        self.stack = Stack(config, config.encoder_layers, config.encoder_dim)

    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        real = ~padding(lengths, vectors.shape[1])
        states = self.stack(self.dropout(vectors), real[:, None, None])[0]
        return states, mean_over_tokens(states, lengths)


class TransformerDecoder(Decoder):
    """p(x | code): causal layers, with the code added to the input at each place.

    A state is the code's vectors, and then each layer's keys and values.
    """

    def __init__(self, backbone: Backbone, code_dim: int) -> None:
        config = backbone.config
        super().__init__(backbone.embedding, backbone.tokens, config.word_dropout)
        self.dim, self.dropout = config.embedding_dim, nn.Dropout(config.dropout)
        self.projection = CodeProjection(config, code_dim, self.dim)
        # A code of one vector is scaled in another way at each place, which unpacks it.
        self.scales = nn.Parameter(1 + torch.randn(1, PLACES, self.dim) / self.projection.count)
        self.stack = Stack(config, config.decoder_layers, config.decoder_dim)
        self.softmax = SOFTMAXES[config.softmax](self.dim, self.embedding.weight)

    def start(self, code: Tensor) -> State:
        return (self.projection(code),)

    def read(self, vectors: Tensor, state: State) -> tuple[Tensor, State]:
        (code, *past), steps = state, vectors.shape[1]
        first = past[0].shape[2] if past else 0
        placed = at_places(code, first, steps) * at_places(self.scales, first, steps)
        causal = vectors.new_ones(steps, first + steps, dtype=torch.bool).tril(first)
        outputs, cache = self.stack(self.dropout(vectors) + placed, causal, past)
        return outputs, (code, *cache)


class TransformerBackbone(Backbone):
    """Makes Transformer encoders and decoders that are as wide as the token vectors."""

    def sequence_encoder(self) -> TransformerStates:
        return TransformerStates(self.config)

    def decoder(self, code_dim: int) -> TransformerDecoder:
        return TransformerDecoder(self, code_dim)
