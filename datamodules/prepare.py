"""From a source's rows to the files that a `Corpus` opens."""

import hashlib
import itertools
import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpus import FORMAT
from disentext.datamodules.rows import SPLITS, Notes, Row, Source
from disentext.datamodules.survey import DEV, LEAKED, Survey, survey
from disentext.datamodules.text.vocabulary import SPECIALS
from disentext.errors import DisentextError
from disentext.files import digest, write_json

log = logging.getLogger(__name__)

BATCH = 10_000


def prepare(source: Source, config: DataConfig, folder: Path) -> None:
    """Read and tokenise once into a memory-mapped `datasets` table, then encode from that."""
    from datasets import Dataset, Features, Value
    from datasets.arrow_writer import ArrowWriter

    log.info("Preparing %s (once)", source.title)
    notes = Notes()
    with TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        path = str(Path(scratch) / "rows.arrow")
        features = Features(
            {name: Value("string") for name in Row._fields}
            | dict.fromkeys(("pair", "group"), Value("int64"))
        )
        with ArrowWriter(features=features, path=path) as writer:
            stream = source.rows(notes)
            while batch := list(itertools.islice(stream, BATCH)):
                columns = map(list, zip(*batch, strict=True))
                writer.write_batch(dict(zip(Row._fields, columns, strict=True)))
            writer.finalize()
        table = Dataset.from_file(path)

        def rows() -> Iterator[Row]:
            for columns in table.iter(BATCH):
                yield from map(Row, *(columns[name] for name in Row._fields))

        found = survey(source, config, rows, notes)
        if not all(split["sentences"] for split in found.report["splits"].values()):
            raise DisentextError(
                f"{source.name} has too few distinct sentences to split into train, dev and test; "
                "a style needs at least three rows or groups, and thousands to be learnt"
            )
        if len(found.vocabulary) == len(SPECIALS):
            raise DisentextError(
                f"no word occurs often enough in {source.name} to be learnt; give more text, or "
                "--set data.min_count=1"
            )
        _write_splits(found, rows(), folder)
        leaky_dev = _leaky_dev_checksum(found, rows()) if LEAKED in found.splits else None

    references = source.references() if source.references else None
    shared = {
        **found.styles.to_dict(),
        "words": found.vocabulary.words,
        "tokenizer": {"scheme": source.tokenizer.scheme},
        "max_length": found.max_length,
        "opinion_lexicon": source.opinion_lexicon,
    }
    train, dev, test = (_checksum(folder, split, found.pairs.any()) for split in SPLITS)
    write_json(
        folder / "corpus.json",
        {
            "format": FORMAT,
            "fingerprint": digest(shared, train, dev, test, references),
            "leaky_fingerprint": leaky_dev and digest(shared, train, leaky_dev, test, references),
            "train_fingerprint": digest(shared, train, dev),
            "references": references,
            "report": found.report,
            **shared,
        },
    )


def _write_splits(found: Survey, rows: Iterator[Row], folder: Path) -> None:
    for index, split in enumerate(SPLITS):
        chosen = found.splits == index
        offsets = np.cumsum(np.r_[0, found.lengths[chosen]])
        numbers = {"offsets": offsets, "labels": found.labels[chosen], "pairs": found.pairs[chosen]}
        for kind, values in numbers.items():
            (folder / f"{split}.{kind}").write_bytes(values.astype("<i8").tobytes())
    with ExitStack() as stack:
        tokens, texts, raw = (
            [stack.enter_context((folder / f"{split}.{kind}").open("wb")) for split in SPLITS]
            for kind in ("tokens", "texts", "raw")
        )
        for row, index, length in zip(rows, found.splits.data, found.lengths.data, strict=True):
            if index == LEAKED:
                continue
            words = row.text.split(" ")[:length]
            tokens[index].write(np.array(found.vocabulary.encode(words), "<i4").tobytes())
            texts[index].write(f"{' '.join(words)}\n".encode())
            raw[index].write(f"{row.raw}\n".encode(errors="replace"))


def _leaky_dev_checksum(found: Survey, rows: Iterator[Row]) -> list[str]:
    """What `_checksum` would give for dev with its test sentences left in."""
    chosen = np.isin(found.splits, (DEV, LEAKED))
    texts = "".join(f"{row.text}\n" for row in itertools.compress(rows, chosen)).encode()
    labels = found.labels[chosen].astype("<i8").tobytes()
    return [hashlib.sha256(part).hexdigest() for part in (texts, labels)]


def _checksum(folder: Path, split: str, paired: object) -> list[str]:
    checksums = []
    for kind in "texts", "labels", *["pairs"] * bool(paired):
        with (folder / f"{split}.{kind}").open("rb") as file:
            checksums.append(hashlib.file_digest(file, "sha256").hexdigest())
    return checksums
