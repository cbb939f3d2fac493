"""A corpus's evaluator, and a system's rewrites of its test set."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disentext import migrations
from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.sources import load_corpus
from disentext.datamodules.text.lines import ended_lines, read_lines
from disentext.datamodules.vectors import corpus_word2vec, read_vectors
from disentext.errors import DisentextError, unknown
from disentext.evaluation.evaluator import Benchmark, Evaluator
from disentext.evaluation.pretrained import pretrained_panel
from disentext.evaluation.quality import MEANINGS, Quality
from disentext.files import digest

log = logging.getLogger(__name__)

VECTOR_SIZE = 100

Data = str | os.PathLike | DataConfig | Corpus
# A file or a list of sentences for each source style, or one of them for the whole test set.
Outputs = os.PathLike | Sequence[str] | Sequence[os.PathLike | Sequence[str]]


def open_corpus(data: Data) -> Corpus:
    """From what `--data` takes, or from a `DataConfig`. A corpus is passed through."""
    if isinstance(data, Corpus):
        return data
    return load_corpus(data if isinstance(data, DataConfig) else DataConfig(os.fspath(data)))


def describe(corpus: Corpus, evaluator: Evaluator) -> dict[str, Any]:
    """The head of every result: the data, the signatures, and how good the judges are."""
    return {
        "format": 1,
        "data": corpus.description,
        "signature": evaluator.signature,
        "leaky_signature": migrations.leaky_signature(corpus, evaluator.signature_on),
        "signatures": evaluator.signatures,
        "judge_accuracy": evaluator.judge_accuracy,
    }


def build_evaluator(
    corpus: Corpus,
    *,
    pretrained: bool = False,
    vectors: str | os.PathLike | None = None,
    meaning: str | None = None,
) -> Evaluator:
    """The evaluator of a corpus's test set. Its judges are trained on first use, and then cached.

    Args:
        pretrained: Whether to add the pretrained judges and `quality`.
        vectors: A file of GloVe vectors for CS, in the place of the corpus's word2vec.
        meaning: Whether the style flips or keeps the meaning, if not as the corpus finds.
    """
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
            targets=corpus.test.targets,
            references=[tokenise(corpus, texts) for texts in references],
            style_words=corpus.style_words(),
            stop_words=corpus.stop_words(),
            vectors={word: row for word, row in zip(words, table, strict=True) if row.any()},
            vectors_name=vectors_name,
        )
    )
    if meaning not in (None, *MEANINGS):
        raise unknown("meaning", str(meaning), MEANINGS)
    if pretrained:
        sentiments = (
            corpus.sides[0] if corpus.meaning == "flipped" and len(corpus.styles) == 2 else ()
        )
        panel = pretrained_panel(sentiments, corpus.plain, evaluator.joint[""].panel)
        evaluator.add_panel("pretrained_", panel)
        ignored = evaluator.data.style_words | evaluator.data.stop_words
        evaluator.add_quality(Quality(panel, corpus.plain, ignored, meaning or corpus.meaning))
    elif meaning:
        log.warning("The meaning matters only to quality, which needs --pretrained")
    return evaluator


def tokenise(corpus: Corpus, texts: Sequence[str]) -> list[str]:
    """Texts as the metrics take them: the corpus's tokens, parted by spaces."""
    return list(map(corpus.tokenize, texts))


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
        several = all(isinstance(item, os.PathLike | Iterable) for item in outputs)
        parts = outputs if several and not all(isinstance(i, str) for i in outputs) else [outputs]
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
        for number, line in enumerate(lines, 1):
            if not isinstance(line, str):
                raise DisentextError(
                    f'output {number} is {line!r:.40}, which is not text; give "" for a missing one'
                )
        texts[rows] = tokenise(corpus, lines)
    return texts.tolist()
