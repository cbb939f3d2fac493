"""From a pretrained encoder's outputs to the two codes."""

from torch import Tensor, nn

from disentext.backbone.encoder import Code, CodeHead


class StyleHead(CodeHead):
    """q(s | x), from a standardised mean of the encoder's outputs.

    Those means are all much alike. Otherwise the code's noise drowns their differences before the
    classifier has found the style in them.
    """

    def __init__(self, inputs: int, dim: int, variational: bool) -> None:
        super().__init__(inputs, dim, variational)
        self.standardise = nn.BatchNorm1d(inputs, affine=False)

    def forward(self, summary: Tensor) -> Code:
        # Scaled down, since a step of Adam moves all of a wide layer's weights at once.
        return super().forward(self.standardise(summary) * min(8 / summary.shape[1] ** 0.5, 1))


class ContentHead(nn.Module):
    """It starts as the identity, and can learn to take `rank` directions out of each vector.

    Without it the style code would be a function of the content code, and no bound could part them.
    It is linear, so it also turns the outputs' mean into the content code's.
    """

    def __init__(self, dim: int, rank: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(dim, rank, bias=False), nn.Linear(rank, dim, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors + self.up(self.down(vectors))
