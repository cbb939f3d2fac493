"""Training sentences beside their rewrites: parallel pairs, or pseudo-parallel ones."""

import logging
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from disentext.backbone.batch import in_chunks
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.text.facts import Facts
from disentext.evaluation.cache import TextCache
from disentext.files import digest
from disentext.inference.drafting import Ranker, edit_costs
from disentext.inference.rewriter import fault
from disentext.lightning_modules.prompt.drafter import Drafter

log = logging.getLogger(__name__)

SHORTEST, LONGEST = 4, 24  # The tokens of a sentence that is worth the writer's time.
CLEAR = 0.5  # The margin by which the corpus's classifier must find such a sentence's style.
AT_ONCE = 128  # Sentences between two savings to the cache.


class Pair(NamedTuple):
    """A sentence in the style `label`, and its rewrite in the style `target`."""

    source: str
    label: int
    rewrite: str
    target: int


def parallel_pairs(corpus: Corpus) -> list[Pair]:
    """The pairs of a parallel corpus. A pair teaches both ways, so each is taken once."""
    train = corpus.train
    texts, labels = corpus.written(train, np.arange(len(train))), train.labels.tolist()
    return [Pair(texts[a], labels[a], texts[b], labels[b]) for a, b in train.rewrites() if a < b]


def written_pairs(corpus: Corpus, drafter: Drafter, budget: int) -> list[Pair]:
    """Sentences with `budget` tokens in all, each with one draft, where that is good enough."""
    known, classifier, pairs = corpus.vocabulary, corpus.selection_classifier, []
    ranker = Ranker(drafter.options, *edit_costs(drafter.counts, corpus.styles, known.words))
    facts = Facts(known, corpus.style_marks, corpus.tokenizer.language, reads_any_word=True)
    for label, texts in enumerate(_sources(corpus, budget)):
        target = (label + 1) % len(corpus.styles)
        drafts = _cached_drafts(corpus, drafter, texts, target)
        for source, draft in zip(texts, drafts, strict=True):
            old, new = map(corpus.tokenizer.tokenize, (source, draft))
            has_style = float(classifier.predict([" ".join(new)])[0] == target)
            intact = draft if new and facts.survive(source, draft) else None
            if not fault(source, intact, has_style, 1, ranker.share_lost(old, new)):
                pairs.append(Pair(source, label, draft, target))
    return pairs


def _sources(corpus: Corpus, budget: int) -> Iterator[list[str]]:
    """For each style, its share of the budget. A larger budget only adds sentences."""
    train = corpus.train
    lengths, share = train.lengths, budget // len(corpus.styles)
    order = np.random.default_rng(0).permutation(len(train))
    order = order[(lengths[order] >= SHORTEST) & (lengths[order] <= LONGEST)]
    for label in range(len(corpus.styles)):
        rows = order[train.labels[order] == label][:share]
        margins = corpus.selection_classifier.margins(train.texts(rows))
        rows = rows[margins[:, label] >= CLEAR]
        yield corpus.written(train, rows[lengths[rows].cumsum() <= share])


def _cached_drafts(
    corpus: Corpus, drafter: Drafter, texts: Sequence[str], target: int
) -> list[str]:
    """They take longer than the training does, so seeds, ablations and resumed runs share them."""
    options = drafter.options
    settings = {"writer": options.writer, "avoid": options.avoid}
    writer = drafter.identity(), settings, drafter.task(target)
    cache = TextCache(digest("lessons", 3, corpus.train_fingerprint, writer))
    with cache.lock():
        if new := sorted(cache.missing(texts), key=len):
            style = corpus.styles[target]
            log.info("%s rewrites %d training sentences as %s", options.writer, len(new), style)
            drafter.check()
        for part in tqdm(in_chunks(new, AT_ONCE), leave=False, disable=None):
            written = (
                "".join(draft.text for draft in beam) for beam in drafter.write(part, target, 1)
            )
            cache.add(zip(part, map(str.encode, written), strict=True))
    return [value.decode() for value in cache.of(texts)]
