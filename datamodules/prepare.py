"""From a source's rows to the files that a `Corpus` opens."""

import logging
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from disentext.datamodules.config import DataConfig
from disentext.datamodules.rows import SPLITS, Source
from disentext.datamodules.survey import DEV, LEAKED, Survey, spooled, survey
from disentext.datamodules.text.vocabulary import SPECIALS
from disentext.errors import DisentextError
from disentext.files import checksum, digest, write_json

log = logging.getLogger(__name__)


def prepare(source: Source, config: DataConfig, folder: Path) -> None:
    """Read and tokenise a source, and fill `folder` with the files that `Corpus.open` reads."""
    log.info("Preparing %s (once)", source.title)
    with TemporaryFile(dir=folder) as spool:
        surveyed = survey(source, config, spool)
        if not all(split["sentences"] for split in surveyed.report["splits"].values()):
            raise DisentextError(
                f"{source.name} has too few distinct sentences to split into train, dev and test; "
                "a style needs at least three rows or groups, and thousands to be learnt"
            )
        if len(surveyed.vocabulary) == len(SPECIALS):
            raise DisentextError(
                f"no word occurs often enough in {source.name} to be learnt; give more text, or "
                "--set data.min_count=1"
            )
        train, dev, test = (
            _write_split(folder / name, surveyed, spool, surveyed.splits == split)
            for split, name in enumerate(SPLITS)
        )
        leaky_dev = None
        if LEAKED in surveyed.splits:  # Only its checksums are needed, to recognise stored runs.
            chosen = np.isin(surveyed.splits, (DEV, LEAKED))
            leaky_dev = _write_split(folder / "leaky_dev", surveyed, spool, chosen)[:2]

    references = source.references() if source.references else None
    settings = {
        **surveyed.styles.to_dict(),
        "words": surveyed.vocabulary.words,
        "tokenizer": {"scheme": source.tokenizer.scheme},
        "max_length": surveyed.max_length,
        "opinion_lexicon": source.opinion_lexicon,
    }
    write_json(
        folder / "corpus.json",
        {
            "fingerprint": digest(settings, train, dev, test, references),
            "leaky_fingerprint": leaky_dev and digest(settings, train, leaky_dev, test, references),
            "train_fingerprint": digest(settings, train, dev),
            "references": references,
            "report": surveyed.report,
            **settings,
        },
    )


def _write_split(stem: Path, surveyed: Survey, spool: IO[bytes], chosen: np.ndarray) -> list[str]:
    """Write the `chosen` sentences to the files of a `Split`, and give their checksums."""
    file = stem.with_suffix
    arrays = {
        ".offsets": np.cumsum(np.r_[0, surveyed.lengths[chosen]]),
        ".labels": surveyed.labels[chosen],
        ".pairs": surveyed.pairs[chosen],
    }
    for suffix, values in arrays.items():
        file(suffix).write_bytes(values.astype("<i8").tobytes())
    with (
        file(".tokens").open("wb") as tokens,
        file(".texts").open("wb") as texts,
        file(".raw").open("wb") as raw,
    ):
        for words, raw_line in spooled(spool, surveyed.lengths, chosen):
            tokens.write(np.array(surveyed.vocabulary.encode(words), "<i4").tobytes())
            texts.write(f"{' '.join(words)}\n".encode())
            raw.write(raw_line)
    checksums = [checksum(file(suffix)) for suffix in (".texts", ".labels", ".pairs")]
    return checksums if surveyed.pairs.any() else checksums[:2]
