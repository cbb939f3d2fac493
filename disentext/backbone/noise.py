"""Noise for training: shuffled, dropped and swapped words. It never parts a word's subwords."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.batch import Batch, PackedSentences, Tokens
from disentext.backbone.salience import contrasted, salience, word_counts
from disentext.styles import Styles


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


SMOOTHING = 2
STEEPNESS = 6  # How sharply the probability of a swap rises around the threshold.
THRESHOLDS = np.arange(100, 24, -1) / 20  # Those that a corpus may get: 5 down to 1.25.
HIGHEST_ALONE = 3  # For a corpus with one attribute.
EVIDENCE = 0.85  # Swaps should cover this share of what the words say of the style...
MOST_SWAPPED = 0.25  # ...unless they take this share of all words first.


def attribute_saliences(train: PackedSentences, styles: Styles, size: int) -> list[np.ndarray]:
    """For each attribute, the salience of each word in each of its values."""
    counts = word_counts(train, len(styles), size)
    return [salience(contrasted(counts, styles, a), SMOOTHING) for a in styles.places]


def swap_probability(saliences: np.ndarray, threshold: float, tokens: Tokens) -> np.ndarray:
    """The probability that each word is swapped, from its salience in each style."""
    probability = 1 / (1 + (threshold / saliences.max(0)) ** STEEPNESS)
    probability[[tokens.pad, tokens.unk]] = 0
    return probability


def fitting_threshold(
    train: PackedSentences, tokens: Tokens, saliences: np.ndarray, attributes: int = 1
) -> float:
    """The highest salience above which swaps hide the style, if they can and leave the content.

    Each use of a word is evidence of the style, in proportion to its squared log-salience. The
    decoder can trust no word that any attribute may swap, so several share what may be swapped.
    """
    uses = np.bincount(train.tokens, minlength=saliences.shape[1])
    evidence = uses * np.log(saliences.max(0)) ** 2
    for threshold in THRESHOLDS[(THRESHOLDS <= HIGHEST_ALONE) | (attributes > 1)].tolist():
        probability = swap_probability(saliences, threshold, tokens)
        hides_style = probability @ evidence >= EVIDENCE * evidence.sum()
        if hides_style or probability @ uses >= MOST_SWAPPED / attributes * uses.sum():
            break
    return threshold


class MarkerSwaps(nn.Module):
    """Replaces each attribute marker with a marker, of any style, that can follow the same word.

    `was rude` becomes `was friendly` or `was slow`, whatever the sentence's style. The result
    still reads well, and only the style code can tell what it should have been.

    Neither code can tell that a kind review once said `rude`. Asking for such a word
    teaches the decoder to write against its style code, so `weights` waives part of its loss.

    Only words of a single token are swapped: a part of a word would not fit in another's place.
    """

    probability: Tensor  # That each word is swapped.
    weights: Tensor  # How much each word's loss counts, in each style.
    donors: Tensor  # The second word of each distinct pair, sorted by the first.
    mass: Tensor  # The running total of how often those pairs lose their second word.
    edges: Tensor  # The pairs that begin with word w span edges[w] to edges[w + 1] of that total.

    def __init__(
        self,
        train: PackedSentences,
        tokens: Tokens,
        saliences: np.ndarray,
        threshold: float,
        discount: float = 0,
    ) -> None:
        super().__init__()
        self.tokens, size = tokens, saliences.shape[1]
        words, lengths = train.tokens.astype(np.int64), np.diff(train.offsets)
        before = np.roll(words, 1)
        before[train.offsets[:-1][lengths > 0]] = tokens.bos
        probability = swap_probability(saliences, threshold, tokens)
        weights = (1 - discount * probability * (saliences < 1)).astype(np.float32)

        whole = tokens.is_whole_word(torch.from_numpy(words)).numpy()
        pairs, counts = np.unique((before * size + words)[whole], return_counts=True)
        contexts, donors = np.divmod(pairs, size)
        mass = np.cumsum(counts * probability[donors])
        edges = np.r_[0, mass][np.searchsorted(contexts, np.arange(size + 1))]
        tables = {
            "probability": probability,
            "weights": weights,
            "donors": donors,
            "mass": mass,
            "edges": edges,
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.from_numpy(table), persistent=False)

    def forward(self, words: Tensor) -> Tensor:
        before = F.pad(words[:, :-1], (1, 0), value=self.tokens.bos)
        low, high = self.edges[before], self.edges[before + 1]
        swapping, choosing = torch.rand(2, *words.shape, device=words.device, dtype=low.dtype)
        chosen = torch.searchsorted(self.mass, low.lerp(high, choosing), right=True)
        donors = self.donors[chosen.clamp(max=len(self.donors) - 1)]
        swappable = self.tokens.is_whole_word(words) & (high > low)
        return donors.where(swappable & (swapping < self.probability[words]), words)
