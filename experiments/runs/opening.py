"""From what the user names to a stored model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError
from disentext.experiments.runs.directory import Run
from disentext.experiments.runs.exported import SETTINGS, Exported, download
from disentext.experiments.runs.stored import StoredModel


def open_model(
    name: str | os.PathLike, methods: Sequence[str] = (), data: Mapping[str, Any] | None = None
) -> StoredModel:
    """A run directory, a checkpoint, an exported folder, or hf:OWNER/NAME."""
    if (name := os.fspath(name)).startswith("hf:"):
        return Exported(download(name.removeprefix("hf:")), methods, data)
    path = Path(name).expanduser()
    kind = StoredModel if path.is_file() else Exported if (path / SETTINGS).exists() else Run
    return kind(path, methods, data)


def open_one(
    name: str | os.PathLike,
    method: str | os.PathLike | None = None,
    data: Mapping[str, Any] | None = None,
) -> StoredModel:
    """As `open_model`, for one model. A preset that the user names must be of its method."""
    model = open_model(name, [os.fspath(method)] if method else [], data)
    if method and not model.own_presets():
        stored = model.record["config"]["method"]
        raise DisentextError(f"{model.path} is of the method {stored}, and not of {method}")
    return model


def models_under(path: Path) -> list[Path]:
    """The runs and exported folders at or under a path or, if there are none, the checkpoints."""
    if path.is_file() or str(path).startswith("hf:"):
        return [path]
    if not path.is_dir():
        raise DisentextError(f"{path} is not a run, a checkpoint or a folder of them")
    return list(_model_folders(path)) or sorted(path.rglob("*.ckpt"))


def _model_folders(root: Path) -> Iterator[Path]:
    """The runs and exports under `root`, in order. What lies inside one is not searched."""
    for folder, children, names in os.walk(root):
        children.sort()
        if "run.json" in names or SETTINGS in names:
            children.clear()
            yield Path(folder)
