"""Score any system's rewrites of a corpus's test set."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disentext.backbone.vectors import read_vectors
from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.sources import load_corpus
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.lines import ended_lines, read_lines
from disentext.datamodules.vectors import corpus_word2vec
from disentext.errors import DisentextError
from disentext.evaluation.evaluator import Benchmark, Evaluator
from disentext.evaluation.pretrained import pretrained_panel
from disentext.files import digest, write_columns

log = logging.getLogger(__name__)

VECTOR_SIZE = 100

Data = str | os.PathLike | DataConfig | Corpus
# A file or a list of sentences for each source style, or one of them for the whole test set.
Outputs = os.PathLike | Sequence[str] | Sequence[os.PathLike | Sequence[str]]


def score(
    data: Data,
    outputs: Outputs,
    *,
    pretrained: bool = False,
    vectors: str | os.PathLike | None = None,
    per_sentence: Path | None = None,
) -> dict[str, Any]:
    """Every metric of one system, with intervals, directions, signatures and reference rows.

    Args:
        data: What `--data` takes, or a `DataConfig`.
        outputs: The rewrites, tokenised or not: a list of sentences in the test set's order, or
            one such list for each source style. A `Path` can stand for any list.
        pretrained: Add the pretrained judges' scores.
        vectors: A GloVe file for CS, in place of word2vec trained on the corpus.
        per_sentence: Where to save each rewrite's own scores, as CSV.
    """
    corpus = open_corpus(data)
    texts = read_outputs(corpus, outputs)
    evaluator = build_evaluator(corpus, pretrained=pretrained, vectors=vectors)
    scores = evaluator.transfer(texts)
    if per_sentence:
        write_columns(per_sentence, evaluator.per_sentence(texts))
    if scores["empty"]:
        log.warning("%d of the outputs are empty, and count as failures", scores["empty"])
    if scores["content"] < 3:
        log.warning("The outputs share almost nothing with their sources: are they in order?")
    return describe(corpus, evaluator) | scores | {"reference_rows": evaluator.reference_rows()}


def open_corpus(data: Data) -> Corpus:
    if isinstance(data, Corpus):
        return data
    return load_corpus(data if isinstance(data, DataConfig) else DataConfig(os.fspath(data)))


def describe(corpus: Corpus, evaluator: Evaluator) -> dict[str, Any]:
    """The head of every result."""
    return {
        "format": 1,
        "data": corpus.description,
        "signature": evaluator.signature,
        "leaky_signature": evaluator.leaky_signature,
        "signatures": evaluator.signatures,
        "judge_accuracy": evaluator.judge_accuracy,
    }


def build_evaluator(
    corpus: Corpus, *, pretrained: bool = False, vectors: str | os.PathLike | None = None
) -> Evaluator:
    words = corpus.vocabulary.words
    if vectors is None:
        table = corpus_word2vec(corpus, VECTOR_SIZE)
        vectors_name = f"word2vec:{VECTOR_SIZE}"
    else:
        table = read_vectors(Path(vectors), words)
        vectors_name = f"file:{digest(table.tobytes().hex())[:8]}"
    references = corpus.test.references or [[]] * len(corpus.test)
    evaluator = Evaluator(
        Benchmark(
            styles=corpus.styles,
            fingerprint=corpus.fingerprint,
            train_fingerprint=corpus.train_fingerprint,
            train=corpus.train.texts,
            train_labels=corpus.train.labels,
            dev=corpus.dev.texts(),
            dev_labels=corpus.dev.labels,
            sources=corpus.test.texts(),
            labels=corpus.test.labels,
            references=[tokenise(corpus, texts) for texts in references],
            style_words=corpus.style_words(),
            stop_words=corpus.stop_words(),
            vectors={word: row for word, row in zip(words, table, strict=True) if row.any()},
            vectors_name=vectors_name,
            leaky_fingerprint=corpus.leaky_fingerprint,
        )
    )
    if pretrained:

        def plain(text: str) -> str:
            # These models read natural text, so the token for numbers becomes a number.
            return natural(text.split(), corpus.tokenizer, source="2")

        panel = pretrained_panel(corpus.styles, plain, evaluator.joint[""].panel)
        evaluator.add_panel("pretrained_", panel)
    return evaluator


def tokenise(corpus: Corpus, texts: Sequence[str]) -> list[str]:
    return [" ".join(corpus.tokenizer.tokenize(text)) for text in texts]


def _lines(path: Path) -> Iterator[str]:
    return (
        ended_lines(sys.stdin.buffer, "standard input", "utf-8")
        if str(path) == "-"
        else read_lines(path)
    )


def read_outputs(corpus: Corpus, outputs: Outputs) -> list[str]:
    """One tokenised output for each test sentence, in order. Nothing is dropped or padded."""
    parts: Sequence[Any]
    if isinstance(outputs, str | os.PathLike):
        parts = [Path(outputs)]
    else:
        parts = [outputs] if all(isinstance(item, str) for item in outputs) else outputs
    labels, styles = corpus.test.labels, corpus.styles
    if len(parts) not in (1, len(styles)):
        raise DisentextError(
            f"got {len(parts)} sets of outputs for {len(styles)} styles; give one for each source "
            f"style, in the order {', '.join(styles)}, or a single one for the whole test set"
        )
    texts = np.empty(len(labels), dtype=object)
    part: Any
    for k, part in enumerate(parts):
        is_file = isinstance(part, str | os.PathLike)
        lines = list(_lines(Path(part)) if is_file else part)
        rows = np.flatnonzero((labels == k) | (len(parts) == 1))
        if len(lines) != len(rows):
            which = f"{styles[k]} " if len(parts) > 1 else ""
            raise DisentextError(
                f"{part if is_file else 'the list of outputs'} has {len(lines)} lines, but the "
                f"test set has {len(rows)} {which}sentences; give one line for each, even if empty"
            )
        texts[rows] = tokenise(corpus, lines)
    return texts.tolist()
