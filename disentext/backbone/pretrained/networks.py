"""BART's encoder and decoder behind the backbone's interface."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import EncoderDecoderCache

from disentext.backbone.batch import padding
from disentext.backbone.config import ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.backbone.decoding import State
from disentext.backbone.encoder import Encoder, SequenceEncoder
from disentext.backbone.tokens import Tokens

KEPT = 4  # Tensors for each decoder layer: the keys and values of its two kinds of attention.


class BartStates(SequenceEncoder):
    """BART's encoder, which gives its state at each token and the mean of those."""

    def __init__(self, stack: Any) -> None:
        super().__init__()
        self.stack, self.dim = stack, stack.config.d_model

    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens past BART's last position are not read, and get zeros like the padding."""
        read = vectors[:, : self.stack.config.max_position_embeddings]
        real = ~padding(lengths, read.shape[1])
        states = self.stack(inputs_embeds=read, attention_mask=real)[0].float() * real[..., None]
        mean = states.sum(1) / real.sum(1, keepdim=True)
        return F.pad(states, (0, 0, 0, vectors.shape[1] - read.shape[1])), mean


class BartEncoder(Encoder):
    """Makes the codes from the mean of BART's states."""

    def __init__(self, states: BartStates, config: ModelConfig, style: bool) -> None:
        super().__init__()
        self.states = states
        self.add_heads(config, states.dim, style)

    def summarise(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        return self.states(vectors, lengths)[1]


class TiedSoftmax(nn.Module):
    """Scores each word with its input vector, as BART does."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(size))

    def forward(self, states: Tensor, table: Tensor) -> Tensor:
        return (F.linear(states.to(table.dtype), table) + self.bias).float().log_softmax(-1)

    def nll(self, states: Tensor, table: Tensor, targets: Tensor) -> Tensor:
        """The negative log-likelihood of each target."""
        return F.nll_loss(self(states, table), targets, reduction="none")


class BartDecoder(Decoder):
    """BART's decoder, with the code in the place where it expects its encoder's output.

    A state is that memory, which of its places are real, and then each layer's keys and values.
    """

    def __init__(
        self,
        stack: Any,
        config: ModelConfig,
        embedding: nn.Embedding,
        tokens: Tokens,
        code_dim: int,
    ) -> None:
        super().__init__(embedding, tokens, config.word_dropout)
        self.stack, self.dim = stack, stack.config.d_model
        self.to_memory = nn.Linear(code_dim, self.dim, bias=False)
        # Small beside the encoder's outputs, so that BART can still read them at the start.
        nn.init.normal_(self.to_memory.weight, std=0.05 / code_dim**0.5)
        self.softmax = TiedSoftmax(len(embedding.weight))

    def start(self, code: Tensor) -> State:
        memory = self.to_memory(code).float()[:, None]
        return memory, torch.ones_like(memory[..., 0], dtype=torch.bool)

    def attend(self, state: State, vectors: Tensor, lengths: Tensor) -> State:
        return state[0] + vectors, ~padding(lengths, vectors.shape[1])

    def read(self, vectors: Tensor, state: State) -> tuple[Tensor, State]:
        (memory, real, *past), steps = state, vectors.shape[1]
        if not past:  # BART was trained to read the end token first.
            opening = self.embedding.weight[self.tokens.eos].expand(len(vectors), 1, -1)
            vectors = torch.cat([opening, vectors], 1)
        layers = [past[start : start + KEPT] for start in range(0, len(past), KEPT)]
        cache: Any = EncoderDecoderCache(layers)
        outputs = self.stack(
            inputs_embeds=vectors,
            encoder_hidden_states=memory,
            encoder_attention_mask=real,
            use_cache=True,
            cache=cache,
        )[0]
        pairs = zip(
            cache.self_attention_cache.layers, cache.cross_attention_cache.layers, strict=True
        )
        kept = (part for pair in pairs for layer in pair for part in (layer.keys, layer.values))
        return outputs[:, -steps:], (memory, real, *kept)
