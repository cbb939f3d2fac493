"""What a method is written on.

- `BaseModule` is any method: its preset, its optimiser steps, its callbacks and its checkpoints.
- `Method` is the usual kind, an autoencoder with a style code and a content code.
"""

from disentext.lightning_modules.base.blueprint import Blueprint
from disentext.lightning_modules.base.method import Method, Reading
from disentext.lightning_modules.base.module import BaseModule
from disentext.lightning_modules.base.trainer import Terms, over_ranks, report
from disentext.lightning_modules.options import Options

__all__ = [
    "BaseModule",
    "Blueprint",
    "Method",
    "Options",
    "Reading",
    "Terms",
    "over_ranks",
    "report",
]
