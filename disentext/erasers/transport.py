"""The steps that guess each embedding's style, and move the styles onto one another."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.styles import OPEN

HIDDEN, DROPOUT, BATCH, RATE = 256, 0.2, 200, 2e-3
EPOCHS, LEAST_STEPS = 6, 100
FOLDS = 4
RIDGE = 0.05  # Of the mean variance.
ROWS_PER_DIRECTION, LEAST_DIRECTIONS = 32, 64

ROUNDS = 4
REGIONS, ROWS_PER_REGION, CLUSTERING_STEPS = 400, 50, 4
SHARPNESS = 15  # Of a region's edge.
SHRINKAGE = 10  # A style with fewer rows in a region is moved less than half of the way there.
MAX_SHIFTS = 4000  # Of all styles together.


class Classifier(nn.Sequential):
    """The small MLP that guesses one attribute."""

    def __init__(self, dim: int, values: int) -> None:
        layers = nn.Linear(dim, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, values)
        super().__init__(nn.Dropout(DROPOUT), *layers)
        self.dim, self.size = dim, values

    def fit(self, x: Tensor, values: Tensor) -> Tensor:
        """Train, and give a guess for each row from a classifier that has not seen that row.

        A classifier is nearly always right about its own training rows. What is fitted to such
        guesses would not suit new sentences.
        """
        folds, guesses = _folds(values), torch.empty_like(values)
        for fold in range(FOLDS):
            other, held_out = Classifier(self.dim, self.size).to(x), folds == fold
            other._learn(x[~held_out], values[~held_out])
            guesses[held_out] = other.guess(x[held_out])
        self._learn(x, values)
        return guesses

    def guess(self, x: Tensor) -> Tensor:
        """The likeliest value for each embedding."""
        return self.eval()(x).argmax(1)

    @torch.enable_grad()
    def _learn(self, x: Tensor, values: Tensor) -> None:
        x, values = x[values != OPEN], values[values != OPEN]
        if not len(x):
            return
        steps = max(EPOCHS * len(x) // BATCH, LEAST_STEPS)
        weights = self.train().requires_grad_().parameters()
        optimizer = torch.optim.AdamW(weights, RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
        balanced = 1 / values.bincount()[values].double()
        for rows in balanced.multinomial(steps * min(BATCH, len(x)), True).view(steps, -1):
            F.cross_entropy(self(x[rows]), values[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()


def _folds(values: Tensor) -> Tensor:
    """Stretches of each value's rows, since neighbouring rows are often from one document."""
    folds = torch.empty_like(values)
    for value in values.unique():
        count = int((rows := values == value).sum())
        folds[rows] = torch.arange(count) * FOLDS // count
    return folds


class Transport(nn.Module):
    """For each guess k, the map that moves N(μ_k, Σ_k) to N(μ, Σ) by the least squared distance."""

    maps: Tensor
    shifts: Tensor

    def __init__(self, dim: int, values: int) -> None:
        super().__init__()
        self.register_buffer("maps", torch.eye(dim).repeat(values, 1, 1))
        self.register_buffer("shifts", torch.zeros(values, dim))

    def fit(self, x: Tensor, guesses: Tensor, ridge: float = RIDGE) -> None:
        """Fit the maps. Σ is the mean of the Σ_k, and a guess with few rows borrows from it.

        Each μ_k is off by its sampling error in every direction, and on new texts a linear probe
        adds those errors up. So only as many of Σ's main directions stay as the rows can fit.
        """
        from ot.gaussian import bures_wasserstein_mapping

        x, dim = x.double(), x.shape[1]
        groups = {int(k): x[guesses == k] for k in guesses.unique()}
        scatters = {k: _scatter(rows) for k, rows in groups.items()}
        common, borrowed = torch.stack([*scatters.values()]).sum(0) / len(x), dim / 4
        floor = (ridge * common.diagonal().mean() + 1e-12) * torch.eye(dim)
        directions = max(len(x) // ROWS_PER_DIRECTION, LEAST_DIRECTIONS)
        axes = torch.linalg.eigh(common)[1][:, -directions:]
        for k, rows in groups.items():
            covariance = (scatters[k] + borrowed * common) / (len(rows) + borrowed)
            means = rows.mean(0), x.mean(0)
            optimal, _ = bures_wasserstein_mapping(*means, covariance + floor, common + floor)
            matrix = optimal @ axes @ axes.T
            self.maps[k], self.shifts[k] = matrix, x.mean(0) - rows.mean(0) @ matrix

    def forward(self, x: Tensor, guesses: Tensor) -> Tensor:
        moved = torch.empty_like(x)
        for k in guesses.unique():
            moved[guesses == k] = x[guesses == k] @ self.maps[k] + self.shifts[k]
        return moved


def _scatter(x: Tensor) -> Tensor:
    """The covariance of some rows, times their number."""
    centred = x - x.mean(0)
    return centred.T @ centred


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
        count = min(len(self.centres), max(len(x) // ROWS_PER_REGION, 1))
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
            self.shifts[k] = (sizes * common - weights.T @ rows) / (sizes + SHRINKAGE)

    def forward(self, x: Tensor, guesses: Tensor) -> Tensor:
        moved, shares = x.clone(), self._shares(x)
        for k in guesses.unique():
            moved[guesses == k] += shares[guesses == k] @ self.shifts[k]
        return moved

    def _shares(self, x: Tensor) -> Tensor:
        """The probability that each embedding belongs to each region."""
        nearness = (2 * x @ self.centres.T - self.centres.square().sum(1)) / self.width
        return F.softmax(nearness.masked_fill(~self.used, -torch.inf), 1)


def transports(dim: int, values: int) -> list[nn.Module]:
    """The steps of the "transport" eraser for one attribute.

    Each round of shifts has other regions. They disturb the covariances, which the last step
    restores.
    """
    shifts = (LocalShift(dim, values) for _ in range(ROUNDS))
    return [Transport(dim, values), *shifts, Transport(dim, values)]
