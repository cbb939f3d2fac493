"""A pretrained BART (Lewis et al. 2020) as the backbone, tuned through low-rank adapters.

BART's weights stay as they were published: a run trains, and stores, only what it adds. It reads
and writes the corpus's own words, so every method works on it unchanged. A method may ask for
BART's subwords instead.
"""

import copy
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import EncoderDecoderCache

from disentext import hub
from disentext.backbone.batch import Tokens, in_chunks, padding
from disentext.backbone.config import ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.backbone.decoding import State
from disentext.backbone.encoder import Encoder, SequenceEncoder
from disentext.backbone.interface import Backbone
from disentext.backbone.rnn import RNNDecoder
from disentext.devices import has_bfloat16
from disentext.errors import DisentextError

KEPT = 4  # Tensors for each decoder layer: the keys and values of its two kinds of attention.


class Frozen(nn.Module):
    """Holds published weights, in bfloat16 wherever the device that it is moved to has that.

    Each move starts from the float32 weights again, so none loses precision for good.
    """

    weight: Tensor

    def __init__(self, config: ModelConfig, **weights: Tensor) -> None:
        super().__init__()
        self.published, self.may_halve = weights, config.pretrained_bf16
        self._place(torch.device("cpu"))

    def _place(self, device: torch.device) -> None:
        dtype = torch.bfloat16 if self.may_halve and has_bfloat16(device) else torch.float32
        for name, weight in self.published.items():
            self.register_buffer(name, weight.to(device, dtype), persistent=False)

    def _apply(self, *args: Any, **options: Any) -> Self:
        """torch calls this for `to`, `cuda` and `cpu`."""
        before = self.weight.device
        super()._apply(*args, **options)
        if self.weight.device != before:
            self._place(self.weight.device)
        return self


class FrozenEmbedding(Frozen):
    """The published table of subword vectors, in the place of an `nn.Embedding`."""

    def __init__(self, table: nn.Embedding, config: ModelConfig) -> None:
        super().__init__(config, weight=table.weight.data)
        self.num_embeddings, self.embedding_dim = table.weight.shape

    def forward(self, ids: Tensor) -> Tensor:
        return F.embedding(ids, self.weight)


class LoRALinear(Frozen):
    """LoRA: a frozen linear layer, plus the product of two thin matrices (Hu et al. 2022)."""

    bias: Tensor

    def __init__(self, layer: nn.Linear, config: ModelConfig) -> None:
        super().__init__(config, weight=layer.weight.data, bias=layer.bias.data)
        rank = config.adapter_rank
        self.down = nn.Parameter(torch.randn(rank, layer.in_features) / layer.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(layer.out_features, rank))

    def forward(self, inputs: Tensor) -> Tensor:
        x, down, up = (part.to(self.weight.dtype) for part in (inputs, self.down, self.up))
        change = F.linear(F.linear(x, down), up)
        return (F.linear(x, self.weight, self.bias) + change).to(inputs.dtype)


def load_bart(name: str, revision: str | None, dropout: float = 0) -> Any:
    """The published model, which is loaded once for all the networks that adapt it."""
    return _load_bart(name, revision, dropout, hub.revision(name, revision))


@functools.lru_cache(1)
def _load_bart(name: str, revision: str | None, dropout: float, version: str) -> Any:
    """`version` only keys the cache: a folder's name may come to stand for other weights."""
    if hub.load_config(name, revision).model_type != "bart":
        raise DisentextError(f"model.pretrained must name a BART model, and {name} is none")
    noise = {"dropout": dropout, "attention_dropout": 0.0, "activation_dropout": 0.0}
    with torch.random.fork_rng(devices=[]):
        return hub.load_model(name, "BartModel", revision=revision, dtype=torch.float32, **noise)


def adapted(stack: Any, config: ModelConfig) -> Any:
    """A copy of BART's encoder or decoder with adapters of its own. It reads vectors, not ids."""
    shared = [part for part in stack.modules() if isinstance(part, nn.Linear)]
    stack = copy.deepcopy(stack, {id(part): part for part in [*shared, stack.embed_tokens]})
    stack.embed_tokens, stack.layers = None, stack.layers[: config.pretrained_layers]
    stack.embed_positions.requires_grad_(False)
    for name, part in list(stack.named_modules()):
        if isinstance(part, nn.Linear):
            stack.set_submodule(name, LoRALinear(part, config))
    return stack.train()


@torch.no_grad()
def piece_vectors(config: ModelConfig, spellings: Sequence[str]) -> np.ndarray:
    """A vector for each word: the direction of its subwords' vectors, at their mean length."""
    table = load_bart(config.pretrained, hub.commit(config.pretrained), config.dropout).shared
    pieces = hub.load_tokenizer(config.pretrained)(list(spellings), add_special_tokens=False)
    words = (table.weight[ids] for ids in pieces.input_ids)
    return torch.stack([F.normalize(w.sum(0), dim=0) * w.norm(dim=1).mean() for w in words]).numpy()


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
        cache: Any = EncoderDecoderCache(in_chunks(past, KEPT))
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
