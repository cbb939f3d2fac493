"""Erase: a frozen sentence encoder's embedding, with the style taken out. It writes no text.

The content code lies in the encoder's own space, and the style code is what was taken out.
Training embeds the corpus, and the eraser is then fitted to all the embeddings at once.
"""

import logging
import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn

from disentext import callbacks, hub
from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.tokenizer import visible
from disentext.erasers.eraser import Eraser
from disentext.errors import DisentextError
from disentext.evaluation.cache import cached_embeddings
from disentext.evaluation.probes import neighbours_kept, probes
from disentext.evaluation.selection import balanced_sample
from disentext.inference.embedding import Codes
from disentext.inference.reading import chunked
from disentext.lightning_modules.base import BaseModule, Terms
from disentext.lightning_modules.options import EraseOptions

log = logging.getLogger(__name__)


class Erase(BaseModule):
    """Fits an eraser to a corpus's embeddings, and then splits any text's into two codes."""

    options = EraseOptions
    takes_attributes = True
    writes_text = False
    loss_options: EraseOptions

    @classmethod
    def pretrained(cls, model: ModelConfig, loss: Any, language: str) -> dict[str, str | None]:
        name = loss.encoder_for(language)
        hub.folder(name, commit := hub.commit(name))  # Now, while there is a network.
        return {name: commit}

    def build_networks(self) -> None:
        options, styles = self.loss_options, self.styles
        name = options.encoder_for(self.blueprint.tokenizer.language)
        commit = self.blueprint.pretrained.get(name)
        self.encoder = SentenceEncoder(name, commit, options.encoder_prompt)
        self.removed = styles.among(options.remove)
        self.sizes = [styles.sizes[place] for place in self.removed]
        self.eraser = Eraser(options.eraser, self.encoder.dim, self.sizes)
        # Lightning counts the steps of an optimiser, and DDP refuses a module with no parameter.
        self.clock = nn.Parameter(torch.zeros(()))

    def start_from(self, corpus: Corpus) -> None:
        """It has no word vectors to load."""

    # Using it

    @property
    def embedder(self) -> "ErasingEmbedder":
        if not self.dev_scores:
            raise DisentextError("the eraser is not fitted; train it to the end")
        return ErasingEmbedder(self)

    def split(self, embeddings: np.ndarray) -> Codes:
        """What the eraser takes out of each embedding, and what it leaves."""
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
        x = torch.from_numpy(cached_embeddings(self.encoder, list(self._sample.values())))
        values = self.styles.values[self.data.corpus.train.labels[list(self._sample)]]
        sample = x, torch.from_numpy(values[:, self.removed]), self.sizes, self.blueprint.seed
        self.eraser.load_state_dict(Eraser.fitted(self.eraser.kind, *sample).state_dict())
        self.dev_scores = {"best": {"step": self.global_step, **self._scores("dev")}}

    on_test_start = on_train_end = catch_up

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        """Probes need all the codes at once, so the scores come at the end of the epoch."""

    def on_validation_epoch_end(self) -> None:
        """Log the scores of the fit. Lightning's sanity check comes too early for one."""
        if not self.trainer.sanity_checking:
            self.catch_up()
            best = self.dev_scores["best"]
            self.log_dict({name: best[name] for name in best if name != "step"}, sync_dist=True)

    def on_test_epoch_end(self) -> None:
        """Log the same scores for the test set."""
        self.log_dict(self._scores("test"), sync_dist=True)

    @cached_property
    def _sample(self) -> dict[int, str]:
        """The texts that the eraser is fitted to, by their rows."""
        corpus = self.data.corpus
        rows = corpus.apart_from_probes(self.loss_options.sentences)
        return dict(zip(rows.tolist(), corpus.written(corpus.train, rows), strict=True))

    def _scores(self, name: str) -> dict[str, float]:
        """What fresh probes read from the content codes of dev or test, and the neighbours kept.

        `score` is the geometric mean of how much style has gone and how much else stays.
        """
        corpus = self.data.corpus
        split = getattr(corpus, name)
        seen = corpus.for_probes(self.loss_options.probe_sentences)
        unseen = balanced_sample(split.labels, self.blueprint.train.dev_size or len(split))
        before = cached_embeddings(self.encoder, corpus.written(split, unseen))
        after = self.split(before).content
        taught = self.split(cached_embeddings(self.encoder, corpus.written(corpus.train, seen)))
        codes = taught.content, corpus.train.labels[seen], after, split.labels[unseen]
        readings = [probes(self.styles, *codes, place) for place in self.removed]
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


class ErasingEmbedder:
    """The embedder of an `Erase`, whose encoder reads each line whole, as it was written."""

    style_codes: dict[str, np.ndarray] | None = None
    warning: str | None = None

    def __init__(self, module: Erase) -> None:
        self.module, size = module, module.encoder.dim
        self.parts, self.sizes = {"style": slice(0, size)}, (size, size)

    def encode(self, texts: Iterable[str], tokenized: bool) -> Iterator[Codes]:
        """The codes of some lines at a time. It ends by counting the lines that were cut."""
        module, encoder, cut = self.module, self.module.encoder, []

        def read(number: int, line: str) -> str:
            words, tokenizer = visible(line).split(), module.blueprint.tokenizer
            text = natural(words, tokenizer, source="2") if tokenized else " ".join(words)
            if encoder.is_cut(text):
                cut.append(number)
            return text

        for chunk in chunked(texts, read):
            codes = module.split(encoder(chunk))
            for code in codes:
                code[[not text for text in chunk]] = 0
            yield codes
        if cut:
            log.warning(
                "Lines longer than the %d tokens that the encoder reads (%d, first on line %d) "
                "were cut, so their codes are of their start only",
                *(encoder.max_tokens, len(cut), cut[0]),
            )
