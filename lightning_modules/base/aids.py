"""Our two aids to the papers' methods: word swaps, and more weight for a faint style."""

import logging
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.batch import Tokens
from disentext.backbone.config import ModelConfig
from disentext.backbone.noise import MarkerSwaps, attribute_saliences, fitting_threshold, swap_words
from disentext.datamodules.corpus import Corpus, Split

log = logging.getLogger(__name__)

CLEAR = 0.5  # Nats. The presets' weights suit text that says this much about its style, or more.
MOST_WEIGHT = 3.0


class ContentNoise(nn.Module):
    """Swaps attribute markers, and then any words, as far as the settings ask for either.

    With several attributes, a sentence loses the markers of only one, drawn at random. That
    is the task of changing one and keeping the others.
    """

    loss_weights: Tensor | None

    def __init__(self, model: ModelConfig, tokens: Tokens, size: int) -> None:
        super().__init__()
        self.model, self.tokens, self.size = model, tokens, size
        self.swaps = nn.ModuleList()  # The swaps of each attribute.
        self.register_buffer("loss_weights", None, persistent=False)

    def prepare(self, train: Split, device: torch.device | str = "cpu") -> None:
        """Work out from the training split which words to swap. The tables are never stored."""
        if not (asked := self.model.swap_salience):
            return
        self.swaps, weights = nn.ModuleList(), []
        attributes = zip(
            attribute_saliences(train, train.styles, self.size), train.styles.values.T, strict=True
        )
        for salience, values in attributes:
            threshold = asked
            if threshold == "auto":
                threshold = fitting_threshold(train, self.tokens, salience, len(train.styles.sizes))
                log.info("Swapping the words that are %g times as frequent in one style", threshold)
            swaps = MarkerSwaps(train, self.tokens, salience, threshold, self.model.stray_discount)
            self.swaps.append(swaps)
            weights.append(F.pad(swaps.weights, (0, 0, 0, 1), value=1)[values])  # 1 if unlabelled.
        self.loss_weights = torch.stack(weights).prod(0)
        if torch.device(device).type == "mps":  # Apple's GPUs have no float64.
            self.float()

    @property
    def weights(self) -> Tensor | None:
        """How much each word's loss counts in each style, in training, if not all count fully."""
        return self.loss_weights if self.training else None

    def forward(self, words: Tensor) -> Tensor:
        if not self.training:
            return words
        copies = [swaps(words) for swaps in self.swaps] or [words]
        if len(copies) > 1:
            drawn = torch.randint_like(words[:, :1], len(copies))
            copies = [torch.stack(copies).gather(0, drawn.expand_as(words)[None])[0]]
        share = self.model.word_swap
        return swap_words(copies[0], share, self.tokens) if share else copies[0]


def nats_shown(accuracy: float, styles: float) -> float:
    """What a sentence says about its style at least, given a classifier's accuracy (Fano)."""
    errors = min(max(1 - accuracy, 1e-9), 1 - 1 / styles)
    doubt = -errors * math.log(errors / (styles - 1)) - (1 - errors) * math.log(1 - errors)
    return math.log(styles) - doubt


def faintness(corpus: Corpus, dev_size: int) -> float:
    """How many times as much the style classifier must weigh, given what the text shows of it.

    A style code lasts only while the classifier gains more from it than the KL term costs. That
    gain is in proportion to what the text shows, so the weight makes up for what is missing.
    """
    sizes, accuracy = (
        corpus.styles.sizes,
        corpus.baselines(corpus.dev_rows(dev_size)).real_acc / 100,
    )
    factor = round(
        CLEAR / max(nats_shown(accuracy, sum(sizes) / len(sizes)), CLEAR / MOST_WEIGHT), 1
    )
    if factor > 1:
        log.info("The style is faint in this text, so its classifier weighs %g×", factor)
    return max(factor, 1.0)
