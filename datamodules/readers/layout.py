"""Which files a path stands for, and what their names and first lines say about split and style.

A pattern such as `{split}.{style}.txt` says so outright. Without one, the usual layouts are
recognised, and any other is refused with the patterns that would read it.
"""

import contextlib
import glob
import itertools
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import SAMPLE
from disentext.datamodules.readers.parallel import COMPARED, FEWEST_PAIRS, are_rewrites, line_up
from disentext.datamodules.rows import SPLIT_NAMES, Notes, split_named
from disentext.datamodules.text.lines import read_lines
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

TABLES = (".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm")
TEXTS = (".txt", "", ".text", ".label", ".labels", ".attr")
_NOT_DATA = re.compile(r"[.~]|__macosx|readme|licen[cs]e|copying|thumbs\.db|desktop\.ini", re.I)
_CONVENTION = re.compile(r"(.+\.)?(train|dev|val|valid|tune|test)\.([^.]+)", re.I)
_LABEL_FILE = re.compile("labels?|attr", re.I)
_MAPPING = re.compile("mapping|(?:label|class)[_-]?(?:map|names)", re.I)
_REFERENCE = re.compile(r"\D+0|ref\D*\d+", re.I)
_ALONE = r"^\s*([!-~]{1,30})\s*$"
_LABEL = r"([^\s;|@,]{0,29}[^\s;|@,.!?])"
_LABEL_IN_LINE = rf"^{_LABEL}[\t;|,](?! )", rf"(?:[\t;|,]|(?<! )@){_LABEL} *$"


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
    document: str = ""  # What the wildcards stand for. Only files that share it are pairs.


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


def suffix(path: Path) -> str:
    """A file's ending in lower case, without `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_parts(path: Path, config: DataConfig) -> tuple[list[Part], list[Path]]:
    """The files to read and those left out, for a file, a folder or `name` in `name.train.0`.

    `config.files` says which they are. Without it, a layout that is not one of the usual ones is
    refused, with the patterns that would read it.
    """
    if path.is_file() and not config.files:
        return [Part(path)], []
    folder = path if path.is_dir() else path.parent
    below = path.rglob("*") if path.is_dir() else folder.glob(f"{glob.escape(path.name)}.*.*")
    files = [file for file in sorted(below) if file.is_file()]
    if path.is_dir():
        files = [f for f in files if not any(map(_NOT_DATA.match, f.relative_to(path).parts))]
    elif not (config.files or files):
        return [], []
    try:
        if not config.files:
            parts = _usual_layout(files, folder, config)
        elif not (parts := match_parts(config.files, folder, files)):
            raise UnclearLayoutError(f'no file in the folder {path} matches "{config.files}"')
    except UnclearLayoutError as error:
        if not (patterns := _fitting_patterns(files, folder, config)):
            raise
        if config.rules > 2 or config.files:
            choices = (
                f"--files {_quoted(pattern)} ({gives})" for pattern, gives in patterns.items()
            )
            raise DisentextError(f"{error}; use {' or '.join(choices)}") from error
        # Stored runs had endings such as .tok and .pos read without a pattern.
        parts = match_parts(next(iter(patterns)), folder, files)
    return parts, sorted(set(files) - {f for p in parts for f in (p.path, p.labels, p.mapping)})


def line_for_line(parts: list[Part], config: DataConfig, notes: Notes) -> list[list[Part]]:
    """The parts in groups: files whose lines are rewrites of one another, and others alone."""

    def lines(part: Part, limit: int | None = None) -> list[str]:
        first_lines = list(itertools.islice(read_lines(part.path, config.encoding), limit))
        while first_lines and not first_lines[-1].strip():
            first_lines.pop()
        return first_lines

    documents = defaultdict(list)
    for part in parts:
        documents[part.split, part.document].append(part)
    groups = []
    for versions in documents.values():
        versions.sort(key=lambda part: part.reference)  # Each is compared with the source.
        first, *others = versions
        distinct = {(part.style, part.reference) for part in versions if part.style}
        one_each = len(distinct) == len(versions) > 1
        could_pair = config.rules > 1 and one_each and suffix(first.path) not in TABLES
        head = lines(first, COMPARED) if could_pair else []
        if len(head) < FEWEST_PAIRS or not all(
            are_rewrites(head, lines(p, COMPARED)) for p in others
        ):
            continue
        if all(line_up(lines(first), lines(part)) for part in others):
            groups.append(versions)
        else:
            remark = "files that begin as pairs do not line up to their end, and are read unpaired"
            notes.remark_once(remark, str(first.path))
    paired = {*itertools.chain(*groups)}
    return groups + [[part] for part in parts if part not in paired]


def _usual_layout(files: list[Path], folder: Path, config: DataConfig) -> list[Part]:
    """The parts of a folder that is laid out in one of the ways that the manual lists."""
    parts = _by_convention([file for file in files if file.parent == folder], folder)
    if all(_LABEL_FILE.fullmatch(part.style) for part in parts):  # As train.label beside train.txt.
        parts = _by_name(files, folder)
    parts = _by_content(parts, config)
    if not parts:
        raise UnclearLayoutError(f"{folder} has no tables, and no .txt file for each style")
    if len({part.style for part in parts}) == 1 and (style := parts[0].style):
        raise UnclearLayoutError(f"{folder} seems to have only the style {style!r}, and needs two")
    if config.rules > 2 and parts[0].style and _may_be_misread(parts, files, folder):
        raise UnclearLayoutError(f"it is not clear where the styles of {folder} are")
    return parts


def _may_be_misread(parts: list[Part], files: list[Path], folder: Path) -> bool:
    """Whether text files that were taken to be named by style leave room for another reading."""
    styles, unread = {part.style for part in parts}, {*files} - {part.path for part in parts}
    folders = {part.path.relative_to(folder).parent.parts for part in parts}
    nested = any(sum(not split_named(name) for name in names) > 1 for names in folders)
    named_for_splits = len({*map(with_split_field, styles)}) < len(styles)  # As C50train is.
    mostly_unread = sum(suffix(file) == ".txt" for file in unread) > len(parts)
    # References are named as in test.ref0 beside test.src, or as in test.simple.0.
    references = any(map(_REFERENCE.fullmatch, styles)) and any(map(str.isalpha, styles))
    references |= any(_CONVENTION.fullmatch(f.stem) and f.suffix[1:].isdigit() for f in unread)
    return nested or named_for_splits or mostly_unread or references


def _fitting_patterns(files: list[Path], folder: Path, config: DataConfig) -> dict[str, str]:
    """A few values of `--files` that would read these files, each with what it gives."""
    names = {file.relative_to(folder).as_posix(): file for file in files}
    splits = {name: split_named(match[0]) for name in names if (match := find_split(name))}
    if 2 * len(splits) > len(names) and len({*splits.values()}) > 1:
        names = {with_split_field(name): names[name] for name in splits}
    if len(names) < 2:
        return {}
    labels = []
    for name, file in names.items() if len(names) < 5 else ():
        with contextlib.suppress(DisentextError):  # It may be no text at all.
            if _LABEL_FILE.fullmatch(file.stem) or _are_labels(_head(file, config), _ALONE):
                labels.append(name)
    if len(labels) == 1:
        mapping = [file.name for file in files if file == folder / "mapping.txt"]
        texts = [name for name in names if name not in (*labels, *mapping)]
        return {
            BESIDE.join([t, *labels, *mapping]): f"the sentences in {Path(t).name}" for t in texts
        }
    patterns: dict[tuple[str, ...], str] = {}
    for pattern in style_patterns(list(names)):
        styles = tuple(sorted({part.style for part in match_parts(pattern, folder, files)}))
        if len(styles) > 1 and not ("{n}" in pattern and styles[0].isdigit()):
            patterns.setdefault(styles, pattern)
    # Names with numbers are more often those of documents or of references than of styles.
    ranked = sorted(patterns, key=lambda styles: any(map(str.isdigit, "".join(styles))))
    return {patterns[s]: f"{len(s)} styles, from {s[0]} to {s[-1]}" for s in ranked[:3]}


def _quoted(pattern: str) -> str:
    """For a shell. Double quotes serve on every system, unless a name has what they expand."""
    return shlex.quote(pattern) if re.search(r'["$`!\\]', pattern) else f'"{pattern}"'


def _stem(file: Path) -> str:
    return re.sub(r"(?i)(\.txt)?(\.gz)?$", "", file.name)


def _head(file: Path, config: DataConfig) -> list[str]:
    return list(itertools.islice(read_lines(file, config.encoding), SAMPLE))


def _by_convention(files: list[Path], folder: Path) -> list[Part]:
    """`sentiment.train.0`, `train.pos.txt` and the like."""
    matches = {f: _CONVENTION.fullmatch(_stem(f)) for f in files if suffix(f) not in TABLES}
    if len(prefixes := {match[1] or "" for match in matches.values() if match}) > 1:
        choices = " or ".join(str(folder / name.rstrip(".")) for name in sorted(prefixes) if name)
        raise UnclearLayoutError(f"{folder} may hold several corpora, to be named as {choices}")
    return [Part(file, split_named(match[2]), match[3]) for file, match in matches.items() if match]


def _by_name(files: list[Path], folder: Path) -> list[Part]:
    """Tables, or else a text file or a folder of them for each style."""
    tables, texts, inner = [], [], set()
    for file in files:
        folders, words = file.relative_to(folder).parts[:-1], re.split(r"[._ -]", _stem(file))
        split = next(filter(None, map(split_named, [*folders, *words])), "")
        if suffix(file) in TABLES:
            tables.append(Part(file, split))
        elif suffix(file) in TEXTS:
            rest = "-".join(itertools.filterfalse(split_named, words)) if split else _stem(file)
            style = next((name for name in folders if not split_named(name)), rest)
            texts.append(Part(file, split, style))
            inner.add((style, rest))
    # The same two names in several folders may be the styles, as well as the folders may.
    names = [rest for _, rest in inner if rest and not re.search(r"\d", rest)]
    if len(repeated := sorted({name for name in names if names.count(name) > 1})) > 1:
        raise UnclearLayoutError(
            f"{folder}: the styles could be its folders, or {' and '.join(repeated[:2])}"
        )
    if tables and len({part.style for part in texts}) > 1:
        raise DisentextError(
            f"{folder} has both tables ({tables[0].path.name}) and text files "
            f"({texts[0].path.name}); name one table, or keep one kind in the folder"
        )
    return tables or texts


def _by_content(parts: list[Part], config: DataConfig) -> list[Part]:
    """Text files may be tables after all, or sentences beside a file of their labels."""
    if len(parts) > SAMPLE or any(suffix(part.path) in TABLES for part in parts):
        return parts
    heads = {part: _head(part.path, config) for part in parts}
    labels = [p for p in parts if _LABEL_FILE.fullmatch(p.style) or _are_labels(heads[p], _ALONE)]
    if 0 < len(labels) < len(parts):
        mappings = [part for part in parts if _MAPPING.fullmatch(part.style)]
        return with_labels([p for p in parts if p not in (*labels, *mappings)], labels, mappings)
    lines = [line for head in heads.values() for line in head]  # A small file shows little alone.
    tables = [p for p in parts if any(_are_labels(heads[p], place) for place in _LABEL_IN_LINE)]
    if config.separator or any(_are_labels(lines, place) for place in _LABEL_IN_LINE):
        return [Part(part.path, part.split) for part in parts]
    if tables:
        raise DisentextError(
            f"{tables[0].path} has a label on each line, and other files beside it have not; give "
            "them all labels or none, or say that they are tables with --separator"
        )
    return parts


def _are_labels(lines: list[str], place: str) -> bool:
    """Whether nearly every line has one of a few values at that place."""
    values = [match[1] for line in lines if (match := re.search(place, line))]
    return len(values) > 0.9 * sum(map(bool, lines)) and 2 * len(set(values)) < len(values)
