"""The class of what `disentext.load` and `disentext.train` return."""

from disentext.lightning_modules.inference.model import Codes, Model

__all__ = ["Codes", "Model"]
