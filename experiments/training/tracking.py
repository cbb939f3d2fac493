"""What goes to W&B, and when. The files in a run directory are the record; W&B mirrors them."""

from __future__ import annotations

import logging
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytorch_lightning as pl
from pytorch_lightning.loggers import WandbLogger

from disentext.datamodules.config import BUILT_IN
from disentext.errors import DisentextError, unknown
from disentext.experiments.config import RunConfig
from disentext.experiments.reports import tsne
from disentext.experiments.reports.table import Table
from disentext.experiments.runs.directory import Run
from disentext.experiments.training.history import History
from disentext.files import digest, write_text
from disentext.inference.autoencoding import SentenceEmbedder
from disentext.privacy import shareable

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)


STEP = "trainer/global_step"  # Lightning's name. Here it counts batches.
REWRITES = "dev/rewrites"


class SafeWandbLogger(WandbLogger):
    """Lightning's W&B logger, with a warning in place of each error, and one for all."""

    warned = False

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn any error in the block into a warning, which is given once."""
        try:
            yield
        except Exception as error:
            if not self.warned:
                log.warning("W&B failed, so its record has gaps; the local one is whole: %r", error)
            self.warned = True

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        with self.guarded():
            super().log_metrics(metrics, step)

    def log_row(self, module: BaseModule, row: Mapping[str, float]) -> None:
        """A watcher of `History`, so that W&B has the very rows of history.json."""
        self.log_metrics(row, module.global_step)


class RewriteTables(pl.Callback):
    """A table of the sample rewrites at each validation."""

    def __init__(self, mirror: SafeWandbLogger, history: History) -> None:
        self.mirror, self.history = mirror, history

    def on_validation_end(self, trainer: pl.Trainer, module: BaseModule) -> None:
        samples = self.history.samples
        with self.mirror.guarded():
            columns, rows = list(samples[0]), [[*sample.values()] for sample in samples]
            self.mirror.log_table(REWRITES, columns, rows, step=trainer.global_step)


MODES = ("off", "offline", "online")
TSNE, TABLE = "dev/tsne", "results/table"
SCORE_PARTS = "", "/low", "/high", "/signature"


def mode() -> str:
    """`--wandb` sets this variable, through which workers and Slurm jobs learn of it."""
    asked = os.environ.get("DISENTEXT_WANDB") or "off"
    if asked not in MODES:
        raise unknown("DISENTEXT_WANDB", asked, MODES)
    return asked


def may_send_text(config: RunConfig) -> bool:
    """A user's own sentences go to W&B only on request."""
    return config.data.source in BUILT_IN or os.environ.get("DISENTEXT_WANDB_TEXT") == "1"


def project() -> str:
    """The W&B project that runs go to."""
    return os.environ.get("WANDB_PROJECT") or "disentext"


def require_login() -> None:
    """Find the user's key, without asking for one."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    if not wandb.login(prompt=False, verify=False):
        raise DisentextError("not logged in to W&B; run `wandb login`, or set WANDB_API_KEY")


@contextmanager
def mirror_run(run: Run) -> Iterator[SafeWandbLogger | None]:
    """The logger of a training run, or nothing if W&B is off or cannot start."""
    if mode() == "off":
        yield None
        return
    config, data = shareable(run.record["config"]), run.record["data"]["name"]
    # Runs share a group if they differ in their seed alone.
    variant = digest(run.record["config"] | {"seed": None}, run.record["data"]["fingerprint"])[:6]
    tags = [config["method"], data, config["profile"], *os.environ.get("WANDB_TAGS", "").split(",")]
    with _mirror(
        run.path,
        id=_run_id(run),
        resume="allow",
        job_type="train",
        name=os.environ.get("WANDB_NAME") or f"{config['method']}/seed-{config['seed']}",
        group=os.environ.get("WANDB_RUN_GROUP")
        or f"{data}/{config['profile']}/{config['method']}-{variant}",
        tags=[tag[:64] for tag in tags if tag],
        config=config | {"corpus": data, "commit": run.record["commit"]},
    ) as mirror:
        yield mirror


def log_outcome(mirror: SafeWandbLogger, run: Run, metrics: dict[str, Any]) -> None:
    """The dev metrics and the t-SNE plot of the weights that were kept."""
    best = {f"best/{key.removeprefix('dev/')}": value for key, value in metrics["best"].items()}
    mirror.log_metrics(best, metrics["steps"])
    if not run.config.cls.writes_text:
        return
    with mirror.guarded():
        path = run.path / "wandb" / "tsne.png"
        points = tsne.project(SentenceEmbedder(run.load()), run.corpus().dev)
        path.write_bytes(tsne.drawing({"": points}).render("png"))
        mirror.log_image(TSNE, [str(path)], metrics["steps"])


def log_table(table: Table, stem: Path) -> None:
    """A finished table, saved at `stem`, as a W&B run of its own."""
    if mode() == "off":
        return
    columns, name = table.flat(), stem.name
    notes = "\n".join([table.title, *table.notes])
    with _mirror(stem.parent, job_type="table", name=name, group="tables", notes=notes) as mirror:
        if mirror:
            with mirror.guarded():
                import wandb

                rows = [list(row) for row in zip(*columns.values(), strict=True)]
                logged: Any = wandb.Table(list(columns), rows, allow_mixed_types=True)
                mirror.log_metrics({TABLE: logged})


def log_scores(
    scores: Mapping[str, Any], signatures: Mapping[str, str], split: str, run: Any = None
) -> None:
    """Scores with their intervals and signatures, as in `test/acc`, `test/acc/low` and so on.

    They go to the W&B run of a run directory, and otherwise to one of their own.
    """
    if mode() == "off":
        return
    values = {
        f"{split}/{key}{end}": value
        for key, ends in scores["intervals"].items()
        if ends
        for end, value in zip(SCORE_PARTS, [scores[key], *ends, signatures[key]], strict=True)
    }
    alone = {"job_type": "score", "group": "scores"}
    with mirror_run(run) if isinstance(run, Run) else _mirror(Path(), **alone) as mirror:
        if mirror:
            with mirror.guarded():
                mirror.experiment.summary.update(values)


def _run_id(run: Run) -> str:
    """The same after a resume or a move, and new when a deleted run is trained again."""
    file = run.path / "wandb" / "id"
    if not file.exists():
        agents = os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID")
        write_text(file, agents or uuid.uuid4().hex[:12])
    return file.read_text().strip()


@contextmanager
def _mirror(folder: Path, **options: Any) -> Iterator[SafeWandbLogger | None]:
    if (mirror := _start(folder, mode(), options)) is None:
        yield None
        return
    status = 1
    try:
        yield mirror
        status = 0
    finally:
        with mirror.guarded():
            mirror.experiment.finish(exit_code=status)


def _start(folder: Path, how: Any, options: dict[str, Any]) -> SafeWandbLogger | None:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # It would connect even offline.
    try:
        import wandb

        if how == "online":
            require_login()
        # W&B would send the command line and the paths of the program and of its repository.
        private: Any = {"console": "off", "x_disable_meta": True, "disable_git": True}
        settings = wandb.Settings(quiet=True, init_timeout=30, finish_timeout=60, **private)
        experiment = wandb.init(
            project=project(),
            dir=folder,
            mode=how,
            reinit="create_new",
            settings=settings,
            **options,
        )
        experiment.define_metric(STEP)
        experiment.define_metric("*", step_metric=STEP)
        return SafeWandbLogger(experiment=experiment, save_dir=folder)
    except Exception as error:
        instead = "logging offline" if how == "online" else "going on without it"
        log.warning("W&B did not start (%s); %s", " ".join(str(error).split()), instead)
        return _start(folder, "offline", options) if how == "online" else None
