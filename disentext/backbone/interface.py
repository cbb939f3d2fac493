"""The one interface through which a method gets its tokens and its networks."""

import importlib
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from torch import nn

from disentext.backbone import subwords
from disentext.backbone.config import BACKBONES, ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.backbone.encoder import Encoder, PooledEncoder, SequenceEncoder
from disentext.errors import DisentextError

NAMED_FILES: dict[str, ModuleType] = {}  # The user's own backbone files, by their stems.


class Backbone(ABC):
    """Makes encoders and decoders that share one table of token vectors, `embedding`.

    A subclass defines `sequence_encoder` and `decoder`. It is not a torch module: a method keeps
    what it asks for in attributes of its own.

    Args:
        vocabulary: The corpus's words, which are the tokens unless `config.subwords` is set.
        commits: Those of the pretrained models that a run keeps to, by name.
        learnt: What `learn_subwords` gave.
    """

    def __init__(
        self,
        config: ModelConfig,
        vocabulary: Any,
        commits: Mapping[str, str | None] | None = None,
        learnt: str | None = None,
    ) -> None:
        self.config, self.commits, self.subwords = config, commits or {}, None
        if config.subwords:
            self.subwords = subwords.Subwords(self.tokenizer(learnt), vocabulary.words)
        self.words: Sequence[str] = (self.subwords or vocabulary).words  # What each id spells.
        self.tokens = (self.subwords or vocabulary).tokens
        self.embedding = self.make_embedding()

    @classmethod
    def learn_subwords(cls, config: ModelConfig, texts: Callable[[], list[str]]) -> str | None:
        """A tokeniser for some training texts, as JSON that a run stores."""
        return subwords.learn(texts(), config.max_subwords)

    def tokenizer(self, learnt: str | None) -> Any:
        """The transformers tokeniser of its subwords."""
        return subwords.from_json(learnt)

    def make_embedding(self) -> nn.Embedding:
        """A new table with a vector for each token."""
        embedding = nn.Embedding(len(self.words), self.config.embedding_dim)
        nn.init.normal_(embedding.weight, std=0.3)
        return embedding.requires_grad_(not self.config.freeze_vectors)

    def load_word_vectors(self, vectors: np.ndarray) -> None:
        """Copy the rows that are not zero into `embedding`, at its own scale."""
        table = self.embedding.weight.data
        loaded = table.new_tensor(vectors)
        known = loaded.any(1)
        table[known] = loaded[known] * (table.std() / loaded[known].std())

    @abstractmethod
    def sequence_encoder(self) -> SequenceEncoder:
        """An encoder that gives a vector for each token, and no codes."""

    def encoder(self, style: bool = True) -> Encoder:
        """q(s, c | x). A method that is given its style as a label turns the `style` code off."""
        return PooledEncoder(self.sequence_encoder(), self.config, style)

    @abstractmethod
    def decoder(self, code_dim: int) -> Decoder:
        """p(x | code). A method puts the content code at the end of the code."""

    def light_decoder(self, code_dim: int, width: int) -> Decoder:
        """A small recurrent decoder, for an auxiliary loss."""
        from disentext.backbone.rnn import RNNDecoder

        config = replace(self.config, decoder_dim=width, decoder_layers=1)
        return RNNDecoder(config, self.embedding, self.tokens, code_dim)


def backbone_class(name: str) -> type[Backbone]:
    """The class that `model.backbone` names.

    The name may come from a stored run, so a user's class is found only if they have imported it.
    """
    file, _, class_name = BACKBONES.get(name, name).rpartition(".")
    if name in BACKBONES:
        return getattr(importlib.import_module(file), class_name)
    if not (module := NAMED_FILES.get(Path(file).stem) or sys.modules.get(file)):
        raise DisentextError(
            f"this model has the outside backbone {name}, and a file never chooses code to "
            f"import; give --backbone {name} (to train on, --set model.backbone={name}), or import "
            "its file in Python"
        )
    cls = vars(module).get(class_name)
    if not (isinstance(cls, type) and issubclass(cls, Backbone)):
        raise DisentextError(f"{name} is not a subclass of disentext.backbone.interface.Backbone")
    return cls
