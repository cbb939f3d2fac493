"""What every backbone's encoders offer, and the codes that they give."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.batch import padding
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

    style: CodeHead
    content: CodeHead

    @abstractmethod
    def summarise(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """What the two heads read of each sentence. The padding does not change it."""

    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Code, Code]:
        summary = self.summarise(vectors, lengths)
        return self.style(summary), self.content(summary)


class SequenceEncoder(nn.Module, ABC):
    """An encoder that gives a vector of size `dim` for each token, and makes no codes."""

    dim: int

    @abstractmethod
    def forward(self, vectors: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """A vector of size `dim` for each token, and one for each sentence."""


def mean_over_tokens(states: Tensor, lengths: Tensor) -> Tensor:
    """Each sentence's mean state, without its padding."""
    real = ~padding(lengths, states.shape[1])[..., None]
    return (states * real).sum(1) / real.sum(1)


class VectorsHead(CodeHead):
    """Reads some of a summary's vectors, each with the same layers, and joins their codes."""

    def __init__(self, inputs: int, dim: int, variational: bool, vectors: slice) -> None:
        super().__init__(inputs, dim, variational)
        self.vectors = vectors

    def forward(self, summary: Tensor) -> Code:
        mean, log_var = super().forward(summary[:, self.vectors])
        return Code(mean.flatten(1), None if log_var is None else log_var.flatten(1))


class PooledEncoder(Encoder):
    """Makes the codes from a sequence encoder's vector for the sentence.

    A content code of several vectors has one for each place instead, from the token there. A
    longer sentence starts again at the first, and adds to it.
    """

    def __init__(self, states: SequenceEncoder, config: ModelConfig, style: bool) -> None:
        super().__init__()
        self.states, self.count = states, config.content_vectors
        if style:
            self.style = VectorsHead(states.dim, config.style_dim, config.variational, slice(1))
        sizes = states.dim, config.content_dim // self.count
        self.content = VectorsHead(*sizes, config.variational, slice(-self.count, None))

    def summarise(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        states, sentence = self.states(vectors, lengths)
        if self.count == 1:
            return sentence[:, None]
        states = states.masked_fill(padding(lengths, states.shape[1])[..., None], 0)
        rounds = F.pad(states, (0, 0, 0, -states.shape[1] % self.count))
        return torch.cat([sentence[:, None], rounds.unflatten(1, (-1, self.count)).sum(1)], 1)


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
