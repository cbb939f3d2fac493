"""CEBaB (Abraham et al. 2022): short reviews with the sentiment of four aspects.

Most reviews are crowd workers' edits of another. In dev and test, an edit that turns one aspect
and keeps the rest is paired with its original.
"""

import csv
import itertools
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from disentext.datamodules import pins
from disentext.datamodules.config import DataConfig
from disentext.datamodules.download import fetch, find, git_blob_id, require
from disentext.datamodules.readers.entries import Entry, examples, labelled
from disentext.datamodules.rows import POLARITIES, SPLITS, Notes, Source
from disentext.datamodules.text.lines import read_lines
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.files import reading

ASPECTS = ("food", "service", "ambiance", "noise")
MEMBERS = {"train": "train_inclusive.json", "dev": "dev.json", "test": "test.json"}
TABLES = [f"cebab/{split}.tsv" for split in SPLITS] + [f"cebab_edits/{s}.tsv" for s in SPLITS[1:]]


class Review(NamedTuple):
    """A review's text, with the sentiment of each aspect."""

    text: str
    labels: dict[str, str]  # Empty where an aspect is not mentioned, or its raters did not agree.


# Each split's reviews, and its originals with their edits.
Splits = Iterator[tuple[str, list[Review], list[tuple[Review, Review]]]]


def source(config: DataConfig) -> Source:
    """CEBaB, with the aspects that `config` chooses, from its archive or from tables of it."""
    aspects = config.attributes_among(ASPECTS, ASPECTS)
    as_tables = any(map(find, TABLES))
    files = list(map(require, TABLES)) if as_tables else fetch([pins.CEBAB])

    def entries(notes: Notes) -> Iterator[Entry]:
        notes.attributes = aspects if len(aspects) > 1 else []

        def side(review: Review) -> tuple[str, str]:
            return labelled([review.labels[aspect] for aspect in aspects]), review.text

        for split, reviews, edits in _tables(files) if as_tables else _archive(files[0]):
            pairs = [pair for pair in edits if side(pair[0])[0] != side(pair[1])[0]]
            paired = {review.text for pair in pairs for review in pair}
            groups = [*pairs, *([review] for review in reviews if review.text not in paired)]
            yield from (Entry(f"CEBaB's {split}", split, [*map(side, group)]) for group in groups)

    return Source(
        "cebab",
        "CEBaB",
        [git_blob_id(file) for file in files],
        lambda notes: examples(entries(notes), Tokenizer(), config, notes, whole_rows=True),
        as_rewriting=True,
    )


def _tables(files: list[Path]) -> Splits:
    def records(file: Path | None) -> Iterator[dict[str, str]]:
        lines = read_lines(file) if file else ()
        return csv.DictReader((f"{line}\n" for line in lines), restval="", delimiter="\t")

    for split, file, edited in zip(SPLITS, files, [None, *files[len(SPLITS) :]], strict=False):
        reviews = [Review(record.pop("text"), record) for record in records(file)]
        labels = {review.text: review.labels for review in reviews}
        edits = [
            (
                Review(edit["source"], labels[edit["source"]]),
                Review(
                    edit["reference"], labels[edit["source"]] | dict([edit["target"].split("=")])
                ),
            )
            for edit in records(edited)
        ]
        yield split, reviews, edits


def _archive(file: Path) -> Splits:
    def review(record: dict[str, str]) -> Review:
        majorities = {aspect: record[f"{aspect}_aspect_majority"].lower() for aspect in ASPECTS}
        labels = {
            aspect: label if label in POLARITIES else "" for aspect, label in majorities.items()
        }
        return Review(" ".join(record["description"].split()), labels)

    with reading(f"{file} as CEBaB's archive", "delete it"), zipfile.ZipFile(file) as archive:
        members = {Path(name).name: name for name in archive.namelist()}
        for split, member in MEMBERS.items():
            records = json.loads(archive.read(members[member]))
            originals = {r["original_id"]: review(r) for r in records if r["is_original"]}
            pairs = (
                (originals[r["original_id"]], review(r))
                for r in records
                if r["original_id"] in originals and split != "train"
            )
            yield split, list(map(review, records)), [p for p in pairs if _turns_one_aspect(*p)]


def _turns_one_aspect(original: Review, edit: Review) -> bool:
    both = zip(original.labels.values(), edit.labels.values(), strict=True)
    return sorted(itertools.chain(*((a, b) for a, b in both if a != b))) == [*POLARITIES]
