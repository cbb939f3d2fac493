"""A corpus's embeddings, kept in the cache so that runs and their evaluations share them."""

from collections.abc import Sequence

import numpy as np

from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.evaluation.verdicts import Verdicts
from disentext.files import digest

CHUNK = 2048


def cached_embeddings(encoder: SentenceEncoder, texts: Sequence[str]) -> np.ndarray:
    """A row for each text. Only those that the cache lacks are encoded."""
    store = Verdicts(digest("embeddings", 1, encoder.signature))
    new = store.missing(texts)
    for start in range(0, len(new), CHUNK):
        chunk = new[start : start + CHUNK]
        store.add(zip(chunk, map(np.ndarray.tobytes, encoder(chunk)), strict=True))
    rows = [np.frombuffer(value, np.float32) for value in store.of(texts)]
    return np.array(rows, np.float32).reshape(len(texts), encoder.dim)
