"""IDEL's bound on what the two codes share, with the estimator that it needs (Algorithm 1)."""

import pytorch_lightning as pl
import torch
from torch import Tensor
from torch.optim import Optimizer

from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.callbacks.annealing import BetaAnnealing, KLAnnealing
from disentext.lightning_modules.base import Terms, TransferModule
from disentext.objectives.club import Club, rescale, standardise
from disentext.objectives.hsic import hsic


class Bounded(TransferModule):
    """Its options need `IDELOptions`' fields for the bound, the estimator and the warm-ups."""

    def build_estimator(self, model: ModelConfig) -> None:
        loss = self.loss_options
        if self.has_estimator:
            sizes = model.content_dim, model.style_dim, loss.estimator_dim
            self.estimator = Club(*sizes, limit=0) if loss.fixed_variance else Club(*sizes)

    @property
    def has_estimator(self) -> bool:
        return bool(self.loss_options.bound) and self.loss_options.penalty != "hsic"

    def schedules(self) -> list[pl.Callback]:
        return [
            BetaAnnealing(self.loss_options.beta_warmup),
            KLAnnealing(self.loss_options.kl_warmup),
        ]

    def configure_optimizers(self) -> list[Optimizer]:
        if not self.has_estimator:
            return [self.adam()]
        sigma = torch.optim.Adam(
            self.estimator.parameters(), self.loss_options.estimator_rate, fused=True
        )
        return [self.adam(self.estimator), sigma]

    def bound_terms(self, q_style: Code, q_content: Code, s: Tensor, c: Tensor) -> Terms:
        """Fit the estimator to the codes, and then bound what their samples `s` and `c` share."""
        terms = (
            self.fit_estimator(q_style.detach(), q_content.detach()) if self.has_estimator else {}
        )
        return terms | {"bound": self.shared_by(s, c)}

    def shared_by(self, s: Tensor, c: Tensor) -> Tensor:
        s = s if self.loss_options.bound_moves_style else s.detach()
        return self.bound(*self.normalise(s, c))

    def fit_estimator(self, q_style: Code, q_content: Code) -> Terms:
        """The first half of Algorithm 1: maximise L(σ), on fresh samples each time."""
        for _ in range(max(self.loss_options.estimator_steps, 1)):
            s, c = self.normalise(q_style.sample(), q_content.sample())
            nll = self.estimator.nll(s, c)
            self.update(self.trainer.optimizers[1], nll)
        with torch.no_grad():
            return {"estimator": nll, "estimator_saturation": self.estimator.saturation(c)}

    def normalise(self, style: Tensor, content: Tensor) -> tuple[Tensor, Tensor]:
        """Otherwise the bound can be lowered by merely shrinking the codes."""
        scale = rescale if self.loss_options.fixed_variance else standardise
        return scale(style), standardise(content)

    def bound(self, style: Tensor, content: Tensor) -> Tensor:
        """The penalty on what a batch's normalised codes share. Override it to try another."""
        if self.loss_options.penalty == "hsic":
            return hsic(style, content)
        if self.loss_options.penalty == "l1out":
            return self.estimator.leave_one_out(style, content)
        return self.club(style, content)

    def club(self, style: Tensor, content: Tensor) -> Tensor:
        return self.estimator.sampled(style, content)
