"""What every backbone's encoders offer, and the codes that they give."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from disentext.backbone.config import ModelConfig


class Code(NamedTuple):
    """A batch of style or content codes: diagonal Gaussians, or points if there is no variance."""

    mean: Tensor
    log_var: Tensor | None = None

    def sample(self) -> Tensor:
        """Draw one code a sentence, in such a way that gradients pass."""
        if self.log_var is None:
            return self.mean
        return self.mean + torch.randn_like(self.mean) * (0.5 * self.log_var).exp()

    def at(self, rows: slice) -> "Code":
        """The codes of some of the sentences."""
        return Code(self.mean[rows], None if self.log_var is None else self.log_var[rows])

    def detach(self) -> "Code":
        """The same codes, through which no gradient passes."""
        return Code(self.mean.detach(), None if self.log_var is None else self.log_var.detach())


class CodeHead(nn.Module):
    """The linear layers from a sentence's summary to its code."""

    def __init__(self, inputs: int, dim: int, variational: bool) -> None:
        super().__init__()
        self.mean = nn.Linear(inputs, dim)
        self.log_var = nn.Linear(inputs, dim) if variational else None
        if self.log_var is not None:
            # Codes that start as noise teach the decoder to ignore them.
            nn.init.constant_(self.log_var.bias, -4.0)

    def forward(self, summary: Tensor) -> Code:
        log_var = None if self.log_var is None else self.log_var(summary).float()
        return Code(self.mean(summary).float(), log_var)


class Encoder(nn.Module, ABC):
    """q(s, c | x). It reads token vectors, not ids, so that it can read soft text too."""

    def add_heads(self, config: ModelConfig, summary_dim: int, style: bool) -> None:
        """Add the layers that make the codes. A subclass calls this once its own are built."""
        if style:
            self.style = CodeHead(summary_dim, config.style_dim, config.variational)
        self.content = CodeHead(summary_dim, config.content_dim, config.variational)

    @abstractmethod
    def summarise(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """One vector a sentence, which the padding does not change."""

    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Code, Code]:
        summary = self.summarise(vectors, lengths)
        return self.style(summary), self.content(summary)


class SequenceEncoder(nn.Module, ABC):
    """An encoder that gives a vector of size `dim` for each token, and makes no codes."""

    dim: int

    @abstractmethod
    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """A vector of size `dim` for each token, and one for each sentence."""


class FittedPrior(NamedTuple):
    """A Gaussian, by its first two moments. It stays on the CPU."""

    mean: Tensor
    second: Tensor

    @classmethod
    def of(cls, codes: Tensor) -> "FittedPrior":
        """The Gaussian that fits some codes, one a row."""
        return cls(codes.mean(0), codes.T @ codes / len(codes))

    def sample(self, count: int) -> Tensor:
        """Draw `count` codes."""
        variances, axes = torch.linalg.eigh(self.second - self.mean.outer(self.mean))
        noise = torch.randn(count, len(self.mean))
        return self.mean + (noise * variances.clamp(min=0).sqrt()) @ axes.T
