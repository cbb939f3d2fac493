"""IDEL (Cheng et al. 2020): L = L_VAE + β (Î(s; c) - E log q(x | c) - E log q(y | s))."""

from dataclasses import replace
from typing import Any

from torch import Tensor
from torch.optim import Optimizer

from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code
from disentext.lightning_modules.base import Method, Terms, report
from disentext.lightning_modules.base.bound import Bound, PartsBound
from disentext.lightning_modules.base.parts import JoinedLabels
from disentext.lightning_modules.options import IDELOptions
from disentext.objectives import kl_to_prior

PARTS_ESTIMATOR_DIM = 32


class IDEL(Method):
    """A VAE whose codes are kept apart by an upper bound on their mutual information (Eq. 7)."""

    options = IDELOptions
    protocol = "example"
    takes_attributes = takes_degrees = True
    without: tuple[str, ...] = ()  # The terms that an ablation removes.
    samples_pairs = True  # Or else the bound takes its closed form, over all pairs.
    loss_options: IDELOptions

    def build(self, model: ModelConfig) -> None:
        super().build(model)
        removed: dict[str, Any] = dict.fromkeys(self.without, 0)
        self.loss_options = loss = replace(self.loss_options, **removed)
        if self.styles.several and loss.joined_labels:
            self.parts = JoinedLabels(self.styles, self.parts.widths)
        if loss.classifier:
            self.classifier = self.parts.classifier()
        if loss.content_decoder:
            self.content_decoder = self.backbone.light_decoder(
                model.content_dim, loss.content_decoder_dim
            )
        self.bounding = Bound(model, loss, self.samples_pairs)
        self.estimator = self.bounding.estimator
        self.parts_bound: PartsBound | None = None
        if len(self.parts.slices) > 1 and loss.parts_bound:
            self.parts_bound = PartsBound(self.styles, self.parts.widths, PARTS_ESTIMATOR_DIM)

    def configure_optimizers(self) -> list[Optimizer]:
        return self.bounding.optimizers(self, self.parts_bound)

    def bound(self, style: Tensor, content: Tensor) -> Tensor:
        """The penalty on what a batch's normalised codes share. Override it to try another."""
        return self.bounding(style, content)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        weight = self.loss_options
        q_style, q_content, q_unswapped = self.read(batch)
        s, c = q_style.sample(), q_content.sample()

        # L_VAE (Section 3.4)
        nll = self.reconstruction(batch, self.from_same_style(s, batch.labels), c).mean()
        kl_s, kl_c = kl_to_prior(q_style), kl_to_prior(q_content)
        loss = nll + self.kl_weight * (weight.kl_style * kl_s + weight.kl_content * kl_c)
        terms = {"nll": nll, "kl_style": kl_s, "kl_content": kl_c}

        # L*_Dis (Eq. 7)
        if weight.classifier:
            terms["classifier"] = self.parts.cross_entropy(self.classifier(s), batch.labels)
            loss = loss + self.beta * weight.classifier * self.faintness * terms["classifier"]
        if weight.content_decoder:
            terms["content_decoder"] = self.content_decoder.nll(batch, c).mean()
            loss = loss + self.beta * weight.content_decoder * terms["content_decoder"]
        if weight.bound:
            if weight.bound_on_means:
                s, c = q_style.mean, q_unswapped.mean
                q_style, q_content = Code(s), Code(c)
            terms |= self.bounding.fit(self, q_style, q_content)
            terms["bound"] = self.bound(*self.bounding.normalise(s, c))
            # Mutual information is never negative: below zero, the encoder would only be
            # exploiting an estimator that lags behind it.
            loss = loss + self.beta * weight.bound * terms["bound"].clamp(min=0)

        # Ours: the same bound holds the parts of the style code apart.
        if self.parts_bound is not None:
            inputs = self.parts, s, batch.labels
            self.update(
                self.trainer.optimizers[2 if self.estimator else 1], self.parts_bound.nll(*inputs)
            )
            terms["parts_bound"] = self.parts_bound(*inputs)
            loss = loss + self.beta * weight.parts_bound * terms["parts_bound"]

        self.update(self.trainer.optimizers[0], loss)
        return report(loss, **terms)
