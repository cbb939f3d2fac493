"""A style code with a part for each attribute. With one attribute, that part is the whole code."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.styles import OPEN, Styles

DEGREE_ERROR = 0.5  # Of a regression, as a share of the levels' own deviation.


class Parts(nn.Module):
    """Where each attribute lies in a style code. Logits are laid out alike, by their values."""

    values: Tensor  # For each style and attribute, the place of its value, or `OPEN`.
    complete: Tensor  # The styles that leave no attribute open.

    def __init__(self, styles: Styles, widths: Sequence[int]) -> None:
        super().__init__()
        self.styles, self.widths = styles, list(widths)
        self.register_buffer("values", torch.tensor(styles.values), persistent=False)
        complete = (self.values != OPEN).all(1).nonzero()[:, 0]
        self.register_buffer("complete", complete, persistent=False)

    @property
    def slices(self) -> dict[str, slice]:
        """Each attribute's place in the style code, by its name."""
        ends = pairwise(accumulate(self.widths, initial=0))
        return {name: slice(*span) for name, span in zip(self.styles.attributes, ends, strict=True)}

    def split(self, code: Tensor) -> tuple[Tensor, ...]:
        """The parts of some style codes."""
        return code.split(self.widths, -1)

    def split_logits(self, logits: Tensor) -> tuple[Tensor, ...]:
        """Each attribute's logits."""
        return logits.split(self.styles.sizes, -1)

    # Training

    def classifier(self, head: Callable[[int, int], nn.Module] = nn.Linear) -> nn.Module:
        """q(y | s), in which each attribute is read from its own part alone."""
        heads = list(map(head, self.widths, self.styles.sizes))
        for place in self.styles.graded:
            heads[place] = _Regression(self.widths[place], self.styles.levels(place))
        return _SideBySide(heads, self.widths) if self.styles.several else heads[0]

    def cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        """A style classifier's mean loss, summed over attributes. A missing label costs nothing."""
        attributes = zip(self.split_logits(logits), self.values[labels].T, strict=True)
        losses = [
            F.cross_entropy(*attribute, ignore_index=OPEN, reduction="none")
            for attribute in attributes
        ]
        return torch.stack(losses).sum(0).mean()

    def probabilities(self, logits: Tensor) -> Tensor:
        """The softmax of each attribute's logits, in their layout."""
        return torch.cat([part.softmax(-1) for part in self.split_logits(logits)], -1)

    def one_hot(self, labels: Tensor) -> Tensor:
        """Labels in the layout of logits. An attribute without a label has only zeros."""
        attributes = zip(self.values[labels].T, self.styles.sizes, strict=True)
        ones = [
            values[:, None] == torch.arange(size, device=values.device)
            for values, size in attributes
        ]
        return torch.cat(ones, -1).float()

    # Rewriting

    def style_vectors(self, totals: Tensor) -> Tensor:
        """Each style's code, from the sum of its sentences' codes with their count at the end.

        A part is the mean of all sentences with that value, so a combination needs none of its
        own. An open part is the mean of all sentences.
        """
        parts = (self.split(means)[place] for place, means in enumerate(self._means(totals)))
        return torch.cat(list(parts), -1)

    def at_degree(self, goal: Tensor, vectors: Tensor, attribute: int, degree: float) -> None:
        """Put a degree in its part of `goal`, on the line through the nearest levels' codes."""
        levels = self.styles.levels(attribute)
        means = self.split(vectors)[attribute][self.styles.alone(attribute)]
        low = int(levels[1:-1].searchsorted(degree))
        share = (degree - levels[low]) / (levels[low + 1] - levels[low])
        self.split(goal)[attribute].copy_(means[low].lerp(means[low + 1], share))

    def moved(self, style: Tensor, goal: Tensor, strengths: Tensor, vectors: Tensor) -> Tensor:
        """Each part of `style`, moved toward that of `goal` by its column of `strengths`."""
        attributes = zip(*map(self.split, (style, goal, vectors)), strengths.T, strict=True)
        parts = [
            _moved(start, end, strength, means[self.styles.alone(place)])
            for place, (start, end, means, strength) in enumerate(attributes)
        ]
        return torch.cat(parts, -1)

    def _means(self, totals: Tensor) -> Iterator[Tensor]:
        """For each attribute and style, the mean code of the sentences that share their value."""
        for values, size in zip(self.values.to(totals.device).T, self.styles.sizes, strict=True):
            sums = totals.new_zeros(size + 1, totals.shape[1])
            sums.index_add_(0, values % (size + 1), totals)
            sums[OPEN] = totals.sum(0)
            yield _mean(sums)[values]


class JoinedLabels(Parts):
    """The baseline: one undivided code, and a class for each combination of the labels.

    To change one attribute, it must guess the others.
    """

    @property
    def slices(self) -> dict[str, slice]:
        return {"style": slice(0, sum(self.widths))}

    def classifier(self, head: Callable[[int, int], nn.Module] = nn.Linear) -> nn.Module:
        return head(sum(self.widths), len(self.styles))

    def cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(logits, labels)

    def style_vectors(self, totals: Tensor) -> Tensor:
        """A combination without sentences gets the average of its values' means."""
        between = torch.stack(list(self._means(totals))).mean(0)
        return _mean(totals).where(totals[:, -1:] > 0, between)

    def moved(self, style: Tensor, goal: Tensor, strengths: Tensor, vectors: Tensor) -> Tensor:
        means, values = vectors[self.complete], self.values[self.complete]
        wanted = self.values[torch.cdist(goal, vectors).argmin(1)]
        guessed = values[torch.cdist(style, means).argmin(1)]
        wanted = wanted.where((strengths != 0) & (wanted != OPEN), guessed)
        joined = vectors[self.styles.label(wanted.cpu().numpy())]
        return _moved(style, joined, strengths.amax(1), means)


class _Regression(nn.Linear):
    """Predicts a degree with a Gaussian error, and gives that as the logits of a scale's levels."""

    levels: Tensor

    def __init__(self, inputs: int, levels: np.ndarray) -> None:
        super().__init__(inputs, 1)
        standard = torch.tensor((levels - levels.mean()) / levels.std()).float()
        self.register_buffer("levels", standard, persistent=False)

    def forward(self, code: Tensor) -> Tensor:
        return -0.5 * ((super().forward(code) - self.levels) / DEGREE_ERROR).square()


class _SideBySide(nn.ModuleList):
    """A head for each part of a code, with their outputs joined."""

    def __init__(self, heads: Sequence[nn.Module], widths: list[int]) -> None:
        super().__init__(heads)
        self.widths = widths

    def forward(self, code: Tensor) -> Tensor:
        pairs = zip(self, code.split(self.widths, -1), strict=True)
        return torch.cat([head(part) for head, part in pairs], -1)


def _mean(totals: Tensor) -> Tensor:
    return totals[:, :-1] / totals[:, -1:].clamp(min=1)


def _moved(style: Tensor, goal: Tensor, strength: Tensor, means: Tensor) -> Tensor:
    # A code that already has the goal's style stops there: past it lies another style.
    there = torch.cdist(style, means).argmin(1) == torch.cdist(goal, means).argmin(1)
    return style.lerp(goal, strength.clamp(max=1).where(there, strength)[:, None])
