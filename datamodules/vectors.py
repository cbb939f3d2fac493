"""The word vectors that a model starts from."""

import io
import logging
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules.corpus import Corpus
from disentext.datamodules.download import glove_file
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS
from disentext.errors import DisentextError
from disentext.files import cached, digest, reading

log = logging.getLogger(__name__)


def corpus_word2vec(corpus: Corpus, dim: int) -> np.ndarray:
    """Skip-gram vectors of the training split, one row a word. They are trained once and cached."""
    words = corpus.vocabulary.words

    def build(folder: Path) -> None:
        from gensim.models.word2vec import LineSentence, Word2Vec

        log.info("Training word2vec (once for this corpus)")
        # One worker and a stable hash make the result repeatable.
        model = Word2Vec(
            LineSentence(io.StringIO("\n".join(corpus.train.texts()))),
            vector_size=dim,
            sg=1,
            window=3,
            min_count=1,
            workers=1,
            hashfxn=lambda word: zlib.crc32(word.encode()),
        )
        trained = dict(zip(model.wv.index_to_key, model.wv.vectors, strict=True))
        zero = np.zeros(dim, np.float32)
        np.save(folder / "vectors.npy", [trained.get(word, zero) for word in words])

    key = digest(1, corpus.train_fingerprint, words, dim)
    return cached("word2vec", key, build, lambda folder: np.load(folder / "vectors.npy"))


def spread(vectors: np.ndarray) -> np.ndarray:
    """Centre, partly whiten and normalise the rows that are not zero.

    word2vec leaves rare words in a narrow cone, where a decoder is slow to tell them apart.
    """
    known, result = vectors.any(1), np.zeros_like(vectors)
    left, values, right = np.linalg.svd(vectors[known] - vectors[known].mean(0), False)
    result[known] = left * values**0.3 @ right
    return result / np.linalg.norm(result, axis=1, keepdims=True).clip(1e-12)


def word_vectors(backbone: Any, corpus: Corpus) -> np.ndarray | None:
    """The vectors that a backbone starts from, one row a token, with zeros for one that has none.

    They are None where it has its own, or draws them at random. A subword that is a whole word
    gets that word's.
    """
    model, vocabulary = backbone.config, corpus.vocabulary
    if model.backbone == "pretrained" and not model.subwords:
        return backbone.word_vectors(list(map(_in_running_text, vocabulary.words)))
    if model.backbone == "pretrained" or (source := model.vectors) == "random":
        return None
    if source == "word2vec":
        vectors = spread(corpus_word2vec(corpus, model.embedding_dim))
        return vectors[vocabulary.encode(backbone.words)] if model.subwords else vectors
    file = glove_file() if source == "glove" else Path(source)
    vectors = read_vectors(file, backbone.words)
    if vectors.shape[1] != model.embedding_dim:
        raise DisentextError(
            f"the vectors in {source} have {vectors.shape[1]} dimensions; "
            f"set model.embedding_dim={vectors.shape[1]}"
        )
    return vectors


def _in_running_text(word: str) -> str:
    """As a pretrained tokeniser has met it: after a space, unless it clings to the word before."""
    if word in NUMBER_TOKENS:
        return f" {10 * (1 + NUMBER_TOKENS.index(word))}"
    return f" {word}" if word[0].isalnum() and word != "n't" else word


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
