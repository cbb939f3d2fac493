"""Attribute markers (Li et al. 2018): n-grams far more common in one style than in the others."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence

from disentext.backbone.tokens import Tokens

LONGEST = 4
Gram = tuple[int, ...]


def find_markers(
    sentences: Iterable[tuple[Sequence[int], int]],
    tokens: Tokens,
    styles: int,
    threshold: float,
    limit: int,
) -> list[tuple[Gram, int]]:
    """Each style's `limit` most salient n-grams above `threshold`, with that style.

    Salience is (count in the style + 1) / (count elsewhere + 1).
    """
    counts: list[Counter[Gram]] = [Counter() for _ in range(styles)]
    total: Counter[Gram] = Counter()
    for words, label in sentences:
        found = (gram for start in range(len(words)) for gram in _grams(words, start, tokens))
        grams = [gram for gram in found if tokens.unk not in gram]
        counts[label].update(grams)
        total.update(grams)
    markers = []
    for label, own in enumerate(counts):
        scored = (((count + 1) / (total[gram] - count + 1), gram) for gram, count in own.items())
        salient = sorted((pair for pair in scored if pair[0] > threshold), reverse=True)
        markers += [(gram, label) for _, gram in salient[:limit]]
    return markers


def mark(words: Sequence[int], markers: Container[Gram], tokens: Tokens) -> list[bool]:
    """Which words are in a marker, matching from left to right and longest first."""
    flags: list[bool] = []
    while (start := len(flags)) < len(words):
        size = next((len(gram) for gram in _grams(words, start, tokens) if gram in markers), 0)
        flags += [True] * size or [False]
    return flags


def _grams(words: Sequence[int], start: int, tokens: Tokens) -> Iterator[Gram]:
    """The runs of whole words that begin at `start`, longest first."""
    if words[start] in tokens.continuations:
        return
    for end in range(min(start + LONGEST, len(words)), start, -1):
        if end == len(words) or words[end] not in tokens.continuations:
            yield tuple(words[start:end])
