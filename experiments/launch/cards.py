"""How many runs each GPU takes at once. One small model leaves most of a card idle."""

import math
import os
import re
from dataclasses import dataclass

from disentext.devices import gpu_count, gpu_megabytes
from disentext.experiments.training import machine

# What a run is taken to need, of its card and of the host. Where that is too little, the card
# finds out and takes fewer.
RUN_MEGABYTES = 2500
OUT_OF_MEMORY = re.compile("out of memory|_ALLOC_FAILED|_ALLOCATION_FAILED")
TAKEN = re.compile("busy or unavailable")  # A card in exclusive mode, to a second process.


@dataclass(eq=False)
class Card:
    name: str | None  # For CUDA_VISIBLE_DEVICES. None stands for the processors.
    room: int

    def shrink(self, error: str, crowd: int) -> bool:
        """Whether a run's error came from `crowd` runs sharing this card. It then takes fewer."""
        if self.name is None or crowd == 1:
            return False
        if TAKEN.search(error):
            self.room = 1
        elif OUT_OF_MEMORY.search(error):
            self.room = min(self.room, crowd - 1)
        else:
            return False
        return True


def find_cards(workers: int | None) -> list[Card]:
    """Each with room for its share of `workers` or else, of the cores and the memory."""
    if not (count := gpu_count(apart=True)):
        return [Card(None, workers or machine.cores())]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",")[:count] if visible else map(str, range(count))
    if workers:
        return [Card(name, math.ceil(workers / count)) for name in names]
    share = min(machine.cores(), machine.megabytes() // RUN_MEGABYTES) // count
    return [
        Card(name, max(min(share, megabytes // RUN_MEGABYTES), 1))
        for name, megabytes in zip(names, gpu_megabytes(), strict=True)
    ]


def default_workers() -> int:
    return sum(card.room for card in find_cards(None))
