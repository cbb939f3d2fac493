"""An eraser as a whole: fit it to labelled embeddings, then call it on any."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import torch
from torch import Tensor, nn

from disentext.erasers.bounded import Bounded
from disentext.erasers.leace import Leace
from disentext.erasers.mixture import transports
from disentext.erasers.transport import Classifier
from disentext.styles import OPEN

Kind = Literal["none", "leace", "transport", "bound"]
KINDS = get_args(Kind)
MOVES: dict[str, Any] = {"transport": transports, "bound": lambda *sizes: [Bounded(*sizes)]}
DEAD = 1e-5  # A dimension with less than this share of the usual spread is only rounding error.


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
