"""A synthetic corpus of reviews whose style and content factors are known.

A sentence's content is a template and a choice for each of its slots. Its style picks one side
of each `negative|positive` pair, so its exact rewrite is the same content with the other side.
"""

import itertools
import string
from collections.abc import Iterator

from disentext.datamodules.rows import POLARITIES, Notes, Row, Source
from disentext.files import digest

SIZES = {"test": 300, "dev": 300, "train": 6000}
SLOTS = {
    "food": "pizza soup salad steak pasta bread coffee cake burger sushi chicken rice fish curry "
    "pie tea sandwich dessert",
    "person": "waiter waitress manager chef owner host cashier driver barista cook",
    "place": "cafe diner hotel bakery restaurant bar market shop bistro pub",
    "room": "room patio lobby kitchen garden table",
    "day": "monday tuesday wednesday thursday friday saturday sunday",
    "meal": "breakfast brunch lunch dinner",
    "friend": "sister brother mother father wife husband friend boss son daughter",
    "very": "very really truly pretty rather",
    "taste": "bad|good awful|great stale|fresh bland|tasty disgusting|delicious terrible|excellent",
    "manner": "rude|polite slow|quick unfriendly|friendly careless|helpful grumpy|cheerful",
    "look": "dirty|clean ugly|beautiful noisy|quiet cramped|spacious gloomy|bright",
    "felt": "hated|loved disliked|enjoyed",
    "extreme": "worst|best",
}
TEMPLATES = (
    "the {food} at this {place} was {taste} .",
    "the {food} here is {very} {taste} !",
    "our {person} was {very} {manner} on {day} .",
    "the {person} at the {place} is {manner} .",
    "my {friend} {felt} the {food} at {meal} .",
    "this {place} has a {very} {look} {room} .",
    "we had {taste} {food} for {meal} .",
    "my {friend} said the {person} was {manner} .",
    "it is the {extreme} {place} in town for {food} !",
    "i {felt} the {look} {room} on {day} .",
)


def source() -> Source:
    return Source(
        "toy",
        "toy (synthetic)",
        [SIZES, SLOTS, TEMPLATES],
        rows=_rows,
        references=lambda: [[twin] for row, twin in _sample() if row.split == "test"],
        min_count=1,
        max_length=12,
    )


def _rows(notes: Notes) -> Iterator[Row]:
    return (row for row, _ in _sample())


def _sample() -> Iterator[tuple[Row, str]]:
    """Rows with their rewrites. No content occurs twice, in either style or in any split."""
    # Ordering by a hash gives the same corpus under every version of Python.
    unused = iter(sorted(contents(), key=digest))
    for split, size in SIZES.items():
        for label, style in enumerate(POLARITIES):
            for content in itertools.islice(unused, size // 2):
                yield Row(split, style, _render(content, label)), _render(content, 1 - label)


def contents() -> Iterator[str]:
    for template in TEMPLATES:
        slots = [slot for _, slot, _, _ in string.Formatter().parse(template) if slot]
        for choice in itertools.product(*(SLOTS[slot].split() for slot in slots)):
            yield template.format_map(dict(zip(slots, choice, strict=True)))


def _render(content: str, label: int) -> str:
    words = (word.split("|")[label] if "|" in word else word for word in content.split())
    return " ".join(words)
