"""What a rewrite has cost, word by word."""

import torch
from torch import Tensor

from disentext.backbone.batch import Batch


def lost(source: Tensor, rewrite: Batch) -> Tensor:
    """True at each word of the source that the rewrite no longer has."""
    words = rewrite.words.sort().values
    nearest = words.gather(1, torch.searchsorted(words, source).clamp(max=words.shape[1] - 1))
    return (nearest != source) & (source != rewrite.tokens.pad)


def meaning(source: Batch, evidence: Tensor) -> Tensor:
    """Each word's content: the log of its rank by frequency, less the share that is style."""
    evidence = evidence.clamp(min=0)
    neutral = 1 - evidence / evidence.amax(1, keepdim=True).clamp(min=1e-3)
    return neutral * source.tokens.ranks(source.words).clamp(min=1).float().log()
