"""A run directory: a model, and the record of its training. It can be moved anywhere."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from disentext import migrations
from disentext.datamodules.config import BUILT_IN
from disentext.datamodules.corpus import Corpus
from disentext.errors import DisentextError
from disentext.experiments.config import RunConfig, describe
from disentext.experiments.runs.stored import Record, StoredModel, blueprint_of, record_of
from disentext.files import digest, read_json, write_json

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)


class Run(StoredModel):
    """A run directory, and the names of the files in it."""

    @property
    def folder(self) -> Path:
        return self.path

    @property
    def record_file(self) -> Path:
        """Its config, its corpus's fingerprint, and the code that trained it."""
        return self.path / "run.json"

    @property
    def history_file(self) -> Path:
        """Its training and dev curves, and sample rewrites."""
        return self.path / "history.json"

    @property
    def metrics_file(self) -> Path:
        """Its best dev scores and its cost. Only a finished run has this file."""
        return self.path / "metrics.json"

    @property
    def dev_file(self) -> Path:
        """The dev metrics that a sweep has asked for beyond a validation's."""
        return self.path / "dev.json"

    @property
    def checkpoints(self) -> Path:
        """The folder of the checkpoints that an unfinished run resumes from."""
        return self.path / "checkpoints"

    @property
    def weights_file(self) -> Path:
        return migrations.weights_file(self.path, self.record)

    @property
    def finished(self) -> bool:
        return self.metrics_file.exists()

    @cached_property
    def record(self) -> Record:
        if not self.record_file.exists():
            raise DisentextError(f"{self.path} is not a run directory: it has no run.json")
        return migrations.run_record(self.record_file)

    @property
    def metrics(self) -> Record:
        file = self.metrics_file
        return migrations.metrics(read_json(file), file) if self.finished else {}

    def checkpoint(self) -> Record:
        """The run's model, with the paths that its file leaves to run.json."""
        if not self.weights_file.exists() and not self.finished:
            raise DisentextError(f"{self.path} has no weights yet; run its `train` command again")
        try:
            stored = migrations.model_of_run(self.path, self.record) or super().checkpoint()
            self._restore_paths(blueprint_of(stored)["config"])
            self._require_its_model(stored)
        except DisentextError as error:
            if not self.finished:
                raise
            mend = "put a copy back, or delete the folder and train again"
            raise DisentextError(f"{error}; {mend}") from error
        return stored

    def _restore_paths(self, config: Record) -> None:
        """Turn each ./NAME in a model's config back into the path that the run was given."""
        for section in "model", "loss":
            settings = config[section]
            for key, value in self.record["config"][section].items():
                if isinstance(value, str) and settings.get(key) == f"./{Path(value).name}":
                    settings[key] = value

    def _require_its_model(self, checkpoint: Record) -> None:
        """Refuse a checkpoint that another run saved, or that did not give this one's metrics."""
        ours = _identity(self.record, self.metrics)
        record = record_of(blueprint_of(checkpoint))
        for fact, value in _identity(record, checkpoint["disentext"]["dev_scores"]).items():
            # As text, so that a score of NaN equals itself.
            if None not in (value, ours.get(fact)) and str(value) != str(ours[fact]):
                raise DisentextError(f"{self.weights_file} is another run's: its {fact} differs")

    @property
    def has_learnt(self) -> bool:
        """Whether it holds anything that training has made. If not, another run may replace it."""
        return self.record_file.exists() and (
            self.finished or self.weights_file.exists() or any(self.checkpoints.glob("step-*"))
        )

    def locked(self) -> AbstractContextManager[None]:
        """Keep other processes from training in it."""
        return locked(self.path, self.record_file.name)

    def check(self, config: RunConfig, corpus: Corpus) -> None:
        """Refuse to go on with a run that was trained with other settings or other data."""
        if not self.has_learnt:
            return
        free = [f"loss.{name}" for name in config.loss.rewriting]
        changes = describe(self.config.changes(config, free), most=3)
        if not changes and not self.was_trained_on(corpus):
            changes = "the data has changed"
        if changes:
            raise DisentextError(
                f"{self.path} holds a different run ({changes}); choose another --out, or delete it"
            )

    def create(self, config: RunConfig, module: "BaseModule") -> None:
        """Write the record of a new run. Unlike its model, that says where its corpus lies."""
        record = record_of(module.blueprint.stored()) | {"config": config.to_dict()}
        record["id"] = digest(record["config"])  # Its checkpoints carry it too.
        if (source := Path(config.data.source)).exists() and config.data.source not in BUILT_IN:
            record["config"]["data"]["source"] = str(source.resolve())
        write_json(self.record_file, record)
        self.forget()

    def forget(self) -> None:
        """Drop what it has read of its record, after that has been written again."""
        for name in "record", "config":
            vars(self).pop(name, None)


def _identity(record: Record, dev_scores: Record) -> Record:
    """What tells one run's model from another's. A fact that is not known is None."""
    best = dev_scores.get("best", {})
    return {
        "method": record["config"]["method"],
        "seed": record["config"]["seed"],
        # A run may be resumed by a release that finds another fingerprint for the same files.
        f"corpus, as {record['version']} read it,": record["data"]["fingerprint"],
        "config": record.get("id"),
        "best step": best.get("step"),
        "likelihood on dev": best.get("dev/nll"),
    }


@contextmanager
def locked(folder: Path, record: str) -> Iterator[None]:
    """Keep other writers out of a folder that is empty or has the file `record`.

    The system frees the lock when its process dies.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir() if path.suffix != ".partial"}
        if record not in names and names - {".lock", "train.log"}:
            raise DisentextError(f"{folder} holds other files; choose an empty --out")
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise DisentextError(f"another process is training in {folder}") from None
    except OSError as error:
        raise DisentextError(f"cannot write to {folder}: {error.strerror}") from error
    with lock:
        for leftover in *folder.glob(".*.partial"), *folder.glob("checkpoints/.*.partial"):
            if leftover.is_file():
                leftover.unlink()
        yield


BEGUN_UNDER = "This was begun under the %s profile, and goes on under it; --profile %s starts anew"


def continued(asked: RunConfig, folder: Path, peers: Iterable[Path] = ()) -> RunConfig:
    """`asked`, with the settings that the user did not name taken from the run in `folder`.

    If there is none yet, they come from the first of `peers` that exists: the runs that it will
    be compared with. `Run.check` then refuses only what the user named.
    """
    runs = map(Run, chain([folder], peers))
    if (stored := next((run for run in runs if run.record_file.exists()), None)) is None:
        return asked
    config = asked.laid_over(stored.config)
    if changes := config.changes(asked):
        whose = "it" if stored.path == Run(folder).path else stored.path
        log.info(
            "%s keeps the settings that %s was stored with, not today's preset (%s)",
            *(folder, whose, describe(changes)),
        )
    return config
