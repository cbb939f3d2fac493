"""Cycle-RL (Xu et al. 2018): a neutraliser takes emotional words out, an emotionaliser adds some.

Both first learn from a classifier's attention. Then the emotionaliser learns to restore what the
neutraliser chooses to remove, and the neutraliser learns by policy gradient from what comes of it.
"""

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.distributions import Bernoulli
from torch.optim import Optimizer

from disentext.backbone.batch import Batch, padding
from disentext.backbone.config import GREEDY, ModelConfig
from disentext.backbone.encoder import Code
from disentext.callbacks.annealing import BetaAnnealing
from disentext.inference.rewriter import evaluating
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.cycle_rl.networks import AttentionClassifier, Neutraliser
from disentext.lightning_modules.cycle_rl.reward import reward, sentence_bleu
from disentext.lightning_modules.labelled import READER_DIM
from disentext.lightning_modules.options import CycleRLOptions
from disentext.lightning_modules.per_style import PerStyleMethod


class CycleRL(PerStyleMethod):
    """The encoder and the decoders are the emotionaliser."""

    options = CycleRLOptions
    loss_options: CycleRLOptions

    def build(self, model: ModelConfig) -> None:
        super().build(model)
        width = self.embedding.embedding_dim
        self.attention = AttentionClassifier(width, READER_DIM, len(self.styles))
        self.neutraliser = Neutraliser(self.backbone.sequence_encoder())

    def schedules(self) -> list[pl.Callback]:
        """`beta` reaches 1 as the pre-training ends."""
        return [BetaAnnealing(self.loss_options.pretraining)]

    def configure_optimizers(self) -> list[Optimizer]:
        rate = self.loss_options.neutraliser_rate
        own = torch.optim.Adam(self.neutraliser.parameters(), rate, fused=True)
        return [self.adam(self.neutraliser), own]

    def policy(self, batch: Batch) -> Bernoulli:
        """P(α | x): whether each word is removed."""
        logits = self.neutraliser(self.embedding(batch.words).detach(), batch.lengths)
        return Bernoulli(logits=logits, validate_args=False)

    def neutral_code(self, batch: Batch, removed: Tensor) -> Code:
        """Of x̂, in which each removed word leaves a mark in its place."""
        vectors = self.embedding(batch.words.masked_fill(removed.bool(), self.tokens.mask))
        return self.encoder.content(self.encoder.summarise(vectors, batch.lengths))

    def content(self, batch: Batch) -> Code:
        return self.neutral_code(batch, self.policy(batch).logits > 0)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        emotionaliser, neutraliser = self.trainer.optimizers
        logits, attended = self.attention(self.embedding(batch.words).detach(), batch.lengths)
        classifier = F.cross_entropy(logits, batch.labels) + self.reader_loss(batch)
        policy = self.policy(batch)
        if self.beta < 1:
            removed = attended.float()
            tagging = -log_chance(policy, removed, batch).mean()
            paid = tagging.new_zeros(())
        else:
            removed = policy.sample()
            tagging, paid = self.policy_gradient(batch, policy)
        self.update(neutraliser, tagging)

        c = self.neutral_code(batch, removed).mean
        nll = self.reconstruction(batch, self.style_vectors[batch.labels], c).mean()
        self.update(emotionaliser, nll + classifier)
        share = (removed * is_word(batch)).sum() / batch.lengths.sum().clamp(min=1)
        terms = {"nll": nll, "classifier": classifier, "neutraliser": tagging}
        return report(nll + classifier, **terms, reward=paid, removed=share)

    def policy_gradient(self, batch: Batch, policy: Bernoulli) -> tuple[Tensor, Tensor]:
        """A loss whose gradient is -R_c ∇ log P(α | x), and the mean of R_c.

        Each sentence is neutralised twice, and each try is the other's baseline.
        """
        rows = torch.randperm(batch.size, device=self.device)[: self.loss_options.rewarded or None]
        twice = batch.rebuilt(batch.words, batch.lengths, rows.repeat(2))
        policy = Bernoulli(logits=policy.logits[rows.repeat(2)], validate_args=False)
        removed = policy.sample()
        paid = self.cycle(twice, removed, self.other_labels(batch.labels[rows]).repeat(2))
        advantage = paid - paid.roll(len(rows))
        return -(advantage * log_chance(policy, removed, twice)).mean(), paid.mean()

    def cycle(self, batch: Batch, removed: Tensor, other: Tensor) -> Tensor:
        """R_c = R_1 + R_2: for writing x̂ in the sentence's own style, and in an `other`."""
        labels = torch.cat([batch.labels, other])
        both = self.batch_of(batch.sentences() * 2)
        with evaluating(self):
            c = self.neutral_code(batch, removed).mean.repeat(2, 1)
            written = self.write(self.style_vectors[labels], c, GREEDY, both)
            chances = self.style_logits(self.batch_of(written)).softmax(-1)
        torch.clear_autocast_cache()  # Its copies of the weights were made without gradients.
        kept = sentence_bleu(written, both.sentences()).to(self.device)
        confidence = chances.gather(1, labels[:, None])[:, 0]
        return reward(kept, confidence, self.loss_options.harmonic_weight).view(2, -1).sum(0)


def is_word(batch: Batch) -> Tensor:
    return ~padding(batch.lengths, batch.words.shape[1])


def log_chance(policy: Bernoulli, removed: Tensor, batch: Batch) -> Tensor:
    """log P(α | x), one value a sentence."""
    return (policy.log_prob(removed) * is_word(batch)).sum(1)
