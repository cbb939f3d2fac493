"""Cycle-RL (Xu et al. 2018): a neutraliser takes emotional words out, an emotionaliser adds some.

Both first learn from a classifier's attention. Then the emotionaliser learns to restore what the
neutraliser chooses to remove, and the neutraliser learns by policy gradient from what comes of it.
"""

from collections.abc import Sequence

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from sacrebleu import BLEU
from torch import Tensor, nn
from torch.distributions import Bernoulli
from torch.optim import Optimizer

from disentext.backbone.batch import Batch, padding
from disentext.backbone.config import GREEDY, ModelConfig
from disentext.backbone.encoder import Code, SequenceEncoder
from disentext.callbacks.annealing import BetaAnnealing
from disentext.inference.rewriter import evaluating
from disentext.lightning_modules.base import Terms, report
from disentext.lightning_modules.labelled import CLASSIFIER_DIM
from disentext.lightning_modules.options import CycleRLOptions
from disentext.lightning_modules.per_style import PerStyleMethod

Sentences = Sequence[Sequence[int]]
_BLEU = BLEU(tokenize="none", effective_order=True)


class CycleRL(PerStyleMethod):
    """A neutraliser removes words, and an encoder with a decoder for each style restores some."""

    options = CycleRLOptions
    loss_options: CycleRLOptions

    def build(self, model: ModelConfig) -> None:
        super().build(model)
        width = self.embedding.embedding_dim
        self.attention = AttentionClassifier(width, CLASSIFIER_DIM, len(self.styles))
        self.neutraliser = Neutraliser(self.backbone.sequence_encoder())

    def schedules(self) -> list[pl.Callback]:
        """`beta` reaches 1 as the pre-training ends."""
        return [BetaAnnealing(self.loss_options.pretraining)]

    def configure_optimizers(self) -> list[Optimizer]:
        return self.adams(self.neutraliser, rate=self.loss_options.neutraliser_rate)

    def policy(self, batch: Batch) -> Bernoulli:
        """P(α | x): whether each word is removed."""
        logits = self.neutraliser(self.embedding(batch.words).detach(), batch.lengths)
        return Bernoulli(logits=logits, validate_args=False)

    def neutral_code(self, batch: Batch, removed: Tensor) -> Code:
        """The content code of x̂, in which each removed word leaves a mask token."""
        vectors = self.embedding(batch.words.masked_fill(removed.bool(), self.tokens.mask))
        return self.encoder.content(self.encoder.summarise(vectors, batch.lengths))

    def content(self, batch: Batch) -> Code:
        return self.neutral_code(batch, self.policy(batch).logits > 0)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        emotionaliser, neutraliser = self.trainer.optimizers
        logits, attended = self.attention(self.embedding(batch.words).detach(), batch.lengths)
        classifier = F.cross_entropy(logits, batch.labels) + self.classifier_loss(batch)
        policy = self.policy(batch)
        if self.beta < 1:
            removed = attended.float()
            tagging = -log_probability(policy, removed, batch).mean()
            mean_reward = tagging.new_zeros(())
        else:
            removed = policy.sample()
            tagging, mean_reward = self.policy_gradient(batch, policy)
        self.update(neutraliser, tagging)

        c = self.neutral_code(batch, removed).mean
        nll = self.labelled_nll(batch, c)
        self.update(emotionaliser, nll + classifier)
        share = (removed * batch.is_word).sum() / batch.lengths.sum().clamp(min=1)
        terms = {"nll": nll, "classifier": classifier, "neutraliser": tagging}
        return report(nll + classifier, **terms, reward=mean_reward, removed=share)

    def policy_gradient(self, batch: Batch, policy: Bernoulli) -> tuple[Tensor, Tensor]:
        """A loss whose gradient is -R_c ∇ log P(α | x), and the mean of R_c.

        Each sentence is neutralised twice, and each try is the other's baseline.
        """
        rows = torch.randperm(batch.size, device=self.device)[: self.loss_options.rewarded or None]
        twice = batch.at(rows.repeat(2))
        policy = Bernoulli(logits=policy.logits[rows.repeat(2)], validate_args=False)
        removed = policy.sample()
        rewards = self.cycle(twice, removed, self.other_labels(batch.labels[rows]).repeat(2))
        advantage = rewards - rewards.roll(len(rows))
        return -(advantage * log_probability(policy, removed, twice)).mean(), rewards.mean()

    def cycle(self, batch: Batch, removed: Tensor, other: Tensor) -> Tensor:
        """R_c = R_1 + R_2: for writing x̂ in the sentence's own style, and in an `other`."""
        labels = torch.cat([batch.labels, other])
        both = self.batch_of(batch.sentences() * 2)
        with evaluating(self):
            c = self.neutral_code(batch, removed).mean.repeat(2, 1)
            written = self.write(self.style_vectors[labels], c, GREEDY, both)
            probabilities = self.style_logits(self.batch_of(written)).softmax(-1)
        torch.clear_autocast_cache()  # Its copies of the weights were made without gradients.
        kept = sentence_bleu(written, both.sentences()).to(self.device)
        confidence = probabilities.gather(1, labels[:, None])[:, 0]
        return reward(kept, confidence, self.loss_options.harmonic_weight).view(2, -1).sum(0)


def log_probability(policy: Bernoulli, removed: Tensor, batch: Batch) -> Tensor:
    """log P(α | x), one value a sentence."""
    return (policy.log_prob(removed) * batch.is_word).sum(1)


class AttentionClassifier(nn.Module):
    """Reads the style from an average of word vectors, so it must attend to the telling words."""

    def __init__(self, inputs: int, dim: int, styles: int) -> None:
        super().__init__()
        self.scores = nn.Sequential(nn.Linear(inputs, dim), nn.Tanh(), nn.Linear(dim, 1, False))
        self.logits = nn.Linear(inputs, styles)

    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The styles' logits, and whether each word gets more than the mean attention."""
        scores = self.scores(vectors)[..., 0].float()
        attention = scores.masked_fill(padding(lengths, scores.shape[1]), -torch.inf).softmax(1)
        logits = self.logits((attention[..., None] * vectors).sum(1)).float()
        return logits, attention * lengths[:, None] > 1


class Neutraliser(nn.Module):
    """For each word in its context, the log-odds that it is emotional."""

    def __init__(self, encoder: SequenceEncoder) -> None:
        super().__init__()
        self.encoder, self.tag = encoder, nn.Linear(encoder.dim, 1)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        return self.tag(self.encoder(vectors, lengths)[0])[..., 0].float()


def sentence_bleu(outputs: Sentences, sources: Sentences) -> Tensor:
    """Each output's BLEU, from 0 to 1. One of under four words is scored on the orders it has."""
    written, wanted = ([" ".join(map(str, ids)) for ids in side] for side in (outputs, sources))
    pairs = zip(written, wanted, strict=True)
    return torch.tensor(
        [_BLEU.sentence_score(text, [source]).score / 100 for text, source in pairs]
    )


def reward(bleu: Tensor, confidence: Tensor, beta: float) -> Tensor:
    """The harmonic mean of BLEU and a classifier's confidence, which counts β² times as much."""
    return (1 + beta**2) * bleu * confidence / (beta**2 * bleu + confidence).clamp(min=1e-8)
