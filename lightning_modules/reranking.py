"""Choosing among drafts of a rewrite: the target style, at the cost of few and cheap edits."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from disentext.backbone.config import GREEDY, Decoding
from disentext.datamodules.corpus import Split
from disentext.errors import require_at_least
from disentext.lightning_modules.base import Options

SMOOTHING = 3  # Added to each count, so that a rare word marks no style by chance.
REMEMBERED = 10_000  # Sentences whose drafts are kept, since every strength ranks the same ones.
Word = TypeVar("Word")  # A word, or its id.


@dataclass
class RankOptions(Options):
    drafts: int = 6
    rank_style: float = 4.0
    rank_likelihood: float = 0.5
    rank_lost: float = 3.0
    rank_invented: float = 1.5
    rank_odds: float = 0.0  # Unlike `rank_style`, it tells a whole change of style from half a one.
    rank_repeated: float = 0.0  # For each word that a draft says again, where its source does not.

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(1, self, "drafts")

    def width(self, decoding: Decoding) -> int:
        return decoding.beam_size if decoding.strategy == "beam" else self.drafts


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
    ) -> int:
        """The place of the best draft. The strength weighs the style against the edits."""
        weight, source = self.weight, drafts.words[0]
        logits = style_logits.float().cpu()
        # Softened, so that a clear change of style still beats a doubtful one.
        fit = (logits / 2).log_softmax(-1)[:, target]
        others = torch.arange(logits.shape[1]) != target
        log_odds = logits[:, target] - logits[:, others].logsumexp(-1)
        lost = torch.tensor([self._cost({*source} - {*own}) for own in drafts.words])
        invented = torch.tensor([self._cost({*own} - {*source}) for own in drafts.words])
        repeated = torch.tensor([_repeats(own, source) for own in drafts.words])
        score = (
            strength * (weight.rank_style * fit + weight.rank_odds * log_odds)
            + weight.rank_likelihood * torch.tensor(drafts.log_probs)
            - weight.rank_lost * lost
            - weight.rank_invented * invented
            - weight.rank_repeated * repeated
        )
        if decoding.strategy == "sample":
            score = score / decoding.temperature - torch.empty_like(score).exponential_().log()
        return int(score.argmax())

    def _cost(self, changed: set[Word]) -> float:
        return float(self.costs[sorted(self.ids(list(changed)))].sum())


def _repeats(draft: list[Word], source: list[Word]) -> int:
    allowed = Counter(source) | Counter(set(draft))
    return (Counter(draft) - allowed).total()


def word_counts(train: Split, styles: int, size: int) -> Tensor:
    """How often each style uses each word."""
    cells = np.repeat(train.labels, np.diff(train.offsets)) * size + train.tokens
    return torch.from_numpy(np.bincount(cells, minlength=styles * size)).view(styles, size).float()


def leaning(counts: Tensor) -> Tensor:
    """The log of how many times as frequent each word is in each style as in all the others."""
    shares = counts.sum(1, keepdim=True) / counts.sum()
    own, others = counts / shares, (counts.sum(0) - counts) / (1 - shares)
    return ((own + SMOOTHING / shares.min()) / (others + SMOOTHING / shares.min())).log()


def edit_costs(counts: Tensor, unknown: int) -> Tensor:
    """Of losing or inventing each word: up to 1, for a rare or unknown one that marks no style."""
    rarity = 1 - (counts.sum(0) + 1).log() / counts.sum().log()
    costs = rarity / leaning(counts).amax(0).clamp(min=1)
    costs[unknown] = 1
    return costs
