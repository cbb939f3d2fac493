"""What the corpus's word counts (styles × words) say about the writer's tokens and about edits."""

from collections.abc import Sequence

import torch
from torch import Tensor

from disentext.lightning_modules.prompt.writers import LocalWriter

SMOOTHING = 3  # Added to each count, so that a rare word marks no style by chance.


def leaning(counts: Tensor) -> Tensor:
    """The log of how many times as frequent each word is in each style as in all the others."""
    shares = counts.sum(1, keepdim=True) / counts.sum()
    own, others = counts / shares, (counts.sum(0) - counts) / (1 - shares)
    return ((own + SMOOTHING / shares.min()) / (others + SMOOTHING / shares.min())).log()


def token_penalties(counts: Tensor, words: Sequence[str], writer: LocalWriter) -> Tensor:
    """For each style: below 0 for the tokens that the others use far more, and 0 for the rest."""
    by_token = counts.new_zeros(len(counts), len(writer.ends))
    for spelt in words, [word.capitalize() for word in words]:
        pieces = writer.ids([f" {word}" for word in spelt])
        pairs = [(word, token) for word, own in enumerate(pieces) for token in own]
        owners, tokens = torch.tensor(pairs, device=counts.device).T
        by_token.index_add_(1, tokens, counts[:, owners])
    return (leaning(by_token) + 1).clamp(max=0)


def edit_costs(counts: Tensor) -> Tensor:
    """Of losing or inventing each word: up to 1 for a rare one that marks no style."""
    rarity = 1 - (counts.sum(0) + 1).log() / counts.sum().log()
    return rarity / leaning(counts).amax(0).clamp(min=1)
