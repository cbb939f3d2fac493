"""CtrlGen (Hu et al. 2017): a VAE whose generated text must show its style and keep its code."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.labelled import LabelledMethod
from disentext.lightning_modules.options import CtrlGenOptions
from disentext.objectives import entropy, kl_to_prior


class CtrlGen(LabelledMethod):
    """A VAE whose decoder also learns from a classifier and an encoder of its soft sentences."""

    options = CtrlGenOptions
    loss_options: CtrlGenOptions

    def configure_optimizers(self) -> list[Optimizer]:
        return self.adams(self.reader, rate=self.blueprint.train.learning_rate)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight = self.loss_options
        autoencoder, discriminator = self.trainer.optimizers
        q = self.content(batch)
        c = q.sample()
        z = torch.randn_like(c) if weight.from_prior else c.detach()
        labels = self.other_labels(batch.labels)
        vectors, lengths = self.soft_sentences(labels, z, batch)

        logits, label_loss = self.reader(vectors.detach(), lengths), self.classifier_loss(batch)
        generated = F.cross_entropy(logits, labels) + weight.entropy * entropy(logits)
        self.update(discriminator, label_loss + self.beta * weight.generated * generated)

        nll = self.labelled_nll(batch, c)
        kl = kl_to_prior(q)
        attribute = F.cross_entropy(self.reader(vectors, lengths), labels)
        # The encoder learns from the VAE's loss alone: here it is only a judge of the decoder.
        self.encoder.requires_grad_(False)
        torch.clear_autocast_cache()
        again = self.encoder.content(self.encoder.summarise(vectors, lengths)).mean
        self.encoder.requires_grad_(True)
        independence = F.mse_loss(again, z)
        control = weight.attribute * attribute + weight.independence * independence
        loss = nll + self.kl_weight * weight.kl_content * kl + self.beta * control
        self.update(autoencoder, loss)
        return report(
            loss,
            nll=nll,
            kl_content=kl,
            attribute=attribute,
            independence=independence,
            classifier=label_loss,
        )

    def soft_sentences(self, labels: Tensor, z: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        """Expected word vectors and lengths, up to one token longer than the batch's longest."""
        temperature = self.loss_options.cooled(self.beta, self.loss_options.temperature)
        code, steps = torch.cat([self.style_vectors[labels], z], -1), batch.words.shape[1] + 1
        text = self.decoder.write_softly(
            code, steps, temperature, self.loss_options.soft_words, gumbel=False
        )
        vectors, lengths = text.as_vectors(self.embedding.weight.detach(), self.tokens)
        return vectors, lengths.minimum(batch.lengths.max() + 1)
