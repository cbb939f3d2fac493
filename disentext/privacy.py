"""What may leave the user's machine: settings without their paths and their sentences."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

NAMED_VECTORS = ("random", "word2vec", "glove")


def without_folders(name: str) -> str:
    """A path as ./NAME. Anything else, such as a model's name on the hub, stays as it is."""
    path = Path(name)
    local = path.is_absolute() or name.startswith(("./", "../", "~/"))
    if path.name and (local or (len(path.parts) > 1 and len(name) < 250 and path.exists())):
        return f"./{path.name}"
    return name


def without_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """One section of a config, with each path as ./NAME."""
    kept = {k: without_folders(v) if isinstance(v, str) else v for k, v in settings.items()}
    if settings.get("vectors") not in (None, *NAMED_VECTORS):  # A file, even if it has gone.
        kept["vectors"] = f"./{Path(settings['vectors']).name}"
    return kept


def portable(blueprint: Mapping[str, Any]) -> dict[str, Any]:
    """A stored blueprint with each path as ./NAME."""
    commits = {without_folders(name): commit for name, commit in blueprint["pretrained"].items()}
    return {**blueprint, "config": _without_any_path(blueprint["config"]), "pretrained": commits}


def _without_any_path(config: Mapping[str, Any]) -> dict[str, Any]:
    return {k: without_paths(v) if isinstance(v, Mapping) else v for k, v in config.items()}


def shareable(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config with its sections, less its paths and its example pairs."""
    kept = _without_any_path(config)
    if isinstance(kept.get("loss", {}).get("examples"), list):
        kept["loss"]["examples"] = []
    return kept
