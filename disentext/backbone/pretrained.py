"""Any Hugging Face model as the backbone, tuned through low-rank adapters (Hu et al. 2022).

It may be an encoder-decoder, a causal model that also encodes, or an encoder beside either. The
published weights stay frozen: a run trains, and stores, only the adapters and the norms.
"""

import copy
import functools
import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache

from disentext import hub
from disentext.backbone.batch import in_chunks, padding
from disentext.backbone.config import ModelConfig
from disentext.backbone.decoder import CodeProjection, Decoder, at_places
from disentext.backbone.decoding import State
from disentext.backbone.encoder import SequenceEncoder, mean_over_tokens
from disentext.backbone.interface import Backbone
from disentext.devices import best_device, has_bfloat16
from disentext.errors import DisentextError


class Published(NamedTuple):
    """A model as it was published. One that serves only as an encoder has no `decoder`."""

    name: str
    config: Any
    table: Tensor  # The vector that it reads for each token.
    encoder: Any
    decoder: Any = None
    head: Any = None  # The weights that score each token, given the decoder's outputs...
    scale: float = 1.0  # ...times this.


@functools.lru_cache(2)
@torch.no_grad()
def _load(
    name: str, commit: str | None, version: str, writes: bool, dropout: float, dtype: torch.dtype
) -> Published:
    """A published model. `version` only keys the cache, since a folder's weights may change."""
    config = hub.load_config(name, commit)
    both = config.is_encoder_decoder
    architecture = "AutoModelForSeq2SeqLM" if both else "AutoModelForCausalLM"
    config.update({key: dropout for key in config.to_dict() if re.search("dropout|pdrop", key)})
    with torch.random.fork_rng(devices=[]):
        model = hub.load_model(
            name, architecture if writes else "AutoModel", commit, config=config, dtype=dtype
        )
    encoder = model.get_encoder() if both else model.base_model
    embedding = encoder.get_input_embeddings()  # It may scale its vectors.
    table = embedding(torch.arange(len(embedding.weight))).float()
    if not writes:
        return Published(name, config, table, encoder)

    ids = torch.tensor([[5, 6], [5, 7]])
    inputs = {"input_ids": ids[:1].repeat(2, 1), "decoder_input_ids": ids} if both else {}
    decoder, head = model.get_decoder() if both else encoder, model.get_output_embeddings()
    seen: list[Tensor] = []
    with (
        decoder.register_forward_hook(lambda _, given, outputs: seen.append(outputs[0].float())),
        head.register_forward_pre_hook(lambda _, given: seen.append(given[0].float())),
    ):
        model(**inputs or {"input_ids": ids})
    outputs, scored = seen
    if not torch.allclose(outputs[0, 0], outputs[1, 0], atol=1e-5):
        raise DisentextError(
            f"{name} reads ahead, so it cannot write; name it as model.pretrained_encoder, and a "
            "causal model such as distilbert/distilgpt2 as model.pretrained"
        )
    scale = float(scored.norm() / outputs.norm())  # T5 shrinks its outputs before it scores them.
    return Published(name, config, table, encoder, decoder, head.weight.data, scale)


def adapted(stack: Any, config: ModelConfig) -> Any:
    """A copy of an encoder or a decoder with adapters of its own. It reads vectors, not ids.

    The frozen weights are shared with the original, as buffers that are never stored.
    """
    shared = {id(weight): weight for weight in stack.parameters() if weight.ndim > 1}
    unused = stack.get_input_embeddings(), getattr(stack, "pooler", None)
    stack = copy.deepcopy(stack, shared | {id(part): nn.Identity() for part in unused if part})
    if config.pretrained_layers:
        layers = next(part for part in stack.modules() if isinstance(part, nn.ModuleList))
        del layers[config.pretrained_layers :]
    lora = LoraConfig(r=config.adapter_rank, lora_alpha=config.adapter_rank)
    lora.target_modules = "all-linear"
    with warnings.catch_warnings(action="ignore"):  # That GPT-2 stores its weights transposed.
        inject_adapter_in_model(lora, stack)
    for name, weight in list(stack.named_parameters()):
        if "lora_" in name or (weight.ndim == 1 and "base_layer" not in name):
            weight.requires_grad_().data = weight.data.float()
        else:
            _freeze(stack, name)
    if config.gradient_checkpointing:
        stack.activation_checkpointing_enable({"use_reentrant": False})
    return stack.train()


def _freeze(module: nn.Module, name: str) -> None:
    """Turn the weight with this dotted name into a buffer, which is neither trained nor stored."""
    path, _, attribute = name.rpartition(".")
    owner, weight = module.get_submodule(path), module.get_parameter(name)
    delattr(owner, attribute)
    owner.register_buffer(attribute, weight.data, persistent=False)


def run(stack: Any, dtype: torch.dtype, vectors: Tensor, **inputs: Any) -> Tensor:
    """The last states of a stack whose frozen weights have this `dtype`."""
    with torch.autocast(vectors.device.type, dtype) if dtype == torch.bfloat16 else nullcontext():
        return stack(inputs_embeds=vectors, **inputs)[0].float()


class PretrainedStates(SequenceEncoder):
    """A published encoder, which gives its state at each token and the mean of those."""

    def __init__(self, backbone: "PretrainedBackbone") -> None:
        super().__init__()
        model, config = backbone.models[-1], backbone.config
        self.stack, self.dtype = adapted(model.encoder, config), backbone.dtype
        self.inputs, self.dim = model.table.shape[1], model.config.hidden_size
        # RoBERTa counts two places that it never uses.
        self.places = getattr(model.config, "max_position_embeddings", 10**6) - 2
        # A model's states are much alike, with a few huge numbers, which slows new heads down.
        self.standardise = None
        if config.content_vectors > 1:
            self.standardise = nn.BatchNorm1d(self.dim, affine=False)

    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The states and their mean. Tokens past the model's last place get zeros, like padding."""
        read = vectors[:, : self.places, -self.inputs :]
        real = ~padding(lengths, read.shape[1])
        states = run(self.stack, self.dtype, read, attention_mask=real, use_cache=False)
        if self.standardise:  # Scaled down, since Adam moves all of a head's weights at once.
            states = self.standardise(states.flatten(0, 1)).view_as(states) * 8 / self.dim**0.5
        states = F.pad(states * real[..., None], (0, 0, 0, vectors.shape[1] - read.shape[1]))
        return states, mean_over_tokens(states, lengths)


class PretrainedSoftmax(nn.Module):
    """Scores subwords with the model's own head, and whole words with their input vectors."""

    head: Tensor | None

    def __init__(self, backbone: "PretrainedBackbone") -> None:
        super().__init__()
        model, subwords = backbone.models[0], backbone.subwords
        self.scale, self.bias = model.scale, nn.Parameter(torch.zeros(len(backbone.words)))
        head = backbone.rows(model.head) if subwords else None
        self.register_buffer("head", head, persistent=False)
        self.bias.data[subwords.added if subwords else []] = -1e4

    def forward(self, states: Tensor, table: Tensor) -> Tensor:
        head = table[:, : states.shape[-1]] if self.head is None else self.head
        logits = F.linear((states * self.scale).to(head.dtype), head)
        return (logits.float() + self.bias).log_softmax(-1)

    def nll(self, states: Tensor, table: Tensor, targets: Tensor) -> Tensor:
        """The negative log-likelihood of each target."""
        return F.nll_loss(self(states, table), targets, reduction="none")


class PretrainedDecoder(Decoder):
    """A published decoder, which gets the code where it expects an encoder's output.

    A causal model has no such place, so the code is added to its inputs and outputs. A code of
    several vectors always is. A state is those vectors, which of them are real, and then each
    layer's keys and values.
    """

    def __init__(self, backbone: "PretrainedBackbone", code_dim: int) -> None:
        model, config = backbone.models[0], backbone.config
        super().__init__(backbone.embedding, backbone.tokens, config.word_dropout)
        self.stack, self.dtype = adapted(model.decoder, config), backbone.dtype
        self.dim, self.attends = model.table.shape[1], model.config.is_encoder_decoder
        self.to_memory = CodeProjection(config, code_dim, self.dim)
        self.softmax = PretrainedSoftmax(backbone)
        # They make a vector of ordinary size as large as a token's, and move a logit by about 1.
        self.input_scale = float(model.table.std())
        self.output_scale = 1 / float(model.head.std() * model.scale * self.dim**0.5)
        if self.attends and self.to_memory.count == 1:
            # Small beside an encoder's outputs, so that `attend` starts as the published model.
            nn.init.normal_(self.to_memory.weight, std=0.05 / code_dim**0.5)
            self.input_scale = self.output_scale = 0.0
        # Some models were trained to read the end token first, and then the start token.
        opening = getattr(model.config, "decoder_start_token_id", None)
        self.opening = int(self.attends and opening == model.config.eos_token_id)

    def start(self, code: Tensor) -> State:
        memory = self.to_memory(code).float()
        return memory, torch.ones_like(memory[..., 0], dtype=torch.bool)

    def attend(self, state: State, vectors: Tensor, lengths: Tensor) -> State:
        if not self.attends:
            return super().attend(state, vectors, lengths)
        return state[0] + vectors, ~padding(lengths, vectors.shape[1])

    def read_whole(self, vectors: Tensor, state: State) -> Tensor:
        return self._run(vectors, state, None)

    def read(self, vectors: Tensor, state: State) -> tuple[Tensor, State]:
        if self.stack.is_activation_checkpointing and self.stack.training:
            raise DisentextError(
                "this method writes as it trains, which needs the cache that "
                "model.gradient_checkpointing turns off; leave that setting out"
            )
        if self.attends:
            cache: Any = EncoderDecoderCache(in_chunks(state[2:], 4))
            caches = [cache.self_attention_cache, cache.cross_attention_cache]
        else:
            caches = [cache := DynamicCache(in_chunks(state[2:], 2) or None)]
        outputs = self._run(vectors, state, cache)
        layers = chain(*zip(*(cache.layers for cache in caches), strict=True))
        return outputs, (*state[:2], *chain(*((layer.keys, layer.values) for layer in layers)))

    def _run(self, vectors: Tensor, state: State, cache: Any) -> Tensor:
        (memory, real, *past), steps = state, vectors.shape[1]
        first = past[0].shape[2] - self.opening if past else 0
        placed = at_places(memory, first, steps)
        vectors = vectors[..., : self.dim] + self.input_scale * placed
        if self.opening and not past:
            opening = self.embedding.weight[self.tokens.eos, : self.dim]
            vectors = torch.cat([opening.expand(len(vectors), 1, -1), vectors], 1)
        inputs = {"cache": cache, "use_cache": cache is not None}
        if self.attends:
            inputs |= {"encoder_hidden_states": memory, "encoder_attention_mask": real}
        return (
            run(self.stack, self.dtype, vectors, **inputs)[:, -steps:] + self.output_scale * placed
        )


class PretrainedBackbone(Backbone):
    """Makes encoders and decoders from published models, each with adapters of its own.

    The tokens are the decoder's. With an encoder from another model, a token's vector is the
    decoder's and then the encoder's, and each network reads its own part.
    """

    @functools.cached_property
    def dtype(self) -> torch.dtype:
        """The dtype of the frozen weights."""
        halved = self.config.pretrained_bf16 and has_bfloat16(torch.device(best_device()))
        return torch.bfloat16 if halved else torch.float32

    @property
    def models(self) -> list[Published]:
        """The model that writes, and then any other that encodes."""
        return [
            _load(name, commit, hub.revision(name, commit), not place, dropout, self.dtype)
            for place, name in enumerate(self.config.pretrained_names)
            for commit, dropout in [(self.commits.get(name), self.config.dropout)]
        ]

    @classmethod
    def learn_subwords(cls, config: ModelConfig, texts: Callable[[], list[str]]) -> None:
        """The published model brings its own."""

    def tokenizer(self, learnt: str | None) -> Any:
        return hub.load_tokenizer(self.config.pretrained, self.commits.get(self.config.pretrained))

    def make_embedding(self) -> nn.Embedding:
        writer, *others = self.models
        if not self.subwords:
            width = sum(model.table.shape[1] for model in self.models)
            embedding = nn.Embedding(len(self.words), width)
            return embedding.requires_grad_(not self.config.freeze_vectors)
        tables = [self._vectors(model, self.subwords.spellings) for model in others]
        embedding = nn.Embedding.from_pretrained(torch.cat([self.rows(writer.table), *tables], 1))
        _freeze(embedding, "weight")
        return embedding

    def rows(self, table: Tensor) -> Tensor:
        """A published table's row for each subword. An added one gets that of the start token."""
        assert self.subwords
        config, ids = self.models[0].config, torch.arange(len(self.words))
        starts = (getattr(config, f"{role}_token_id", None) for role in ("decoder_start", "bos"))
        ids[self.subwords.added] = next((i for i in starts if i is not None), self.tokens.eos)
        return table[ids.clamp(max=len(table) - 1)]

    def word_vectors(self, spellings: Sequence[str]) -> np.ndarray:
        """The published models' vectors for some words, as they stand in running text."""
        return torch.cat([self._vectors(model, spellings) for model in self.models], 1).numpy()

    def _vectors(self, model: Published, spellings: Sequence[str]) -> Tensor:
        """For each text, the direction of its subwords' vectors, at their mean length."""
        tokenizer = hub.load_tokenizer(model.name, self.commits.get(model.name))
        pieces = tokenizer(list(spellings), add_special_tokens=False).input_ids
        ids = torch.tensor([*chain(*pieces)])
        starts = torch.tensor([0, *accumulate(map(len, pieces[:-1]))])
        lengths = F.embedding_bag(ids, model.table.norm(dim=1, keepdim=True), starts)
        return F.normalize(F.embedding_bag(ids, model.table, starts)) * lengths

    def load_word_vectors(self, vectors: np.ndarray) -> None:
        """Copy the vectors into `embedding`. They are the model's own, so they keep their scale."""
        self.embedding.weight.data.copy_(torch.from_numpy(vectors))

    def sequence_encoder(self) -> PretrainedStates:
        return PretrainedStates(self)

    def decoder(self, code_dim: int) -> PretrainedDecoder:
        return PretrainedDecoder(self, code_dim)
