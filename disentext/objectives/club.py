"""IDEL's sample-based upper bound on I(s; c), later named CLUB (Theorem 3.1)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def standardise(codes: Tensor) -> Tensor:
    """Zero mean and unit variance in each dimension, which leaves mutual information alone."""
    return F.batch_norm(codes, None, None, training=True) if len(codes) > 1 else codes * 0


def rescale(codes: Tensor) -> Tensor:
    """Zero mean and unit variance in total, so that a dimension with little spread stays small."""
    centred = codes - codes.mean(0)
    return centred * (centred.square().mean(0).sum() + 1e-5).rsqrt()


class Club(nn.Module):
    """The estimator p_σ(s | c), a diagonal Gaussian, and the bounds that it gives."""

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
