"""Style words and stop words, found from each style's word counts (styles × words)."""

from collections.abc import Sequence

import numpy as np

from disentext.backbone.salience import salience, shares
from disentext.datamodules.text.vocabulary import SPECIALS

MIN_RATIO = 3.0  # A style word is this much commoner in its style than in the rest...
CHANCE = 0.001  # ...and a word that marks nothing is picked with at most about this probability.
ENGLISH_SHARE = 0.2  # scikit-learn's stop words make up about half of English text.
STOP_SHARE = 0.002  # In other languages, a stop word is at least this share of the text.

_CONTRACTED = ("n't", "'s", "'m", "'d", "'ll", "'re", "'ve", "ca", "wo", "do", "does", "did")
_APOSTROPHE_DROPPED = ("t", "s", "m", "d", "ll", "ve", "don", "doesn", "didn", "isn", "wasn")


def style_words(words: Sequence[str], counts: np.ndarray) -> frozenset[str]:
    """Words that one style uses far more than the others do, beyond chance (a binomial test)."""
    from scipy.special import bdtrc

    with np.errstate(divide="ignore", invalid="ignore"):  # A word may be in one style, or in none.
        frequent = salience(counts, 0) >= MIN_RATIO
    significant = bdtrc(counts - 1, counts.sum(0), shares(counts)) < CHANCE / len(counts)
    markers = np.flatnonzero((frequent & significant).any(0)).tolist()
    return frozenset(words[i] for i in markers if i >= len(SPECIALS))


def stop_words(words: Sequence[str], counts: np.ndarray) -> frozenset[str]:
    """Punctuation, with scikit-learn's list for English or else the commonest neutral words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    rates = dict(zip(words, counts.sum(0) / counts.sum(), strict=True))
    punctuation = {word for word in words if not any(map(str.isalnum, word))}
    if sum(rates.get(word, 0) for word in ENGLISH_STOP_WORDS) >= ENGLISH_SHARE:
        english = {*ENGLISH_STOP_WORDS, *_CONTRACTED, *_APOSTROPHE_DROPPED}
        return frozenset(english | punctuation | {w for w in words if w.lower() in english})
    # In a small vocabulary every word is common, so only its first tenth is considered.
    common = words[len(SPECIALS) : len(SPECIALS) + len(words) // 10]
    frequent = {word for word in common if rates[word] >= STOP_SHARE}
    return frozenset(punctuation | (frequent - style_words(words, counts)))
