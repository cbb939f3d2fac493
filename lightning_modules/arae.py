"""ARAE (Zhao et al. 2018): codes on a sphere, a learned prior, and a decoder for each style."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.options import ARAEOptions
from disentext.lightning_modules.per_style import PerStyleMethod
from disentext.objectives import classifier, gradient_penalty

NOISE_DIM, WIDTH = 32, 128


def _mlp(inputs: int, outputs: int) -> nn.Module:
    layers = nn.Linear(inputs, WIDTH), nn.LeakyReLU(0.2), nn.Linear(WIDTH, WIDTH), nn.LeakyReLU(0.2)
    return nn.Sequential(*layers, nn.Linear(WIDTH, outputs))


class ARAE(PerStyleMethod):
    """The adversarially regularised autoencoder: a critic fits a generator to its codes."""

    options = ARAEOptions
    max_styles = 2  # The encoder is trained toward the flipped label.
    loss_options: ARAEOptions

    def build(self, model: ModelConfig) -> None:
        super().build(model)
        self.decoders[1].softmax = self.decoders[0].softmax
        self.adversary = classifier(model.content_dim, 2, WIDTH)
        self.critic = _mlp(model.content_dim, 1)
        self.generator = _mlp(NOISE_DIM, model.content_dim)

    def configure_optimizers(self) -> list[Optimizer]:
        apart = self.adversary, self.critic, self.generator
        return self.adams(*apart, rate=self.loss_options.adversary_rate, betas=(0.5, 0.999))

    def content(self, batch: Batch) -> Code:
        return Code(_on_sphere(super().content(batch).mean))

    def draw_content(self, count: int) -> Tensor:
        return _on_sphere(self.generator(torch.randn(count, NOISE_DIM, device=self.device)).float())

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight, labels = self.loss_options, batch.labels
        autoencoder, adversary, critic, generator = self.trainer.optimizers
        c = self.content(batch).mean
        real = c.detach()

        guess = F.cross_entropy(self.adversary(real), labels)
        self.update(adversary, guess)
        for _ in range(max(weight.critic_steps, 1)):
            fake = self.draw_content(batch.size).detach()
            distance = self.critic(real).mean() - self.critic(fake).mean()
            penalty = gradient_penalty(self.critic, real, fake)
            self.update(critic, weight.gradient_penalty * penalty - distance)
        self.update(generator, -self.critic(self.draw_content(batch.size)).mean())

        # One step on the sum: separate Adam steps would each rescale their term's weight away.
        noise = weight.noise * 0.9995 ** (self.batches_done // 100) * c.shape[1] ** 0.5
        nll = self.labelled_nll(batch, c + noise * torch.randn_like(c))
        flipped = F.cross_entropy(self.adversary(c), 1 - labels)
        label_loss = self.classifier_loss(batch)
        loss = nll + weight.adversary * flipped + weight.critic * self.critic(c).mean() + label_loss
        self.update(autoencoder, loss)
        return report(
            loss,
            nll=nll,
            adv_style=flipped,
            dis_style=guess,
            wasserstein=distance,
            classifier=label_loss,
        )


def _on_sphere(codes: Tensor) -> Tensor:
    """Radius √d rather than 1, so that each value has the unit scale that the decoder expects."""
    return F.normalize(codes) * codes.shape[1] ** 0.5
