"""Denoising and back-translation (Lample et al. 2019), with the Gaussian prior that IDEL adds."""

from dataclasses import dataclass

import pytorch_lightning as pl
import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import Decoding
from disentext.backbone.noise import corrupt
from disentext.callbacks.annealing import BetaAnnealing, KLAnnealing
from disentext.lightning_modules.base import AnnealedOptions, Terms, report
from disentext.lightning_modules.labelled import LabelledMethod
from disentext.objectives.kl import kl_to_prior


@dataclass
class BTOptions(AnnealedOptions):
    denoising: float = 1.0
    back_translation: float = 1.0
    kl_content: float = 0.05
    kl_warmup: float = 0.25
    # Back-translation rises over this share of training: the first rewrites are noise, and
    # restoring sentences from them teaches the decoder to ignore the code.
    beta_warmup: float = 0.5
    shuffle: float = 3.0
    drop: float = 0.1
    blank: float = 0.1
    temperature: float = 0.7
    translated: int | None = None  # How many of a batch are back-translated, if not all.


class BT(LabelledMethod):
    options = BTOptions
    takes_attributes = True
    loss_options: BTOptions

    def schedules(self) -> list[pl.Callback]:
        return [
            BetaAnnealing(self.loss_options.beta_warmup),
            KLAnnealing(self.loss_options.kl_warmup),
        ]

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight = self.loss_options
        nll, kl = self.restore(batch, corrupt(batch, weight.shuffle, weight.drop, weight.blank))
        reader = self.reader_loss(batch)
        loss = weight.denoising * (nll + self.kl_weight * weight.kl_content * kl) + reader
        terms = {"nll": nll, "kl_content": kl, "classifier": reader}
        if weight.back_translation:
            rows = torch.randperm(batch.size, device=self.device)[: weight.translated or None]
            part = batch.rebuilt(batch.words, batch.lengths, rows)
            terms["back_translation"], kl = self.restore(part, self.translate(part))
            back = terms["back_translation"] + self.kl_weight * weight.kl_content * kl
            loss = loss + self.beta * weight.back_translation * back
        self.update(self.trainer.optimizers[0], loss)
        return report(loss, **terms)

    def restore(self, batch: Batch, seen: Batch) -> tuple[Tensor, Tensor]:
        """The VAE's two terms for writing `batch` in its own style after reading `seen`."""
        q = self.content(seen)
        nll = self.reconstruction(batch, self.given_style(batch), q.sample())
        return nll.mean(), kl_to_prior(q)

    @torch.no_grad()
    def translate(self, batch: Batch) -> Batch:
        """A sampled rewrite in a uniformly random style, which may be the sentence's own."""
        styles = self.parts.complete
        style = self.style_vectors[styles[torch.randint_like(batch.labels, len(styles))]]
        self.eval()
        sampling = Decoding("sample", temperature=self.loss_options.temperature)
        rewrites = self.write_batch(style, self.content(batch).mean, sampling, batch)
        self.train()
        torch.clear_autocast_cache()  # Its copies of the weights were made without gradients.
        return rewrites
