"""Finished runs, grouped so that a group's runs differ only in their seed.

This reads their records alone, so it imports no outside method.
"""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError
from disentext.experiments.runs.opening import models_under, open_model
from disentext.experiments.runs.stored import StoredModel

log = logging.getLogger(__name__)


@dataclass
class Group:
    settings: dict[str, Any]  # Dotted, without the seed.
    runs: list[StoredModel]
    label: str = ""  # Its title, and the settings that tell it from the other groups.

    @property
    def method(self) -> str:
        return self.settings["method"]

    @property
    def title(self) -> str:
        return self.runs[0].title


def find_runs(
    paths: Iterable[Path], methods: Sequence[str] = (), data: Mapping[str, Any] | None = None
) -> Iterator[StoredModel]:
    """The finished models at or under some paths, each once."""
    seen = set()
    for path in paths:
        models = [open_model(found, methods, data) for found in models_under(path)]
        if not any(model.finished for model in models):
            raise DisentextError(f"there is no finished run under {path}")
        for model in models:
            if not model.finished:
                log.warning("%s is not finished, and is left out", model.path)
            elif model.path.resolve() not in seen:
                seen.add(model.path.resolve())
                yield model


def group_runs(runs: Iterable[StoredModel]) -> list[Group]:
    groups: dict[str, Group] = {}
    for run in runs:
        settings = run.settings()
        seed, _ = settings.pop("seed"), settings.pop("data.source")
        key = json.dumps([run.title, run.record["data"]["fingerprint"], settings], sort_keys=True)
        group = groups.setdefault(key, Group(settings, []))
        twins = [other for other in group.runs if other.record["config"]["seed"] == seed]
        if twins:  # It would pass for one more seed, with no variance.
            log.warning("%s repeats the run in %s, and is left out", run.path, twins[0].path)
        else:
            group.runs.append(run)
    found = list(groups.values())
    for group in found:
        peers = [other for other in found if _preset(other) == _preset(group)]
        keys = ["profile"] * ("profile" in differing(found)) + differing(peers)
        shown = ", ".join(f"{key}={_short(group.settings.get(key))}" for key in keys)
        group.label = f"{group.title} ({shown})" if shown else group.title
    for group in found:
        if any(o.title == group.title and o.method != group.method for o in found):
            group.label += f" [{group.method}]"
    return found


def differing(groups: Iterable[Group]) -> list[str]:
    """The settings in which some of the groups differ."""
    settings = [group.settings for group in groups]
    keys = dict.fromkeys(key for own in settings for key in own)
    return [key for key in keys if any(own.get(key) != settings[0].get(key) for own in settings)]


def _preset(group: Group) -> tuple[str, str, str]:
    return group.method, group.title, group.settings["profile"]


def _short(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
