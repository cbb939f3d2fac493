"""Words and their ids."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from disentext.backbone.batch import Tokens

SPECIALS = ("<pad>", "<s>", "</s>", "<unk>", "<mask>")
WITHHELD = "<unk-"  # Begins what stands in an export for a private word. No token of a text does.
UNKNOWNS = ("<unk>", WITHHELD)


class Vocabulary:
    """The special tokens, then `words`. Text that spells a special token is an unknown word."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = [*SPECIALS, *(word for word in words if word not in SPECIALS)]
        self._ids = {word: i for i, word in enumerate(self.words) if i >= len(SPECIALS)}
        self._unknown = self.words.index("<unk>")

    @classmethod
    def from_counts(cls, counts: Mapping[str, int], min_count: int, max_size: int) -> "Vocabulary":
        """The words seen `min_count` times, commonest first, as the adaptive softmax needs."""
        words = [word for word, n in counts.items() if n >= min_count and word not in SPECIALS]
        return cls(sorted(words, key=lambda word: (-counts[word], word))[:max_size])

    @cached_property
    def tokens(self) -> "Tokens":
        """What the models need to know about these ids."""
        from disentext.backbone.batch import WHOLE_WORDS  # Reading a corpus needs no torch.

        return WHOLE_WORDS

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self._ids

    def encode(self, tokens: Iterable[str]) -> list[int]:
        """The id of each token, which is that of <unk> for a word outside the vocabulary."""
        find = self._ids.get
        return [find(token, self._unknown) for token in tokens]

    def known_spelling(self, token: str) -> str:
        """`token` or, if it is unknown, the commonest word that differs from it only in case."""
        return token if token in self._ids else self._by_lower_case.get(token.lower(), token)

    @cached_property
    def _by_lower_case(self) -> dict[str, str]:
        return {word.lower(): word for word in reversed(self._ids)}

    def text(self, ids: Iterable[int], source: str = "") -> str:
        """A rewrite as it is shown and scored: the source's unknown words replace `<unk>`."""
        unknown = (word for word in source.split() if word not in self)
        words = (self.words[i] for i in ids)
        shown = (next(unknown, "") if word.startswith(UNKNOWNS) else word for word in words)
        return " ".join(filter(None, shown))
