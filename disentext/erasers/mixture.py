"""One Gaussian cannot describe a style. This evens the styles out within each small region too."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.erasers.transport import Transport

ROUNDS = 4
REGIONS, ROWS_EACH, CLUSTERING_STEPS = 400, 50, 4
SHARPNESS = 15  # Of a region's edge.
DOUBT = 10  # Rows. A style with fewer in a region is moved less than half of the way there.
MAX_SHIFTS = 4000  # Of all styles together.


class LocalShift(nn.Module):
    """Evens the styles out within each small region, since one Gaussian cannot describe a style.

    The regions are a mixture of round Gaussians. In each, every guessed style is moved to the
    common mean.
    """

    centres: Tensor
    width: Tensor
    used: Tensor
    shifts: Tensor

    def __init__(self, dim: int, values: int) -> None:
        super().__init__()
        regions = min(REGIONS, MAX_SHIFTS // values)
        self.register_buffer("centres", torch.zeros(regions, dim))
        self.register_buffer("width", torch.ones(()))
        self.register_buffer("used", torch.zeros(regions, dtype=torch.bool))
        self.register_buffer("shifts", torch.zeros(values, regions, dim))

    def fit(self, x: Tensor, guesses: Tensor) -> None:
        """Find the regions by k-means, and each guessed style's shift in each of them."""
        count = min(len(self.centres), max(len(x) // ROWS_EACH, 1))
        centres = x[torch.randperm(len(x))[:count]]
        for _ in range(CLUSTERING_STEPS):
            distances, nearest = torch.cdist(x, centres).min(1)
            sizes = nearest.bincount(minlength=count).clamp(min=1)
            centres = torch.zeros_like(centres).index_add(0, nearest, x) / sizes[:, None]
        self.centres[:count], self.used[:count] = centres, True
        self.width = (distances.square().mean() / SHARPNESS).clamp(min=1e-6)

        shares = self._shares(x)
        common = shares.T @ x / shares.sum(0).clamp(min=1e-6)[:, None]
        for k in guesses.unique():
            weights, rows = shares[guesses == k], x[guesses == k]
            sizes = weights.sum(0)[:, None]
            self.shifts[k] = (sizes * common - weights.T @ rows) / (sizes + DOUBT)

    def forward(self, x: Tensor, guesses: Tensor) -> Tensor:
        moved, shares = x.clone(), self._shares(x)
        for k in guesses.unique():
            moved[guesses == k] += shares[guesses == k] @ self.shifts[k]
        return moved

    def _shares(self, x: Tensor) -> Tensor:
        nearness = (2 * x @ self.centres.T - self.centres.square().sum(1)) / self.width
        return F.softmax(nearness.masked_fill(~self.used, -torch.inf), 1)


def transports(dim: int, values: int) -> list[nn.Module]:
    """The steps of the "transport" eraser for one attribute.

    Each round of shifts has other regions. They disturb the covariances, which the last step
    restores.
    """
    shifts = (LocalShift(dim, values) for _ in range(ROUNDS))
    return [Transport(dim, values), *shifts, Transport(dim, values)]
