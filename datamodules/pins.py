"""Where each published file comes from, and its checksum, as `pins.yaml` lists them."""

from pathlib import Path
from typing import NamedTuple

import yaml

_GROUPS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


class Pin(NamedTuple):
    """A published file: its place in the data directory, its address and its checksum."""

    name: str
    url: str
    checksum: str


def _pins(group: str) -> list[Pin]:
    return [Pin(name, **fields) for name, fields in _GROUPS[group].items()]


def _by_system(group: str) -> dict[str, list[Pin]]:
    """The files of a group of outputs, by their folder, which is named for the system."""
    systems: dict[str, list[Pin]] = {}
    for pin in _pins(group):
        systems.setdefault(Path(pin.name).parent.name, []).append(pin)
    return systems


YELP = _pins("yelp")
YELP_PAPER_TEST = _pins("yelp_paper_test")
YELP_TEST = _pins("yelp_test")
YELP_REFERENCES = _pins("yelp_references")
YELP_OUTPUTS = _by_system("yelp_outputs")
LATER_YELP_OUTPUTS = _by_system("later_yelp_outputs")
AMAZON = _pins("amazon")
AMAZON_REFERENCES = _pins("amazon_references")
LEXICON = _pins("lexicon")
(PERSONALITY,) = _pins("personality")
(PARADETOX,) = _pins("paradetox")
(CEBAB,) = _pins("cebab")
(GLOVE,) = _pins("glove")
GLOVE_FILE = "glove/glove.6B.300d.txt"
