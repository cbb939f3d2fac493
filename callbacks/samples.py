"""A few dev sentences, rewritten at each validation."""

from typing import Any

import pytorch_lightning as pl

from disentext.datamodules.batching import sample, take


class SampleRewrites(pl.Callback):
    """Keeps the latest rewrites in `rows`, for the callbacks that record or show them."""

    def __init__(self, texts: list[str], count: int = 8) -> None:
        self.texts, self.count = texts, count
        self.rows: list[dict[str, str]] = []

    def on_validation_epoch_end(self, trainer: Any, module: Any) -> None:
        if not trainer.is_global_zero:
            return
        corpus = trainer.datamodule.corpus
        chosen = sample(corpus.dev, self.count, corpus.max_length)
        result = module.validation_step(take(corpus.dev, chosen).to(module.device), 0)
        self.rows = [
            {
                "source": self.texts[row],
                "to": corpus.styles[target],
                "rewrite": corpus.vocabulary.text(words, self.texts[row]),
            }
            for row, target, words in zip(chosen, result.targets, result.rewrites, strict=True)
        ]
