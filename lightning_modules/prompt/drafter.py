"""What a writer is given, from a corpus's word counts and examples, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from disentext import hub
from disentext.datamodules.rows import is_sentiment
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS
from disentext.errors import DisentextError, unknown
from disentext.lightning_modules.base import Blueprint
from disentext.lightning_modules.prompt import examples
from disentext.lightning_modules.prompt.local import LocalWriter
from disentext.lightning_modules.prompt.served import ServedWriter
from disentext.lightning_modules.prompt.task import Draft, Pair, Task
from disentext.lightning_modules.reranking import Drafts, RankOptions, counts_by_attribute, leaning
from disentext.styles import OPEN, Styles, style_key


@dataclass
class PromptOptions(RankOptions):
    writer: str = "HuggingFaceTB/SmolLM2-360M-Instruct"  # A causal model, by name or folder.
    served: bool = False  # Whether `writer` names a model on the server at OPENAI_BASE_URL.
    # Each is a source, an output and a target.
    examples: list[list[str]] = field(default_factory=list)
    avoid: float = 1.5  # How much the writer is steered from tokens that mark the other styles.

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(len(example) != 3 for example in self.examples):
            raise DisentextError("each of the examples must be a source, an output and a target")

    def check_examples(self, styles: Styles) -> None:
        for *_, target in self.examples:
            if styles.several and styles[styles.find(target)] in styles.choices:
                continue
            if style_key(target) not in map(style_key, styles.choices):
                raise unknown("style of an example", target, styles.choices)

    def writers_commit(self) -> dict[str, str | None]:
        return {self.writer: None if self.served else hub.commit(self.writer)}


def takes_our_examples(blueprint: Blueprint) -> bool:
    return is_sentiment(blueprint.styles) and not blueprint.parallel


def as_drafts(source: str, beam: list[Draft], tokenize: Callable[[str], list[str]]) -> Drafts[str]:
    """A draft without tokens is left out."""
    return Drafts.of(source.split(), [(d.log_prob, w) for d in beam if (w := tokenize(d.text))])


class Drafter:
    """It is no torch module, so that runs and checkpoints do not hold the writer."""

    def __init__(
        self, options: PromptOptions, blueprint: Blueprint, counts: Tensor, mined: Tensor
    ) -> None:
        """The writer runs where `counts` lies. `mined` is from `examples.mine`."""
        self.options, self.blueprint, self.counts, self.mined = options, blueprint, counts, mined
        self.styles = blueprint.styles

    def drafts(self, texts: Sequence[str], target: int, count: int) -> list[Drafts[str]]:
        """Of tokenised texts."""
        beams = self.write(list(map(self.plain, texts)), target, count)
        tokenize = self.blueprint.tokenizer.tokenize
        return [as_drafts(*both, tokenize) for both in zip(texts, beams, strict=True)]

    def write(self, sentences: Sequence[str], target: int, count: int) -> list[list[Draft]]:
        return self.writer.write(self.task(target), sentences, count, self._bias(target))

    def new_sentences(self, target: int, count: int, temperature: float) -> list[str]:
        """The writer goes on with a list of sentences in that style."""
        task = self.task(target)._replace(origin=None)
        beams = self.writer.write(task, [""] * count, 1, self._bias(target), temperature)
        tokenize = self.blueprint.tokenizer.tokenize
        return [" ".join(tokenize(beam[0].text)) if beam else "" for beam in beams]

    def check(self) -> None:
        """Have one sentence rewritten, so that a writer that cannot serve fails before training."""
        name, sentence = self.options.writer, examples.TO_POSITIVE[0][0]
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
        """`target` gives one attribute a value."""
        opposite = self._opposite(target)
        origin = "original" if opposite is None else self._name(opposite)
        return Task(origin, self._name(target), self.pairs(target))

    def pairs(self, target: int) -> list[Pair]:
        """The user's, or else ours for sentiment, or else the corpus's. Two styles share theirs."""
        given = self.options.examples
        if not given and takes_our_examples(self.blueprint):
            given = [[*pair, "positive"] for pair in examples.TO_POSITIVE]
        pairs = [
            (old, new) if label == target else (new, old)
            for old, new, to in given
            if (label := self.styles.find(to)) in (target, self._opposite(target))
        ]
        text = self.blueprint.vocabulary.text
        mined = (
            [self.plain(text(filter(None, ids))) for ids in pair]
            for pair in self.mined[target].tolist()
        )
        return pairs or [(old, new) for old, new in mined if old]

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
        return f"{values[value]} {name}" if self.styles.several else values[value]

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

    def plain(self, text: str) -> str:
        words = ["2" if word in NUMBER_TOKENS else word for word in text.split()]
        return natural(words, self.blueprint.tokenizer)
