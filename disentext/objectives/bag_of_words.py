"""DRLST's bag-of-words target (Section 3.3), kept as word ids and weights: never a dense row."""

from collections.abc import Container, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from disentext.backbone.tokens import Tokens


class Bag(NamedTuple):
    """Each sentence's content words, as a distribution over them."""

    ids: Tensor
    weights: Tensor  # Each row sums to 1, or to 0 for a sentence without a content word.

    def cross_entropy(self, logits: Tensor) -> Tensor:
        """Eq. 9 and 11: -Σ t(w) log y(w), averaged over the batch."""
        return -(logits.float().log_softmax(-1).gather(1, self.ids) * self.weights).sum(1).mean()


class BagOfWords(nn.Module):
    """Maps sentences to bags over the `limit` most frequent words that are not `excluded`."""

    places: Tensor

    def __init__(
        self, words: Sequence[str], tokens: Tokens, excluded: Container[str], limit: int | None
    ) -> None:
        super().__init__()
        ordinary = (i for i in tokens.commonest(len(words)) if i not in tokens.special)
        kept = [i for i in ordinary if words[i] not in excluded][:limit]
        self.size = max(len(kept), 1)
        places = torch.full((len(words),), -1)
        places[kept] = torch.arange(len(kept))
        self.register_buffer("places", places)

    def forward(self, words: Tensor) -> Bag:
        ids = self.places[words]
        counted = (ids >= 0).float()
        return Bag(ids.clamp(min=0), counted / counted.sum(1, keepdim=True).clamp(min=1))
