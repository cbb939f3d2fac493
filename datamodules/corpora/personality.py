"""Personality-Captions (Shuster et al. 2019): image captions written under one of 215 traits."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from disentext.datamodules import pins
from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import find, git_blob_id, mixed_error, require, unpack
from disentext.datamodules.rows import POLARITIES, SPLITS, Notes, Row, Source
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.files import read_json, reading

# Each file's possible names: the splits, then the list of traits.
FILES = [
    [f"personality_captions/{name}.json" for name in names]
    for names in (["train"], ["val", "valid"], ["test"], ["personalities"])
]
OFF_LIST = {"Crude": "negative", "Earnest": "positive"}  # As the authors' own loader counts them.
FULL_SIZE = 180_000  # Only the archive has a checksum, so its training file is known by its size.


def source(config: DataConfig) -> Source:
    """The captions by the polarity of their trait or, with `all_traits`, by the trait itself."""
    *files, traits = _files()

    def rows(notes: Notes) -> Iterator[Row]:
        polarities = {
            trait: polarity for polarity, names in read_json(traits).items() for trait in names
        }
        styles = (
            {trait: trait for trait in polarities} if config.all_traits else OFF_LIST | polarities
        )
        tokenize = Tokenizer().tokenize
        for split, path in zip(SPLITS, files, strict=True):
            for number, (trait, caption) in enumerate(_captions(path), 1):
                where = f"{path}, record {number}"
                if trait not in styles:
                    notes.skip("a trait that is not on the list", where)
                elif not config.all_traits and styles[trait] not in POLARITIES:
                    notes.skip("a neutral trait", where)
                elif text := " ".join(tokenize(caption)):
                    yield Row(split, styles[trait], text)
                else:
                    notes.skip("no text", where)

    title = "Personality-Captions" if _is_full(files[0]) else "Personality-Captions stand-in"
    return Source(
        "personality",
        f"{title} (all traits)" if config.all_traits else title,
        [git_blob_id(path) for path in (*files, traits)],
        rows,
        opinion_lexicon=not config.all_traits,
        max_length=25,
    )


def _files() -> list[Path]:
    if missing := [names for names in FILES if not any(map(find, names))]:
        train = find(FILES[0][0])
        present = [require(*names) for names in FILES if names not in missing]
        # Some files beside the archive are an unpacking that was interrupted.
        if present and (not find(pins.PERSONALITY.name) or (train and not _is_full(train))):
            raise mixed_error(present[0], [names[0] for names in missing])
        unpack(pins.PERSONALITY, [name for names in missing for name in names])
    return [require(*names) for names in FILES]


def _is_full(train: Path) -> bool:
    return train.read_bytes().count(b'"personality"') >= FULL_SIZE


def _captions(path: Path) -> list[tuple[str, str]]:
    def essentials(record: dict[str, Any]) -> tuple[str, str]:
        # A test record comes with 500 other captions, which would fill the memory.
        return record["personality"], record["comment"]

    with reading(path, "it must be a JSON list of records with 'personality' and 'comment'"):
        return json.loads(path.read_bytes(), object_hook=essentials)
