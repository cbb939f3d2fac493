"""Split a sentence into a style code and a content code, and rewrite it in another style.

docs/architecture.md lists the public names.
"""

from disentext.api import evaluate, load, rewriter, score, train
from disentext.errors import DisentextError

__version__ = "0.4.0"
__all__ = ["DisentextError", "evaluate", "load", "rewriter", "score", "train"]
