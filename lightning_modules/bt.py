"""Denoising and back-translation (Lample et al. 2019), with the Gaussian prior that IDEL adds."""

import torch
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import Decoding
from disentext.backbone.noise import corrupt
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.base.method import SLACK
from disentext.lightning_modules.labelled import LabelledMethod
from disentext.lightning_modules.options import BTOptions
from disentext.objectives import kl_to_prior


class BT(LabelledMethod):
    """Restores a sentence from a noisy copy, and from its own rewrite in a random style."""

    options = BTOptions
    takes_attributes = True
    loss_options: BTOptions

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight = self.loss_options
        nll, kl = self.restore(batch, corrupt(batch, weight.shuffle, weight.drop, weight.blank))
        label_loss = self.classifier_loss(batch)
        loss = weight.denoising * (nll + self.kl_weight * weight.kl_content * kl) + label_loss
        terms = {"nll": nll, "kl_content": kl, "classifier": label_loss}
        if weight.back_translation:
            rows = torch.randperm(batch.size, device=self.device)[: weight.translated or None]
            part = batch.at(rows)
            terms["back_translation"], kl = self.restore(part, self.translate(part))
            back = terms["back_translation"] + self.kl_weight * weight.kl_content * kl
            loss = loss + self.beta * weight.back_translation * back
        self.update(self.trainer.optimizers[0], loss)
        return report(loss, **terms)

    def restore(self, batch: Batch, seen: Batch) -> tuple[Tensor, Tensor]:
        """The VAE's two terms for writing `batch` in its own style after reading `seen`."""
        q = self.content(seen)
        nll = self.reconstruction(batch, self.known_style(batch), q.sample())
        return nll.mean(), kl_to_prior(q)

    def known_style(self, batch: Batch) -> Tensor:
        """The true labels, one-hot. The classifier fills in those that are missing."""
        labels = self.style_vectors[batch.labels]
        if not self.styles.several:
            return labels
        guesses = self.parts.probabilities(self.style_logits(batch)).detach()
        parts = zip(self.parts.split(labels), self.parts.split(guesses), strict=True)
        return torch.cat(
            [part.where(part.any(1, keepdim=True), guess) for part, guess in parts], -1
        )

    @torch.no_grad()
    def translate(self, batch: Batch) -> Batch:
        """A sampled rewrite in a uniformly random style, which may be the sentence's own."""
        styles = self.parts.complete
        style = self.style_vectors[styles[torch.randint_like(batch.labels, len(styles))]]
        self.eval()
        sampling = Decoding("sample", temperature=self.loss_options.temperature)
        content = self.content(batch).mean
        if batch.fixed:  # No shape may depend on the words.
            code, bounds = torch.cat([style, content], -1), self.bounds(batch.size, batch)
            width = batch.words.shape[1] + SLACK
            rewrites = batch.rebuilt(*self.decoder.write_padded(code, bounds, sampling, width))
        else:
            rewrites = self.batch_of(self.write(style, content, sampling, batch))
        self.train()
        torch.clear_autocast_cache()  # Its copies of the weights were made without gradients.
        return rewrites
