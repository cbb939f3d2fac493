"""How much more a style classifier must weigh, where the text says little about the style."""

import logging
import math

from disentext.datamodules.corpus import Corpus

log = logging.getLogger(__name__)

CLEAR = 0.5  # Nats. The presets' weights suit text that says this much about its style, or more.
MOST = 3.0


def nats_shown(accuracy: float, styles: float) -> float:
    """What a sentence says about its style at least, given a classifier's accuracy (Fano)."""
    errors = min(max(1 - accuracy, 1e-9), 1 - 1 / styles)
    doubt = -errors * math.log(errors / (styles - 1)) - (1 - errors) * math.log(1 - errors)
    return math.log(styles) - doubt


def faintness(corpus: Corpus, dev_size: int) -> float:
    """A style code lasts only while the classifier gains more from it than the KL term costs.

    That gain is in proportion to what the text shows, so the weight makes up for what is missing.
    """
    sizes, accuracy = corpus.styles.sizes, corpus.yardsticks(dev_size).real_acc / 100
    factor = round(CLEAR / max(nats_shown(accuracy, sum(sizes) / len(sizes)), CLEAR / MOST), 1)
    if factor > 1:
        log.info("The style is faint in this text, so its classifier weighs %g×", factor)
    return max(factor, 1.0)
