"""Style-Embedding and Multi-Decoder (Fu et al. 2018): an autoencoder against a style adversary."""

import torch.nn.functional as F
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.labelled import LabelledMethod
from disentext.lightning_modules.options import FuOptions
from disentext.lightning_modules.per_style import PerStyleMethod
from disentext.objectives import classifier, entropy


class StyleEmbedding(LabelledMethod):
    """One decoder, whose first layers turn the one-hot label into a learned style vector."""

    options = FuOptions
    loss_options: FuOptions

    def build(self, model: ModelConfig) -> None:
        super().build(model)
        self.adversary = classifier(
            model.content_dim, len(self.styles), self.loss_options.adversary_dim
        )

    def configure_optimizers(self) -> list[Optimizer]:
        return self.adams(self.adversary, rate=self.loss_options.adversary_rate)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        autoencoder, adversary = self.trainer.optimizers
        c = self.content(batch).mean
        guess = F.cross_entropy(self.adversary(c.detach()), batch.labels)
        self.update(adversary, guess)

        nll = self.labelled_nll(batch, c)
        confusion, label_loss = entropy(self.adversary(c)), self.classifier_loss(batch)
        loss = nll - self.loss_options.adversary * confusion + label_loss
        self.update(autoencoder, loss)
        return report(loss, nll=nll, adv_style=confusion, dis_style=guess, classifier=label_loss)


class MultiDecoder(PerStyleMethod, StyleEmbedding):
    """Style-Embedding's losses, with a decoder for each style."""
