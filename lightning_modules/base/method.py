"""The usual kind of method: an autoencoder with a style code and a content code."""

from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from disentext.backbone.batch import Batch
from disentext.backbone.config import Decoding, ModelConfig
from disentext.backbone.decoding import Bounds
from disentext.backbone.encoder import Code
from disentext.callbacks.finishing import averaged_weights
from disentext.inference.autoencoding import CodeRewriter, SubwordRewriter
from disentext.inference.rewriter import Rewriter, evaluating
from disentext.lightning_modules.base.aids import ContentNoise, faintness
from disentext.lightning_modules.base.module import BaseModule

SLACK = 6  # A rewrite may be this many tokens longer than its source.


class Reading(NamedTuple):
    """The codes of a batch. Outside training, no word is swapped and the last two are one."""

    style: Code
    content: Code
    unswapped_content: Code


class Method(BaseModule):
    """An encoder that reads a sentence into two codes, and a decoder that writes it from them.

    A subclass adds its heads in `build`, and writes `training_step` as calls to `update`.
    """

    decodes = True
    faintness = 1.0  # With `loss.weigh_faint_style`, the factor on the style classifier's weight.
    _style_vectors_lag = True  # Whether the weights have changed since `style_vectors` were found.

    def build_networks(self) -> None:
        super().build_networks()
        self.content_noise = ContentNoise(
            self.blueprint.model, self.tokens, len(self.backbone.words)
        )
        self.register_load_state_dict_post_hook(_after_loading)

    def build(self, model: ModelConfig) -> None:
        self.encoder = self.backbone.encoder()
        self.decoder = self.backbone.decoder(model.style_dim + model.content_dim)

    # Encoding and decoding

    def encode_batch(self, batch: Batch) -> tuple[Code, Code]:
        return self.read(batch)[:2]

    def read(self, batch: Batch) -> Reading:
        """In training, the style is read from the sentence and the content from a noisy copy."""
        swapped, encoder = self.content_noise(batch.words), self.encoder
        if swapped is batch.words:
            style, content = encoder(self.embedding(batch.words), batch.lengths)
            return Reading(style, content, content)
        both = self.embedding(torch.cat([batch.words, swapped]))
        clean, noisy = encoder.summarise(both, batch.lengths.repeat(2)).chunk(2)
        return Reading(encoder.style(clean), encoder.content(noisy), encoder.content(clean))

    def from_same_style(self, style: Tensor, labels: Tensor) -> Tensor:
        """The style codes to rebuild a batch from.

        A wide one would take up content, so with many styles each sentence gets that of another
        in its style. One that is alone in its batch keeps its own, which then learns nothing here.
        """
        if not self.has_many_styles:
            return style
        alike = (labels[:, None] == labels) & ~torch.eye(len(labels), device=self.device).bool()
        others = (torch.rand(alike.shape, device=self.device) + alike).argmax(1)
        return style.index_select(0, others).where(alike.any(1, keepdim=True), style.detach())

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        """-log p(x | s, c), one value a sentence."""
        return self.decoder.nll(batch, torch.cat([style, content], -1))

    def write(
        self, style: Tensor, content: Tensor, decoding: Decoding, source: Batch | None = None
    ) -> list[list[int]]:
        """Decode p(x | s, c), within the bounds that a `source` sets."""
        code = torch.cat([style, content], -1)
        return self.decoder.write(code, self.bounds(len(style), source), decoding)

    def bounds(self, count: int, source: Batch | None) -> Bounds:
        """What `count` new sentences must keep to. A `source` lets its unknown words through."""
        if source is not None:
            return Bounds(source.lengths + SLACK, (source.words == source.tokens.unk).any(1))
        limits = torch.full((count,), self.max_length + SLACK, device=self.device)
        return Bounds(limits, torch.zeros_like(limits, dtype=torch.bool))

    # What its rewriter calls

    @cached_property
    def rewriter(self) -> Rewriter:
        return (SubwordRewriter if self.backbone.subwords else CodeRewriter)(self)

    def restyle(
        self, batch: Batch, goals: Tensor, strengths: Tensor, decoding: Decoding
    ) -> list[list[int]]:
        """Rewrite with each part of a style code moved toward its goal, by its strength."""
        if self.styles.several or (strengths != 1).any():
            style = self.encode(batch)[0].mean
            goals = self.parts.moved(style, goals, strengths, self.style_vectors)
        return self.rewrite(batch, goals, decoding)

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """The batch's content, written with these style codes."""
        return self.write(style, self.encode(batch)[1].mean, decoding, batch)

    def invent(self, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """New sentences with these style codes."""
        return self.write(style, self.draw_content(len(style)), decoding)

    def draw_content(self, count: int) -> Tensor:
        """Content codes from the prior: the one that was fitted to its codes, or else N(0, I)."""
        if self.fitted_prior is not None:
            return self.fitted_prior.sample(count).to(self.device)
        return torch.randn(count, self.blueprint.model.content_dim, device=self.device)

    # Lightning's hooks

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if stage == "fit":
            corpus, device = self.data.corpus, self.trainer.strategy.root_device
            self.content_noise.prepare(self.spelt(corpus, corpus.train), device)
            if getattr(self.loss_options, "weigh_faint_style", False):
                self.faintness = faintness(corpus, self.blueprint.train.dev_size)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        return batch._replace(weights=self.content_noise.weights)

    def validation_step(self, batch: Batch, batch_idx: int) -> Any:
        outputs = super().validation_step(batch, batch_idx)
        return outputs._replace(nll=self.reconstruction(batch, outputs.style, outputs.content))

    # The style vectors follow the weights wherever they are used or saved.

    def find_style_vectors(self) -> Tensor:
        """The mean code of each style's training sentences (DRLST's Eq. 14), over all ranks."""
        styles, dim = self.style_vectors.shape
        totals = torch.zeros(styles, dim + 1, dtype=torch.float64)  # Apple's GPUs have no float64.
        with evaluating(self):
            for batch in self.data.training_sample(self.blueprint.train.style_sample):
                codes = self.encode(batch.to(self.device))[0].mean.cpu().double()
                totals.index_add_(0, batch.labels, F.pad(codes, (0, 1), value=1))
        if self.trainer.world_size > 1:
            totals = self.trainer.strategy.reduce(totals.to(self.device), reduce_op="sum")
        return self.parts.style_vectors(totals).float().to(self.device)

    def weights_changed(self) -> None:
        """Forget whatever was worked out from the weights before a step, or before loading."""
        vars(self).pop("rewriter", None)

    def catch_up(self) -> None:
        if self._style_vectors_lag:
            self.style_vectors.copy_(self.find_style_vectors())
            self._style_vectors_lag = False

    # By a validation's first hook, averaged weights have not yet taken the place of the others.
    on_validation_epoch_start = on_test_start = on_predict_start = on_train_end = catch_up

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        self.weights_changed()
        self._style_vectors_lag = True

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if self._style_vectors_lag:  # Only in the file: saving must not change the run.
            with averaged_weights(self):
                checkpoint["state_dict"]["style_vectors"] = self.find_style_vectors()


def _after_loading(module: Method, incompatible_keys: Any) -> None:
    module.weights_changed()
    module._style_vectors_lag = False
