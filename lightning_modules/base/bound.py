"""IDEL's bound on what the two codes share, with the estimator that it needs (Algorithm 1)."""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.lightning_modules.base.trainable import Terms, Trainable
from disentext.lightning_modules.options import BoundOptions
from disentext.objectives.club import Club, rescale, standardise
from disentext.objectives.hsic import hsic


class Bound:
    """A part of a method. The method keeps `estimator` among its layers, where there is one."""

    def __init__(self, model: ModelConfig, options: BoundOptions, sampled: bool = True) -> None:
        self.options, self.sampled = options, sampled
        self.estimator: Club | None = None
        if options.bound and options.penalty != "hsic":
            sizes = model.content_dim, model.style_dim, options.estimator_dim
            self.estimator = Club(*sizes, limit=0) if options.fixed_variance else Club(*sizes)

    def optimizers(self, method: Trainable, other: nn.Module | None = None) -> list[Optimizer]:
        """The method's own, this estimator's, and then that of an `other` estimator."""
        estimators = [own for own in (self.estimator, other) if own is not None]
        rate = self.options.estimator_rate
        sigmas = (torch.optim.Adam(own.parameters(), rate, fused=True) for own in estimators)
        return [method.adam(*estimators), *sigmas]

    def fit(self, method: Trainable, q_style: Code, q_content: Code) -> Terms:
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
        """Otherwise the bound can be lowered by merely shrinking the codes."""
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
