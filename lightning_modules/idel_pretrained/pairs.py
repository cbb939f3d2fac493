"""Training sentences beside their rewrites: parallel pairs, or pseudo-parallel ones."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor
from tqdm import tqdm

from disentext.backbone.batch import in_chunks
from disentext.backbone.config import GREEDY
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.text.facts import Facts
from disentext.datamodules.text.kinds import meaning_by_name
from disentext.evaluation.cache import TextCache
from disentext.files import digest
from disentext.inference.meaning import Verifier
from disentext.inference.prompting.task import Task
from disentext.inference.prompting.writers import Writer, open_writer, steering
from disentext.lightning_modules.base import Blueprint
from disentext.lightning_modules.options import IDELPretrainedOptions
from disentext.lightning_modules.prompt.examples import learn_styles, tasks_for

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


def written_pairs(
    corpus: Corpus, blueprint: Blueprint, options: IDELPretrainedOptions, counts: Tensor
) -> list[Pair]:
    """Pseudo-parallel pairs: the writer's drafts of `lesson_tokens` tokens of training text.

    A draft is kept if it has the target style, and its source's meaning and facts.
    """
    writer = open_writer(options, blueprint.pretrained.get(options.writer), counts.device)
    learn_styles(corpus, blueprint := replace(blueprint), options, writer)
    marks, language, pairs = corpus.style_marks, corpus.tokenizer.language, []
    facts = Facts(corpus.vocabulary, marks, language, reads_any_word=True)
    verifier = Verifier(marks, language, pretrained=True, commits=blueprint.pretrained)
    for label, texts in enumerate(_sources(corpus, options.lesson_tokens)):
        target = (label + 1) % len(corpus.styles)
        task = tasks_for(blueprint, options, target)[0]
        bias = options.avoid * steering(writer, counts, blueprint.words, target)
        drafts = _cached_drafts(
            (corpus.train_fingerprint, options.avoid), writer, task, texts, bias
        )
        kept = verifier.kept(texts, drafts, meaning_by_name(task.target))
        for source, draft, confidence in zip(texts, drafts, kept, strict=True):
            turned = corpus.selection_classifier.predict([corpus.tokenize(draft)])[0] == target
            if draft and turned and confidence >= 0.5 and facts.survive(source, draft):
                pairs.append(Pair(source, label, draft, target))
    return pairs


def _sources(corpus: Corpus, budget: int) -> Iterator[list[str]]:
    """Each style's sentences to rewrite, with `budget` tokens in all. A larger one only adds."""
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
    key: object, writer: Writer, task: Task, texts: Sequence[str], bias: Tensor | float
) -> list[str]:
    """A draft of each text. These take longer than training, so runs share them through a cache."""
    cache = TextCache(digest("lessons", 4, key, writer.identity, task))
    with cache.lock():
        if new := sorted(cache.missing(texts), key=len):
            log.info("The writer rewrites %d training sentences as %s", len(new), task.target)
        for part in tqdm(in_chunks(new, AT_ONCE), leave=False, disable=None):
            written = writer.write(task, part, [0] * len(part), GREEDY, bias)
            cache.add(zip(part, ("".join(drafts).encode() for drafts in written), strict=True))
    return [value.decode() for value in cache.of(texts)]
