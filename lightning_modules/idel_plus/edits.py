"""What a rewrite has cost, word by word."""

import torch
from torch import Tensor

from disentext.backbone.batch import Batch

HABIT = 0.2  # Uses for each sentence, from which a word is a habit of a style.


def lost(source: Tensor, rewrite: Batch) -> Tensor:
    """True at each word of the source that the rewrite no longer has."""
    words = rewrite.words.sort().values
    nearest = words.gather(1, torch.searchsorted(words, source).clamp(max=words.shape[1] - 1))
    return (nearest != source) & (source != rewrite.tokens.pad)


def foreign_habits(counts: Tensor, sentences: Tensor) -> Tensor:
    """For each style, the words that it never uses and that are a habit of another, like "lol".

    `counts` has each style's uses of each word, and `sentences` how many sentences each has.
    """
    return (counts == 0) & (counts >= HABIT * sentences[:, None]).any(0)


def meaning(source: Batch, evidence: Tensor) -> Tensor:
    """Each word's content: the log of its rank by frequency, less the share that is style."""
    evidence = evidence.clamp(min=0)
    neutral = 1 - evidence / evidence.amax(1, keepdim=True).clamp(min=1e-3)
    return neutral * source.tokens.ranks(source.words).clamp(min=1).float().log()
