"""What a writer is given for a corpus: its task, with example rewrites, and tokens to avoid."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from disentext import hub
from disentext.backbone.config import Decoding
from disentext.datamodules.corpus import Split
from disentext.datamodules.text import kinds
from disentext.datamodules.text.edits import plain
from disentext.errors import DisentextError
from disentext.inference.drafting import Draft, log_salience
from disentext.lightning_modules.base import Blueprint
from disentext.lightning_modules.options import PromptOptions
from disentext.lightning_modules.prompt.local import LocalWriter
from disentext.lightning_modules.prompt.served import ServedWriter
from disentext.lightning_modules.prompt.task import Task
from disentext.styles import OPEN

Writer = LocalWriter | ServedWriter

MINED = 6  # Pairs that are taken from the corpus, for each style.
SEARCHED = 4000  # Sentences of a style among which pairs are sought.
SHORTEST, LONGEST = 6, 24  # The tokens of such a sentence.


def takes_our_examples(blueprint: Blueprint) -> bool:
    """Whether every style is a side of a known kind. A parallel corpus has better ones."""
    return len(blueprint.sides) == 2 and all(blueprint.sides) and not blueprint.parallel


def open_writer(options: PromptOptions, commit: str | None, device: torch.device) -> Writer:
    """The writer that the options name: on a server, or loaded onto `device`."""
    if options.served:
        return ServedWriter(options.writer)
    return LocalWriter(options.writer, commit, device)


def new_sentences(
    writer: Writer, task: Task, count: int, bias: Tensor | None, decoding: Decoding
) -> list[str]:
    """Have the writer go on with a list of sentences in a task's target style."""
    listing = Task(None, task.target, task.pairs)
    beams = writer.write(listing, [""] * count, 1, bias, 0.7 * decoding.temperature)
    return [beam[0].text if beam else "" for beam in beams]


class Drafter:
    """Asks a writer for drafts in a corpus's styles.

    It is no torch module, so that runs and checkpoints do not hold the writer.
    """

    def __init__(
        self, options: PromptOptions, blueprint: Blueprint, counts: Tensor, mined: Tensor
    ) -> None:
        """The writer runs where `counts` lies. `mined` is from `mine`."""
        self.options, self.blueprint, self.counts, self.mined = options, blueprint, counts, mined
        self.styles = blueprint.styles

    def write(
        self,
        sentences: Sequence[str],
        target: int,
        count: int,
        barred: Sequence[Collection[str]] = (),
    ) -> list[list[Draft]]:
        """Up to `count` drafts of each sentence in the style `target`, without `barred` words."""
        return self.writer.write(self.task(target), sentences, count, self.bias(target), 0, barred)

    def check(self) -> None:
        """Have one sentence rewritten, so that a writer that cannot serve fails before training."""
        name, sentence = self.options.writer, kinds.SENTIMENT.pairs[0][0]
        try:
            self.writer.write(
                self.task(self.styles.alone(0)[0]), [sentence], min(self.options.drafts, 2), None
            )
        except (RuntimeError, ValueError, TypeError, AttributeError, IndexError) as error:
            cause = str(error).partition("\n")[0]
            raise DisentextError(f"{name} cannot write drafts ({cause}); name another") from error

    @cached_property
    def writer(self) -> Writer:
        """The language model, which is loaded when it is first needed."""
        commit = self.blueprint.pretrained.get(self.options.writer)
        return open_writer(self.options, commit, self.counts.device)

    def identity(self) -> str:
        """Which model the writer's name stands for."""
        name = self.options.writer
        if self.options.served:
            return ServedWriter(name).chat.identity
        return hub.revision(name, self.blueprint.pretrained.get(name))

    def task(self, target: int) -> Task:
        """What a writer is asked: with the user's examples, or else ours, or else the corpus's."""
        opposite, sides = self._opposite(target), self.blueprint.sides
        pairs = [
            (old, new) if label == target else (new, old)
            for old, new, to in self.options.examples
            if (label := self.styles.find(to)) in (target, opposite)
        ]
        if not pairs and sides and sides[target] and not self.blueprint.parallel:
            origin, pairs = kinds.examples_for(sides[target])
            return Task(origin, sides[target], pairs)
        origin = "original" if opposite is None else self._name(opposite)
        return Task(origin, self._name(target), pairs or self._mined(target))

    def _mined(self, target: int) -> list[kinds.Pair]:
        text = self.blueprint.vocabulary.text
        mined = (
            [plain(text(filter(None, ids)).split(), self.blueprint.tokenizer) for ids in pair]
            for pair in self.mined[target].tolist()
        )
        return [(old, new) for old, new in mined if old]

    def _asked(self, target: int) -> tuple[int, int]:
        """The attribute that a target asks to change, and the value that it asks for."""
        values = self.styles.values[target]
        return int((values != OPEN).argmax()), int(values.max())

    def _opposite(self, target: int) -> int | None:
        attribute, value = self._asked(target)
        both = self.styles.alone(attribute)
        return int(both[1 - value]) if len(both) == 2 else None

    def _name(self, target: int) -> str:
        """What the writer is told that a target is called, as in "positive" or "past tense"."""
        attribute, value = self._asked(target)
        name, values = list(self.styles.attributes.items())[attribute]
        if self.styles.several:
            return f"{values[value]} {name}"
        return self.blueprint.sides[value] if all(self.blueprint.sides or [""]) else values[value]

    def bias(self, target: int) -> Tensor | None:
        """What a local writer adds to each token's score, to steer it from the other styles."""
        attribute, value = self._asked(target)
        return (
            None if self.options.served else self.options.avoid * self._penalties[attribute][value]
        )

    @cached_property
    def _penalties(self) -> list[Tensor]:
        """For each value: below 0 for the tokens that the others use far more, and otherwise 0."""
        counts, words, writer = self.counts, self.blueprint.words, self.writer
        assert isinstance(writer, LocalWriter)
        by_token = counts.new_zeros(len(counts), writer.size)
        for spelt in words, [word.capitalize() for word in words]:
            pieces = writer.ids([f" {word}" for word in spelt])
            pairs = [(word, token) for word, ids in enumerate(pieces) for token in ids]
            owners, tokens = torch.tensor(pairs, device=counts.device).T
            by_token.index_add_(1, tokens, counts[:, owners])
        leanings = (log_salience(by_token, self.styles, place)[1] for place in self.styles.places)
        return [(leaning + 1).clamp(max=0) for leaning in leanings]


def none_mined(styles: int) -> Tensor:
    """The buffer that `mine` fills, with no pair in it."""
    return torch.zeros(styles, MINED, 2, LONGEST, dtype=torch.long)


def mine(train: Split, styles: int, unknown: int) -> Tensor:
    """Each style's example pairs, as padded ids: (styles, pairs, 2, tokens)."""
    mined, find = none_mined(styles), parallel_pairs if train.pairs.any() else nearest_pairs
    for style in map(train.styles.index, train.styles.choices):
        for place, rows in enumerate(find(train, style, MINED, unknown)):
            for side, ids in enumerate(map(train.ids, rows)):
                mined[style, place, side, : len(ids)] = torch.tensor(ids)
    return mined


def parallel_pairs(train: Split, target: int, count: int, unknown: int) -> list[tuple[int, int]]:
    """Rows of a parallel corpus: a fixed sample of pairs that change a usual share of words."""
    fit = _can_be_example(train, unknown, shortest=1)
    rows = [(a, b) for a, b in train.rewrites() if train.labels[b] == target and fit[a] and fit[b]]
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))[:SEARCHED]]
    words = [[{*train.ids(row)} for row in pair] for pair in rows]
    changed = np.array([len(old ^ new) / len(old | new) for old, new in words])
    usual = np.abs(changed - np.median(changed)) if rows else changed
    return [rows[i] for i in np.argsort(usual, kind="stable")[:count]]


def _can_be_example(train: Split, unknown: int, shortest: int = SHORTEST) -> np.ndarray:
    """Whether each sentence can be an example."""
    known = np.add.reduceat(train.tokens == unknown, train.offsets[:-1]) == 0
    return known & (train.lengths >= shortest) & (train.lengths <= LONGEST)


def nearest_pairs(train: Split, target: int, count: int, unknown: int) -> list[tuple[int, int]]:
    """Rows of a sentence in another style and one in `target` that share their rare words.

    They stand in for examples where there are none. No sentence is used twice, and any other
    attributes are alike in both.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    fit, rng = _can_be_example(train, unknown), np.random.default_rng(0)
    styles, labels = train.styles, train.labels
    there = styles.meets(labels, np.array(target))
    labelled = (styles.values[labels][:, styles.values[target] != OPEN] != OPEN).all(1)
    sides = [
        rng.permutation(np.flatnonzero(fit & side))[:SEARCHED]
        for side in (labelled & ~there, there)
    ]
    if not all(map(len, sides)):
        return []
    vectors = TfidfVectorizer(analyzer=train.ids, dtype=np.float32).fit_transform(
        np.concatenate(sides)
    )
    similarity = (vectors[: len(sides[0])] @ vectors[len(sides[0]) :].T).toarray()
    similarity[similarity > 0.95] = 0  # The same sentence shows no change.
    similarity[styles.changed(labels[sides[0]], np.array(target))[:, None] != labels[sides[1]]] = 0
    pairs: list[tuple[int, int]] = []
    while len(pairs) < count and similarity.any():
        old, new = np.unravel_index(similarity.argmax(), similarity.shape)
        pairs.append((int(sides[0][old]), int(sides[1][new])))
        # Nor is anything like it, or one stock phrase would be every example.
        similarity[(vectors[: len(sides[0])] @ vectors[old].T).toarray()[:, 0] > 0.4] = 0
        similarity[:, new] = 0
    return pairs
