"""From the name or path of a corpus to its sentences."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from tempfile import TemporaryFile
from typing import Any

from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpora import amazon, cebab, paradetox, personality, toy, yelp
from disentext.datamodules.corpus import FORMAT, Corpus
from disentext.datamodules.prepare import prepare
from disentext.datamodules.readers import own
from disentext.datamodules.rows import Source
from disentext.datamodules.survey import survey
from disentext.errors import DisentextError, unknown
from disentext.files import cached, digest, writing

log = logging.getLogger(__name__)

BUILT_IN: dict[str, Callable[[DataConfig], Source | None]] = {
    "yelp": yelp.source,
    "amazon": amazon.source,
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
    if corpus.styles.several:
        log.info("%s: its attributes are %s", corpus.name, ", ".join(corpus.styles.attributes))
    if others := corpus.report["other_columns"]:
        log.info("%s: --label-column can add the attribute(s) %s", corpus.name, ", ".join(others))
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
        source = BUILT_IN.get(config.source, own.source)(config) if config.source.strip() else None
    except OSError as error:
        raise DisentextError(f"cannot read {error.filename}: {error.strerror}") from error
    if source is None:
        raise unknown("corpus", config.source, [*BUILT_IN, "a path", "hf:NAME"])
    return source


def _warn(name: str, report: dict[str, Any]) -> None:
    for warning in report["warnings"]:
        log.warning("%s: %s", name, warning)
