"""IDEL's bound on what two codes share (Algorithm 1), and ours between a style code's parts."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.lightning_modules.base import BaseModule, Terms
from disentext.lightning_modules.base.parts import Parts
from disentext.lightning_modules.options import BoundOptions
from disentext.objectives import Club, hsic, rescale, standardise
from disentext.styles import Styles


class Bound:
    """The penalty on what two codes share. A method keeps its `estimator` among its layers."""

    def __init__(self, model: ModelConfig, options: BoundOptions, sampled: bool = True) -> None:
        self.options, self.sampled = options, sampled
        self.estimator: Club | None = None
        if options.bound and options.penalty != "hsic":
            sizes = model.content_dim, model.style_dim, options.estimator_dim
            self.estimator = Club(*sizes, limit=0) if options.fixed_variance else Club(*sizes)

    def optimizers(self, method: BaseModule, other: nn.Module | None = None) -> list[Optimizer]:
        """Adam for the method's other weights, for this estimator, and for an `other` one."""
        estimators = filter(None, (self.estimator, other))
        return method.adams(*estimators, rate=self.options.estimator_rate)

    def fit(self, method: BaseModule, q_style: Code, q_content: Code) -> Terms:
        """The first half of Algorithm 1: maximise L(σ), on fresh samples each time."""
        if not self.estimator:
            return {}
        for _ in range(max(self.options.estimator_steps, 1)):
            s, c = self.normalise(q_style.detach().sample(), q_content.detach().sample())
            nll = self.estimator.nll(s, c)
            method.update(method.trainer.optimizers[1], nll)
        with torch.no_grad():
            return {"estimator": nll, "estimator_saturation": self.estimator.saturation(c)}

    def normalise(self, style: Tensor, content: Tensor) -> tuple[Tensor, Tensor]:
        """Both codes at a fixed scale, or the bound could be lowered by shrinking them."""
        style = style if self.options.bound_moves_style else style.detach()
        scale = rescale if self.options.fixed_variance else standardise
        return scale(style), standardise(content)

    def __call__(self, style: Tensor, content: Tensor) -> Tensor:
        """The penalty on normalised codes."""
        if not self.estimator:
            return hsic(style, content)
        if self.options.penalty == "l1out":
            return self.estimator.leave_one_out(style, content)
        return (self.estimator.sampled if self.sampled else self.estimator.full)(style, content)


class PartsBound(nn.ModuleList):
    """Σ_a Î(s_a; s_others | y_a), with an estimator for each attribute a.

    Attributes may go together, and then parts that only hold their labels share information too.
    So each part is bounded in what it holds beyond its own label.
    """

    def __init__(self, styles: Styles, widths: list[int], hidden: int) -> None:
        sizes = zip(widths, styles.sizes, strict=True)
        super().__init__(Club(sum(widths) - d + values, d, hidden, limit=0) for d, values in sizes)

    def nll(self, parts: Parts, style: Tensor, labels: Tensor) -> Tensor:
        """What the estimators minimise."""
        tasks: Any = zip(self, _tasks(parts, style.detach(), labels), strict=True)
        return torch.stack([club.nll(*task) for club, task in tasks]).sum()

    def forward(self, parts: Parts, style: Tensor, labels: Tensor) -> Tensor:
        tasks: Any = zip(self, _tasks(parts, style, labels), strict=True)
        return torch.stack([club.full(*task).clamp(min=0) for club, task in tasks]).sum()


def _tasks(parts: Parts, style: Tensor, labels: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Each part less the mean of its label's sentences, and what that is predicted from."""
    codes = parts.split(style)
    for place, label in enumerate(parts.split_logits(parts.one_hot(labels))):
        part, labelled = rescale(codes[place]), label.sum(1, keepdim=True)
        means = label.T @ part / label.sum(0).clamp(min=1)[:, None]
        others = standardise(torch.cat([*codes[:place], *codes[place + 1 :]], -1).detach())
        yield (part - label @ means) * labelled, torch.cat([others, label], -1)
