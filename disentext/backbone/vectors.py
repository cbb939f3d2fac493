"""Reading word vectors from a text file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from disentext.errors import DisentextError
from disentext.files import reading


def read_vectors(path: Path, words: Sequence[str]) -> np.ndarray:
    """One row a word from a GloVe or word2vec text file, and zeros for a word that it lacks."""
    unread = {word.encode(): row for row, word in enumerate(words)}
    by_row: dict[int, np.ndarray] = {}
    dim = 0
    with reading(f"word vectors from {path}"), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            word, _, rest = line.removeprefix(b"\xef\xbb\xbf").rstrip().partition(b" ")
            if not word or (number == 1 and word.isdigit() and rest.isdigit()):
                continue  # A blank line, or word2vec's header.
            dim = dim or len(rest.split())
            if word in unread:
                by_row[unread.pop(word)] = _parse(rest, dim, f"{path}, line {number}")
    if not by_row:
        raise DisentextError(f"{path} has none of the corpus's words; is it in GloVe's format?")
    return np.stack([by_row.get(row, np.zeros(dim, np.float32)) for row in range(len(words))])


def _parse(numbers: bytes, dim: int, place: str) -> np.ndarray:
    try:
        vector = np.array(numbers.split(), np.float32)
        if len(vector) == dim > 0 and np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise DisentextError(f"{place}: expected a word and then {dim} numbers")
