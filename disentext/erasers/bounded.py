"""A network that changes embeddings as little as it can, while IDEL's bound falls."""

import torch
from torch import Tensor, nn

from disentext.objectives.club import Club, rescale

HIDDEN, BATCH, RATE = 256, 200, 1e-3
EPOCHS, LEAST_STEPS, ESTIMATOR_STEPS = 8, 50, 2
WEIGHT = 1.0  # Of the bound, against the squared change of one dimension of unit variance.


class Bounded(nn.Module):
    """A network that changes embeddings as little as it can, while IDEL's bound falls.

    It gives c = x + f(x, guess), and minimises |c - x|² + Î(y; c).
    """

    def __init__(self, dim: int, values: int) -> None:
        super().__init__()
        self.values = values
        last = nn.Linear(HIDDEN, dim, bias=False)
        nn.init.zeros_(last.weight)
        self.change = nn.Sequential(nn.Linear(dim + values, HIDDEN), nn.ReLU(), last)

    @torch.enable_grad()
    def fit(self, x: Tensor, guesses: Tensor) -> None:
        """Train the network. The guessed styles stand for the style code in the bound."""
        club = Club(x.shape[1], self.values, HIDDEN, limit=0)
        optimizer = torch.optim.Adam(self.requires_grad_().parameters(), RATE, fused=True)
        estimator_optimizer = torch.optim.Adam(club.parameters(), 2 * RATE, fused=True)
        style = rescale(torch.eye(self.values)[guesses])
        for _ in range(max(EPOCHS * len(x) // BATCH, LEAST_STEPS)):
            rows = torch.randint(len(x), (min(BATCH, len(x)),))
            content = self(x[rows], guesses[rows]).float()
            for _ in range(ESTIMATOR_STEPS):
                _step(estimator_optimizer, club.nll(style[rows], content.detach()))
            bound = club.full(style[rows], content).clamp(min=0)
            _step(optimizer, (content - x[rows]).square().mean() + WEIGHT * bound)

    def forward(self, x: Tensor, guesses: Tensor) -> Tensor:
        # As long as an embedding, so that the network does not overlook it.
        guess = torch.eye(self.values).to(x)[guesses] * x.shape[1] ** 0.5
        return x + self.change(torch.cat([x, guess], 1))


def _step(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
