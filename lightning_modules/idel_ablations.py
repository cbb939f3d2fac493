"""The rows of IDEL's Table 6."""

from disentext.lightning_modules.idel import IDEL

BOUNDS = ("bound", "parts_bound")


class IDELStar(IDEL):
    """IDEL*: the bound's closed form (Theorem 3.1) in place of one sampled pair."""

    samples_pairs = False


class IDELMinus(IDEL):
    """IDEL⁻: no bound on I(s; c)."""

    without = BOUNDS


class VAEStyle(IDEL):
    """L_VAE + I(s; y)."""

    without = (*BOUNDS, "content_decoder")


class VAEContent(IDEL):
    """L_VAE + I(x; c)."""

    without = (*BOUNDS, "classifier")


class VAE(IDEL):
    """L_VAE alone."""

    without = (*BOUNDS, "classifier", "content_decoder")
