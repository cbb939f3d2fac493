"""What a method is written on. Each class adds to the one before it.

- `Trainable` is the Lightning side: settings, optimiser steps, callbacks and checkpoints.
- `Coder` is anything that is built from a preset, and gives two codes.
- `TransferModule` also rewrites a batch.
- `Method` is the usual kind, an autoencoder with one vector for each code.

A method holds `Parts` and `ContentNoise`, and may hold a `Bound`.
"""

from disentext.lightning_modules.base.autoencoder import Method, Reading
from disentext.lightning_modules.base.blueprint import Blueprint
from disentext.lightning_modules.base.coder import Coder
from disentext.lightning_modules.base.trainable import Terms, over_ranks, report
from disentext.lightning_modules.base.transfer import TransferModule
from disentext.lightning_modules.options import AnnealedOptions, Options

__all__ = [
    "AnnealedOptions",
    "Blueprint",
    "Coder",
    "Method",
    "Options",
    "Reading",
    "Terms",
    "TransferModule",
    "over_ranks",
    "report",
]
