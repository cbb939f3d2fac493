"""The word vectors that a model starts from."""

from pathlib import Path

import numpy as np

from disentext.backbone.config import ModelConfig
from disentext.backbone.vectors import read_vectors, spread, word2vec
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.download import glove_file
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS
from disentext.errors import DisentextError


def corpus_word2vec(corpus: Corpus, dim: int) -> np.ndarray:
    words, train = corpus.vocabulary.words, corpus.train
    return word2vec(lambda: map(str.split, train.texts()), words, dim, corpus.train_fingerprint)


def word_vectors(model: ModelConfig, corpus: Corpus) -> np.ndarray | None:
    """One row for each word, with zeros where there is none. Random vectors are None."""
    source = model.vectors
    if model.backbone == "pretrained":
        from disentext.backbone.pretrained.adapters import piece_vectors

        return piece_vectors(model, list(map(_in_running_text, corpus.vocabulary.words)))
    if source == "random":
        return None
    if source == "word2vec":
        return spread(corpus_word2vec(corpus, model.embedding_dim))
    file = glove_file() if source == "glove" else Path(source)
    vectors = read_vectors(file, corpus.vocabulary.words)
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
