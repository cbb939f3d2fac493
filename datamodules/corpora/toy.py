"""A synthetic corpus of reviews whose style and content factors are known.

A sentence's content is a template and a choice for each of its slots. Its style picks one side
of each `negative|positive` pair, so its exact rewrite is the same content with the other side.

On request it has a second attribute, the tense, which picks one side of each `past/present` pair.
No word shows both attributes, so a combination that training lacks needs no new word.
"""

import itertools
import string
from collections.abc import Iterator

from disentext.datamodules.config import DataConfig
from disentext.datamodules.rows import BETWEEN_LABELS, POLARITIES, Notes, Row, Source
from disentext.errors import DisentextError, unknown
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

ATTRIBUTES = {"sentiment": POLARITIES, "tense": ("past", "present")}
TENSED = {
    **dict.fromkeys(("was", "is"), "was/is"),
    "has": "had/has",
    "had": "had/have",
    "said": "said/says",
}
TENSED_FEELINGS = {"hated|loved": "hate|love", "disliked|enjoyed": "dislike|enjoy"}


def source(config: DataConfig) -> Source:
    """The toy corpus, with tenses if `config` names both attributes."""
    if (attributes := config.attributes_among([*ATTRIBUTES], ["sentiment"])) != ["sentiment"]:
        if attributes != [*ATTRIBUTES]:
            raise DisentextError("toy's tense comes with its sentiment, as in sentiment,tense")
        return Source(
            "toy",
            "toy with tenses (synthetic)",
            [SIZES, SLOTS, TEMPLATES, TENSED, TENSED_FEELINGS],
            rows=lambda notes: _tensed_rows(config, notes),
            min_count=1,
            max_length=12,
        )
    return Source(
        "toy",
        "toy (synthetic)",
        [SIZES, SLOTS, TEMPLATES],
        rows=lambda _: (row for row, _ in _sample()),
        references=lambda: [[twin] for row, twin in _sample() if row.split == "test"],
        min_count=1,
        max_length=12,
    )


def _sample() -> Iterator[tuple[Row, str]]:
    """Rows with their rewrites. No content occurs twice, in either style or in any split."""
    # Ordering by a hash gives the same corpus under every version of Python.
    unused = iter(sorted(contents(), key=digest))
    for split, size in SIZES.items():
        for label, style in enumerate(POLARITIES):
            for content in itertools.islice(unused, size // 2):
                yield Row(split, style, _render(content, label)), _render(content, 1 - label)


def _tensed_rows(config: DataConfig, notes: Notes) -> Iterator[Row]:
    """Test sentences come in pairs that differ in one attribute, evenly over all combinations."""
    notes.attributes, unused = [*ATTRIBUTES], iter(sorted(contents(), key=digest))
    combinations = list(itertools.product((0, 1), repeat=2))

    def row(split: str, content: str, sides: tuple[int, ...], pair: int = 0) -> Row:
        return Row(split, BETWEEN_LABELS.join(_names(sides)), _in_tense(content, *sides), pair)

    edges = [(a, b) for a, b in itertools.combinations(combinations, 2) if sum(b) == sum(a) + 1]
    for pair, edge in zip(range(1, SIZES["test"] + 1), itertools.cycle(edges), strict=False):
        content = next(unused)
        yield from (row("test", content, sides, pair) for sides in edge)

    names = {",".join(_names(sides)): sides for sides in combinations}
    if config.held_out and config.held_out not in names:
        raise unknown("combination", config.held_out, names)
    for split, (name, sides) in itertools.product(("dev", "train"), names.items()):
        agreement = config.agreement if split == "train" else 0.5
        share = (agreement if sides[0] == sides[1] else 1 - agreement) / 2
        count = 0 if name == config.held_out else round(SIZES[split] * share)
        yield from (row(split, content, sides) for content in itertools.islice(unused, count))


def _names(sides: tuple[int, ...]) -> list[str]:
    return [values[side] for values, side in zip(ATTRIBUTES.values(), sides, strict=True)]


def _in_tense(content: str, sentiment: int, tense: int) -> str:
    auxiliary = "did/do" if content.startswith("i ") else "did/does"
    verbs = TENSED | {past: f"{auxiliary} {bare}" for past, bare in TENSED_FEELINGS.items()}
    words = _render(" ".join(verbs.get(word, word) for word in content.split()), sentiment).split()
    return " ".join(word.split("/")[tense] if "/" in word else word for word in words)


def contents() -> Iterator[str]:
    """Every sentence of the grammar, with both sides of each `negative|positive` pair left in."""
    for template in TEMPLATES:
        slots = [slot for _, slot, _, _ in string.Formatter().parse(template) if slot]
        for choice in itertools.product(*(SLOTS[slot].split() for slot in slots)):
            yield template.format_map(dict(zip(slots, choice, strict=True)))


def _render(content: str, label: int) -> str:
    words = (word.split("|")[label] if "|" in word else word for word in content.split())
    return " ".join(words)
