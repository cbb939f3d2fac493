"""A cache in memory, so that every strength and every attempt reuses a model's earlier work."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

Value = TypeVar("Value")

CACHED = 50_000  # Texts.


class BatchCache(dict[Hashable, Value]):
    """Results by their inputs, for work that is done a batch at a time."""

    def of(self, keys: Sequence[Hashable], work: Callable[[list[Any]], Any]) -> list[Value]:
        """The result for each key. `work` is given the keys that are new, and gives theirs."""
        if len(self) > CACHED:
            self.clear()
        if new := [key for key in dict.fromkeys(keys) if key not in self]:
            self.update(zip(new, work(new), strict=True))
        return [self[key] for key in keys]
