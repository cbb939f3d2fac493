"""The papers' backbone: recurrent networks over word vectors."""

from typing import Any

import torch
from torch import Tensor, nn

from disentext.backbone.batch import Tokens, padding
from disentext.backbone.config import Cell, ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.backbone.decoding import State
from disentext.backbone.encoder import CodeHead, Encoder, SequenceEncoder
from disentext.backbone.interface import Backbone
from disentext.backbone.softmax import SOFTMAXES, AdaptiveSoftmax

PLACES = 64  # Later places reuse the first ones.

CELLS = {"lstm": nn.LSTM, "gru": nn.GRU}


class Positions(nn.Module):
    """Binds vectors to their places in a sentence, by an elementwise product (Smolensky 1990).

    An RNN needs many epochs to learn to pack a sentence into one vector and to take it out again.
    Summing bound words, and unbinding them in the decoder, does so from the first steps.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(PLACES, dim))

    def forward(self, vectors: Tensor, places: Tensor) -> Tensor:
        return vectors * nn.functional.embedding(places % PLACES, self.table)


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
        summaries = [part for part in (self.rnn, self.attention, self.places) if part is not None]
        if style:
            self.style = CodeHead(dim * len(summaries), config.style_dim, config.variational)
        self.content = CodeHead(dim * len(summaries), config.content_dim, config.variational)

    def summarise(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        states, summary = self.rnn(self.dropout(vectors), lengths)
        if self.attention is not None:
            summary = torch.cat([summary, self.attention(states, lengths)], -1)
        if self.places is not None:
            summary = torch.cat([summary, self.places(vectors, lengths)], -1)
        return summary


class RNNDecoder(Decoder):
    """p(x | code): an RNN that starts from the code and sees it again at every word."""

    def __init__(
        self, config: ModelConfig, embedding: nn.Embedding, tokens: Tokens, code_dim: int
    ) -> None:
        super().__init__(embedding, tokens, config.word_dropout)
        width, dim, layers = embedding.embedding_dim, config.decoder_dim, config.decoder_layers
        self.dim = dim
        self.dropout = nn.Dropout(config.dropout)
        self.rnn = CELLS[config.cell](width, dim, layers, batch_first=True)
        # Adding the code to the inputs and outputs costs one product a sentence. Joining it to
        # them would cost one a word.
        self.to_start = nn.Linear(code_dim, layers * dim * (2 if config.cell == "lstm" else 1))
        self.to_input = nn.Linear(code_dim, width)
        self.to_output = nn.Linear(code_dim, 2 * dim if config.positions else dim)
        self.positions = Positions(dim) if config.positions else None
        self.softmax = SOFTMAXES[config.softmax](dim, embedding.weight)

    def start(self, code: Tensor) -> State:
        memory = self.to_start(code).view(len(code), -1, self.rnn.num_layers, self.rnn.hidden_size)
        place = torch.zeros(len(code), 1, dtype=torch.long, device=code.device)
        return memory, self.to_input(code), self.to_output(code), place

    def read(self, vectors: Tensor, state: State) -> tuple[Tensor, State]:
        memory, to_input, to_output, place = state
        inputs = self.dropout(vectors) + to_input[:, None]
        parts = tuple(memory.permute(1, 2, 0, 3).float().contiguous())
        outputs, after = run_rnn(self.rnn, inputs, parts if len(parts) == 2 else parts[0])
        memory = torch.stack(after) if len(parts) == 2 else after[None]
        shift, *bound = to_output[:, None].split(self.rnn.hidden_size, -1)
        outputs, steps = self.dropout(outputs) + shift, vectors.shape[1]
        if self.positions is not None:
            # All the sentences of a batch are at the same place.
            places = place[:1] + torch.arange(steps, device=place.device)
            outputs = outputs + self.positions(bound[0], places)
        return outputs, (memory.permute(2, 0, 1, 3), to_input, to_output, place + steps)

    def likeliest(self, outputs: Tensor, count: int) -> tuple[Tensor, Tensor]:
        if isinstance(self.softmax, AdaptiveSoftmax) and count < self.softmax.sizes[0]:
            return self.softmax.likeliest(
                outputs, self.embedding.weight, count, self.tokens.special
            )
        return super().likeliest(outputs, count)

    def log_probs(self, outputs: Tensor, among: Tensor | None = None) -> Tensor:
        if among is None or self.tokens.by_frequency is not None:
            return super().log_probs(outputs, among)
        # The commonest tokens are the first ids, so the clusters of rare ones can be skipped.
        return self.softmax(outputs, self.embedding.weight, len(among))


class RNNBackbone(Backbone):
    """Makes LSTM or GRU encoders and decoders, over one table of word vectors."""

    def encoder(self, style: bool = True) -> RNNEncoder:
        return RNNEncoder(self.config, style)

    def sequence_encoder(self) -> BiRNN:
        return BiRNN(self.config.cell, self.config.embedding_dim, self.config.encoder_dim)

    def decoder(self, code_dim: int) -> RNNDecoder:
        return RNNDecoder(self.config, self.embedding, self.tokens, code_dim)
