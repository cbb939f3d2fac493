"""DRLST (John et al. 2019): multi-task and adversarial losses on both codes (Eq. 13)."""

import torch
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.datamodules.corpus import Corpus
from disentext.lightning_modules.base import Method, Terms, report
from disentext.lightning_modules.options import DRLSTOptions
from disentext.objectives import BagOfWords, classifier, entropy, kl_to_prior


class DRLST(Method):
    """John et al.'s VAE. With `model.variational` off, as in `drlst-dae`, it is their DAE."""

    options = DRLSTOptions
    takes_attributes = takes_degrees = True
    loss_options: DRLSTOptions

    @classmethod
    def lexicon(cls, corpus: Corpus) -> tuple[frozenset[str], frozenset[str]]:
        return corpus.stop_words(), corpus.style_words()

    def build(self, model: ModelConfig) -> None:
        super().build(model)
        blueprint, loss, styles = self.blueprint, self.loss_options, sum(self.styles.sizes)
        excluded = set() if loss.bow_stop_words else set(blueprint.stop_words)
        excluded |= set() if loss.bow_style_words else blueprint.style_words
        self.bag = BagOfWords(self.backbone.words, self.tokens, excluded, loss.bow_size)
        self.mul_style = self.parts.classifier(classifier)
        self.mul_content = classifier(model.content_dim, self.bag.size)
        self.dis_style = classifier(model.content_dim, styles, loss.adversary_dim)
        self.dis_content = classifier(model.style_dim, self.bag.size)

    def configure_optimizers(self) -> list[Optimizer]:
        adversaries, rate = (self.dis_style, self.dis_content), self.loss_options.adversary_rate
        rmsprop = (torch.optim.RMSprop(a.parameters(), rate, foreach=True) for a in adversaries)
        return [self.adam(*adversaries), *rmsprop]

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight, parts = self.loss_options, self.parts
        labels, bag = batch.labels, self.bag(batch.words)
        autoencoder, style_adversary, content_adversary = self.trainer.optimizers
        # Algorithm 1's first two lines leave the encoder as it is, so one pass serves all three.
        q_style, q_content = self.encode(batch)
        s, c = q_style.sample(), q_content.sample()

        for _ in range(max(weight.adversary_steps, 1)):
            guess = self.dis_style(q_content.detach().sample())
            dis_s = parts.cross_entropy(guess, labels)  # Eq. 6
            self.update(style_adversary, dis_s)
        dis_c = bag.cross_entropy(self.dis_content(s.detach()))  # Eq. 11
        self.update(content_adversary, dis_c)

        nll = self.reconstruction(batch, self.from_same_style(s, batch.labels), c).mean()  # Eq. 2
        kl_s, kl_c = kl_to_prior(q_style), kl_to_prior(q_content)
        mul_s = parts.cross_entropy(self.mul_style(s), labels)  # Eq. 4
        adv_s = torch.stack([*map(entropy, parts.split_logits(self.dis_style(c)))]).sum()  # Eq. 7
        mul_c = bag.cross_entropy(self.mul_content(c))  # Eq. 9
        adv_c = entropy(self.dis_content(s))  # Eq. 12
        loss = (
            nll
            + self.kl_weight * (weight.kl_style * kl_s + weight.kl_content * kl_c)
            + (weight.mul_style * self.faintness * mul_s - weight.adv_style * adv_s)
            + (weight.mul_content * mul_c - weight.adv_content * adv_c)
        )
        self.update(autoencoder, loss)
        return report(
            loss,
            nll=nll,
            kl_style=kl_s,
            kl_content=kl_c,
            mul_style=mul_s,
            mul_content=mul_c,
            adv_style=adv_s,
            adv_content=adv_c,
            dis_style=dis_s,
            dis_content=dis_c,
        )
