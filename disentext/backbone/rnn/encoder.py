"""q(s, c | x): a bidirectional RNN whose summary gives a style code and a content code."""

from typing import Any

import torch
from torch import Tensor, nn

from disentext.backbone.batch import padding
from disentext.backbone.config import Cell, ModelConfig
from disentext.backbone.encoder import Encoder, SequenceEncoder
from disentext.backbone.rnn.positions import Positions

CELLS = {"lstm": nn.LSTM, "gru": nn.GRU}


def run_rnn(rnn: nn.RNNBase, inputs: Tensor, memory: Any = None) -> tuple[Tensor, Any]:
    """Run an RNN in float32. On a GPU, autocast would give it fp16 with no loss scale, not bf16."""
    with torch.autocast(inputs.device.type, enabled=False):
        return rnn(inputs.float(), memory)


class BiRNN(SequenceEncoder):
    """A bidirectional RNN that padding cannot reach.

    Each sentence is mirrored within its own length for the backward direction. That equals a
    packed sequence, but keeps the fused kernels, which packing loses on a CPU.
    """

    def __init__(self, cell: Cell, inputs: int, dim: int) -> None:
        super().__init__()
        self.dim = 2 * dim
        self.ahead = CELLS[cell](inputs, dim, batch_first=True)
        self.back = CELLS[cell](inputs, dim, batch_first=True)

    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The states at every word, and the final state of each direction."""
        count, width = vectors.shape[:2]
        steps = torch.arange(width, device=vectors.device)
        starts = torch.arange(count, device=vectors.device) * width
        last = (lengths - 1).clamp(min=0)
        mirrored = (starts[:, None] + (last[:, None] - steps) % width).flatten()

        def mirror(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirrored).view_as(values)

        ahead = run_rnn(self.ahead, vectors)[0].contiguous()
        back = mirror(run_rnn(self.back, mirror(vectors))[0].contiguous())
        final = torch.cat([ahead.flatten(0, 1).index_select(0, starts + last), back[:, 0]], -1)
        return torch.cat([ahead, back], -1), final


class AttentionPooling(nn.Module):
    """Multi-head attention with one learned query a head, each pooling its slice of the states."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.scores = nn.Linear(dim, heads, bias=False)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        hidden = padding(lengths, states.shape[1])[..., None]
        weights = self.scores(states).masked_fill(hidden, -torch.inf).softmax(1)
        slices = states.unflatten(-1, (weights.shape[-1], -1))
        return (weights[..., None] * slices).sum(1).flatten(1)


class PositionPooling(nn.Module):
    """The sum of the words, each bound to its place."""

    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__()
        self.values = nn.Linear(inputs, dim)
        self.positions = Positions(dim)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        places = torch.arange(vectors.shape[1], device=vectors.device)
        bound = self.positions(self.values(vectors), places)
        return bound.masked_fill(padding(lengths, len(places))[..., None], 0).sum(1) / 2


class RNNEncoder(Encoder):
    """q(s, c | x): a bidirectional RNN whose summary gives a style code and a content code."""

    def __init__(self, config: ModelConfig, style: bool = True) -> None:
        super().__init__()
        dim, heads = 2 * config.encoder_dim, config.attention_heads
        self.rnn = BiRNN(config.cell, config.embedding_dim, config.encoder_dim)
        self.attention = AttentionPooling(dim, heads) if heads else None
        self.places = PositionPooling(config.embedding_dim, dim) if config.positions else None
        self.dropout = nn.Dropout(config.dropout)
        self.add_heads(config, dim * (1 + bool(heads) + config.positions), style)

    def summarise(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        states, summary = self.rnn(self.dropout(vectors), lengths)
        if self.attention is not None:
            summary = torch.cat([summary, self.attention(states, lengths)], -1)
        if self.places is not None:
            summary = torch.cat([summary, self.places(vectors, lengths)], -1)
        return summary
