"""From the name or path of a corpus to the prepared files that a `Corpus` opens."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpora import cebab, paradetox, personality, reviews, toy
from disentext.datamodules.corpus import FORMAT, Corpus
from disentext.datamodules.readers import user_corpus
from disentext.datamodules.rows import SPLITS, Source
from disentext.datamodules.survey import DEV, LEAKED, Survey, spooled, survey
from disentext.datamodules.text.vocabulary import SPECIALS
from disentext.errors import DisentextError, unknown
from disentext.files import cached, checksum, digest, write_json, writing

log = logging.getLogger(__name__)

BUILT_IN: dict[str, Callable[[DataConfig], Source | None]] = {
    "yelp": reviews.yelp,
    "amazon": reviews.amazon,
    "personality": personality.source,
    "paradetox": paradetox.source,
    "cebab": cebab.source,
    "toy": toy.source,
}


def load_corpus(config: DataConfig, *, quiet: bool = False) -> Corpus:
    """The corpus that `config` describes, prepared on first use and then opened from the cache."""
    source = _find(config)
    settings = asdict(config) | {"source": None}
    limits = source.min_count, source.max_vocabulary, source.max_length
    corpus = cached(
        "corpora",
        digest(FORMAT, source.identity, settings, limits),
        build=lambda folder: prepare(source, config, folder),
        load=lambda folder: Corpus.open(folder, source),
    )
    if quiet:
        return corpus
    _warn(corpus.name, corpus.report)
    if layout := corpus.report["layout"]:
        log.info("%s: read as %s", corpus.name, layout)
    return corpus


def describe(config: DataConfig) -> dict[str, Any]:
    """What `load_corpus` would read: counts, lengths, coverage and overlap. Nothing is stored."""
    source = _find(config)
    with writing("a temporary file"), TemporaryFile() as spool:
        report = survey(source, config, spool).report
    _warn(source.name, report)
    return {"description": source.description(report["splits"]["train"]["sentences"]), **report}


def _find(config: DataConfig) -> Source:
    try:
        source = (
            BUILT_IN.get(config.source, user_corpus.source)(config)
            if config.source.strip()
            else None
        )
    except OSError as error:
        raise DisentextError(f"cannot read {error.filename}: {error.strerror}") from error
    if source is None:
        raise unknown("corpus", config.source, [*BUILT_IN, "a path", "hf:NAME"])
    return source


def _warn(name: str, report: dict[str, Any]) -> None:
    for warning in report["warnings"]:
        log.warning("%s: %s", name, warning)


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
            "unseen": surveyed.unseen,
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
