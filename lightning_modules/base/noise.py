"""The noise through which a content code is read in training."""

import logging

from torch import Tensor, nn

from disentext.backbone.batch import PackedSentences
from disentext.backbone.config import ModelConfig
from disentext.backbone.noise import swap_words
from disentext.backbone.swaps import MarkedSwaps, fitting_threshold
from disentext.backbone.tokens import Tokens

log = logging.getLogger(__name__)


class ContentNoise(nn.Module):
    """Swaps marked words, and then any words, as far as the settings ask for either."""

    def __init__(self, model: ModelConfig, tokens: Tokens, size: int) -> None:
        super().__init__()
        self.model, self.tokens, self.size = model, tokens, size
        self.marked: MarkedSwaps | None = None

    def prepare(self, train: PackedSentences) -> None:
        """The tables serve training alone, so they are counted anew and never stored."""
        threshold = self.model.swap_salience
        if threshold == "auto":
            threshold = fitting_threshold(train, self.tokens, self.size)
            log.info("Swapping the words that are %g times as frequent in one style", threshold)
        if threshold:
            settings = threshold, self.model.stray_discount
            self.marked = MarkedSwaps(train, self.tokens, self.size, *settings)

    @property
    def weights(self) -> Tensor | None:
        """Of each word's loss in each style, if any is waived."""
        return self.marked.weights if self.training and self.marked else None

    def forward(self, words: Tensor) -> Tensor:
        if not self.training:
            return words
        words, share = self.marked(words) if self.marked else words, self.model.word_swap
        return swap_words(words, share, self.tokens) if share else words
