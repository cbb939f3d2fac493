"""Lightning callbacks. Those named here are public, and every method adds them by itself.

To change one, give the Trainer your own instance or subclass: it takes the default's place.
Each reads only what an earlier hook of Lightning has written, so their order does not matter.
"""

from disentext.callbacks.annealing import BetaAnnealing, KLAnnealing, RateDecay, Schedule
from disentext.callbacks.capture import Capture
from disentext.callbacks.finishing import ChooseStrength, FitPrior, ValidateLast
from disentext.callbacks.health import HealthCheck
from disentext.callbacks.losses import LossLogging
from disentext.callbacks.ranks import AverageBuffers
from disentext.callbacks.validation import DevScore, DivergenceLogging, ReferenceScore, TestScore

__all__ = [
    "AverageBuffers",
    "BetaAnnealing",
    "Capture",
    "ChooseStrength",
    "DevScore",
    "DivergenceLogging",
    "FitPrior",
    "HealthCheck",
    "KLAnnealing",
    "LossLogging",
    "RateDecay",
    "ReferenceScore",
    "Schedule",
    "TestScore",
    "ValidateLast",
]
