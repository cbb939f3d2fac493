"""IDEL on a pretrained backbone, taught by `prompt`."""

from disentext.lightning_modules.idel_pretrained.method import IDELPretrained

__all__ = ["IDELPretrained"]
