"""IDEL+, this project's own method."""

from disentext.lightning_modules.idel_plus.method import IDELPlus

__all__ = ["IDELPlus"]
