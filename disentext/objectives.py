"""The terms that methods add up to a loss."""

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.batch import Tokens
from disentext.backbone.encoder import Code


def kl_to_prior(code: Code) -> Tensor:
    """KL(q ‖ N(0, I)), summed over dimensions and averaged over the batch. Zero for a point."""
    if code.log_var is None:
        return code.mean.new_zeros(())
    return 0.5 * (code.mean.square() + code.log_var.exp() - 1 - code.log_var).sum(-1).mean()


def standardise(codes: Tensor) -> Tensor:
    """Zero mean and unit variance in each dimension, which leaves mutual information alone."""
    return F.batch_norm(codes, None, None, training=True) if len(codes) > 1 else codes * 0


def rescale(codes: Tensor) -> Tensor:
    """Zero mean and unit variance in total, so that a dimension with little spread stays small."""
    centred = codes - codes.mean(0)
    return centred * (centred.square().mean(0).sum() + 1e-5).rsqrt()


class Club(nn.Module):
    """IDEL's upper bound on I(s; c), later named CLUB (Theorem 3.1).

    This is its estimator p_σ(s | c), a diagonal Gaussian, with the bounds that it gives.
    """

    def __init__(self, content_dim: int, style_dim: int, hidden: int, limit: float = 3.0) -> None:
        super().__init__()
        self.limit = limit  # The log-variance stays within ± this; 0 fixes the variance at 1.
        self.net = nn.Sequential(
            nn.Linear(content_dim, hidden), nn.ReLU(), nn.Linear(hidden, 2 * style_dim)
        )

    def forward(self, content: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw = self.net(content).float().chunk(2, -1)
        return mean, self.limit * torch.tanh(raw / (self.limit or 1))

    def nll(self, style: Tensor, content: Tensor) -> Tensor:
        """-L(σ) of Algorithm 1: what the estimator minimises."""
        return -_log_normal(style, *self(content)).mean()

    def sampled(self, style: Tensor, content: Tensor) -> Tensor:
        """Algorithm 1: the mean of log p(s_j | c_j) - log p(s_j | c_k'), with k' uniform.

        The k' are a permutation, so the terms that depend on c alone cancel, and add no noise.
        """
        mean, log_var = self(content)
        k = torch.randperm(len(style), device=style.device)
        others = mean.index_select(0, k), log_var.index_select(0, k)
        return (_log_normal(style, mean, log_var) - _log_normal(style, *others)).mean()

    def full(self, style: Tensor, content: Tensor) -> Tensor:
        """Eq. 8: the second term is averaged over every k."""
        mean, log_var = self(content)
        pairs = _log_normal(style[:, None], mean[None], log_var[None])
        return pairs.diagonal().mean() - pairs.mean()

    def leave_one_out(self, style: Tensor, content: Tensor) -> Tensor:
        """L1Out (Poole et al. 2019): log p(s_j | c_j) less the log of its mean over the other c."""
        mean, log_var = self(content)
        pairs, count = _log_normal(style[:, None], mean[None], log_var[None]), len(style)
        if count == 1:
            return pairs.sum() * 0
        diagonal = torch.eye(count, dtype=torch.bool, device=style.device)
        others = pairs.masked_fill(diagonal, -torch.inf).logsumexp(1) - math.log(count - 1)
        return (pairs.diagonal() - others).mean()

    def saturation(self, content: Tensor) -> Tensor:
        """The share of predicted variances that are stuck at a limit."""
        return (self(content)[1].abs() > 0.95 * self.limit).float().mean()


def _log_normal(x: Tensor, mean: Tensor, log_var: Tensor) -> Tensor:
    return -0.5 * ((x - mean).square() * (-log_var).exp() + log_var + math.log(2 * math.pi)).sum(-1)


def hsic(first: Tensor, second: Tensor) -> Tensor:
    """The Hilbert-Schmidt independence criterion, a measure of dependence with no estimator.

    This is the unbiased estimate (Song et al. 2012), with Gaussian kernels. It is 0 under four
    rows.
    """
    n = len(first)
    if n < 4:
        return (first.sum() + second.sum()) * 0
    off_diagonal = 1 - torch.eye(n, device=first.device)
    k, m = (gaussian_kernel(codes) * off_diagonal for codes in (first, second))
    total = (
        (k * m).sum()
        + k.sum() * m.sum() / ((n - 1) * (n - 2))
        - 2 * (k.sum(0) * m.sum(0)).sum() / (n - 2)
    )
    return total / (n * (n - 3))


def gaussian_kernel(codes: Tensor) -> Tensor:
    """exp(-d² / w), where w is the mean of d², so that the scale of the codes does not matter."""
    distances = (codes.float()[:, None] - codes.float()[None]).square().sum(-1)
    return (-distances / distances.mean().clamp(min=1e-8)).exp()


class _Standardise(nn.Module):
    def forward(self, codes: Tensor) -> Tensor:
        return standardise(codes)


def classifier(inputs: int, classes: int, hidden: int = 0) -> nn.Module:
    """Logistic regression or, if `hidden` is not zero, a two-layer net on standardised codes."""
    if not hidden:
        return nn.Linear(inputs, classes)
    layers = nn.Linear(inputs, hidden), nn.LeakyReLU(), nn.Linear(hidden, classes)
    return nn.Sequential(_Standardise(), *layers)


def entropy(logits: Tensor) -> Tensor:
    """H(softmax(logits)), averaged over the batch (DRLST's Eq. 7 and 12)."""
    logits = logits.float()
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1).mean()


def gradient_penalty(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    """(‖∇ critic‖ - 1)² at random points between real and fake codes (Gulrajani et al. 2017)."""
    between = real.lerp(fake, torch.rand_like(real[:, :1])).requires_grad_()
    (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
    return (slope.norm(dim=1) - 1).square().mean()


class Bag(NamedTuple):
    """DRLST's bag-of-words target (Section 3.3), as word ids and weights: never a dense row."""

    ids: Tensor
    weights: Tensor  # Each row sums to 1, or to 0 for a sentence without a content word.

    def cross_entropy(self, logits: Tensor) -> Tensor:
        """Eq. 9 and 11: -Σ t(w) log y(w), averaged over the batch."""
        return -(logits.float().log_softmax(-1).gather(1, self.ids) * self.weights).sum(1).mean()


class BagOfWords(nn.Module):
    """Maps sentences to bags over the `limit` most frequent words that are not `excluded`."""

    places: Tensor

    def __init__(
        self, words: Sequence[str], tokens: Tokens, excluded: Container[str], limit: int | None
    ) -> None:
        super().__init__()
        ordinary = (i for i in tokens.commonest(len(words)) if i not in tokens.special)
        kept = [i for i in ordinary if words[i] not in excluded][:limit]
        self.size = max(len(kept), 1)
        places = torch.full((len(words),), -1)
        places[kept] = torch.arange(len(kept))
        self.register_buffer("places", places)

    def forward(self, words: Tensor) -> Bag:
        ids = self.places[words]
        counted = (ids >= 0).float()
        return Bag(ids.clamp(min=0), counted / counted.sum(1, keepdim=True).clamp(min=1))
