"""Where generation draws its content codes from."""

import torch
from torch import Tensor, nn


class FittedPrior(nn.Module):
    """A Gaussian with the mean and covariance of the content codes that it has observed."""

    mean: Tensor
    second: Tensor

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("second", torch.zeros(dim, dim))

    @torch.no_grad()
    def observe(self, codes: Tensor, rate: float = 0.02) -> None:
        self.mean.lerp_(codes.mean(0), rate)
        self.second.lerp_((codes.T @ codes).float() / len(codes), rate)

    def sample(self, count: int) -> Tensor:
        variances, axes = torch.linalg.eigh(self.second - self.mean.outer(self.mean))
        noise = torch.randn(count, len(self.mean), device=self.mean.device)
        return self.mean + (noise * variances.clamp(min=0).sqrt()) @ axes.T
