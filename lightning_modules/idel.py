"""IDEL (Cheng et al. 2020): L = L_VAE + β (Î(s; c) - E log q(x | c) - E log q(y | s))."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch.nn.functional as F
from torch import nn

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.lightning_modules.base import Method, Options, Terms, report
from disentext.lightning_modules.bounded import Bounded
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


class IDEL(Bounded, Method):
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
        self.build_estimator(model)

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
            terms |= self.bound_terms(q_style, q_content, s, c)
            # Mutual information is never negative: below zero, the encoder would only be
            # exploiting an estimator that lags behind it.
            loss = loss + self.beta * weight.bound * terms["bound"].clamp(min=0)

        self.update(self.trainer.optimizers[0], loss)
        return report(loss, **terms)
