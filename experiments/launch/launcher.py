"""Run many trainings side by side: as processes here, or as Slurm jobs."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from disentext import hub
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.download import glove_file
from disentext.datamodules.sources import load_corpus
from disentext.datamodules.vectors import corpus_word2vec
from disentext.errors import DisentextError, unknown
from disentext.experiments.config import RunConfig, default_profile
from disentext.experiments.launch.job import Job
from disentext.experiments.launch.local import LocalPool
from disentext.experiments.launch.slurm import SlurmPool
from disentext.experiments.scoring.outputs import build_evaluator
from disentext.lightning_modules.options import EraseOptions
from disentext.signals import handling, stop


def prepare(configs: Iterable[RunConfig], *, evaluate: bool, pretrained: bool = False) -> None:
    """Fetch and build all that these runs will need, before any of them starts.

    Compute nodes often have no network, and many jobs should not each wait for the same file.
    `evaluate` adds the models that score the test set, and `pretrained` the pretrained ones.
    """
    corpus_of = functools.cache(load_corpus)

    @functools.cache
    def prepare_judges(corpus: Corpus) -> None:
        _ = corpus.selection_classifier
        if evaluate:
            build_evaluator(corpus, pretrained=pretrained)
        if pretrained:  # It defines the neighbours of a content code.
            hub.folder(EraseOptions().encoder_for(corpus.tokenizer.language))

    for config in configs:
        corpus, model = corpus_of(config.data), config.model
        config.cls.lexicon(corpus)
        commits = config.cls.pretrained(model, config.loss, corpus.tokenizer.language)
        for name, commit in commits.items():
            if commit:
                hub.folder(name, commit)
        if config.cls.writes_text:
            prepare_judges(corpus)
            if model.vectors == "glove":
                glove_file()
            elif model.vectors == "word2vec":
                corpus_word2vec(corpus, model.embedding_dim)


LAUNCHERS = ("local", "slurm")
Pool = LocalPool | SlurmPool


@dataclass(frozen=True)
class Launcher:
    """Where runs go, as the flags say: `--launcher`, `--workers` and `--slurm`."""

    name: str = "local"
    workers: int | None = None  # How many runs go at once. None is as many as fit.
    slurm: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.name not in LAUNCHERS:
            raise unknown("launcher", self.name, LAUNCHERS)
        if self.workers is not None and self.workers < 1:
            raise DisentextError("--workers must be at least 1")

    def default_profile(self) -> str:
        """The machine's profile, or `gpu` for Slurm, whose login node need not have a GPU."""
        return "gpu" if self.name == "slurm" else default_profile(apart=True)

    def pool(self, folder: Path) -> Pool:
        """A pool with nothing started. Slurm's own files will go under `folder`."""
        if self.name == "slurm":
            return SlurmPool(folder, self.workers, self.slurm)
        return LocalPool(self.workers)


LOCAL = Launcher()


def launch(jobs: Sequence[Job], launcher: Launcher = LOCAL) -> Iterator[tuple[Job, str | None]]:
    """Run the jobs, and give each as it ends, with its error if it failed. The others go on."""
    folder = Path(os.path.commonpath([job.out.absolute().parent for job in jobs] or [Path()]))
    with handling(stop), closing(launcher.pool(folder)) as pool:
        prepare([job.config for job in jobs], evaluate=any(job.evaluate for job in jobs))
        pool.submit(jobs)
        left = len(jobs)
        while left:
            for job in pool.wait():
                left -= 1
                yield job, job.error()
