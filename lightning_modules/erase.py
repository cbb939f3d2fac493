"""Erase: a frozen sentence encoder's embedding, with the style taken out. It writes no text.

The content code lies in the encoder's own space, and the style code is what was taken out.
Training embeds the corpus, and the eraser is then fitted to all the embeddings at once.
"""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn

from disentext import callbacks, hub
from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.sentence_encoder import MULTILINGUAL, SentenceEncoder, recipe_of
from disentext.datamodules.corpus import Corpus
from disentext.erasers.eraser import Eraser, Kind
from disentext.errors import DisentextError, require_at_least
from disentext.evaluation.embeddings import cached_embeddings
from disentext.evaluation.features import neighbours_kept, probes
from disentext.inference.features import Features
from disentext.inference.model import Codes
from disentext.inference.rewriter import NO_TEXT
from disentext.lightning_modules.base import Coder, Options, Terms

log = logging.getLogger(__name__)

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass
class EraseOptions(Options):
    eraser: Kind = "transport"
    encoder: str = "auto"  # By name or folder. auto: the default for the corpus's language.
    remove: str | None = None  # Attributes by name or number, as in "food,noise". None is all.
    sentences: int = 20_000  # The most that the eraser is fitted to.
    probe_sentences: int = 7500  # The most that validation's probes learn from.

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(2, self, "sentences", "probe_sentences")

    def encoder_for(self, language: str) -> str:
        usual = ENGLISH if language == "en" else MULTILINGUAL
        return usual if self.encoder == "auto" else self.encoder


class Erase(Coder):
    options = EraseOptions
    takes_attributes = True
    loss_options: EraseOptions

    @classmethod
    def pretrained(cls, model: ModelConfig, loss: Any, language: str) -> dict[str, str | None]:
        name = loss.encoder_for(language)
        recipe_of(name, commit := hub.commit(name))  # It refuses a model that it cannot follow.
        return {name: commit}

    def build_networks(self) -> None:
        options, styles = self.loss_options, self.styles
        name = options.encoder_for(self.blueprint.tokenizer.language)
        self.encoder = SentenceEncoder(name, self.blueprint.pretrained.get(name))
        self.removed = styles.among(options.remove)
        self.sizes = [styles.sizes[place] for place in self.removed]
        self.eraser = Eraser(options.eraser, self.encoder.dim, self.sizes)
        self.clock = nn.Parameter(torch.zeros(()))  # Lightning counts steps by an optimiser's.
        self.dev_scores = {}

    # Using it

    def encode(self, text: str | Iterable[str], **options: Any) -> Codes:
        return Features(self).encode(text, **options)

    def transfer(self, *_: Any, **__: Any) -> NoReturn:
        raise DisentextError(NO_TEXT.format(self.blueprint.method))

    generate = transfer

    def split(self, embeddings: np.ndarray) -> Codes:
        with torch.autocast(self.device.type, enabled=False):
            content = self.eraser(torch.from_numpy(embeddings).to(self.device)).cpu().numpy()
        return Codes(embeddings - content, content)

    # Training

    def default_callbacks(self) -> list[pl.Callback]:
        return [callbacks.LossLogging(), callbacks.ValidateLast()]

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        """The embeddings go to the cache, which the ranks share and a resumed run finds."""
        texts = [self._sample[row] for row in batch.rows.tolist() if row in self._sample]
        cached_embeddings(self.encoder, texts)
        self.counted_step(self.trainer.optimizers[0])
        return {"sentences": batch.rows.new_tensor(len(texts)).float()}

    def on_train_start(self) -> None:
        self.dev_scores = {}

    def catch_up(self) -> None:
        """The eraser always gets its whole sample, however short the run."""
        if self.dev_scores:
            return
        x = torch.from_numpy(cached_embeddings(self.encoder, list(self._sample.values())))
        values = self.styles.values[self.data.corpus.train.labels[list(self._sample)]]
        given = x, torch.from_numpy(values[:, self.removed]), self.sizes, self.blueprint.seed
        self.eraser.load_state_dict(Eraser.fitted(self.eraser.kind, *given).state_dict())
        self.dev_scores = {"best": {"step": self.global_step, **self._scores(self.data.corpus)}}

    on_validation_start = on_train_end = catch_up

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        """Probes need all the codes at once, so the scores come with the fit."""

    def on_validation_epoch_end(self) -> None:
        best = self.dev_scores["best"]
        self.log_dict({name: best[name] for name in best if name != "step"}, sync_dist=True)

    @cached_property
    def _sample(self) -> dict[int, str]:
        """The sentences that the eraser is fitted to, by their rows."""
        corpus = self.data.corpus
        rows = corpus.apart_from_probes(self.loss_options.sentences)
        return dict(zip(rows.tolist(), corpus.written(corpus.train, rows), strict=True))

    def _scores(self, corpus: Corpus) -> dict[str, float]:
        """`dev/score` is the geometric mean of how much style has gone and how much else stays."""
        seen = corpus.for_probes(self.loss_options.probe_sentences)
        unseen = corpus.sample(corpus.dev, self.blueprint.train.dev_size)
        before = self._embedded(corpus.written(corpus.dev, unseen))
        after = self.split(before).content
        taught = self.split(self._embedded(corpus.written(corpus.train, seen))).content
        given = taught, corpus.train.labels[seen], after, corpus.dev.labels[unseen]
        found = [probes(self.styles, *given, place) for place in self.removed]
        kept = neighbours_kept(before, after)
        if any(own["best"] is None for own in found):
            log.warning("The corpus is too small to tell how much of the style is left")
            return {"dev/neighbours": kept, "dev/score": 0.0}
        left = np.mean([(own["best"] - own["chance"]) / (100 - own["chance"]) for own in found])
        score = math.sqrt(100 * (1 - max(left, 0)) * kept)
        probe = max(own["best"] for own in found)
        return {"dev/probe": probe, "dev/neighbours": kept, "dev/score": score}

    def _embedded(self, texts: Sequence[str]) -> np.ndarray:
        return cached_embeddings(self.encoder, texts)
