"""A small classifier that says which style a sentence has, and which words give it away."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.batch import padding

REACH = 2  # A window holds a word and this many on each side.


class WindowClassifier(nn.Module):
    """A style classifier in which each window of five words votes, and the votes add up."""

    def __init__(self, inputs: int, dim: int, styles: int) -> None:
        super().__init__()
        self.window = nn.Linear(inputs, (2 * REACH + 1) * dim, bias=False)
        self.bias = nn.Parameter(torch.zeros(dim))
        self.votes = nn.Linear(dim, styles)

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        _, windows, real = self._windows(vectors, lengths)
        return self.votes((windows.relu() * real).sum(1)).float()

    def occlusion(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """For each word, the logits less what they would be with its vector zeroed.

        A word is in five windows only, so this costs about one pass, not one for each word.
        """
        parts, windows, real = self._windows(vectors, lengths)
        lost = torch.zeros_like(windows)
        for offset, part in enumerate(parts, -REACH):
            lost += _shift((windows.relu() - (windows - part).relu()) * real, -offset)
        return F.linear(lost, self.votes.weight).float()

    def _windows(self, vectors: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        real = ~padding(lengths, vectors.shape[1])[..., None]
        projected = self.window(vectors * real).chunk(2 * REACH + 1, -1)
        parts = [_shift(part, offset) for offset, part in enumerate(projected, -REACH)]
        return parts, sum(parts, self.bias), real


def _shift(values: Tensor, offset: int) -> Tensor:
    """Place t gets what stood at t + offset, and zeros come in at the edges."""
    start = REACH + offset
    return F.pad(values, (0, 0, REACH, REACH))[:, start : start + values.shape[1]]
