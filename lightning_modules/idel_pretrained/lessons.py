"""Lessons: training sentences beside their rewrites: the corpus's, or else `prompt`'s."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from disentext.datamodules.corpus import Corpus
from disentext.datamodules.text.facts import Facts
from disentext.evaluation.verdicts import Verdicts
from disentext.files import digest
from disentext.lightning_modules.prompt.drafter import Drafter
from disentext.lightning_modules.reranking import Reranker, edit_costs

log = logging.getLogger(__name__)

SHORTEST, LONGEST = 4, 24  # The tokens of a sentence that is worth the writer's time.
CLEAR = 0.5  # The margin by which the corpus's classifier must find such a sentence's style.
MOST_LOST = 0.6  # Of a source's content.
AT_ONCE = 128  # Sentences between two savings to the cache.


class Lesson(NamedTuple):
    source: str
    label: int
    rewrite: str
    target: int


def given_lessons(corpus: Corpus) -> list[Lesson]:
    """The pairs of a parallel corpus. A lesson teaches both ways, so each is taken once."""
    train = corpus.train
    texts, labels = corpus.written(train, np.arange(len(train))), train.labels.tolist()
    return [Lesson(texts[a], labels[a], texts[b], labels[b]) for a, b in train.rewrites() if a < b]


def make_lessons(corpus: Corpus, drafter: Drafter, budget: int) -> list[Lesson]:
    """From sentences with `budget` tokens in all, with one draft of each.

    It is left out if it misses its style, loses much of the content, or breaks a fact.
    """
    known, classifier, lessons = corpus.vocabulary, corpus.selection_classifier, []
    reranker = Reranker(drafter.options, edit_costs(drafter.counts, known.tokens.unk), known.encode)
    facts = Facts(known, corpus.style_marks, corpus.tokenizer.language, reads_any_word=True)
    for label, texts in enumerate(_sources(corpus, budget)):
        target = (label + 1) % len(corpus.styles)
        for source, draft in zip(
            texts, _cached_drafts(corpus, drafter, texts, target), strict=True
        ):
            old, new = map(corpus.tokenizer.tokenize, (source, draft))
            turned = new and classifier.predict([" ".join(new)]) == target
            if (
                turned
                and reranker.share_lost(old, new) <= MOST_LOST
                and facts.survive(source, draft)
            ):
                lessons.append(Lesson(source, label, draft, target))
    return lessons


def _sources(corpus: Corpus, budget: int) -> Iterator[list[str]]:
    """For each style, its share of the budget. A larger budget only adds sentences."""
    train, texts = corpus.train, corpus.train.texts()
    lengths, share = np.diff(train.offsets), budget // len(corpus.styles)
    order = np.random.default_rng(0).permutation(len(train))
    order = order[(lengths[order] >= SHORTEST) & (lengths[order] <= LONGEST)]
    for label in range(len(corpus.styles)):
        rows = order[train.labels[order] == label][:share]
        margins = corpus.selection_classifier.margins([texts[row] for row in rows])
        rows = rows[margins[:, label] >= CLEAR]
        yield corpus.written(train, rows[lengths[rows].cumsum() <= share])


def _cached_drafts(
    corpus: Corpus, drafter: Drafter, texts: Sequence[str], target: int
) -> list[str]:
    """They take longer than the training does, so seeds, ablations and resumed runs share them."""
    options = drafter.options
    settings = {key: asdict(options)[key] for key in ("writer", "avoid")}
    writer = drafter.identity(), settings, drafter.task(target)
    kept = Verdicts(digest("lessons", 3, corpus.train_fingerprint, writer))
    with kept.lock():
        if new := sorted(kept.missing(texts), key=len):
            style = corpus.styles[target]
            log.info("%s rewrites %d training sentences as %s", options.writer, len(new), style)
            drafter.check()
        for start in tqdm(range(0, len(new), AT_ONCE), leave=False, disable=None):
            part = new[start : start + AT_ONCE]
            written = ("".join(own.text for own in beam) for beam in drafter.write(part, target, 1))
            kept.add(zip(part, map(str.encode, written), strict=True))
    return [value.decode() for value in kept.of(texts)]
