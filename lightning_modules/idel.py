"""IDEL (Cheng et al. 2020): L = L_VAE + β (Î(s; c) - E log q(x | c) - E log q(y | s))."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import pytorch_lightning as pl
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.callbacks.annealing import BetaAnnealing, KLAnnealing
from disentext.lightning_modules.base import Method, Options, Terms, report
from disentext.objectives.club import Club, rescale, standardise
from disentext.objectives.hsic import hsic
from disentext.objectives.kl import kl_to_prior


@dataclass
class IDELOptions(Options):
    """The paper weighs every term by 1."""

    kl_style: float = 1.0
    kl_content: float = 1.0
    classifier: float = 1.0
    content_decoder: float = 1.0
    bound: float = 1.0
    beta_warmup: float = 0.25  # The share of training over which β rises to 1.
    kl_warmup: float = 0.25
    content_decoder_dim: int = 128
    estimator_dim: int = 256
    estimator_steps: int = 5
    estimator_rate: float = 1e-3
    bound_moves_style: bool = True  # Otherwise only the content code gives way to the bound.
    fixed_variance: bool = False  # Whether p_σ(s | c) learns only its mean.
    bound_on_means: bool = False  # Bound the codes that transfer uses, not training's noisy ones.
    penalty: Literal["club", "l1out", "hsic"] = "club"  # What `bound` weighs. The paper's is CLUB.


class IDEL(Method):
    options = IDELOptions
    protocol = "example"
    without: tuple[str, ...] = ()  # The terms that an ablation removes.
    loss_options: IDELOptions

    def build(self, model: ModelConfig) -> None:
        super().build(model)
        removed: dict[str, Any] = dict.fromkeys(self.without, 0)
        self.loss_options = loss = replace(self.loss_options, **removed)
        if loss.classifier:
            self.classifier = nn.Linear(model.style_dim, len(self.styles))
        if loss.content_decoder:
            self.content_decoder = self.backbone.decoder(
                model.content_dim, loss.content_decoder_dim
            )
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

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight = self.loss_options
        q_style, q_content, q_unswapped = self.read(batch)
        s, c = q_style.sample(), q_content.sample()

        # L_VAE (Section 3.4)
        nll = self.reconstruction(batch, s, c).mean()
        kl_s, kl_c = kl_to_prior(q_style), kl_to_prior(q_content)
        loss = nll + self.kl_weight * (weight.kl_style * kl_s + weight.kl_content * kl_c)
        terms = {"nll": nll, "kl_style": kl_s, "kl_content": kl_c}

        # L*_Dis (Eq. 7)
        if weight.classifier:
            terms["classifier"] = F.cross_entropy(self.classifier(s), batch.labels)
            loss = loss + self.beta * weight.classifier * terms["classifier"]
        if weight.content_decoder:
            terms["content_decoder"] = self.content_decoder.nll(batch, c).mean()
            loss = loss + self.beta * weight.content_decoder * terms["content_decoder"]
        if weight.bound:
            if weight.bound_on_means:
                s, c = q_style.mean, q_unswapped.mean
                q_style, q_content = Code(s), Code(c)
            if self.has_estimator:
                terms |= self.fit_estimator(q_style.detach(), q_content.detach())
            s = s if weight.bound_moves_style else s.detach()
            terms["bound"] = self.bound(*self.normalise(s, c))
            # Mutual information is never negative: below zero, the encoder would only be
            # exploiting an estimator that lags behind it.
            loss = loss + self.beta * weight.bound * terms["bound"].clamp(min=0)

        self.update(self.trainer.optimizers[0], loss)
        return report(loss, **terms)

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
        return (rescale if self.loss_options.fixed_variance else standardise)(style), standardise(
            content
        )

    def bound(self, style: Tensor, content: Tensor) -> Tensor:
        """The penalty on what a batch's normalised codes share. Override it to try another."""
        if self.loss_options.penalty == "hsic":
            return hsic(style, content)
        if self.loss_options.penalty == "l1out":
            return self.estimator.leave_one_out(style, content)
        return self.club(style, content)

    def club(self, style: Tensor, content: Tensor) -> Tensor:
        return self.estimator.sampled(style, content)
