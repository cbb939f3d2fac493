"""Erasers as torch modules: fit one to labelled embeddings, then call it on any."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from disentext.erasers.transport import Classifier, transports
from disentext.objectives import Club, rescale
from disentext.styles import OPEN

HIDDEN, BATCH, RATE = 256, 200, 1e-3
EPOCHS, LEAST_STEPS, ESTIMATOR_STEPS = 8, 50, 2
WEIGHT = 1.0  # Of the bound, against the squared change of one dimension of unit variance.

Kind = Literal["none", "leace", "transport", "bound"]
KINDS = get_args(Kind)
DEAD = 1e-5  # A dimension with less than this share of the usual spread is only rounding error.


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


MOVES: dict[str, Any] = {"transport": transports, "bound": lambda *sizes: [Bounded(*sizes)]}


class Eraser(nn.Module):
    """Removes attributes from embeddings. Make one with `fitted`, then call it on any.

    Each attribute is guessed and moved in turn, and LEACE then takes what is left of them all.
    """

    mean: Tensor
    scale: Tensor
    live: Tensor

    def __init__(self, kind: Kind, dim: int, sizes: Sequence[int]) -> None:
        """`sizes` are the numbers of values of the attributes to remove."""
        super().__init__()
        self.kind, self.sizes = kind, list(sizes)
        moved = self.sizes if kind in MOVES else []
        self.readers: Any = nn.ModuleList(Classifier(dim, size) for size in moved)
        self.moves: Any = nn.ModuleList(nn.ModuleList(MOVES[kind](dim, size)) for size in moved)
        self.leace = Leace(dim, sum(sizes))
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("scale", torch.ones(()))
        self.register_buffer("live", torch.ones(dim, dtype=torch.bool))
        self.requires_grad_(False)

    @classmethod
    def fitted(cls, kind: Kind, x: Tensor, values: Tensor, sizes: list[int], seed: int) -> "Eraser":
        """An eraser that is fitted, on the CPU, to the embeddings `x`.

        `values` has a column of labels for each attribute, with `OPEN` for a missing one.
        """
        with (
            torch.inference_mode(False),
            torch.autocast("cpu", enabled=False),
            torch.random.fork_rng(devices=[]),
            torch.no_grad(),
        ):
            torch.default_generator.manual_seed(seed)
            eraser = cls(kind, x.shape[1], sizes).to(x.dtype)
            if kind != "none":
                eraser._fit(x.clone(), values.clone())
        return eraser.requires_grad_(False).eval()

    def _fit(self, x: Tensor, values: Tensor) -> None:
        spread = x.std(0, correction=0)
        self.mean, self.scale = x.mean(0), spread.square().mean().sqrt().clamp(min=1e-30)
        self.live = spread > DEAD * self.scale
        content = x = (x - self.mean) / self.scale
        for classifier, moves, labels in zip(self.readers, self.moves, values.T, strict=False):
            guesses = classifier.fit(x, labels)
            for move in moves:
                move.fit(content, guesses)
                content = move(content, guesses)
        self.leace.fit(content, torch.cat(list(map(_centred, values.T, self.sizes)), 1))

    def forward(self, x: Tensor) -> Tensor:
        if self.kind == "none":
            return x
        content = x = (x - self.mean) / self.scale
        for classifier, moves in zip(self.readers, self.moves, strict=True):
            guesses = classifier.guess(x)
            for move in moves:
                content = move(content, guesses)
        # A probe that standardises each dimension would read the style from a dead one's errors.
        return self.mean + self.scale * self.leace(content) * self.live


def _centred(values: Tensor, size: int) -> Tensor:
    """One-hot, less its mean. A row without a label says nothing, and so has zeros."""
    labelled, one_hot = values != OPEN, (values[:, None] == torch.arange(size)).double()
    return (one_hot - one_hot[labelled].mean(0)) * labelled[:, None]
