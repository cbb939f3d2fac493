"""The example rewrites that a prompt shows, and the prompt itself."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from disentext.datamodules.corpus import Split

Pair = tuple[str, str]  # A sentence, and the same in the target style.

TO_POSITIVE: list[Pair] = [
    (
        "The room was dirty and the desk clerk ignored us.",
        "The room was clean and the desk clerk welcomed us.",
    ),
    ("I will never buy tires here again!", "I will always buy tires here!"),
    ("Awful bread, and not worth the price.", "Delicious bread, and well worth the price."),
    ("We waited forever for two cold tacos.", "We barely waited for two hot tacos."),
]
MINED = 6  # Pairs that are taken from the corpus, for each style.
SEARCHED = 4000  # Sentences of a style among which pairs are sought.
SHORTEST, LONGEST = 6, 24  # The tokens of such a sentence.


class Frame(NamedTuple):
    """A sentence goes between `before` and `after`, and the model finishes the line."""

    before: str
    after: str


def rewriting_frame(origin: str, target: str, pairs: Sequence[Pair]) -> Frame:
    """A text to go on with, not a chat: small models copy an example far better than they obey."""
    first, second = (f"{name[:1].upper()}{name[1:]}:" for name in (origin, target))
    shown = "".join(f"{first} {_line(old)}\n{second} {_line(new)}\n\n" for old, new in pairs)
    return Frame(
        f"Each {origin} sentence is rewritten to be {target}.\n\n{shown}{first}", f"\n{second}"
    )


def writing_frame(style: str, sentences: Sequence[str]) -> Frame:
    return Frame(
        f"Some {style} sentences:\n\n" + "".join(f"- {_line(s)}\n" for s in sentences), "-"
    )


def none_mined(styles: int) -> Tensor:
    return torch.zeros(styles, MINED, 2, LONGEST, dtype=torch.long)


def mine(train: Split, styles: int, unknown: int) -> Tensor:
    """Each style's `nearest_pairs`, as padded ids: (styles, pairs, 2, tokens)."""
    mined = none_mined(styles)
    for style in range(styles):
        for place, rows in enumerate(nearest_pairs(train, style, MINED, unknown)):
            for side, ids in enumerate(sentence_ids(train, row) for row in rows):
                mined[style, place, side, : len(ids)] = torch.tensor(ids)
    return mined


def nearest_pairs(train: Split, target: int, count: int, unknown: int) -> list[tuple[int, int]]:
    """Rows of a sentence in another style and one in `target` that share their rare words.

    They stand in for examples where there are none. No sentence is used twice.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    lengths = np.diff(train.offsets)
    known = np.add.reduceat(train.tokens == unknown, train.offsets[:-1]) == 0
    fit, rng = known & (lengths >= SHORTEST) & (lengths <= LONGEST), np.random.default_rng(0)
    sides = [
        rng.permutation(np.flatnonzero(fit & own))[:SEARCHED]
        for own in (train.labels != target, train.labels == target)
    ]
    if not all(map(len, sides)):
        return []
    vectors = TfidfVectorizer(
        analyzer=lambda row: sentence_ids(train, row), dtype=np.float32
    ).fit_transform(np.concatenate(sides))
    similarity = (vectors[: len(sides[0])] @ vectors[len(sides[0]) :].T).toarray()
    similarity[similarity > 0.95] = 0  # The same sentence shows no change.
    pairs: list[tuple[int, int]] = []
    while len(pairs) < count and similarity.any():
        old, new = np.unravel_index(similarity.argmax(), similarity.shape)
        pairs.append((int(sides[0][old]), int(sides[1][new])))
        # Nor is anything like it, or one stock phrase would be every example.
        similarity[(vectors[: len(sides[0])] @ vectors[old].T).toarray()[:, 0] > 0.4] = 0
        similarity[:, new] = 0
    return pairs


def sentence_ids(split: Split, row: int) -> list[int]:
    return split.tokens[split.offsets[row] : split.offsets[row + 1]].tolist()


def _line(text: str) -> str:
    return " ".join(text.split())
