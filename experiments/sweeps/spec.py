"""A sweep's spec: what to search, and how. All of it is checked before anything trains."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError, unknown
from disentext.experiments.config import RunConfig, resolve
from disentext.experiments.methods import check_distinct, is_file_name, methods
from disentext.experiments.settings import flatten, read_yaml
from disentext.experiments.sweeps.metrics import check_metric, is_logged, more_is_better
from disentext.files import require_format

FORMAT = 1
SEARCHES = ("grid", "random", "optuna")
DIRECTIONS = ("maximize", "minimize")
MAX_GRID = 10_000


@dataclass
class SweepSpec:
    """`parameters` maps config keys to a list of values, or to `{low, high, log}`."""

    parameters: dict[str, Any]
    settings: dict[str, Any] = field(default_factory=dict)
    search: str = "grid"
    trials: int | None = None
    seeds: list[int] = field(default_factory=lambda: [0])
    metric: str = "dev/score"
    direction: str | None = None  # "maximize" or "minimize". None is the metric's usual one.
    min_accuracy: float = 0  # Trials with a lower dev accuracy rank last, whatever their metric.
    prune_after: int | None = None  # How many validations a trial has before it may be pruned.
    startup: int = 5  # How many trials finish before Optuna steers and before any is pruned.
    search_seed: int = 0
    slurm: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT
    folder = Path()  # Of the spec's file. It is no field, so that a stored sweep holds no path.

    @classmethod
    def read(cls, path: Path, overrides: Mapping[str, Any] | None = None) -> "SweepSpec":
        values = read_yaml(path)
        require_format({"format": FORMAT} | values, path, FORMAT)  # A spec may leave it out.
        known = {f.name: f for f in fields(cls)}
        for name in values:
            if name not in known:
                raise unknown("key of a sweep spec", str(name), known)
        for name in "parameters", "settings", "slurm":
            required = known[name].default_factory is MISSING
            if not isinstance(values.get(name, {}), dict) or (required and not values.get(name)):
                raise DisentextError(f"{path} needs `key: value` lines under `{name}:`")
        spec = cls(**values)
        spec.folder = path.parent
        spec.parameters = dict(_parameters(spec.parameters))
        spec.settings = _named(flatten(spec.settings)) | _named(overrides or {})
        spec._check_fields()
        return spec

    def identity(self) -> dict[str, Any]:
        """What a resumed sweep may not change."""
        free = "trials", "min_accuracy", "slurm"
        return {key: value for key, value in asdict(self).items() if key not in free}

    def config(self, values: Mapping[str, Any], seed: int, strict: bool = False) -> RunConfig:
        """The config of one run of a trial. A preset is looked for beside the spec first."""
        settings = {**self.settings, **values, "seed": seed}
        method = str(settings.get("method"))
        if is_file_name(method) and (self.folder / method).exists():
            settings["method"] = str((self.folder / method).absolute())
        return resolve(settings, strict=strict)

    @property
    def maximizes(self) -> bool:
        return self.direction == "maximize" if self.direction else more_is_better(self.metric)

    @property
    def is_of_our_methods(self) -> bool:
        """Whether its runs are known without importing any code of the user's."""
        named = self.parameters.get("method", [self.settings.get("method")])
        return all(not method or method in methods() for method in named)

    @property
    def has_profile(self) -> bool:
        return "profile" in self.parameters or bool(self.settings.get("profile"))

    @property
    def size(self) -> int:
        return self.trials or math.prod(map(len, self.parameters.values()))

    def grid(self) -> Iterator[dict[str, Any]]:
        for values in itertools.product(*self.parameters.values()):
            yield dict(zip(self.parameters, values, strict=True))

    def corners(self) -> Iterator[dict[str, Any]]:
        """The points that are checked: all of a grid, or else every choice and every range's
        ends, for each method, profile and corpus."""
        if self.search == "grid":
            yield from self.grid()
            return
        ends = {
            key: space if isinstance(space, list) else [space["low"], space["high"]]
            for key, space in self.parameters.items()
        }
        major = [key for key in ("method", "profile", "data.source") if key in ends]
        for chosen in itertools.product(*(ends[key] for key in major)):
            base = {key: values[0] for key, values in ends.items()}
            base |= dict(zip(major, chosen, strict=True))
            yield base
            for key in (key for key in ends if key not in major):
                yield from (base | {key: value} for value in ends[key][1:])

    def _check_fields(self) -> None:
        if self.search not in SEARCHES:
            raise unknown("search", str(self.search), SEARCHES)
        if self.direction not in (None, *DIRECTIONS):
            raise unknown("direction", str(self.direction), DIRECTIONS)
        if type(self.min_accuracy) not in (int, float) or not 0 <= self.min_accuracy <= 100:
            raise DisentextError(f"min_accuracy is a percentage, and not {self.min_accuracy!r}")
        # A user's method may log any key under dev/.
        if self.is_of_our_methods or not str(self.metric).startswith("dev/"):
            check_metric(str(self.metric))
        if self.prune_after is not None and not is_logged(self.metric):
            raise DisentextError(f"{self.metric} is known only at a run's end; remove prune_after")
        check_distinct(list(map(str, self.parameters.get("method", ()))))
        for name, least in ("trials", 1), ("prune_after", 1), ("startup", 1), ("search_seed", 0):
            value = getattr(self, name)
            unset = value is None and name in ("trials", "prune_after")
            if not unset and (type(value) is not int or value < least):
                raise DisentextError(f"{name} must be a whole number from {least}, not {value!r}")
        seeds = self.seeds
        whole = isinstance(seeds, list) and all(type(s) is int and 0 <= s < 2**32 for s in seeds)
        if not whole or not seeds or len(set(seeds)) < len(seeds):
            raise DisentextError(f"seeds must be a list of different whole numbers, not {seeds!r}")
        if "seed" in self.parameters or "seed" in self.settings:
            raise DisentextError("every trial runs with each seed; list them under `seeds:`")
        if both := sorted(self.parameters.keys() & self.settings.keys()):
            raise DisentextError(f"{both[0]} is both searched and set; keep one")
        if (self.search == "grid") != (self.trials is None):
            raise DisentextError("random and optuna searches need `trials:`, and a grid has none")
        if self.search == "grid":
            for key, space in self.parameters.items():
                if not isinstance(space, list):
                    raise DisentextError(f"a grid needs a list of values for {key}, not a range")
            if self.size > MAX_GRID:
                raise DisentextError(f"the grid has {self.size:,} points; use `search: random`")


def _named(values: Mapping[str, Any]) -> dict[str, Any]:
    return {"data.source" if key == "data" else key: value for key, value in values.items()}


def _parameters(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, space in values.items():
        key = f"{prefix}{name}"
        if isinstance(space, dict) and space and not space.keys() & {"low", "high"}:
            yield from _parameters(space, f"{key}.")
        elif isinstance(space, list) and space:
            if not all(isinstance(v, str | int | float | None) for v in space):
                raise DisentextError(f"each value of {key} must be a number, a word or null")
            if len(set(space)) < len(space):
                raise DisentextError(f"{key} lists a value twice")
            yield from _named({key: space}).items()
        else:
            yield key, _range(key, space)


def _range(key: str, space: Any) -> dict[str, Any]:
    try:
        # YAML reads 1e-3 as text.
        low, high = (x if type(x) is int else float(x) for x in (space["low"], space["high"]))
        log = space.get("log", False)
        known = type(log) is bool and space.keys() <= {"low", "high", "log"}
        if known and -math.inf < low < high < math.inf and (low > 0 or not log):
            return {"low": low, "high": high, "log": log}
    except (TypeError, KeyError, ValueError):
        pass
    raise DisentextError(
        f"{key} must be a list, or {{low: A, high: B}} with A below B and optionally `log: true` "
        f"with A above 0, not {space!r}"
    )
