"""Choosing among drafts of a rewrite: the target style, at the cost of few and cheap edits."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from disentext.backbone.config import GREEDY, Decoding
from disentext.backbone.salience import contrasted, salience, word_counts
from disentext.datamodules.corpus import Split
from disentext.lightning_modules.options import RankOptions
from disentext.styles import Styles

SMOOTHING = 3
REMEMBERED = 50_000  # Sentences.
Word = TypeVar("Word")  # A word, or its id.
Value = TypeVar("Value")


class Drafts(NamedTuple, Generic[Word]):
    """One sentence's drafts. The first is the source, which counts as the likeliest."""

    words: list[list[Word]]
    log_probs: list[float]

    @classmethod
    def of(cls, source: list[Word], beam: Sequence[tuple[float, list[Word]]]) -> "Drafts[Word]":
        log_probs = [log_prob for log_prob, _ in beam]
        return cls([source, *(words for _, words in beam)], [max(log_probs, default=0), *log_probs])


class Reranker(Generic[Word]):
    def __init__(
        self, weight: RankOptions, costs: Tensor, ids: Callable[[list[Word]], list[int]]
    ) -> None:
        """`costs` are those of `edit_costs`, and `ids` finds the places of words in them."""
        self.weight, self.costs, self.ids = weight, costs.cpu().numpy(), ids

    def choose(
        self,
        drafts: Drafts[Word],
        style_logits: Tensor,
        target: int,
        strength: float = 1,
        decoding: Decoding = GREEDY,
        drift: Tensor | float = 0,
    ) -> int:
        """The place of the best draft. The strength weighs the style against the edits.

        `drift` is how far each draft has changed the attributes that should stay.
        """
        weight: Any = self.weight
        source = drafts.words[0]
        logits = style_logits.float().cpu()
        fit = style_fit(logits)[:, target]
        others = torch.arange(logits.shape[1]) != target
        log_odds = logits[:, target] - logits[:, others].logsumexp(-1)
        lost = torch.tensor([self._cost({*source} - {*own}) for own in drafts.words])
        invented = torch.tensor([self._cost({*own} - {*source}) for own in drafts.words])
        repeated = torch.tensor([_repeats(own, source) for own in drafts.words])
        score = (
            strength * (weight.rank_style * fit + weight.rank_odds * log_odds)
            + weight.rank_likelihood * torch.tensor(drafts.log_probs)
            - strength * weight.rank_style * drift
            - weight.rank_lost * lost
            - weight.rank_invented * invented
            - weight.rank_repeated * repeated
        )
        return int(as_drawn(score, decoding).argmax())

    def share_lost(self, source: list[Word], draft: list[Word]) -> float:
        return self._cost({*source} - {*draft}) / max(self._cost({*source}), 1e-9)

    def _cost(self, changed: set[Word]) -> float:
        return float(self.costs[sorted(self.ids(list(changed)))].sum())


def style_fit(logits: Tensor) -> Tensor:
    """Softened log-probabilities, so that a clear change of style still beats a doubtful one."""
    return (logits / 2).log_softmax(-1)


def as_drawn(scores: Tensor, decoding: Decoding) -> Tensor:
    """When sampling, Gumbel noise makes the highest of them a draw by their softmax."""
    if decoding.strategy != "sample":
        return scores
    return scores / decoding.temperature - torch.empty_like(scores).exponential_().log()


class Remembered(dict[Hashable, Value]):
    """Drafts by what they were written for, since every strength ranks the same ones."""

    def of(
        self, keys: Sequence[Hashable], write: Callable[[list[int]], list[Value]]
    ) -> list[Value]:
        """`write` is given the places among `keys` of those that are new."""
        if len(self) > REMEMBERED:
            self.clear()
        if new := {key: place for place, key in enumerate(keys) if key not in self}:
            self.update(zip(new, write(list(new.values())), strict=True))
        return [self[key] for key in keys]


def _repeats(draft: list[Word], source: list[Word]) -> int:
    allowed = Counter(source) | Counter(set(draft))
    return (Counter(draft) - allowed).total()


def counted(train: Split, styles: int, size: int) -> Tensor:
    return torch.from_numpy(word_counts(train, styles, size)).float()


def counts_by_attribute(counts: Tensor, styles: Styles) -> list[Tensor]:
    """From each style's word counts, those of each attribute's values."""
    each = (contrasted(counts.cpu().numpy(), styles, a) for a in range(len(styles.sizes)))
    return [counts.new_tensor(own) for own in each]


def leaning(counts: Tensor) -> Tensor:
    """Each word's log-salience in each style."""
    return salience(counts, SMOOTHING).log()


def edit_costs(counts: Tensor, unknown: int) -> Tensor:
    """Of losing or inventing each word: up to 1, for a rare or unknown one that marks no style."""
    rarity = 1 - (counts.sum(0) + 1).log() / counts.sum().log()
    costs = rarity / leaning(counts).amax(0).clamp(min=1)
    costs[unknown] = 1
    return costs
