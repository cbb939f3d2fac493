"""Whether a line was rewritten, had the style already, or has failed."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from disentext.inference.raw import RawSentence

# The confidence that a rewrite needs, and that a sentence needs to be called fine as it is.
CHANGED, UNCHANGED = 0.5, 0.8


class Rewrite(NamedTuple):
    """`confidence` is the model's own estimate, from 0 to 1, that `rewrite` has the style."""

    source: str
    rewrite: str
    status: Literal["rewritten", "already", "failed"]
    confidence: float | None  # A model without a corpus has none.

    @classmethod
    def of_line(cls, source: str, new: str, own: Sequence["Rewrite"], unread: bool) -> "Rewrite":
        """A line fails with any of its `own` sentences, or with one that the model cannot read.

        So does a line in which none shows the attribute. Their confidence is infinite.
        """
        least = np.min([one.confidence for one in own] or [1.0])
        unread |= bool(np.isinf(least))
        least = 0.0 if unread else least
        confidence = None if np.isnan(least) else round(float(least), 3)
        if unread or any(one.status == "failed" for one in own):
            return cls(source, source, "failed", confidence)
        return cls(source, new, "already" if new == source else "rewritten", confidence)


def judged(
    sentences: Sequence[RawSentence],
    outputs: Sequence[str],
    chances: Callable[[list[str]], np.ndarray],
    confidence: Callable[[float, float], float],
    whole_way: bool,
) -> list[Rewrite]:
    """Of each sentence. A rewrite need not have the style unless it was to go the `whole_way`."""
    pairs = list(zip(sentences, outputs, strict=True))
    texts = [one.rewritten(output) or one.text for one, output in pairs]
    # As it now reads: holding its facts in their places may have undone the change.
    tokens = [one.read(text) for one, text in zip(sentences, texts, strict=True)]
    both = chances([one.source for one in sentences] + tokens).reshape(2, -1).T.tolist()
    found = []
    for one, new, (before, after) in zip(sentences, texts, both, strict=True):
        after = confidence(before, after)
        if new != one.text and not (whole_way and after < CHANGED):
            found.append(Rewrite(one.text, new, "rewritten", after))
        else:
            status: Literal["already", "failed"] = "already" if before >= UNCHANGED else "failed"
            found.append(Rewrite(one.text, one.text, status, before))
    return found
