"""The same models as a careful first PyTorch script would train them.

Random batches padded to the longest sentence allowed, a full softmax at every step, dense
bag-of-words targets, and torch's default optimisers. It shares our layers, one encoder pass for
all optimisers, and batches sliced from an array, so none of those count toward a speed-up.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.backbone.batch import WHOLE_WORDS
from disentext.backbone.config import ModelConfig
from disentext.backbone.decoder import Decoder
from disentext.backbone.encoder import Code
from disentext.backbone.softmax import AdaptiveSoftmax, ExactSoftmax
from disentext.backbone.transformer import PLACES
from disentext.datamodules.corpus import Split
from disentext.lightning_modules.base import Reading
from disentext.objectives import kl_to_prior

PAD, BOS, EOS = WHOLE_WORDS.pad, WHOLE_WORDS.bos, WHOLE_WORDS.eos
Padded = tuple[Tensor, Tensor, Tensor]  # Words, lengths and labels.


def padded(split: Split, rows: np.ndarray, width: int) -> Padded:
    """Some rows of a split, cut or padded to one width, with their lengths and labels."""
    lengths = np.diff(split.offsets)[rows].clip(max=width)
    places = (split.offsets[rows, None] + np.arange(width)).clip(max=len(split.tokens) - 1)
    words = np.where(np.arange(width) < lengths[:, None], split.tokens[places], PAD)
    return torch.tensor(words).long(), torch.tensor(lengths), torch.tensor(split.labels[rows])


def batches(split: Split, size: int, width: int) -> Iterator[Padded]:
    """Random padded batches, without end."""
    rng = np.random.default_rng(0)
    while True:
        for rows in np.array_split(rng.permutation(len(split)), -(-len(split) // size)):
            yield padded(split, rows, width)


def nll(decoder: Decoder, words: Tensor, lengths: Tensor, code: Tensor) -> Tensor:
    """The mean negative log-likelihood of a padded batch's sentences."""
    vectors = decoder.embedding(F.pad(words, (1, 0), value=BOS))
    outputs, softmax = decoder.read(vectors, decoder.start(code))[0], decoder.softmax
    if isinstance(softmax, AdaptiveSoftmax):  # The same tied weights, over every word at once.
        logits = F.linear(softmax.query(outputs), decoder.embedding.weight, softmax.bias)
    else:
        assert isinstance(softmax, ExactSoftmax)
        logits = softmax.logits(outputs)
    targets = F.pad(words, (0, 1)).scatter(1, lengths[:, None], EOS).flatten()
    total = F.cross_entropy(logits.flatten(0, 1), targets, ignore_index=PAD, reduction="sum")
    return total / len(words)


def _entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1).mean()


class Loop:
    """`optimizers` and `step` for one of our modules, used only as a holder of weights."""

    def __init__(self, module: Any, *apart: nn.Module) -> None:
        self.module = module
        excluded = {weight for part in apart for weight in part.parameters()}
        weights = [w for w in module.parameters() if w.requires_grad and w not in excluded]
        self.main = torch.optim.Adam(weights, module.blueprint.train.learning_rate)

    def read(self, words: Tensor, lengths: Tensor) -> Reading:
        """The codes of a padded batch."""
        return self.module.read(SimpleNamespace(words=words, lengths=lengths))

    def update(self, optimizer: Optimizer, loss: Tensor) -> None:
        """One step of an optimiser on a loss."""
        optimizer.zero_grad()
        loss.backward()
        if self.module.blueprint.train.clip:
            nn.utils.clip_grad_norm_(
                optimizer.param_groups[0]["params"], self.module.blueprint.train.clip
            )
        optimizer.step()


class DRLSTLoop(Loop):
    """DRLST's training step, in plain PyTorch."""

    def __init__(self, module: Any) -> None:
        adversaries = module.dis_style, module.dis_content
        super().__init__(module, *adversaries)
        rate = module.loss_options.adversary_rate
        self.others = [torch.optim.RMSprop(part.parameters(), rate) for part in adversaries]

    def step(self, words: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        """Train on one batch, and give its loss."""
        m, w = self.module, self.module.loss_options
        ids = m.bag.places[words]
        bag = torch.zeros(len(words), m.bag.size).scatter_add(
            1, ids.clamp(min=0), (ids >= 0).float()
        )
        bag /= bag.sum(1, keepdim=True).clamp(min=1)
        q_s, q_c, _ = self.read(words, lengths)
        s, c = q_s.sample(), q_c.sample()
        for _ in range(w.adversary_steps):
            self.update(self.others[0], F.cross_entropy(m.dis_style(q_c.detach().sample()), labels))
        self.update(self.others[1], F.cross_entropy(m.dis_content(s.detach()), bag))
        loss = (
            nll(m.decoder, words, lengths, torch.cat([s, c], -1))
            + m.kl_weight * (w.kl_style * kl_to_prior(q_s) + w.kl_content * kl_to_prior(q_c))
            + w.mul_style * F.cross_entropy(m.mul_style(s), labels)
            + w.mul_content * F.cross_entropy(m.mul_content(c), bag)
            - w.adv_style * _entropy(m.dis_style(c))
            - w.adv_content * _entropy(m.dis_content(s))
        )
        self.update(self.main, loss)
        return loss


class IDELLoop(Loop):
    """IDEL's training step, in plain PyTorch."""

    def __init__(self, module: Any) -> None:
        super().__init__(module, module.estimator)
        self.sigma = torch.optim.Adam(
            module.estimator.parameters(), module.loss_options.estimator_rate
        )

    def step(self, words: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        """Train on one batch, and give its loss."""
        m, w = self.module, self.module.loss_options
        q_s, q_c, q_unswapped = self.read(words, lengths)
        s, c = q_s.sample(), q_c.sample()
        style, content = (q_s.mean, q_unswapped.mean) if w.bound_on_means else (s, c)
        codes = (Code(style), Code(content)) if w.bound_on_means else (q_s, q_c)
        for _ in range(w.estimator_steps):
            samples = m.bounding.normalise(*(q.detach().sample() for q in codes))
            self.update(self.sigma, m.estimator.nll(*samples))
        bound = m.bound(*m.bounding.normalise(style, content))
        loss = (
            nll(m.decoder, words, lengths, torch.cat([s, c], -1))
            + m.kl_weight * (w.kl_style * kl_to_prior(q_s) + w.kl_content * kl_to_prior(q_c))
            + m.beta * w.classifier * F.cross_entropy(m.classifier(s), labels)
            + m.beta * w.content_decoder * nll(m.content_decoder, words, lengths, c)
            + m.beta * w.bound * bound.clamp(min=0)
        )
        self.update(self.main, loss)
        return loss


class TransformerLoop:
    """An autoencoder on `torch.nn.Transformer`, with the sizes of one of our configs."""

    def __init__(self, model: ModelConfig, words: int, rate: float) -> None:
        dim, layers = model.embedding_dim, (model.encoder_layers, model.decoder_layers)
        sizes = dim, model.attention_heads, *layers, model.decoder_dim, model.dropout
        self.net = nn.Transformer(*sizes, batch_first=True)
        self.words, self.places = nn.Embedding(words, dim), nn.Embedding(PLACES, dim)
        self.logits = nn.Linear(dim, words)
        parts = nn.ModuleList([self.net, self.words, self.places, self.logits])
        self.optimizer = torch.optim.Adam(parts.parameters(), rate)

    def step(self, words: Tensor, lengths: Tensor, labels: Tensor) -> Tensor:
        """Train on one batch, and give its loss."""
        source, target = (
            self.words(ids) + self.places.weight[: ids.shape[1]]
            for ids in (words, F.pad(words, (1, 0), value=BOS))
        )
        outputs = self.net(
            source,
            target,
            tgt_mask=self.net.generate_square_subsequent_mask(target.shape[1]),
            src_key_padding_mask=words == PAD,
            memory_key_padding_mask=words == PAD,
        )
        targets = F.pad(words, (0, 1)).scatter(1, lengths[:, None], EOS).flatten()
        loss = F.cross_entropy(self.logits(outputs).flatten(0, 1), targets, ignore_index=PAD)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss
