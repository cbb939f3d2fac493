"""Lines on their way through a model, some at a time, and what becomes of each."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

import numpy as np
from tqdm.auto import tqdm

from disentext.backbone.config import Decoding
from disentext.inference.raw import RawSentence
from disentext.inference.reading import Line
from disentext.inference.rewriter import Rewriter, seeded
from disentext.inference.status import Rewrite, judged

log = logging.getLogger(__name__)

FAILED = "%d of %d line(s) failed: no rewrite had the style and kept the facts"

T = TypeVar("T")
Chunk = tuple[list[Line], list[str]]  # Some lines, and the model's output for each sentence.
Outcome = tuple[str, Rewrite | None]  # A line's new text and, unless it is tokenised, its status.


class Aim(NamedTuple):
    goal: np.ndarray  # A style code.
    asked: np.ndarray  # Whether each attribute is to change.
    strengths: float | np.ndarray


def written(
    model: Rewriter, chunks: Iterable[list[Line]], aim: Aim, decoding: Decoding, seed: int | None
) -> Iterator[Chunk]:
    # Shown on a terminal and in a notebook, once the work has taken a while.
    with tqdm(desc="Rewriting", unit=" sentences", leave=False, delay=3, disable=None) as bar:
        for number, lines in enumerate(chunks):
            sources = [source for line in lines for source in line.sources]
            goals = np.tile(aim.goal, (len(sources), 1))
            bar.total = bar.n + len(sources)
            with seeded(None if seed is None else seed + number):
                outputs = model.restyle(
                    sources, goals, aim.strengths, decoding, bar.update, _sentences(lines)
                )
            bar.clear()
            yield lines, outputs


def bare(chunks: Iterable[Chunk]) -> Iterator[Outcome]:
    for lines, outputs in chunks:
        yield from ((line.rewritten(own), None) for line, own in _by_line(lines, outputs))


def with_status(model: Rewriter, chunks: Iterable[Chunk], aim: Aim) -> Iterator[Outcome]:
    counts, whole_way = Counter[str](), bool(np.max(aim.strengths) >= 1)
    meant = aim.asked & (aim.strengths >= 1) if whole_way else aim.asked
    chances = partial(model.chances, goal=aim.goal, asked=meant)
    for lines, outputs in chunks:
        found = judged(_sentences(lines), outputs, chances, model.module.confidence, whole_way)
        for line, own in _by_line(lines, found):
            new = line.rewritten([sentence.rewrite for sentence in own])
            outcome = Rewrite.of_line(line.text, new, own, bool(line.unread))
            counts[outcome.status] += 1
            yield new, outcome
    if counts["failed"] and whole_way:
        log.warning(FAILED, counts["failed"], counts.total())


def _sentences(lines: Sequence[Line]) -> list[RawSentence]:
    return [sentence for line in lines for sentence in line.sentences]


def _by_line(lines: Sequence[Line], of_sentences: Sequence[T]) -> Iterator[tuple[Line, list[T]]]:
    rest = iter(of_sentences)
    return ((line, list(islice(rest, len(line.sources)))) for line in lines)
