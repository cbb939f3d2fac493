"""Noise for denoising autoencoders. It never parts the subwords of a word."""

import torch
import torch.nn.functional as F
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.tokens import Tokens


def corrupt(batch: Batch, shuffle: float = 0.0, drop: float = 0.0, blank: float = 0.0) -> Batch:
    """Sort by place plus U(0, `shuffle`), drop words, and blank some (Lample et al. 2018)."""
    words, tokens = batch.words, batch.tokens
    starts, real = tokens.word_starts(words), words != tokens.pad
    draws = torch.rand(3, *words.shape, device=words.device)
    jitter, dropping, blanking = draws.gather(2, starts.expand_as(draws))
    kept = real & (dropping >= drop)
    kept |= real & (starts == 0) & ~kept.any(1, keepdim=True)  # No sentence loses every word.
    places = (tokens.starts_word(words).cumsum(1) - 1) + shuffle * jitter
    order = places.masked_fill(~kept, torch.inf).argsort(dim=1, stable=True)
    noisy = words.masked_fill(blanking < blank, tokens.mask).masked_fill(~kept, tokens.pad)
    return batch.rebuilt(noisy.gather(1, order), kept.sum(1))


def swap_words(words: Tensor, share: float, tokens: Tokens) -> Tensor:
    """Replace about `share` of the words with one from the batch that follows the same word.

    The result still reads well, so only the style code can tell that `was rude` should have been
    `was friendly`. Only words of a single token take part.
    """
    flat, before = words.flatten(), F.pad(words[:, :-1], (1, 0), value=tokens.bos).flatten()
    swappable = tokens.is_whole_word(words).flatten() & (flat != tokens.pad)
    before = before.masked_fill(~swappable, -1)
    mixed = torch.randperm(len(flat), device=flat.device)
    order = mixed[before[mixed].argsort(stable=True)]
    donors = torch.empty_like(order).scatter_(0, order, order.roll(1))
    swapped = (before[donors] == before) & (torch.rand(len(flat), device=flat.device) < share)
    return flat[donors].where(swapped & swappable, flat).view_as(words)
