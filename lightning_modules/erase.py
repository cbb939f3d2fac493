"""Erase: a frozen sentence encoder's embedding, with the style taken out. It writes no text.

The content code lies in the encoder's own space, and the style code is what was taken out.
Training embeds the corpus, and the eraser is then fitted to all the embeddings at once.
"""

import logging
import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn

from disentext import callbacks, hub
from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.sentence_encoder import SentenceEncoder, fetch_encoder
from disentext.datamodules.corpus import Corpus, Split
from disentext.erasers.eraser import Eraser
from disentext.errors import DisentextError
from disentext.evaluation.embeddings import cached_embeddings
from disentext.evaluation.features import neighbours_kept, probes
from disentext.evaluation.selection import balanced_sample
from disentext.inference.features import Features
from disentext.inference.model import Codes
from disentext.inference.rewriter import NO_TEXT
from disentext.lightning_modules.base import Coder, Terms
from disentext.lightning_modules.options import EraseOptions

log = logging.getLogger(__name__)


class Erase(Coder):
    """Fits an eraser to a corpus's embeddings, and then splits any text's into two codes."""

    options = EraseOptions
    takes_attributes = True
    loss_options: EraseOptions

    @classmethod
    def pretrained(cls, model: ModelConfig, loss: Any, language: str) -> dict[str, str | None]:
        name = loss.encoder_for(language)
        fetch_encoder(name, commit := hub.commit(name))  # Now, while there is a network.
        return {name: commit}

    def build_networks(self) -> None:
        options, styles = self.loss_options, self.styles
        name = options.encoder_for(self.blueprint.tokenizer.language)
        commit = self.blueprint.pretrained.get(name)
        self.encoder = SentenceEncoder(name, commit, options.encoder_prompt)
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
        """Fit the eraser, unless that is done. It gets its whole sample, however short the run."""
        if self.dev_scores:
            return
        corpus = self.data.corpus
        x = torch.from_numpy(cached_embeddings(self.encoder, list(self._sample.values())))
        values = self.styles.values[corpus.train.labels[list(self._sample)]]
        given = x, torch.from_numpy(values[:, self.removed]), self.sizes, self.blueprint.seed
        self.eraser.load_state_dict(Eraser.fitted(self.eraser.kind, *given).state_dict())
        scores = self._scores(corpus, corpus.dev, "dev")
        self.dev_scores = {"best": {"step": self.global_step, **scores}}

    on_test_start = on_train_end = catch_up

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        """Probes need all the codes at once, so the scores come at the end of the epoch."""

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        """Log the scores of the fit. Lightning's sanity check comes too early for one."""
        if not self.trainer.sanity_checking:
            self.catch_up()
            best = self.dev_scores["best"]
            self.log_dict({name: best[name] for name in best if name != "step"}, sync_dist=True)

    def on_test_epoch_end(self) -> None:
        """Log validation's scores, of the test set."""
        corpus = self.data.corpus
        self.log_dict(self._scores(corpus, corpus.test, "test"), sync_dist=True)

    @cached_property
    def _sample(self) -> dict[int, str]:
        """The texts that the eraser is fitted to, by their rows."""
        corpus = self.data.corpus
        rows = corpus.apart_from_probes(self.loss_options.sentences)
        return dict(zip(rows.tolist(), corpus.written(corpus.train, rows), strict=True))

    def _scores(self, corpus: Corpus, split: Split, name: str) -> dict[str, float]:
        """What fresh probes read from a split's content codes, and the neighbours that they keep.

        `score` is the geometric mean of how much style has gone and how much else stays.
        """
        seen = corpus.for_probes(self.loss_options.probe_sentences)
        unseen = balanced_sample(split.labels, self.blueprint.train.dev_size or len(split))
        before = cached_embeddings(self.encoder, corpus.written(split, unseen))
        after = self.split(before).content
        taught = self.split(cached_embeddings(self.encoder, corpus.written(corpus.train, seen)))
        given = taught.content, corpus.train.labels[seen], after, split.labels[unseen]
        readings = [probes(self.styles, *given, place) for place in self.removed]
        kept = neighbours_kept(before, after)
        if any(reading["best"] is None for reading in readings):
            log.warning("The corpus is too small to tell how much of the style is left")
            return {f"{name}/neighbours": kept, f"{name}/score": 0.0}
        left = np.mean([(r["best"] - r["chance"]) / (100 - r["chance"]) for r in readings])
        return {
            f"{name}/probe": max(reading["best"] for reading in readings),
            f"{name}/neighbours": kept,
            f"{name}/score": math.sqrt(100 * (1 - max(left, 0)) * kept),
        }
