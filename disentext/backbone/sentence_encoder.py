"""A frozen pretrained model that gives each text one vector."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F

from disentext import hub
from disentext.devices import best_device
from disentext.errors import DisentextError
from disentext.files import read_json

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BATCH_TOKENS = 2048
POOLINGS = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "cls"}


class Recipe(NamedTuple):
    """From token vectors to an embedding. A model that states none gets the plain mean."""

    pooling: str = "mean"
    normalised: bool = False
    max_tokens: int = 512


def recipe_of(name: str, revision: str | None) -> Recipe:
    """As sentence-transformers' files state it, so that the embeddings are that library's."""
    find, recipe = partial(hub.file, name, revision), Recipe()
    if (file := find("sentence_bert_config.json")).exists():
        recipe = recipe._replace(max_tokens=read_json(file).get("max_seq_length") or 512)
    for step in read_json(file) if (file := find("modules.json")).exists() else ():
        if (kind := step["type"].rpartition(".")[2]) == "Pooling":
            stated = read_json(find(f"{step['path']}/config.json"))
            modes = [POOLINGS.get(k, k) for k, on in stated.items() if "_mode_" in k and on]
            kind = str(stated.get("pooling_mode") or " and ".join(modes))
        if kind not in ("Transformer", "Normalize", *POOLINGS.values()):
            raise DisentextError(
                f"{name} needs the step {kind}, which disentext lacks; name another encoder, or "
                "give its embeddings to disentext.erasers.StyleEraser"
            )
        pooling = kind if kind in POOLINGS.values() else recipe.pooling
        recipe = Recipe(pooling, recipe.normalised or kind == "Normalize", recipe.max_tokens)
    return recipe


class SentenceEncoder:
    """It is no torch module, so that runs and checkpoints do not hold its weights."""

    def __init__(self, name: str, revision: str | None = None) -> None:
        self.name, self.revision = name, revision

    @cached_property
    def signature(self) -> str:
        """All that its embeddings depend on."""
        source = self.name, self.revision
        return f"{self.name}@{hub.revision(*source)}:{tuple(recipe_of(*source))}"

    @cached_property
    def dim(self) -> int:
        return hub.load_config(self.name, self.revision).hidden_size

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """A text is cut to the length that the model reads."""
        embeddings = np.empty((len(texts), self.dim), np.float32)
        if not texts:
            return embeddings
        tokenizer, model, recipe = self._loaded
        limit = min(recipe.max_tokens, tokenizer.model_max_length)
        ids = tokenizer(list(texts), truncation=True, max_length=limit).input_ids
        order = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
        while order:
            size = max(BATCH_TOKENS // len(ids[order[0]]), 1)
            rows, order = order[:size], order[size:]
            given = {"input_ids": [ids[row] for row in rows]}
            batch = tokenizer.pad(given, padding_side="right", return_tensors="pt").to(model.device)
            with torch.autocast(model.device.type, enabled=False):
                vectors, real = model(**batch).last_hidden_state, batch.attention_mask[..., None]
            mean = (vectors * real).sum(1) / real.sum(1)
            pooled = mean if recipe.pooling == "mean" else vectors[:, 0]
            embeddings[rows] = (F.normalize(pooled) if recipe.normalised else pooled).cpu().numpy()
        return embeddings

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Recipe]:
        source = self.name, self.revision
        model = hub.load_model(self.name, "AutoModel", self.revision, dtype=torch.float32)
        return hub.load_tokenizer(*source), model.to(best_device()), recipe_of(*source)
