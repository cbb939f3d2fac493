"""Lessons: training sentences beside their rewrites: the corpus's, or else `prompt`'s."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from disentext.datamodules.corpus import Corpus, Split
from disentext.evaluation.verdicts import Verdicts
from disentext.files import digest
from disentext.lightning_modules.prompt.drafter import Drafter
from disentext.lightning_modules.prompt.examples import sentence_ids
from disentext.lightning_modules.reranking import Drafts, Reranker, edit_costs

log = logging.getLogger(__name__)

SHORTEST, LONGEST = 4, 24  # The tokens of a sentence that is worth the writer's time.
CLEAR = 0.5  # The margin by which the corpus's classifier must find such a sentence's style.
LOGITS_PER_MARGIN = 2
AT_ONCE = 32  # Sentences between two savings to the cache.


class Lesson(NamedTuple):
    source: list[int]
    label: int
    rewrite: list[int]
    target: int


def given_lessons(train: Split) -> list[Lesson]:
    """The pairs of a parallel corpus. A lesson teaches both ways, so each is taken once."""
    labels = train.labels.tolist()
    return [
        Lesson(sentence_ids(train, a), labels[a], sentence_ids(train, b), labels[b])
        for a, b in train.rewrites()
        if a < b
    ]


def make_lessons(corpus: Corpus, drafter: Drafter, budget: int) -> list[Lesson]:
    """From sentences with `budget` tokens in all. A rewrite that misses its style is left out."""
    known, classifier = corpus.vocabulary, corpus.selection_classifier
    # These two mend the faults of the model's own drafts, and their weights suit its classifier.
    weights = replace(drafter.options, rank_odds=0, rank_repeated=0)
    reranker = Reranker(weights, edit_costs(drafter.counts, known.tokens.unk), known.encode)
    lessons = []
    for label, texts in enumerate(_sources(corpus, budget)):
        target = (label + 1) % len(corpus.styles)
        for drafts in _cached_drafts(corpus, drafter, texts, target):
            margins = classifier.margins([" ".join(words) for words in drafts.words])
            best = reranker.choose(drafts, LOGITS_PER_MARGIN * torch.from_numpy(margins), target)
            source, rewrite = drafts.words[0], drafts.words[best]
            writable = all(word in known or word in source for word in rewrite)
            if margins[best].argmax() == target and writable:
                lessons.append(Lesson(known.encode(source), label, known.encode(rewrite), target))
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
        yield [texts[row] for row in rows[lengths[rows].cumsum() <= share]]


def _cached_drafts(
    corpus: Corpus, drafter: Drafter, texts: Sequence[str], target: int
) -> list[Drafts[str]]:
    """They take longer than the training does, so seeds, ablations and resumed runs share them."""
    options = drafter.options
    settings = {key: asdict(options)[key] for key in ("writer", "avoid", "drafts")}
    writer = drafter.identity(), settings, drafter.task(target)
    kept = Verdicts(digest("lessons", 2, corpus.train_fingerprint, writer))
    with kept.lock():
        if new := sorted(kept.missing(texts), key=len):
            style = corpus.styles[target]
            log.info("%s rewrites %d training sentences as %s", options.writer, len(new), style)
            drafter.check()
        for start in tqdm(range(0, len(new), AT_ONCE), leave=False, disable=None):
            part = new[start : start + AT_ONCE]
            written = drafter.drafts(part, target, options.drafts)
            kept.add(zip(part, (json.dumps(own).encode() for own in written), strict=True))
    return [Drafts(*json.loads(value)) for value in kept.of(texts)]
