"""The Hilbert-Schmidt independence criterion, a measure of dependence that needs no estimator."""

import torch
from torch import Tensor


def hsic(first: Tensor, second: Tensor) -> Tensor:
    """The unbiased estimate (Song et al. 2012), with Gaussian kernels. It is 0 under four rows."""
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
