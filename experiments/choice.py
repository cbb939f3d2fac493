"""The method that suits a corpus, where the user names none."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from disentext.datamodules.corpus import Corpus
from disentext.datamodules.sources import load_corpus
from disentext.devices import gpu_megabytes, host_megabytes
from disentext.experiments.config import RunConfig, resolve
from disentext.experiments.launch.gpus import WRITER_GPU_MEGABYTES, WRITER_MEGABYTES
from disentext.experiments.runs.directory import Run
from disentext.experiments.settings import merge

log = logging.getLogger(__name__)

# IDEL+ does worse than a copy on 8,000 sentences, and transfers on the captions' 31,000.
ENOUGH_TO_LEARN_FROM = 30_000
WRITERS_LANGUAGES = "en", "fr", "es", "de", "it", "pt"
SMALL_WRITER = "HuggingFaceTB/SmolLM2-360M-Instruct"
DOUBT = "Warning: no method of ours is likely to do well here"


def choose(corpus: Corpus, has_examples: bool) -> dict[str, str]:
    """The settings that name a corpus's method, with a writer that fits this machine's memory.

    It logs the reason for its choice, and any doubt that the method will do well.
    """
    size, language, several = len(corpus.train), corpus.tokenizer.language, corpus.styles.several
    foreign = language not in WRITERS_LANGUAGES
    if corpus.styles.graded:
        return _announced("idel", "it regresses a graded style")
    if size >= ENOUGH_TO_LEARN_FROM and not has_examples and (several or foreign):
        method = "idel" if several else "idel-plus"
        return _announced(method, f"{size:,} sentences are enough to learn the style from")
    settings = _announced("prompt", "a pretrained writer rewrites best")
    if foreign:
        log.warning(
            f"{DOUBT}: the writer does not know this language ({language}), so set a loss.writer "
            f"that does, or bring {ENOUGH_TO_LEARN_FROM:,} sentences"
        )
    gpus = gpu_megabytes()  # A run uses the first.
    if host_megabytes() < WRITER_MEGABYTES or (gpus and gpus[0] < WRITER_GPU_MEGABYTES):
        log.warning("%s: this machine has memory only for a small writer", DOUBT)
        settings["loss.writer"] = SMALL_WRITER
    return settings


def _announced(method: str, reason: str) -> dict[str, str]:
    log.info("Choosing --method %s: %s", method, reason)
    return {"method": method}


def resolve_for_corpus(layers: Sequence[Mapping[str, Any]], out: str | Path | None) -> RunConfig:
    """As `resolve`, but where no method is named, one is chosen to suit the corpus.

    A run that is in `out` keeps the choice that was made for it.
    """
    asked = merge(*layers)
    if asked.get("method"):
        return resolve(asked)
    asked.pop("method", None)
    if out and Run(out).has_learnt:
        return resolve({"method": Run(out).config.require_preset().source}, asked)
    usual = resolve({k: v for k, v in asked.items() if k.partition(".")[0] in ("data", "profile")})
    has_examples = bool(asked.get("loss.examples") or asked.get("loss.describe"))
    corpus = load_corpus(usual.data, quiet=True)
    if not (usual.profile in ("cpu", "gpu") or has_examples or corpus.styles.graded):
        return resolve(asked)
    chosen = choose(corpus, has_examples)
    config = resolve(chosen, asked)
    return replace(config, named=config.named and config.named - (chosen.keys() - asked))
