"""What goes to W&B, and when. The files in a run directory are the record; W&B mirrors them."""

import logging
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Self

from disentext.datamodules.config import BUILT_IN
from disentext.errors import DisentextError, unknown
from disentext.experiments.reports import tsne
from disentext.experiments.reports.table import Table
from disentext.experiments.runs.directory import Run
from disentext.files import digest, write_text
from disentext.inference.embedding import SentenceEmbedder
from disentext.privacy import shareable

log = logging.getLogger(__name__)

MODES = ("off", "offline", "online")
STEP = "trainer/global_step"  # Lightning's name. Here it counts batches.
REWRITES, TSNE, TABLE = "dev/rewrites", "dev/tsne", "results/table"
SCORE_PARTS = "", "/low", "/high", "/signature"


def mode() -> str:
    """One of `MODES`. `--wandb` sets the variable, so that workers and Slurm jobs inherit it."""
    asked = os.environ.get("DISENTEXT_WANDB") or "off"
    if asked not in MODES:
        raise unknown("DISENTEXT_WANDB", asked, MODES)
    return asked


def project() -> str:
    """The W&B project that runs go to."""
    return os.environ.get("WANDB_PROJECT") or "disentext"


def require_login() -> None:
    """Find the user's key, without asking for one."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    if not wandb.login(prompt=False, verify=False):
        raise DisentextError("not logged in to W&B; run `wandb login`, or set WANDB_API_KEY")


def _guarded(method: Callable[..., None]) -> Callable[..., None]:
    """Make a method of `Mirror` do nothing without a W&B run, and only warn of an error, once."""

    @wraps(method)
    def call(mirror: "Mirror", *arguments: Any) -> None:
        try:
            if mirror.experiment:
                method(mirror, *arguments)
        except Exception as error:
            if not mirror.warned:
                log.warning("W&B failed, so its record has gaps; the local one is whole: %r", error)
            mirror.warned = True

    return call


class Mirror:
    """A W&B run, which is finished at the end of a `with` block. Nothing here raises an error.

    Args:
        experiment: What `wandb.init` gave. It is None if W&B is off or could not start.
        sends_text: Whether sample rewrites may be sent.
    """

    def __init__(self, experiment: Any = None, sends_text: bool = False) -> None:
        self.experiment, self.sends_text, self.warned = experiment, sends_text, False

    def __enter__(self) -> Self:
        return self

    @_guarded
    def __exit__(self, error: type[BaseException] | None, *_: Any) -> None:
        self.experiment.finish(exit_code=1 if error else 0)

    @_guarded
    def log_row(self, row: Mapping[str, Any], step: int) -> None:
        """Some values at one step."""
        self.experiment.log({**row, STEP: step})

    @_guarded
    def log_rewrites(self, samples: Sequence[Mapping[str, str]], step: int) -> None:
        """A validation's sample rewrites, as a table."""
        if samples and self.sends_text:
            rows = (sample.values() for sample in samples)
            self.log_row({REWRITES: _wandb_table(samples[0], rows)}, step)

    @_guarded
    def log_outcome(self, run: Run, metrics: Mapping[str, Any]) -> None:
        """The dev metrics and the t-SNE plot of the weights that a finished run has kept."""
        import wandb

        best = {f"best/{key.removeprefix('dev/')}": value for key, value in metrics["best"].items()}
        self.log_row(best, metrics["steps"])
        if not run.is_eraser:
            path = run.path / "wandb" / "tsne.png"
            points = tsne.project(SentenceEmbedder(run.load()), run.corpus().dev)
            path.write_bytes(tsne.drawing({"": points}).render("png"))
            self.log_row({TSNE: [wandb.Image(str(path))]}, metrics["steps"])

    @_guarded
    def log_table(self, table: Table) -> None:
        """A finished table of results."""
        columns = table.flat()
        self.experiment.log({TABLE: _wandb_table(columns, zip(*columns.values(), strict=True))})

    @_guarded
    def log_scores(self, scores: Any, signatures: Mapping[str, str], split: str) -> None:
        """Scores with their intervals and signatures, as in `test/acc` and `test/acc/low`."""
        for key, ends in scores["intervals"].items():
            if ends:
                values = zip(SCORE_PARTS, [scores[key], *ends, signatures[key]], strict=True)
                self.experiment.summary.update({f"{split}/{key}{end}": v for end, v in values})


def mirror_run(run: Run) -> Mirror:
    """The mirror of a training run. A user's own sentences go to it only on request."""
    if mode() == "off":
        return Mirror()
    stored, corpus = run.record["config"], run.record["data"]
    method, profile, data = stored["method"], stored["profile"], corpus["name"]
    # Runs share a group if they differ in their seed alone.
    variant = digest(stored | {"seed": None}, corpus["fingerprint"])[:6]
    tags = [method, data, profile, *os.environ.get("WANDB_TAGS", "").split(",")]
    experiment = _start(
        run.path,
        id=_run_id(run),
        resume="allow",
        job_type="train",
        name=os.environ.get("WANDB_NAME") or f"{method}/seed-{stored['seed']}",
        group=os.environ.get("WANDB_RUN_GROUP") or f"{data}/{profile}/{method}-{variant}",
        tags=[tag[:64] for tag in tags if tag],
        config=shareable(stored) | {"corpus": data, "commit": run.record["commit"]},
    )
    is_public = stored["data"]["source"] in BUILT_IN
    return Mirror(experiment, is_public or os.environ.get("DISENTEXT_WANDB_TEXT") == "1")


def log_table(table: Table, stem: Path) -> None:
    """Send a finished table, which is saved at `stem`, to a W&B run of its own."""
    notes = "\n".join([table.title, *table.notes])
    experiment = _start(stem.parent, job_type="table", name=stem.name, group="tables", notes=notes)
    with Mirror(experiment) as mirror:
        mirror.log_table(table)


def log_scores(
    scores: Mapping[str, Any], signatures: Mapping[str, str], split: str, run: Any = None
) -> None:
    """Send scores to the W&B run of a run directory, and otherwise to one of their own."""
    if isinstance(run, Run):
        mirror = mirror_run(run)
    else:
        mirror = Mirror(_start(Path(), job_type="score", group="scores"))
    with mirror:
        mirror.log_scores(scores, signatures, split)


def _wandb_table(headings: Any, rows: Any) -> Any:
    import wandb

    return wandb.Table(list(headings), list(map(list, rows)), allow_mixed_types=True)


def _run_id(run: Run) -> str:
    """A run's id in W&B. It outlasts a resume or a move, but not the folder's deletion."""
    file = run.path / "wandb" / "id"
    if not file.exists():
        agents = os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID")
        write_text(file, agents or uuid.uuid4().hex[:12])
    return file.read_text().strip()


def _start(folder: Path, how: Any = None, **options: Any) -> Any:
    """A W&B run with its files under `folder`, or None. One that cannot go online is offline."""
    if (how := how or mode()) == "off":
        return None
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # It would connect even offline.
    try:
        import wandb

        if how == "online":
            require_login()
        settings = wandb.Settings(
            quiet=True,
            init_timeout=30,
            finish_timeout=60,
            # W&B would send the command line and the paths of the program and of its repository.
            console="off",
            x_disable_meta=True,
            disable_git=True,
        )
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
        return experiment
    except Exception as error:
        instead = "offline" if how == "online" else "off"
        log.warning("W&B did not start (%s), so it is %s", " ".join(str(error).split()), instead)
        return _start(folder, instead, **options)
