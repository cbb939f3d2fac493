"""Split a sentence into a style code and a content code, and rewrite it in another style.

The names here and the `disentext` command are the public interface. The rest may change.
"""

from disentext.api import load, score, train
from disentext.errors import DisentextError

__version__ = "0.2.0"
__all__ = ["DisentextError", "load", "score", "train"]
