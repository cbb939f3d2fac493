"""Binding vectors to their places in a sentence, by an elementwise product (Smolensky 1990).

An RNN needs many epochs to learn to pack a sentence into one vector and to take it out again.
Summing bound words, and unbinding them in the decoder, does so from the first steps.
"""

import torch
from torch import Tensor, nn

PLACES = 64  # Later places reuse the first ones.


class Positions(nn.Module):
    """Binds vectors to their places in a sentence, by an elementwise product (Smolensky 1990).

    An RNN needs many epochs to learn to pack a sentence into one vector and to take it out again.
    Summing bound words, and unbinding them in the decoder, does so from the first steps.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(PLACES, dim))

    def forward(self, vectors: Tensor, places: Tensor) -> Tensor:
        return vectors * nn.functional.embedding(places % PLACES, self.table)
