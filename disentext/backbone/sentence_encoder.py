"""A frozen pretrained model that gives each text one vector, run by sentence-transformers."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from disentext import hub

MAX_TOKENS = 512  # For a model that has no sentence-transformers files.
# E5's model cards ask for "query: " before any text that is used as features. Its files do not.
E5 = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?")


class SentenceEncoder(nn.Module):
    """Embeds texts on the device of the module that holds it.

    The pretrained model is no submodule, so that runs and checkpoints do not hold its weights.

    Args:
        name: A model on the hub, or a folder.
        revision: The commit to keep to.
        prompted: Whether each text follows the prompt that the model asks for, if it has one.
    """

    placeholder: Tensor  # Empty. It moves with the module, and so tells the device.

    def __init__(self, name: str, revision: str | None = None, prompted: bool = True) -> None:
        super().__init__()
        self.name, self.revision, self.prompted = name, revision, prompted
        self.register_buffer("placeholder", torch.empty(0), persistent=False)

    @cached_property
    def signature(self) -> str:
        """A string that changes whenever the embeddings would, as a key for caching them."""
        commit = hub.revision(self.name, self.revision)
        return f"{self.name}@{commit}:{self._model.max_seq_length}:{self._model}:{self.prompt}"

    @cached_property
    def dim(self) -> int:
        """The length of an embedding."""
        return self._model.get_embedding_dimension()

    @property
    def max_tokens(self) -> int:
        """The model reads no more of a text than this."""
        return self._model.max_seq_length

    @cached_property
    def prompt(self) -> str:
        """What is put before each text."""
        if not self.prompted:
            return ""
        documented = "query: " if E5.fullmatch(Path(self.name).name) else ""
        return self._model.prompts.get(self._model.default_prompt_name, documented)

    def forward(self, texts: Sequence[str]) -> np.ndarray:
        """A row of float32 for each text, which is cut to `max_tokens`."""
        device = self.placeholder.device
        with torch.autocast(device.type, enabled=False):
            rows = self._model.encode(
                list(texts), prompt=self.prompt, device=device, show_progress_bar=False
            )
        return rows.astype(np.float32).reshape(len(texts), self.dim)

    def is_cut(self, text: str) -> bool:
        """Whether the text is too long for the model to read its end."""
        return (
            len(self._model.tokenizer(self.prompt + text, verbose=False).input_ids)
            > self.max_tokens
        )

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        with torch.random.fork_rng(devices=[]):  # Layers are initialised before they are read.
            model = hub.load(
                SentenceTransformer,
                self.name,
                self.revision,
                device="cpu",
                local_files_only=True,
                model_kwargs={"dtype": torch.float32, "use_safetensors": True},
            )
        if not (hub.folder(self.name, self.revision) / "modules.json").exists():
            model[1].pooling_mode = "mean"  # Even for a causal model.
            model.max_seq_length = min(model.max_seq_length, MAX_TOKENS)
        return model
