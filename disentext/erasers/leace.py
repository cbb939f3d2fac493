"""LEACE (Belrose et al. 2023): the least change after which no linear probe beats a constant."""

import torch
from torch import Tensor, nn


class Leace(nn.Module):
    """LEACE (Belrose et al. 2023): the least change after which no linear probe beats a constant.

    It gives x - Σ_xz (Σ_xzᵀ Σ_xx⁺ Σ_xz)⁺ Σ_xzᵀ Σ_xx⁺ (x - μ), which is their Eq. 1 without the
    roots.
    """

    mean: Tensor
    reads: Tensor
    writes: Tensor

    def __init__(self, dim: int, concepts: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("reads", torch.zeros(dim, concepts))
        self.register_buffer("writes", torch.zeros(concepts, dim))

    def fit(self, x: Tensor, concept: Tensor, ridge: float = 1e-3) -> None:
        """Fit to embeddings and their centred one-hot labels, `concept`.

        `ridge`, a share of the mean variance, steadies Σ_xx. The guarantee holds with any.
        """
        x, concept = x.double(), concept.double()
        centred = x - x.mean(0)
        xx, xz = centred.T @ centred / len(x), centred.T @ concept / len(x)
        xx = xx + ridge * xx.diagonal().mean() * torch.eye(len(xx))
        regression = torch.linalg.pinv(xx, hermitian=True) @ xz
        explained = torch.linalg.pinv(xz.T @ regression, atol=1e-10, rtol=1e-8, hermitian=True)
        self.mean.copy_(x.mean(0))
        self.reads.copy_(regression @ explained)
        self.writes.copy_(xz.T)

    def forward(self, x: Tensor) -> Tensor:
        return x - (x - self.mean) @ self.reads @ self.writes
