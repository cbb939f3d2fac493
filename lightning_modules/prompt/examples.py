"""The tasks that a corpus gives a writer, and the example rewrites that are taken from it."""

import logging
from typing import Any

import numpy as np

from disentext.backbone.config import GREEDY
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.text import kinds
from disentext.datamodules.text.facts import Facts
from disentext.errors import DisentextError
from disentext.inference.meaning import Verifier
from disentext.inference.prompting.task import GENERAL, ONE_ASPECT, AspectTask, Task, described
from disentext.inference.prompting.writers import Writer, check
from disentext.lightning_modules.base import Blueprint
from disentext.lightning_modules.options import PromptOptions
from disentext.styles import OPEN

log = logging.getLogger(__name__)

PAIRS, FEWEST = 6, 3  # Examples of a style: as many as are shown, and as few as are any use.
REWORDED = 28  # Sentences that the writer rewords, of all styles together.
SEARCHED = 4000  # Sentences among which examples are sought.
SHORTEST, LONGEST = 6, 30  # The tokens of such a sentence.
LEAST_GAIN = 0.5  # In the writer's log-odds of the style, from one side of a pair to the other.
NEUTRAL = "in other, ordinary words"  # What stands for a style that has no telling name.


def tasks_for(blueprint: Blueprint, options: PromptOptions, label: int) -> list[Task]:
    """The ways to ask for a style, of which the first is the best.

    They show the user's examples or else the corpus's, ours for its kind of style, and at last only
    its name. What a description alone would ask is among the first two.
    """
    styles, names = blueprint.styles, _style_names(blueprint, options)
    attribute = int((styles.values[label] != OPEN).argmax())
    others = [other for other in styles.alone(attribute) if other != label]
    origin, target = names[others[0]] if len(others) == 1 else "", names[label]
    pairs = [
        (old, new) if to == label else (new, old)
        for old, new, name in options.examples
        if (to := styles.find(name)) == label or [to] == others
    ] or [(old, new) for old, new, name in blueprint.pairs if styles.find(name) == label]
    if styles.several and kinds.names_sentiment(target.split()[0]) and "sentiment" not in target:
        by_name: Task = AspectTask(origin, target, ONE_ASPECT)
    else:
        by_name = Task(origin, target, GENERAL)
    theirs, ours = [Task.shown_by(origin, target, pairs)] if pairs else [], []
    if blueprint.sides and blueprint.sides[label]:
        ours = [Task.of_kind(blueprint.sides[label], target)]
    elif blueprint.tokenizer.language == "en" and not styles.several:
        ours = described(target)[:-1]
    # People turn an opinion with the fewest edits, and a writer that imitates them leaves half.
    if by_name.turns_opinion and not options.examples:
        return [*ours, *theirs, by_name]
    return [*theirs, *ours, by_name]


def _style_names(blueprint: Blueprint, options: PromptOptions) -> dict[int, str]:
    """What a writer is told that each style is called, as in "positive" or "past tense"."""
    styles, names = blueprint.styles, {}
    for place, (attribute, values) in enumerate(styles.attributes.items()):
        for label, value in zip(styles.alone(place).tolist(), values, strict=True):
            side = blueprint.sides[label] if blueprint.sides else ""
            names[label] = f"{value} {attribute}" if styles.several else side or value
    for description in options.describe:
        name, _, how = description.rpartition("=")
        if not (name or blueprint.described):
            raise DisentextError(f"say which style is described, as in STYLE={how}")
        names[styles.find(name or blueprint.described)] = how
    return names


def learn_styles(
    corpus: Corpus, blueprint: Blueprint, options: PromptOptions, writer: Writer
) -> None:
    """Put in the blueprint which style a bare description is of, and the corpus's examples."""
    check(writer, options.writer)
    styles, sides = corpus.styles, blueprint.sides
    if bare := [how for how in options.describe if "=" not in how]:
        blueprint.described = _described_style(corpus, bare[-1], writer)
    tasks = {
        label: tasks_for(blueprint, options, label) for label in map(styles.find, styles.choices)
    }
    if options.examples or styles.several:
        return
    verifier = Verifier(corpus.style_marks, corpus.tokenizer.language, True, blueprint.pretrained)
    count, blueprint.pairs = max(REWORDED // len(styles), PAIRS), []
    for label, (*_, task) in tasks.items():
        if blueprint.parallel:
            pairs = _parallel_pairs(corpus, label)
        else:  # Our own examples do better, for the kinds that have them.
            pairs = (
                []
                if sides[label]
                else _reworded_pairs(corpus, label, task, writer, verifier, count)
            )
        blueprint.pairs += [[*pair, styles[label]] for pair in pairs]


def _described_style(corpus: Corpus, description: str, writer: Writer) -> str:
    """The style whose typical sentences best fit a description, if the writer can judge that."""
    styles = corpus.styles
    named = [name for name in styles.choices if name.casefold() == description.casefold()]
    if named or styles.several:
        return "".join(named)
    texts = (_typical(corpus, label, PAIRS) for label in range(len(styles)))
    odds = [writer.judge(Task("", description), part) if part else None for part in texts]
    judged = {
        style: part.mean() for style, part in zip(styles, odds, strict=True) if part is not None
    }
    if best := max(judged, key=judged.__getitem__, default=""):
        log.info("Taking %r to describe the style %s", description, best)
    return best


def _typical(corpus: Corpus, label: int, count: int) -> list[str]:
    """A fixed sample of the third of a style's short sentences that show it most clearly."""
    train, rng = corpus.train, np.random.default_rng(0)
    rows = np.flatnonzero(train.labels == label)
    misfit = abs(train.lengths[rows] - train.lengths[rows].clip(SHORTEST, LONGEST))
    rows = rng.permutation(rows[misfit <= np.quantile(misfit, 0.1)])[:SEARCHED]
    clearest = np.argsort(-corpus.selection_classifier.margins(train.texts(rows))[:, label])
    return corpus.written(
        train, rng.permutation(rows[clearest[: max(len(rows) // 3, count)]])[:count]
    )


def _parallel_pairs(corpus: Corpus, target: int) -> list[kinds.Pair]:
    """A fixed sample of the pairs that change a usual share of their words."""
    train = corpus.train
    short = train.lengths <= max(LONGEST, np.quantile(train.lengths, 0.25))
    rows = [(a, b) for a, b in train.rewrites() if train.labels[b] == target and short[a]]
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))[:SEARCHED]]
    words = [[{*train.ids(row)} for row in pair] for pair in rows]
    changed = np.array([len(old ^ new) / len(old | new) for old, new in words])
    usual: Any = np.argsort(np.abs(changed - np.median(changed)), kind="stable") if rows else []
    texts = corpus.written(train, np.array([row for i in usual[:PAIRS] for row in rows[i]], int))
    return list(zip(texts[::2], texts[1::2], strict=True))


def _reworded_pairs(
    corpus: Corpus, label: int, task: Task, writer: Writer, verifier: Verifier, count: int
) -> list[kinds.Pair]:
    """Typical sentences of a style, each as the rewrite of the writer's rewording of it.

    So the examples show the style as it really is, whatever it is called. Those are kept that
    have the same content on both sides, and differ most to the corpus's classifier.
    """
    real, classifier = _typical(corpus, label, count), corpus.selection_classifier
    log.info("The writer rewords %d %s sentences, for its examples", len(real), task.target)
    away = Task(task.target, task.origin if _is_telling(task.origin) else NEUTRAL)
    drafts = writer.write(away, real, [0] * len(real), GREEDY)

    language = corpus.tokenizer.language
    facts = Facts(corpus.vocabulary, corpus.style_marks, language, reads_any_word=True)
    pairs = [(old, new) for olds, new in zip(drafts, real, strict=True) for old in olds[:1]]
    if not (pairs := [(old, new) for old, new in pairs if old and facts.survive(new, old)]):
        return []
    sides = [list(side) for side in zip(*pairs, strict=True)]
    kept = verifier.kept(sides[0], sides[1], kinds.meaning_by_name(task.target))
    old, new = (classifier.margins([*map(corpus.tokenize, side)])[:, label] for side in sides)
    gains = (new - old) * (kept >= 0.5)
    # Pairs that only reword would teach the writer to leave the style as it is.
    if _is_telling(task.target) and (odds := writer.judge(task, sides[0] + sides[1])) is not None:
        gains *= odds[len(pairs) :] - odds[: len(pairs)] >= LEAST_GAIN
    best = [pairs[place] for place in np.argsort(-gains)[:PAIRS] if gains[place] > 0]
    return best if len(best) >= FEWEST else []


def _is_telling(name: str) -> bool:
    """Unlike "0" or "B2"."""
    return sum(map(str.isalpha, name)) > 3
