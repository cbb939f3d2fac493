"""Where generation draws its content codes from."""

from typing import NamedTuple

import torch
from torch import Tensor


class FittedPrior(NamedTuple):
    """A Gaussian, by its first two moments. It stays on the CPU."""

    mean: Tensor
    second: Tensor

    @classmethod
    def of(cls, codes: Tensor) -> "FittedPrior":
        """The Gaussian that fits some codes, one a row."""
        return cls(codes.mean(0), codes.T @ codes / len(codes))

    def sample(self, count: int) -> Tensor:
        """Draw `count` codes."""
        variances, axes = torch.linalg.eigh(self.second - self.mean.outer(self.mean))
        noise = torch.randn(count, len(self.mean))
        return self.mean + (noise * variances.clamp(min=0).sqrt()) @ axes.T
