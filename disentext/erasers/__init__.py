"""Taking a style out of embeddings. `StyleEraser` is the way in, for embeddings of your own."""

from disentext.erasers.estimator import StyleEraser

__all__ = ["StyleEraser"]
