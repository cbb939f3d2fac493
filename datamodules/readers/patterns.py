"""File patterns such as `{split}.{style}.txt`: the files that one names, and which would fit."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from disentext.datamodules.rows import SPLIT_NAMES, split_named
from disentext.errors import DisentextError

BESIDE = " + "  # Between the patterns of the sentences, of their labels and of the labels' names.
SPLIT_NAME = "|".join(sorted(SPLIT_NAMES, key=len, reverse=True))
_FIELDS = {
    "{split}": f"(?P<split>(?i:{SPLIT_NAME}))",
    "{style}": "(?P<style>[^/]+?)",
    "{style}*": r"(?P<style>[^/]+?)(?![^\W\d_])([^/]*)",  # The style is a whole word.
    "{n}": r"[._ -]?(?P<n>\d*)",
    "*": "([^/]*)",
}
_FIELD = re.compile(r"(\{style\}\*|\{\w*\}|\*)")


class UnclearLayoutError(DisentextError):
    """The names of a folder's files do not say for sure where its splits and styles are."""


class Part(NamedTuple):
    """A file of a corpus, and what its name says."""

    path: Path
    split: str = ""  # Empty where the name does not say.
    style: str = ""  # Empty for a table, which has its own labels...
    labels: Path | None = None  # ...unless this file has them, line for line.
    mapping: Path | None = None  # The names of those labels.
    reference: str = ""  # The number that tells several rewrites in one style apart.
    document: str = (
        ""  # What the pattern's wildcards stand for. Only files that share it are pairs.
    )


def match_parts(pattern: str, folder: Path, files: Sequence[Path]) -> list[Part]:
    """The files that a pattern names, each with its file of labels if the pattern has those."""
    texts, *beside = (list(_matches(one, folder, files)) for one in pattern.split(BESIDE))
    return with_labels(texts, *beside[:2]) if beside else texts


def with_labels(texts: list[Part], labels: list[Part], mappings: Sequence[Part] = ()) -> list[Part]:
    """Each file of sentences, with its split's file of labels and the file that names those."""
    beside = {part.split: part.path for part in labels}
    if sorted(part.split for part in texts) != sorted(beside) or len(beside) < len(labels):
        raise UnclearLayoutError("there must be one file of text and one of labels for each split")
    mapping = mappings[0].path if mappings else None
    return [Part(part.path, part.split, "", beside[part.split], mapping) for part in texts]


def _matches(pattern: str, folder: Path, files: Sequence[Path]) -> Iterator[Part]:
    """A pattern that names a folder stands for every file in it."""
    pieces = _FIELD.split(re.sub(r"[._ -]\{n\}", "{n}", pattern.removeprefix("./").rstrip("/")))
    fields = [field.rstrip("*") for field in pieces[1::2] if field != "*"]
    if len({*fields} & {*_FIELDS}) < len(fields):
        raise DisentextError(
            f'--files "{pattern}" may have {{split}}, {{style}} and {{n}}, once each, and any *'
        )
    expression = re.compile("".join(_FIELDS.get(p, re.escape(p)) for p in pieces) + "(/.*)?")
    wildcards = sorted({*range(1, expression.groups + 1)} - {*expression.groupindex.values()})
    for file in files:
        if match := expression.fullmatch(file.relative_to(folder).as_posix()):
            named = match.groupdict()
            yield Part(
                file,
                split_named(named.get("split", "")),
                named.get("style", ""),
                reference=named.get("n", ""),
                document="/".join(match[i] or "" for i in wildcards),
            )


def find_split(name: str) -> re.Match[str] | None:
    """Where a path names a split. A whole word is preferred to a part of one, as in `Xtrain`."""
    word = re.search(rf"(?<![a-z])(?:{SPLIT_NAME})(?![a-z])", name, re.I)
    return word or re.search(SPLIT_NAME, name, re.I)


def with_split_field(name: str) -> str:
    """A path with `{split}` in place of the split that it names."""
    match = find_split(name)
    return f"{name[: match.start()]}{{split}}{name[match.end() :]}" if match else name


def style_patterns(names: Sequence[str]) -> Iterator[str]:
    """Patterns for some paths, with `{style}` at each place in turn where the paths differ.

    The odd ones out, by their ending or their depth, are ignored.
    """
    ending, count = Counter(Path(name).suffix for name in names).most_common(1)[0]
    if 2 * count > len(names) > 2 and ending[1:].isalpha():
        names = [name for name in names if name.endswith(ending)]
    paths = [re.split(r"(/|\{split\})", name) for name in names]
    shape = Counter(tuple(path[1::2]) for path in paths).most_common(1)[0][0]
    places = zip(*(path for path in paths if tuple(path[1::2]) == shape), strict=True)
    pieces = [_with_wildcard(spellings) for spellings in places]
    for place, piece in enumerate(pieces):
        for field in ("{style}", "{style}{n}") if "*" in piece else ():
            yield "".join([*pieces[:place], piece.replace("*", field), *pieces[place + 1 :]])


def _with_wildcard(spellings: Sequence[str]) -> str:
    """The words that all the names begin and end with, around a `*` if the names differ."""
    if len({*spellings}) == 1:
        return spellings[0]
    words = [re.split("([._ -])", name) for name in spellings]
    start = _common_start([name[:-1] for name in words])
    end = _common_start([name[: len(start) : -1] for name in words])
    return "".join([*start, "*", *reversed(end)])


def _common_start(names: list[list[str]]) -> list[str]:
    places = zip(*names, strict=False)
    return [words[0] for words in itertools.takewhile(lambda words: len({*words}) == 1, places)]
