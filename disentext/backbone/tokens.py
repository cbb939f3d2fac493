"""What the models must know about a tokeniser's ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Tokens:
    """The special ids, where words begin, and which ids are common.

    The defaults describe a vocabulary of whole words: the five special tokens, and then the
    words by falling frequency.
    """

    pad: int = 0
    bos: int = 1
    eos: int = 2
    unk: int = 3
    mask: int = 4
    continuations: frozenset[int] = frozenset()  # Subwords that go on with the word before them.
    by_frequency: Sequence[int] | None = None  # Every id: the special ones, then commonest first.

    @property
    def special(self) -> tuple[int, ...]:
        """The ids that are no words."""
        return self.pad, self.bos, self.eos, self.unk, self.mask

    def commonest(self, size: int, count: int | None = None) -> Sequence[int]:
        """The first `count` of a vocabulary's `size` ids, special ones first, then by frequency."""
        return (self.by_frequency or range(size))[:count]

    def commonest_ids(self, size: int, count: int | None, device: torch.device) -> Tensor:
        """`commonest` as a tensor. For whole words, nothing is copied from the host."""
        if self.by_frequency is None:
            return torch.arange(size, device=device)[:count]
        return torch.tensor(self.by_frequency[:count], device=device)

    def ranks(self, ids: Tensor) -> Tensor:
        """Each id's place in `commonest`."""
        return ids if self.by_frequency is None else self._ranks.to(ids.device)[ids]

    def starts_word(self, ids: Tensor) -> Tensor:
        """True at each token that begins a word."""
        if not self.continuations:
            return torch.ones_like(ids, dtype=torch.bool)
        return torch.isin(ids, self._continuations.to(ids.device), invert=True)

    def is_whole_word(self, ids: Tensor) -> Tensor:
        """True at each token that is a word by itself. The last dimension runs along the text."""
        starts = self.starts_word(ids)
        return starts & F.pad(starts[..., 1:], (0, 1), value=True)

    def word_starts(self, ids: Tensor) -> Tensor:
        """For each token of a padded batch, the place at which its word begins."""
        places = torch.arange(ids.shape[1], device=ids.device)
        return (places * self.starts_word(ids)).cummax(1).values

    @cached_property
    def _continuations(self) -> Tensor:
        return torch.tensor(sorted(self.continuations))

    @cached_property
    def _ranks(self) -> Tensor:
        return torch.tensor(self.by_frequency).argsort()


WHOLE_WORDS = Tokens()
