"""IDEL's bound between the parts of a style code."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from disentext.lightning_modules.base.parts import Parts
from disentext.objectives.club import Club, rescale, standardise
from disentext.styles import Styles


class PartsBound(nn.ModuleList):
    """Σ_a Î(s_a; s_others | y_a), with an estimator for each attribute a.

    Attributes may go together, and then parts that only hold their labels share information too.
    So each part is bounded in what it holds beyond its own label.
    """

    def __init__(self, styles: Styles, widths: list[int], hidden: int) -> None:
        sizes = zip(widths, styles.sizes, strict=True)
        super().__init__(Club(sum(widths) - d + values, d, hidden, limit=0) for d, values in sizes)

    def nll(self, parts: Parts, style: Tensor, labels: Tensor) -> Tensor:
        """What the estimators minimise."""
        each: Any = zip(self, _tasks(parts, style.detach(), labels), strict=True)
        return torch.stack([club.nll(*task) for club, task in each]).sum()

    def forward(self, parts: Parts, style: Tensor, labels: Tensor) -> Tensor:
        each: Any = zip(self, _tasks(parts, style, labels), strict=True)
        return torch.stack([club.full(*task).clamp(min=0) for club, task in each]).sum()


def _tasks(parts: Parts, style: Tensor, labels: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Each part less the mean of its label's sentences, and what that is predicted from."""
    codes = parts.split(style)
    for place, label in enumerate(parts.split_logits(parts.one_hot(labels))):
        own, labelled = rescale(codes[place]), label.sum(1, keepdim=True)
        means = label.T @ own / label.sum(0).clamp(min=1)[:, None]
        others = standardise(torch.cat([*codes[:place], *codes[place + 1 :]], -1).detach())
        yield (own - label @ means) * labelled, torch.cat([others, label], -1)
