"""The cross-aligned autoencoder (Shen et al. 2017).

For each style, a discriminator tells the decoder's states on real sentences of that style from
its states as it runs freely, transferring into that style.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.noise import corrupt
from disentext.backbone.style_classifier import WindowClassifier
from disentext.lightning_modules.base import Terms, over_ranks, report
from disentext.lightning_modules.labelled import LabelledMethod
from disentext.lightning_modules.options import CAAEOptions


class CAAE(LabelledMethod):
    """An autoencoder whose rewrites must pass for real sentences of their new style."""

    options = CAAEOptions
    max_styles = 2
    loss_options: CAAEOptions

    def build(self, model: ModelConfig) -> None:
        super().build(model)
        sizes = self.decoder.dim, self.loss_options.discriminator_dim, 1
        self.discriminators = nn.ModuleList(WindowClassifier(*sizes) for _ in range(2))

    def configure_optimizers(self) -> list[Optimizer]:
        rate = self.loss_options.discriminator_rate
        return self.adams(self.discriminators, rate=rate, betas=(0.5, 0.999))

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight, labels, steps = self.loss_options, batch.labels, batch.lengths + 1
        autoencoder, discriminators = self.trainer.optimizers
        c = self.content(corrupt(batch, shuffle=weight.shuffle)).mean
        original, transferred = (
            torch.cat([self.style_vectors[y], c], -1) for y in (labels, 1 - labels)
        )
        real = self.decoder.teacher_forced(batch, original)
        fake = self.decoder.write_softly(
            transferred, real.shape[1], weight.temperature, weight.soft_words, gumbel=True
        ).outputs

        caught = self.discriminator_loss(real.detach(), steps, labels, True)
        caught = caught + self.discriminator_loss(fake.detach(), steps, 1 - labels, False)
        self.update(discriminators, caught.sum())

        gate = (over_ranks(caught) < weight.gate).all().float()
        fooled = self.discriminator_loss(fake, steps, 1 - labels, True).sum()
        nll, label_loss = self.decoder.score(batch, real).mean(), self.classifier_loss(batch)
        loss = nll + weight.adversary * gate * fooled + label_loss
        self.update(autoencoder, loss)
        return report(
            loss,
            nll=nll,
            adv_style=fooled,
            dis_style=caught.mean(),
            gate=gate,
            classifier=label_loss,
        )

    def discriminator_loss(
        self, states: Tensor, steps: Tensor, styles: Tensor, real: bool
    ) -> Tensor:
        """Each style's discriminator's mean loss, on the rows of that style."""
        logits = torch.cat(
            [discriminator(states, steps) for discriminator in self.discriminators], 1
        )
        in_style = self.style_vectors[styles]
        losses = F.softplus(-logits if real else logits)
        return (losses * in_style).sum(0) / in_style.sum(0).clamp(min=1)
