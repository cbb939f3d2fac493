"""The rows of IDEL's Table 6."""

from torch import Tensor

from disentext.lightning_modules.idel import IDEL


class IDELStar(IDEL):
    """IDEL*: the bound's closed form (Theorem 3.1) in place of one sampled pair."""

    def club(self, style: Tensor, content: Tensor) -> Tensor:
        return self.estimator.full(style, content)


class IDELMinus(IDEL):
    """IDEL⁻: no bound on I(s; c)."""

    without = ("bound",)


class VAEStyle(IDEL):
    """L_VAE + I(s; y)."""

    without = ("bound", "content_decoder")


class VAEContent(IDEL):
    """L_VAE + I(x; c)."""

    without = ("bound", "classifier")


class VAE(IDEL):
    """L_VAE alone."""

    without = ("bound", "classifier", "content_decoder")
