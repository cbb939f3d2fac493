"""What a writer is given, from a corpus's word counts and examples, and what it gives back."""

from collections.abc import Collection, Sequence
from functools import cached_property

import torch
from torch import Tensor

from disentext import hub
from disentext.datamodules.text import kinds
from disentext.datamodules.text.edits import plain
from disentext.errors import DisentextError
from disentext.lightning_modules.base import Blueprint
from disentext.lightning_modules.options import PromptOptions
from disentext.lightning_modules.prompt.local import LocalWriter
from disentext.lightning_modules.prompt.served import ServedWriter
from disentext.lightning_modules.prompt.task import Draft, Task
from disentext.lightning_modules.reranking import counts_by_attribute, leaning
from disentext.styles import OPEN


def takes_our_examples(blueprint: Blueprint) -> bool:
    """Whether every style is a side of a known kind. A parallel corpus has better ones."""
    return len(blueprint.sides) == 2 and all(blueprint.sides) and not blueprint.parallel


class Drafter:
    """It is no torch module, so that runs and checkpoints do not hold the writer."""

    def __init__(
        self, options: PromptOptions, blueprint: Blueprint, counts: Tensor, mined: Tensor
    ) -> None:
        """The writer runs where `counts` lies. `mined` is from `examples.mine`."""
        self.options, self.blueprint, self.counts, self.mined = options, blueprint, counts, mined
        self.styles = blueprint.styles

    def write(
        self,
        sentences: Sequence[str],
        target: int,
        count: int,
        barred: Sequence[Collection[str]] = (),
    ) -> list[list[Draft]]:
        return self.writer.write(self.task(target), sentences, count, self._bias(target), 0, barred)

    def new_sentences(self, target: int, count: int, temperature: float) -> list[str]:
        """The writer goes on with a list of sentences in that style."""
        task = self.task(target)._replace(origin=None)
        beams = self.writer.write(task, [""] * count, 1, self._bias(target), temperature)
        tokenize = self.blueprint.tokenizer.tokenize
        return [" ".join(tokenize(beam[0].text)) if beam else "" for beam in beams]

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
    def writer(self) -> LocalWriter | ServedWriter:
        name = self.options.writer
        if self.options.served:
            return ServedWriter(name)
        return LocalWriter(name, self.blueprint.pretrained.get(name), self.counts.device)

    def identity(self) -> str:
        """Which model the writer's name stands for."""
        name = self.options.writer
        if self.options.served:
            return ServedWriter(name).chat.identity
        return hub.revision(name, self.blueprint.pretrained.get(name))

    def task(self, target: int) -> Task:
        """With the user's examples, or else ours, or else the corpus's. Two styles share theirs."""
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
        """The attribute, and its value."""
        values = self.styles.values[target]
        return int((values != OPEN).argmax()), int(values.max())

    def _opposite(self, target: int) -> int | None:
        attribute, value = self._asked(target)
        both = self.styles.alone(attribute)
        return int(both[1 - value]) if len(both) == 2 else None

    def _name(self, target: int) -> str:
        """As in "positive", or "past tense"."""
        attribute, value = self._asked(target)
        name, values = list(self.styles.attributes.items())[attribute]
        if self.styles.several:
            return f"{values[value]} {name}"
        return self.blueprint.sides[value] if all(self.blueprint.sides or [""]) else values[value]

    def _bias(self, target: int) -> Tensor | None:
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
            pairs = [(word, token) for word, own in enumerate(pieces) for token in own]
            owners, tokens = torch.tensor(pairs, device=counts.device).T
            by_token.index_add_(1, tokens, counts[:, owners])
        each = counts_by_attribute(by_token, self.styles)
        return [(leaning(own) + 1).clamp(max=0) for own in each]
