"""A run directory: a model, and the record of its training. It can be moved anywhere."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from disentext import migrations
from disentext.datamodules.config import BUILT_IN
from disentext.datamodules.corpus import Corpus
from disentext.errors import DisentextError
from disentext.experiments.config import RunConfig
from disentext.experiments.runs.stored import Record, StoredModel, record_of
from disentext.files import read_json, write_json
from disentext.lightning_modules.base import Coder


class Run(StoredModel):
    @property
    def folder(self) -> Path:
        return self.path

    @property
    def record_file(self) -> Path:
        return self.path / "run.json"

    @property
    def history_file(self) -> Path:
        return self.path / "history.json"

    @property
    def metrics_file(self) -> Path:
        """It marks a finished run."""
        return self.path / "metrics.json"

    @property
    def dev_file(self) -> Path:
        """The dev metrics that a sweep has asked for beyond a validation's."""
        return self.path / "dev.json"

    @property
    def checkpoints(self) -> Path:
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
        if not self.weights_file.exists() and not self.finished:
            raise DisentextError(f"{self.path} has no weights yet; run its `train` command again")
        try:
            return migrations.model_of_run(self.path, self.record) or super().checkpoint()
        except DisentextError as error:
            mend = "; put a copy back, or delete the folder and train again" * self.finished
            raise DisentextError(f"{error}{mend}") from error

    @property
    def has_learnt(self) -> bool:
        """Whether it holds anything that training has made. If not, another run may replace it."""
        return self.record_file.exists() and (
            self.finished or self.weights_file.exists() or any(self.checkpoints.glob("step-*"))
        )

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.path, self.record_file.name)

    def check(self, config: RunConfig, corpus: Corpus) -> None:
        """Refuse to go on with a run that was trained with other settings or other data."""
        if not self.has_learnt:
            return
        changes = self.config.changes(config, [f"loss.{name}" for name in config.loss.rewriting])
        if not changes and not self.was_trained_on(corpus):
            changes = ["the data has changed"]
        if changes:
            raise DisentextError(
                f"{self.path} holds a different run ({'; '.join(changes[:3])}); "
                "choose another --out, or delete it"
            )

    def create(self, config: RunConfig, module: Coder) -> None:
        """Write the record of a new run. Unlike its model, that says where its corpus lies."""
        record = record_of(**module.stored_settings()) | {"config": config.to_dict()}
        if (source := Path(config.data.source)).exists() and config.data.source not in BUILT_IN:
            record["config"]["data"]["source"] = str(source.resolve())
        self.write_record(record)

    def write_record(self, record: Record) -> None:
        write_json(self.record_file, record)
        self.forget()

    def forget(self) -> None:
        """What it has read of its record, which has been written again."""
        for name in "record", "config":
            vars(self).pop(name, None)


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
            leftover.unlink()
        yield
