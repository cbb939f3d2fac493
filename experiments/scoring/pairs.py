"""A table of sources, their rewrites and their target styles, in any format of a corpus's."""

import functools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers.columns import label_of
from disentext.datamodules.readers.parallel import PAIR_COLUMNS as COLUMNS
from disentext.datamodules.readers.user_corpus import read_tables
from disentext.datamodules.rows import Notes
from disentext.datamodules.text.sentences import read_sentences
from disentext.datamodules.text.tokenizer import NUMBER_TOKENS, Tokenizer
from disentext.errors import DisentextError
from disentext.evaluation.benchmark import Spelt
from disentext.styles import Styles

log = logging.getLogger(__name__)


@dataclass
class Pairs:
    """Sources with their rewrites, as they were written."""

    sources: list[str]
    outputs: list[str]
    targets: list[str]  # The names of styles.
    references: list[list[str]]
    places: list[str]  # For messages.

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a table. Every column whose name begins with `reference` holds human rewrites."""
        pairs, notes = cls([], [], [], [], []), Notes()
        config = DataConfig(str(path), text_column="source", label_column="target")
        for table in read_tables(path, config, notes):
            for number, record in table.records:
                where = f"{table.name}, {table.unit} {number}"
                if absent := [name for name in COLUMNS if name not in record]:
                    raise DisentextError(
                        f"{where}: there is no column {absent[0]!r}; the table needs a header with "
                        f"{', '.join(COLUMNS)}"
                    )
                source, output = (_text(record[name], where) for name in COLUMNS[:2])
                if not any(map(str.isprintable, source.split())):
                    raise DisentextError(f"{where}: the source is empty")
                cells = (cell for name, cell in record.items() if name.startswith("reference"))
                listed = (
                    text for cell in cells for text in (cell if isinstance(cell, list) else [cell])
                )
                pairs.sources.append(source)
                pairs.outputs.append(output)
                pairs.targets.append(label_of(record["target"]))
                pairs.references.append([t for cell in listed if (t := _text(cell, where)).strip()])
                pairs.places.append(where)
        if not pairs.sources:
            raise DisentextError(f"{path} has no rows of data")
        for line in notes.lines():
            log.warning("%s", line)
        return pairs

    def rows(self) -> list[list[str]]:
        """Each source, output and target, as `loss.examples` holds them."""
        return list(map(list, zip(self.sources, self.outputs, self.targets, strict=True)))

    def labels(self, styles: Styles) -> np.ndarray:
        """Each target's number among `styles`."""
        find, labels = functools.cache(styles.find), []
        for target, where in zip(self.targets, self.places, strict=True):
            try:
                labels.append(find(target))
            except DisentextError as error:
                raise DisentextError(f"{where}: {error}; or use another --data") from error
        return np.array(labels)

    def spelt(self, tokenizer: Tokenizer) -> Spelt:
        """The texts as tokens, but with each number as it was written."""

        def spell(text: str) -> str:
            spans = (
                span for sentence in read_sentences(text, tokenizer) for span in sentence.spans
            )
            return " ".join(text[a:b] if token in NUMBER_TOKENS else token for token, a, b in spans)

        sources, outputs, *references = (
            list(map(spell, texts)) for texts in (self.sources, self.outputs, *self.references)
        )
        return Spelt(sources, outputs, references)


def _text(cell: Any, where: str) -> str:
    if isinstance(cell, list | dict | bytes):
        raise DisentextError(f"{where}: a cell holds a {type(cell).__name__}, not one text")
    return "" if cell is None else str(cell)
