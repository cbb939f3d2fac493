"""The method that suits a corpus, where the user names none."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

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


class Choice(NamedTuple):
    """A method for a corpus, with any settings that it needs there, and why it was chosen."""

    settings: dict[str, str]
    reason: str
    doubt: str = ""  # Why it may not do well.


def choose(corpus: Corpus, has_examples: bool) -> Choice:
    """The method for a corpus, with a writer that fits this machine's memory."""
    size, language, several = len(corpus.train), corpus.tokenizer.language, corpus.styles.several
    large, roomy = size >= ENOUGH_TO_LEARN_FROM, host_megabytes() >= WRITER_MEGABYTES
    roomy &= all(size >= WRITER_GPU_MEGABYTES for size in gpu_megabytes()[:1])  # A run's GPU.
    foreign = language not in WRITERS_LANGUAGES
    if corpus.styles.graded:
        return Choice({"method": "idel"}, "it regresses a graded style")
    if large and not has_examples and (several or foreign):
        method = "idel" if several else "idel-plus"
        return Choice({"method": method}, f"{size:,} sentences are enough to learn the style from")
    settings = {"method": "prompt"} | ({} if roomy else {"loss.writer": SMALL_WRITER})
    doubts = {
        f"the writer does not know this language ({language}), so set a loss.writer that does, or "
        f"bring {ENOUGH_TO_LEARN_FROM:,} sentences": foreign,
        "this machine has memory only for a small writer": not roomy,
    }
    doubt = "; and ".join(text for text, holds in doubts.items() if holds)
    return Choice(settings, "a pretrained writer rewrites best", doubt)


def resolve_for_corpus(layers: Sequence[Mapping[str, Any]], out: str | Path | None) -> RunConfig:
    """As `resolve`. A run that is in `out` keeps the choice that was made for it."""
    asked = merge(*layers)
    if asked.get("method"):
        return resolve(asked)
    asked.pop("method", None)
    if out and Run(out).has_learnt:
        return resolve({"method": Run(out).config.require_preset().source}, asked)
    plain = resolve({k: v for k, v in asked.items() if k.partition(".")[0] in ("data", "profile")})
    has_examples = bool(asked.get("loss.examples") or asked.get("loss.describe"))
    corpus = load_corpus(plain.data, quiet=True)
    if not (plain.profile in ("cpu", "gpu") or has_examples or corpus.styles.graded):
        return resolve(asked)
    choice = choose(corpus, has_examples)
    log.info("Choosing --method %s: %s", choice.settings["method"], choice.reason)
    if choice.doubt:
        log.warning("Warning: no method of ours is likely to do well here: %s", choice.doubt)
    config = resolve(choice.settings, asked)
    return replace(config, named=config.named and config.named - (choice.settings.keys() - asked))
