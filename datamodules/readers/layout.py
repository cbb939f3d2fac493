"""Which files a path stands for, and what their names and first lines say about split and style."""

import glob
import itertools
import re
from pathlib import Path
from typing import NamedTuple

from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import git_blob_id
from disentext.datamodules.readers.columns import SAMPLE
from disentext.datamodules.readers.parallel import COMPARED, FEWEST_PAIRS, are_rewrites, line_up
from disentext.datamodules.rows import Notes, split_named
from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError

TABLES = (".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm")
TEXTS = (".txt", "", ".pos", ".neg", ".text", ".tok", ".label", ".labels", ".attr")
_NOT_DATA = re.compile(r"[.~]|__macosx|readme|licen[cs]e|copying|thumbs\.db|desktop\.ini", re.I)
_CONVENTION = re.compile(r"(.+\.)?(train|dev|val|valid|tune|test)\.([^.]+)", re.I)
_LABEL_FILE = re.compile("labels?|attr", re.I)
_MAPPING = re.compile("mapping|(?:label|class)[_-]?(?:map|names)", re.I)
_ALONE = r"^\s*([!-~]{1,30})\s*$"
_LABEL = r"([^\s;|@,]{0,29}[^\s;|@,.!?])"
_LABEL_IN_LINE = rf"^{_LABEL}[\t;|,](?! )", rf"(?:[\t;|,]|(?<! )@){_LABEL} *$"


class Part(NamedTuple):
    path: Path
    split: str = ""  # Empty where the name does not say.
    style: str = ""  # Empty for a table, which has its own labels...
    labels: Path | None = None  # ...unless this file has them, line for line.
    mapping: Path | None = None  # The names of those labels.

    def identity(self) -> list[str]:
        contents = (git_blob_id(file) for file in (self.path, self.labels, self.mapping) if file)
        return [suffix(self.path), self.split, self.style, *contents]


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_parts(path: Path, config: DataConfig) -> tuple[list[Part], list[Path]]:
    """The files to read and those left out, for a file, a folder or `name` in `name.train.0`."""
    if path.is_file():
        return [Part(path)], []
    if not path.is_dir():
        files = sorted(path.parent.glob(f"{glob.escape(path.name)}.*"))
        return _by_content(_by_convention(files, path.parent), config), []
    files = [file for file in sorted(path.rglob("*")) if file.is_file()]
    files = [file for file in files if not any(map(_NOT_DATA.match, file.relative_to(path).parts))]
    # A tokenised copy gives way to its original.
    has_text = any(suffix(file) in (".txt", "", *TABLES) for file in files)
    wanted = [file for file in files if not (has_text and suffix(file) == ".tok")]
    parts = _by_convention([file for file in wanted if file.parent == path], path)
    if all(_LABEL_FILE.fullmatch(part.style) for part in parts):  # As train.label beside train.txt.
        parts = _by_name(wanted, path)
    parts = _by_content(parts, config)
    return parts, sorted(set(files) - {f for p in parts for f in (p.path, p.labels, p.mapping)})


def line_for_line(parts: list[Part], config: DataConfig, notes: Notes) -> list[list[Part]]:
    """Each part alone, but for the files of a split whose lines are rewrites of one another."""

    def lines(part: Part, limit: int | None = None) -> list[str]:
        found = list(itertools.islice(read_lines(part.path, config.encoding), limit))
        while found and not found[-1].strip():
            found.pop()
        return found

    groups = []
    for split in dict.fromkeys(part.split for part in parts):
        first, *others = own = [part for part in parts if part.split == split]
        one_each = others and len({part.style for part in own} - {""}) == len(own)
        head = lines(first, COMPARED) if config.rules > 1 and one_each else []
        if len(head) < FEWEST_PAIRS or not all(
            are_rewrites(head, lines(p, COMPARED)) for p in others
        ):
            continue
        if all(line_up(lines(first), lines(part)) for part in others):
            groups.append(own)
        else:
            remark = "files that begin as pairs do not line up to their end, and are read unpaired"
            notes.remark_once(remark, str(first.path))
    return groups + [[part] for part in parts if not any(part in own for own in groups)]


def _stem(file: Path) -> str:
    return re.sub(r"(?i)(\.txt|\.tok)?(\.gz)?$", "", file.name)


def _by_convention(files: list[Path], folder: Path) -> list[Part]:
    """`sentiment.train.0`, `train.pos.txt` and the like."""
    found = {f: _CONVENTION.fullmatch(_stem(f)) for f in files if suffix(f) not in TABLES}
    if len(prefixes := {named[1] or "" for named in found.values() if named}) > 1:
        choices = " or ".join(str(folder / name.rstrip(".")) for name in sorted(prefixes) if name)
        raise DisentextError(f"{folder} holds several corpora; choose {choices}")
    return [Part(file, split_named(named[2]), named[3]) for file, named in found.items() if named]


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
            rest = words[-1] if suffix(file) in (".pos", ".neg") else rest
            style = next((name for name in folders if not split_named(name)), rest)
            texts.append(Part(file, split, style))
            inner.add((style, rest))
    # The same two names in several folders may be the styles, as well as the folders may.
    names = [rest for _, rest in inner if rest and not re.search(r"\d", rest)]
    if len(repeated := sorted({name for name in names if names.count(name) > 1})) > 1:
        raise DisentextError(
            f"{folder}: the styles could be its folders, or {' and '.join(repeated[:2])}; name one "
            "of its folders, call them train, dev and test, or give the files names of their own"
        )
    if tables and len({part.style for part in texts}) > 1:
        raise DisentextError(
            f"{folder} has both tables ({tables[0].path.name}) and text files "
            f"({texts[0].path.name}); name one table, or keep one kind in the folder"
        )
    if not (tables or texts):
        raise DisentextError(f"{folder} has no data; it needs tables, or a .txt file a style")
    return tables or texts


def _by_content(parts: list[Part], config: DataConfig) -> list[Part]:
    """Text files may be tables after all, or sentences beside a file of their labels."""
    if len(parts) > SAMPLE or any(suffix(part.path) in TABLES for part in parts):
        return parts
    heads = {p: list(itertools.islice(read_lines(p.path, config.encoding), SAMPLE)) for p in parts}
    labels = [p for p in parts if _LABEL_FILE.fullmatch(p.style) or _are_labels(heads[p], _ALONE)]
    if 0 < len(labels) < len(parts):
        beside = {part.split: part.path for part in labels}
        mapping = next((part.path for part in parts if _MAPPING.fullmatch(part.style)), None)
        texts = [part for part in parts if part not in labels and part.path != mapping]
        if sorted(part.split for part in texts) != sorted(beside) or len(beside) < len(labels):
            raise DisentextError(
                f"{labels[0].path} holds labels, but whose is not clear; keep one file of text "
                "and one of labels for each split, such as train.text and train.labels"
            )
        return [Part(part.path, part.split, "", beside[part.split], mapping) for part in texts]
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
    found = [match[1] for line in lines if (match := re.search(place, line))]
    return len(found) > 0.9 * sum(map(bool, lines)) and 2 * len(set(found)) < len(found)
