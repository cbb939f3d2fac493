"""From decoder states to a distribution over the vocabulary."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The clusters save time if ids go by falling frequency, as a corpus's own words do: on Yelp, six
# tokens in seven lie below the first cutoff. Any other order is as right, but slower.
CUTOFFS = (500, 2000, 5000)


class _LinearNLL(torch.autograd.Function):
    """Cross-entropy after a linear layer, in one (tokens × words) buffer where torch fills four.

    The buffer ends up holding the gradient, softmax - one-hot, so `backward` only multiplies.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        rows, buffer = torch.arange(len(states)), F.linear(states, weight, bias)
        probability = torch.softmax(buffer, 1, out=buffer)[rows, targets]
        buffer[rows, targets] = probability - 1
        ctx.save_for_backward(states, weight, buffer)
        return -probability.clamp(min=torch.finfo(probability.dtype).tiny).log()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        states, weight, slope = ctx.saved_tensors
        return (
            slope @ weight * scale[:, None],
            slope.T @ (states * scale[:, None]),
            scale @ slope,
            None,
        )


class ExactSoftmax(nn.Module):
    """A linear layer to every word. It has its own weights, and ignores the word vectors."""

    def __init__(self, inputs: int, table: Tensor) -> None:
        super().__init__()
        self.logits = nn.Linear(inputs, len(table))

    def forward(self, states: Tensor, table: Tensor, top: int | None = None) -> Tensor:
        """Log-probabilities of every word, or of the `top` first ids."""
        return self.logits(states).float().log_softmax(-1)[:, :top]

    def nll(self, states: Tensor, table: Tensor, targets: Tensor) -> Tensor:
        """The negative log-likelihood of each target."""
        if states.is_cpu and not torch.is_autocast_enabled("cpu"):
            return _LinearNLL.apply(states, self.logits.weight, self.logits.bias, targets)
        return F.cross_entropy(self.logits(states), targets, reduction="none")


class AdaptiveSoftmax(nn.Module):
    """Grave et al. (2017): a rare word's probability is its cluster's times its share of it.

    Unlike torch's, this one scores words with their input vectors. A word seen ten times can
    then be written as soon as it can be read, which matters in a run of a few epochs.
    """

    def __init__(self, inputs: int, table: Tensor) -> None:
        super().__init__()
        size, dim = table.shape
        self.edges = [0, *(cutoff for cutoff in CUTOFFS if cutoff < size), size]
        self.sizes = [stop - start for start, stop in pairwise(self.edges)]
        self.query = nn.Linear(inputs, dim)
        self.clusters = nn.Parameter(torch.zeros(len(self.sizes) - 1, dim))
        self.bias = nn.Parameter(torch.zeros(size))
        self.cluster_bias = nn.Parameter(torch.zeros(len(self.sizes) - 1))

    def layers(self, table: Tensor) -> list[tuple[Tensor, Tensor]]:
        """The weights and bias of the head (frequent words, then clusters) and of each cluster."""
        (weight, bias), *tails = zip(
            table.split(self.sizes), self.bias.split(self.sizes), strict=True
        )
        return [(torch.cat([weight, self.clusters]), torch.cat([bias, self.cluster_bias])), *tails]

    def forward(self, states: Tensor, table: Tensor, top: int | None = None) -> Tensor:
        """Log-probabilities of every word, or of the `top` first ids."""
        query, frequent = self.query(states), self.sizes[0]
        needed = self.layers(table)[: sum(edge < (top or len(table)) for edge in self.edges[:-1])]
        head, *tails = (F.linear(query, *layer).float().log_softmax(-1) for layer in needed)
        rare = (tail + head[:, frequent + i, None] for i, tail in enumerate(tails))
        return torch.cat([head[:, :frequent], *rare], -1)[:, :top]

    def likeliest(
        self, states: Tensor, table: Tensor, count: int, banned: Sequence[int]
    ) -> tuple[Tensor, Tensor]:
        """The log-probabilities and ids of the `count` likeliest words that are not `banned`.

        No word is likelier than its cluster, so most rows need not open the rare clusters.
        """
        query, (first, *tails), frequent = self.query(states), self.layers(table), self.sizes[0]
        ban = query.new_zeros(len(table), dtype=torch.float32)
        ban[list(banned)] = -torch.inf
        head_ban, *tail_bans = ban.split(self.sizes)
        head = F.linear(query, *first).float().log_softmax(-1)
        best, words = (head[:, :frequent] + head_ban).topk(count)
        for i, (tail, tail_ban) in enumerate(zip(tails, tail_bans, strict=True)):
            rows = (head[:, frequent + i] >= best[:, -1]).nonzero()[:, 0]
            within = F.linear(query[rows], *tail).float().log_softmax(-1) + tail_ban
            top, places = within.topk(min(count, len(tail_ban)))
            both = torch.cat([best[rows], top + head[rows, frequent + i, None]], 1)
            best[rows], chosen = both.topk(count)
            words[rows] = torch.cat([words[rows], places + self.edges[i + 1]], 1).gather(1, chosen)
        return best, words

    def nll(self, states: Tensor, table: Tensor, targets: Tensor) -> Tensor:
        """The negative log-likelihood of each target. A CPU scores only the target's cluster."""
        if not states.is_cpu:  # A GPU scores every word sooner than it reports which are rare.
            return F.nll_loss(self(states, table), targets, reduction="none")
        query, (head, *tails) = self.query(states), self.layers(table)
        cluster = torch.bucketize(targets, targets.new_tensor(self.edges[1:]), right=True)
        in_head = torch.where(cluster == 0, targets, self.sizes[0] + cluster - 1)
        nll = F.cross_entropy(F.linear(query, *head), in_head, reduction="none")
        for i, tail in enumerate(tails, 1):
            rows = (cluster == i).nonzero()[:, 0]
            logits = F.linear(query.index_select(0, rows), *tail)
            within = F.cross_entropy(logits, targets[rows] - self.edges[i], reduction="none")
            nll = nll.index_add(0, rows, within)
        return nll


SOFTMAXES: dict[str, type[ExactSoftmax | AdaptiveSoftmax]] = {
    "exact": ExactSoftmax,
    "adaptive": AdaptiveSoftmax,
}
