"""A saved W&B view that compares the runs of a project."""

from typing import Any

from disentext.errors import DisentextError
from disentext.experiments.reports.figures import CURVES
from disentext.experiments.training import tracking
from disentext.experiments.training.tracking import REWRITES, STEP


def build_workspace(entity: str, project: str) -> Any:
    """The view: results, samples and the report's curves, with each run's seeds grouped."""
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as views

    sections: dict[str, list[Any]] = {
        "Results": [
            panels.WeavePanelSummaryTable(table_name=tracking.TABLE),
            panels.ScatterPlot(title="Style against content", x="best/self_bleu", y="best/acc"),
            panels.BarPlot(title="Best dev score", metrics=["best/score"]),
            panels.ParameterImportancePlot(with_respect_to="best/score"),
        ],
        "Samples": [
            panels.WeavePanelSummaryTable(table_name=REWRITES),
            panels.MediaBrowser(title="t-SNE of the codes", media_keys=[tracking.TSNE]),
        ],
    }
    for name, curves in CURVES.items():
        sections[name] = [panels.LinePlot(title=t, x=STEP, y=[key]) for key, t in curves.items()]
    return views.Workspace(
        entity=entity,
        project=project,
        name="disentext comparison",
        sections=[views.Section(name=n, panels=p, is_open=True) for n, p in sections.items()],
        settings=views.WorkspaceSettings(x_axis=STEP, max_runs=30),
        runset_settings=views.RunsetSettings(groupby=[views.Metric("Group")]),
    )


def save_workspace(entity: str | None, project: str | None) -> str:
    """Connect to W&B, save the view, and return its address."""
    try:
        tracking.require_login()
        import wandb

        if not (entity := entity or wandb.Api().default_entity):
            raise DisentextError("your W&B account has no default team; give --entity")
        return build_workspace(entity, project or tracking.project()).save().url
    except DisentextError:
        raise
    except Exception as error:
        raise DisentextError(
            f"W&B did not save the workspace ({' '.join(str(error).split())}); check that the "
            "project exists, as it does once a run has been logged online"
        ) from error
