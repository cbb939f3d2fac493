"""A sweep's spec: what to search, and how. All of it is checked before anything trains."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, FiniteFloat, StrictBool, ValidationError

from disentext.backbone.config import BACKBONES, Count, Seed
from disentext.errors import DisentextError
from disentext.experiments.config import RunConfig, resolve
from disentext.experiments.methods import check_distinct, is_file_name, methods
from disentext.experiments.settings import flatten, merge, read_yaml, typed
from disentext.experiments.sweeps.metrics import check_metric, is_logged, more_is_better
from disentext.files import format_of

FORMAT = 1
MAX_GRID = 10_000


@dataclass
class SweepSpec:
    """`parameters` maps config keys to a list of values, or to `{low, high, log}`."""

    parameters: dict[Any, Any] = field(default_factory=dict)
    settings: dict[Any, Any] = field(default_factory=dict)
    search: Literal["grid", "random", "optuna"] = "grid"
    trials: Count | None = None
    seeds: Annotated[list[Seed], Field(min_length=1)] = field(default_factory=lambda: [0])
    metric: str = "dev/score"
    direction: Literal["maximize", "minimize"] | None = None  # None is the metric's usual one.
    # Trials with a lower dev accuracy rank last, whatever their metric.
    min_accuracy: Annotated[float, Field(ge=0, le=100)] = 0
    prune_after: Count | None = None  # How many validations a trial has before it may be pruned.
    startup: Count = 5  # How many trials finish before Optuna steers and before any is pruned.
    search_seed: Seed = 0
    slurm: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT
    folder = Path()  # Of the spec's file. It is no field, so that a stored sweep holds no path.

    @classmethod
    def read(cls, path: Path, overrides: Mapping[str, Any] = {}) -> "SweepSpec":
        """The checked spec in a YAML file, with `overrides` laid over its settings."""
        values = read_yaml(path)
        format_of({"format": FORMAT} | values, path)  # A spec may leave it out.
        spec = typed(cls, "", values)
        if not spec.parameters:
            raise DisentextError(f"{path} needs `key: value` lines under `parameters:`")
        spec.folder, spec.parameters = path.parent, dict(_parameters(spec.parameters))
        spec.settings = merge(spec.settings, overrides)
        spec._check_fields()
        return spec

    def identity(self) -> dict[str, Any]:
        """What a resumed sweep may not change, under dotted keys."""
        free = "trials", "min_accuracy", "slurm"
        fixed = {key: value for key, value in asdict(self).items() if key not in free}
        return flatten(fixed) | {"the list of parameters": list(self.parameters)}

    def settings_of(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """What a trial with these values names. A preset is looked for beside the spec first."""
        settings = {**self.settings, **values}
        method = str(settings.get("method"))
        if is_file_name(method) and (self.folder / method).exists():
            settings["method"] = str((self.folder / method).absolute())
        return settings

    def config(self, values: Mapping[str, Any], seed: int) -> RunConfig:
        """The config of one run of a trial."""
        return resolve(self.settings_of(values), {"seed": seed}, strict=False)

    def check_each(self, check: Callable[[dict[str, Any]], object]) -> None:
        """Call `check` on the values of each of `corners`, and name those that it refuses."""
        for values in self.corners():
            try:
                check(values)
            except DisentextError as error:
                shown = " ".join(f"{key}={value}" for key, value in values.items())
                raise DisentextError(f"with {shown}: {error}") from error

    @property
    def maximizes(self) -> bool:
        """Whether a higher metric is better."""
        return self.direction == "maximize" if self.direction else more_is_better(self.metric)

    def is_ours(self, values: Mapping[str, Any]) -> bool:
        """Whether a trial with these values has a method and a backbone of ours."""
        named = merge(self.settings, values)
        method, backbone = named.get("method") or "idel", named.get("model.backbone", "rnn")
        return method in methods() and backbone in BACKBONES

    @property
    def size(self) -> int:
        """How many trials it has."""
        return self.trials or math.prod(map(len, self.parameters.values()))

    def grid(self) -> Iterator[dict[str, Any]]:
        """The values of each point of the grid, with the last parameter changing fastest."""
        for values in itertools.product(*self.parameters.values()):
            yield dict(zip(self.parameters, values, strict=True))

    def corners(self) -> Iterator[dict[str, Any]]:
        """The values that are checked before a sweep starts.

        Of a grid, these are all its points. Otherwise they are every choice and both ends of every
        range, for each method, profile and corpus.
        """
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
        # A user's method may log any key under dev/.
        if all(map(self.is_ours, self.corners())) or not self.metric.startswith("dev/"):
            check_metric(self.metric)
        if self.prune_after is not None and not is_logged(self.metric):
            raise DisentextError(f"{self.metric} is known only at a run's end; remove prune_after")
        check_distinct(list(map(str, self.parameters.get("method", ()))))
        if len(set(self.seeds)) < len(self.seeds):
            raise DisentextError(f"seeds must be different whole numbers, not {self.seeds!r}")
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


def _parameters(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each parameter's dotted key, with its checked list or range."""
    for name, space in values.items():
        key = f"{prefix}{name}"
        if isinstance(space, dict) and space and not space.keys() & {"low", "high"}:
            yield from _parameters(space, f"{key}.")
        elif isinstance(space, list) and space:
            if not all(isinstance(v, str | int | float | None) for v in space):
                raise DisentextError(f"each value of {key} must be a number, a word or null")
            if len(set(space)) < len(space):
                raise DisentextError(f"{key} lists a value twice")
            yield from merge({key: space}).items()
        else:
            yield key, _range(key, space)


class _Range(BaseModel, extra="forbid"):
    """The ends of a parameter's range. They may come as text, which is how YAML reads 1e-3."""

    low: int | FiniteFloat
    high: int | FiniteFloat
    log: StrictBool = False


def _range(key: str, space: Any) -> dict[str, Any]:
    with suppress(ValidationError):
        ends = _Range.model_validate(space)
        if ends.low < ends.high and (ends.low > 0 or not ends.log):
            return ends.model_dump()
    raise DisentextError(
        f"{key} must be a list, or {{low: A, high: B}} with A below B and optionally `log: true` "
        f"with A above 0, not {space!r}"
    )
