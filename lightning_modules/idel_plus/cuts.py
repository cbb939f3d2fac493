"""Which words to take out, given how much each says about the style, and what losing one costs."""

import torch
import torch.nn.functional as F
from torch import Tensor

from disentext.backbone.batch import Batch

HABIT = 0.2  # Uses for each sentence, from which a word is a habit of a style.


class Cuts:
    """Chooses cuts: masks, over a sentence's tokens and its end, of whole words to take out.

    `evidence` says how much each of those places shows the style. Where it is -inf, nothing is cut.
    """

    def __init__(self, batch: Batch, evidence: Tensor) -> None:
        closed = batch.closed
        self.evidence, self.word_starts = evidence, batch.tokens.word_starts(closed)
        self.starts_word = batch.tokens.starts_word(closed)

    def marked(self, share: float | Tensor) -> Tensor:
        """The words with at least `share` of the strongest one's evidence."""
        top = self.evidence.amax(1, keepdim=True)
        return self._allowed(self._whole(self.evidence >= torch.minimum(share * top, top)))

    def for_training(self) -> tuple[Tensor, Tensor]:
        """A random cut near the marked words, so that the decoder meets every kind of candidate.

        The second mask opens empty gaps. They teach it that a word such as "not" can simply go.
        """
        left, right = self._left, self._right

        def chance(probability: float) -> Tensor:
            return torch.rand_like(self.evidence).gather(1, self.word_starts) < probability

        core = self.marked(0.1 + 0.9 * torch.rand_like(self.evidence[:, :1]))
        masked = core | (left(core) & chance(0.25)) | (right(core) & chance(0.25)) | chance(0.04)
        masked |= (left(masked) | right(masked)) & chance(0.1)
        # Some sentences keep every word, or an empty gap would never stay empty by a style word.
        masked = self._allowed(masked) & ~chance(0.05)[:, :1]
        return masked, chance(0.06) & self.starts_word

    def candidates(self, shares: list[float], widen: bool) -> list[Tensor]:
        """Cuts from the single strongest word up to every marked word and its neighbours."""
        masks = [self.marked(share) for share in shares]
        strongest = masks[0]
        if widen:
            sides = self._left(strongest), self._right(strongest)
            further = self._left(sides[0]), self._right(sides[1])
            masks += [mask | side for mask in masks[:2] for side in sides]
            masks += [masks[:2][-1] | sides[0] | sides[1]]
            masks += [strongest | side | more for side, more in zip(sides, further, strict=True)]
        return [self._allowed(mask) for mask in masks]

    def _allowed(self, mask: Tensor) -> Tensor:
        return mask & self.evidence.isfinite()

    def _whole(self, mask: Tensor) -> Tensor:
        """Every token of the words that the mask touches."""
        touched = torch.zeros_like(self.word_starts).scatter_add(1, self.word_starts, mask.long())
        return touched.gather(1, self.word_starts) > 0

    def _left(self, mask: Tensor) -> Tensor:
        return self._whole(F.pad(mask[:, 1:], (0, 1)) & F.pad(self.starts_word[:, 1:], (0, 1)))

    def _right(self, mask: Tensor) -> Tensor:
        return self._whole(F.pad(mask[:, :-1], (1, 0)) & self.starts_word)


def lost_words(source: Tensor, rewrite: Batch) -> Tensor:
    """True at each word of the source that the rewrite no longer has."""
    words = rewrite.words.sort().values
    nearest = words.gather(1, torch.searchsorted(words, source).clamp(max=words.shape[1] - 1))
    return (nearest != source) & (source != rewrite.tokens.pad)


def foreign_habits(counts: Tensor, sentences: Tensor) -> Tensor:
    """For each style, the words that it never uses and that are a habit of another, like "lol".

    `counts` has each style's uses of each word, and `sentences` how many sentences each has.
    """
    return (counts == 0) & (counts >= HABIT * sentences[:, None]).any(0)


def meaning(source: Batch, evidence: Tensor) -> Tensor:
    """Each word's content: the log of its rank by frequency, less the share that is style."""
    evidence = evidence.clamp(min=0)
    neutral = 1 - evidence / evidence.amax(1, keepdim=True).clamp(min=1e-3)
    return neutral * source.tokens.ranks(source.words).clamp(min=1).float().log()
