"""What a method is written on. Each class adds to the one before it.

- `Trainable` is the Lightning side: settings, optimiser steps, callbacks and checkpoints.
- `TransferModule` is anything that gives two codes and rewrites a batch.
- `Method` is the usual kind, an autoencoder with one vector for each code.

`ContentNoise` and `Bound` are parts that a method holds.
"""

from disentext.lightning_modules.base.autoencoder import Method, Reading
from disentext.lightning_modules.base.blueprint import AnnealedOptions, Blueprint, Options
from disentext.lightning_modules.base.trainable import Terms, over_ranks, report
from disentext.lightning_modules.base.transfer import TransferModule

__all__ = [
    "AnnealedOptions",
    "Blueprint",
    "Method",
    "Options",
    "Reading",
    "Terms",
    "TransferModule",
    "over_ranks",
    "report",
]
