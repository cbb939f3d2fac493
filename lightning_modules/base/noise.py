"""The noise through which a content code is read in training."""

import logging

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.config import ModelConfig
from disentext.backbone.noise import swap_words
from disentext.backbone.swaps import MarkedSwaps, fitting_threshold, marking
from disentext.backbone.tokens import Tokens
from disentext.datamodules.corpus import Split

log = logging.getLogger(__name__)


class ContentNoise(nn.Module):
    """Swaps marked words, and then any words, as far as the settings ask for either.

    With several attributes, a sentence loses the marked words of only one, drawn at random. That
    is the task of changing one and keeping the others.
    """

    waivers: Tensor | None

    def __init__(self, model: ModelConfig, tokens: Tokens, size: int) -> None:
        super().__init__()
        self.model, self.tokens, self.size = model, tokens, size
        self.marked = nn.ModuleList()  # The swaps of each attribute.
        self.register_buffer("waivers", None, persistent=False)

    def prepare(self, train: Split) -> None:
        """The tables serve training alone, so they are counted anew and never stored."""
        if not (asked := self.model.swap_salience):
            return
        self.marked, weights = nn.ModuleList(), []
        each = zip(marking(train, train.styles, self.size), train.styles.values.T, strict=True)
        for marked, values in each:
            threshold = asked
            if threshold == "auto":
                threshold = fitting_threshold(train, self.tokens, marked, len(train.styles.sizes))
                log.info("Swapping the words that are %g times as frequent in one style", threshold)
            swaps = MarkedSwaps(train, self.tokens, marked, threshold, self.model.stray_discount)
            self.marked.append(swaps)
            weights.append(F.pad(swaps.weights, (0, 0, 0, 1), value=1)[values])  # 1 where open.
        self.waivers = torch.stack(weights).prod(0)

    @property
    def weights(self) -> Tensor | None:
        """Of each word's loss in each style, if any is waived."""
        return self.waivers if self.training else None

    def forward(self, words: Tensor) -> Tensor:
        if not self.training:
            return words
        copies = [swaps(words) for swaps in self.marked] or [words]
        if len(copies) > 1:
            drawn = torch.randint_like(words[:, :1], len(copies))
            copies = [torch.stack(copies).gather(0, drawn.expand_as(words)[None])[0]]
        share = self.model.word_swap
        return swap_words(copies[0], share, self.tokens) if share else copies[0]
