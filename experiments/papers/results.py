"""Finished runs' scores, one small file a run. Every table is built from these."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from disentext import migrations
from disentext.datamodules.config import DataConfig
from disentext.errors import DisentextError
from disentext.experiments.config import RunConfig, describe, profile_folder, resolve
from disentext.experiments.methods import method_name, preset
from disentext.experiments.reports.table import Cell, lookup, over_seeds, write_sections
from disentext.experiments.runs.directory import Run
from disentext.experiments.settings import merge
from disentext.files import write_text

FAILED = "failed"


@dataclass(frozen=True)
class Variant:
    """One model of a table: a method, with some settings changed if it has a `name`."""

    method: str
    name: str = ""
    settings: tuple[tuple[str, Any], ...] = ()
    defaults: tuple[tuple[str, Any], ...] = ()  # Unlike those, the user's --set changes these.

    @property
    def folder(self) -> str:
        method = method_name(self.method)
        return f"{method}-{self.name}" if self.name else method


@dataclass
class Results:
    """The results under `root` for one profile and some seeds."""

    root: Path
    profile: str
    seeds: tuple[int, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    failed: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        for key in {"method", "profile", "seed", "data", "data.source"} & set(self.settings):
            raise DisentextError(f"--set cannot change {key} here; use the flag for it")

    def config(self, data: str, variant: Variant, seed: int) -> RunConfig:
        named = {"method": variant.method, "profile": self.profile, "seed": seed, "data": data}
        method = preset(variant.method)
        settings = merge(method.settings(self.profile), self.settings)
        used = {key: value for key, value in self.settings.items() if method.uses(key, settings)}
        return resolve(named, dict(variant.defaults), used, dict(variant.settings))

    def data_config(self, data: str) -> DataConfig:
        own = {key: value for key, value in self.settings.items() if key.startswith("data.")}
        return resolve({"profile": self.profile, "data": data}, own).data

    def stem(self, data: str, name: str) -> Path:
        """Where a table or figure goes."""
        return self.root / profile_folder(data, self.profile) / name

    def file(self, data: str, variant: Variant, seed: int, part: str = "") -> Path:
        """A run's scores, or another `part` of what is kept of it."""
        folder = self.stem(data, variant.folder)
        return folder / f"{part}{'-' * bool(part)}seed-{seed}.json"

    def run(self, runs: Path, data: str, variant: Variant, seed: int) -> Path:
        return self.config(data, variant, seed).folder(runs, variant.folder)

    def collect(self, run: Run, file: Path) -> None:
        """Copy a finished run's test outputs, and its config, training metrics and evaluation."""
        for outputs in (run.path / "outputs").glob("*.txt"):
            write_text(file.with_suffix("") / outputs.name, outputs.read_text("utf-8"))
        parts = migrations.result(run.evaluation_file) | {"version": run.record["version"]}
        parts |= {"config": run.record["config"], "training": run.metrics}
        write_sections(file, parts)

    def read(self, data: str, variant: Variant, part: str = "") -> list[dict[str, Any]]:
        """The seeds that have a result, each with its `changes` from today's preset.

        A result outlives its preset, but never stands for `settings` that it was not run with.
        """
        found: list[dict[str, Any]] = []
        for seed in self.seeds:
            file = self.file(data, variant, seed, part)
            if not file.exists() or self.file(data, variant, seed) in self.failed:
                continue
            result = migrations.result(file)
            today = self.config(data, variant, seed)
            changes = RunConfig.from_stored(result["config"], today.preset).changes(today)
            first = found[0]["changes"] if found else changes
            clashes = {
                key: change
                for key, change in (first | changes).items()
                if key in self.settings or first.get(key) != changes.get(key)
            }
            if clashes:
                raise DisentextError(
                    f"{file} is from other settings than --set or another seed "
                    f"({describe(clashes, 1)}); "
                    "choose another --results, or delete it"
                )
            found.append(result | {"changes": changes})
        return found

    def has_failed(self, data: str, variant: Variant) -> bool:
        return any(self.file(data, variant, seed) in self.failed for seed in self.seeds)

    def cell(self, data: str, variant: Variant, key: str, scale: float = 1.0) -> Cell:
        """The value at a dotted key: the mean and standard deviation if there are several seeds."""
        if self.has_failed(data, variant):
            return FAILED
        return over_seeds([lookup(result, key) for result in self.read(data, variant)], scale)
