"""A corpus's styles. A label is a place among them, even where a style has several attributes."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np

from disentext.errors import DisentextError, unknown

MAX_STYLES = 1000
OPEN = -1  # The value of an attribute that a style says nothing about.
_NUMBER = re.compile(r"[+-]?(?:\d++(?:\.\d*+)?|\.\d++)(?:e[+-]?\d{1,4})?")

# A style as a user names it: "positive", 0.8, "tense=past", several of those, or {"tense": "past"}.
Named = str | float | Iterable[str] | Mapping[str, Any]


def style_key(label: str) -> str | Decimal:
    """Equal for labels that differ only in case or a full stop, or that are the same number."""
    key = label.strip().casefold().rstrip(".")
    number = key.replace(",", ".").replace("−", "-").removesuffix("%").rstrip()
    return Decimal(number) if _NUMBER.fullmatch(number) else key


class Styles(tuple[str, ...]):
    """The names of the styles.

    With several attributes, a style gives each of them a value or leaves it open. So a row that
    lacks a label has a style, and so has the request "tense=past", which leaves the rest as it is.

    A `graded` attribute is a scale. Its values are a few levels in order, each named by a number.
    """

    graded: Sequence[int] = ()  # The places of those attributes.
    _attributes: dict[str, tuple[str, ...]] | None = None

    @classmethod
    def combining(cls, attributes: Mapping[str, Sequence[str]]) -> Self:
        """The styles of several attributes: every combination of their values, or of none."""
        if (count := math.prod(len(values) + 1 for values in attributes.values())) > MAX_STYLES:
            raise DisentextError(
                f"the attributes {', '.join(attributes)} have {count:,} combinations, and the "
                f"limit is {MAX_STYLES:,}; name fewer with --label-column"
            )
        choices = (
            ["", *(f"{name}={value}" for value in values)] for name, values in attributes.items()
        )
        styles = cls(", ".join(filter(None, chosen)) for chosen in itertools.product(*choices))
        styles._attributes = {name: tuple(values) for name, values in attributes.items()}
        return styles

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The styles that `to_dict` has stored."""
        attributes = stored.get("attributes")
        styles = cls.combining(dict(attributes)) if attributes else cls(stored["styles"])
        styles.graded = stored.get("graded", ())
        return styles

    def to_dict(self) -> dict[str, Any]:
        """The styles as JSON."""
        attributes = [[name, list(values)] for name, values in self.attributes.items()]
        optional = {"attributes": self.several and attributes, "graded": list(self.graded)}
        return {"styles": list(self)} | {key: value for key, value in optional.items() if value}

    # Attributes, which go by their places

    @property
    def several(self) -> bool:
        """Whether the styles combine several attributes."""
        return self._attributes is not None

    @property
    def attributes(self) -> dict[str, tuple[str, ...]]:
        """The values of each attribute, by its name. A single attribute is called "style"."""
        return self._attributes or {"style": tuple(self)}

    @property
    def sizes(self) -> list[int]:
        """How many values each attribute has."""
        return [len(values) for values in self.attributes.values()]

    @property
    def places(self) -> range:
        """The place of each attribute."""
        return range(len(self.sizes))

    def levels(self, attribute: int) -> np.ndarray:
        """The degree of each value of a graded attribute."""
        return np.array([*map(style_key, [*self.attributes.values()][attribute])], float)

    @cached_property
    def values(self) -> np.ndarray:
        """For each style and attribute, the place of its value, or `OPEN`."""
        ranges = (range(OPEN if self.several else 0, size) for size in self.sizes)
        return np.array(list(itertools.product(*ranges)))

    def label(self, values: np.ndarray) -> np.ndarray:
        """The style that has these values, one for each attribute: the inverse of `values`."""
        first = self.values[0, 0]  # `OPEN` with several attributes, and otherwise 0.
        shape = np.subtract(self.sizes, first)
        return np.ravel_multi_index(tuple(np.transpose(values) - first), tuple(shape))

    def alone(self, attribute: int) -> np.ndarray:
        """For each value of an attribute, the style that gives it and nothing else."""
        named = self.values != OPEN
        return np.flatnonzero(named[:, attribute] & (named.sum(1) == 1))

    def totals(self, by_style: np.ndarray, attribute: int) -> np.ndarray:
        """Add up an array with a row for each style, to one with a row for each attribute value."""
        values = self.values[:, attribute]
        return np.stack(
            [by_style[values == value].sum(0) for value in range(self.sizes[attribute])]
        )

    # Requests to change a style

    def targets(self, labels: np.ndarray) -> np.ndarray:
        """What scored rewrites ask for: the next value of one labelled attribute, drawn by lot.

        On a scale that is half of it further on, since the next level is much the same.
        """
        values, rows = self.values[labels], np.arange(len(labels))
        lots = np.random.default_rng(0).random(values.shape) + (values != OPEN)
        asked, wanted = lots.argmax(1), np.full_like(values, OPEN)
        sizes = np.take(self.sizes, asked)
        steps = np.where(np.isin(asked, self.graded), sizes // 2, 1)
        wanted[rows, asked] = (values[rows, asked] + steps) % sizes
        return self.label(wanted)

    def changed(self, labels: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The styles of rewrites that do as `targets` ask, and keep the rest."""
        wanted = self.values[targets]
        return self.label(np.where(wanted == OPEN, self.values[labels], wanted))

    def before(self, labels: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """`labels`, in only the attributes that `targets` name."""
        return self.label(np.where(self.values[targets] == OPEN, OPEN, self.values[labels]))

    def difference(self, labels: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The targets that turn `labels` into `others`."""
        new = self.values[others]
        return self.label(np.where(new == self.values[labels], OPEN, new))

    def meets(self, labels: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Whether each of `labels` has every value that its target asks for."""
        return self.changed(labels, targets) == labels

    # Names

    @property
    def choices(self) -> tuple[str, ...]:
        """The names that a user can ask for: each style, or each value of each attribute."""
        return tuple(self[k] for place in self.places for k in self.alone(place))

    def attribute(self, name: str) -> int:
        """The place of an attribute that a user has given by its name, or by its number from 1."""
        places = {str(place + 1): place for place in self.places}
        places |= {_column_key(known): place for place, known in enumerate(self.attributes)}
        if _column_key(name) not in places:
            raise unknown("attribute", name, self.attributes)
        return places[_column_key(name)]

    def among(self, names: str | Iterable[str] | None) -> list[int]:
        """The attributes in a list such as "food,noise", or all if there is none."""
        listed = [names] if isinstance(names, str) else names or ()
        places = {self.attribute(name) for joined in listed for name in joined.split(",")}
        return sorted(places or self.places)

    def find(self, named: Named) -> int:
        """The label of a style that a user has named."""
        values = np.full(len(self.sizes), OPEN)
        for attribute, value, _ in map(self._choice, self._parts(named)):
            if values[attribute] not in (OPEN, value):
                name = list(self.attributes)[attribute]
                raise DisentextError(f"name one value for the {name}, not several")
            values[attribute] = value
        if (values == OPEN).all():
            raise DisentextError(f"name a style: {', '.join(self.choices)}")
        return int(self.label(values))

    def degrees(self, named: Named) -> tuple[tuple[int, float], ...]:
        """Each graded attribute that a user has named, with the very number that they gave."""
        choices = map(self._choice, self._parts(named))
        return tuple((place, float(key)) for place, _, key in choices if place in self.graded)

    def _parts(self, named: Named) -> list[str]:
        if isinstance(named, Mapping):
            return [f"{name}={value}" for name, value in named.items()]
        listed = named if isinstance(named, Iterable) and not isinstance(named, str) else [named]
        split = re.compile(r",(?=[^,=]+=)" if self.several else "(?!)").split
        return [part for one in listed for part in split(str(one))]

    def _choice(self, text: str) -> tuple[int, int, str | Decimal]:
        """An attribute, its value and that value's key. A degree's value is the nearest level.

        A value needs no attribute's name if only one has it.
        """
        name, equals, value = text.partition("=")
        places: Iterable[int] = self.places
        if self.several and equals:
            places = [self.attribute(name)]
        else:
            value = text
        keys = [list(map(style_key, values)) for values in self.attributes.values()]
        key = style_key(value)
        scales = self.graded if isinstance(key, Decimal) else ()
        matches = [place for place in places if key in keys[place] or place in scales]
        if len(matches) != 1:
            raise unknown("style", text, self.choices)
        if (place := matches[0]) not in scales:
            return place, keys[place].index(key), key
        distances = abs((levels := self.levels(place)) - float(key))
        if distances.min() > np.ptp(levels):
            raise DisentextError(
                f"{text} is far off the scale, from about {levels[0]:g} to {levels[-1]:g}"
            )
        return place, int(distances.argmin()), key


def _column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
