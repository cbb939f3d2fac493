"""Delete, Retrieve, Generate (Li et al. 2018)."""

from disentext.lightning_modules.drg.method import DRG

__all__ = ["DRG"]
