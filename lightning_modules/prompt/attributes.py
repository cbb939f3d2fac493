"""What `prompt` needs to change one attribute of several."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from disentext.backbone.style_reader import StyleReader
from disentext.lightning_modules.labelled import READER_DIM
from disentext.lightning_modules.reranking import style_fit


class Mentions(nn.Module):
    """Whether a sentence shows each attribute, learnt from which rows have its label.

    A review's sentence about the service must stay as it is when the food is to change. Where
    labels are missing only by chance, every sentence is found to show every attribute.
    """

    usual: Tensor  # The share of training rows that have each label.

    def __init__(self, inputs: int, attributes: int) -> None:
        super().__init__()
        self.reader = StyleReader(inputs, READER_DIM, attributes)
        self.register_buffer("usual", torch.ones(attributes))

    def loss(self, vectors: Tensor, lengths: Tensor, labelled: Tensor) -> Tensor:
        logits = self.reader(vectors, lengths)
        return F.binary_cross_entropy_with_logits(logits, labelled.float()) * labelled.shape[1]

    def forward(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        """From 0 to 1, where 1 is as likely to be labelled as a usual row, or more."""
        return (self.reader(vectors, lengths).sigmoid() / self.usual).clamp(max=1)


def drift(logits: Tensor, shown: Tensor) -> Tensor:
    """What each draft has lost of an attribute's value in the first, which is the source."""
    fit = style_fit(logits.float())[:, logits[0].argmax()]
    return (shown[0] * (fit[0] - fit).clamp(min=0) + (shown - shown[0]).abs() / 2).cpu()
