"""BART's weights stay as they were published. A run trains, and stores, only what it adds."""

import copy
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext import hub
from disentext.backbone.config import ModelConfig
from disentext.devices import has_bfloat16
from disentext.errors import DisentextError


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
