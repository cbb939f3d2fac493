"""The folder of results, with one small file for each finished run. Every table is made from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from disentext import migrations
from disentext.errors import DisentextError
from disentext.experiments.config import RunConfig, check, describe, profile_folder, resolve
from disentext.experiments.methods import preset
from disentext.experiments.papers.tables import PaperTable, Variant
from disentext.experiments.reports.records import (
    EARLIER_PRESET,
    LEAKY_DEV,
    Record,
    Runs,
    flags_of,
    read_run,
)
from disentext.experiments.reports.table import write_sections
from disentext.experiments.runs.directory import Run
from disentext.experiments.settings import flatten, merge
from disentext.files import write_text

AIDS = {  # What no paper has, by the setting that turns it on.
    "model.swap_salience": "word swaps",
    "model.word_swap": "word swaps",
    "model.stray_discount": "waived losses",
    "model.positions": "position binding",
}
RETRAIN = (
    "To retrain a row, delete its folder under --runs and under --results, and run `disentext "
    "reproduce` again."
)


@dataclass
class Results:
    """The results under `root` for one profile and some seeds.

    `settings` are the user's --set, and `failed` has the files whose runs have just failed.
    """

    root: Path
    profile: str
    seeds: tuple[int, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    failed: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        for key in {"method", "profile", "seed", "data", "data.source"} & set(self.settings):
            raise DisentextError(f"--set cannot change {key} here; use the flag for it")

    def settings_for(self, variant: Variant) -> dict[str, Any]:
        """Those of the user's settings that a row's method uses."""
        method, asked = preset(variant.method), merge(self.settings)
        beside = merge(method.settings(self.profile), asked, variant.settings)
        return {key: value for key, value in asked.items() if method.uses(key, beside)}

    def require_used(self, variants: Sequence[Variant]) -> None:
        """Refuse a setting that none of the rows uses, since it is a mistake."""
        used = {key for variant in variants for key in self.settings_for(variant)}
        idle = {key: value for key, value in merge(self.settings).items() if key not in used}
        for variant in variants:
            check(idle, preset(variant.method))

    def config(self, data: str, variant: Variant, seed: int) -> RunConfig:
        """What a row would be trained with today."""
        named = {"method": variant.method, "profile": self.profile, "seed": seed, "data": data}
        return resolve(named, variant.defaults, self.settings_for(variant), variant.settings)

    def stem(self, data: str, name: str) -> Path:
        """Where a table or figure goes, without a suffix."""
        return self.root / profile_folder(data, self.profile) / name

    def file(self, data: str, variant: Variant, seed: int, part: str = "") -> Path:
        """The file of a run's record, or of another `part` that is kept of it."""
        name = f"{part}-seed-{seed}.json" if part else f"seed-{seed}.json"
        return self.stem(data, variant.folder) / name

    def run(self, runs: Path, data: str, variant: Variant, seed: int) -> Path:
        """A run's own folder under `runs`."""
        return self.config(data, variant, seed).folder(runs, variant.folder)

    def collect(self, run: Run, file: Path) -> None:
        """Write a finished run's record to `file`, and copy its test outputs beside it."""
        for outputs in (run.path / "outputs").glob("*.txt"):
            write_text(file.with_suffix("") / outputs.name, outputs.read_text("utf-8"))
        write_sections(file, read_run(run))

    def read(self, data: str, variant: Variant, part: str = "") -> list[Record]:
        """A row's record for each seed that has one, with its `changes` from today's preset.

        A result outlives its preset, but never stands for `settings` that it was not run with.
        """
        records: list[Record] = []
        for seed in self.seeds:
            file = self.file(data, variant, seed, part)
            if not file.exists() or self.file(data, variant, seed) in self.failed:
                continue
            record, today = migrations.result(file), self.config(data, variant, seed)
            changes = RunConfig.from_stored(record["config"], today.preset).changes(today)
            first = records[0]["changes"] if records else changes
            if clashes := {
                key: change
                for key, change in (first | changes).items()
                if key in self.settings or first.get(key) != changes.get(key)
            }:
                raise DisentextError(
                    f"{file} is from other settings than --set or another seed "
                    f"({describe(clashes, 1)}); choose another --results, or delete it"
                )
            settings = flatten(record["config"])
            uses = today.require_preset().uses
            aids = [aid for key, aid in AIDS.items() if settings.get(key) and uses(key, settings)]
            records.append(record | {"changes": changes, "aids": aids})
        return records


class Evidence(Runs):
    """The results that one table shows on one corpus.

    Attributes:
        stem: Where the table is saved, without a suffix.
        failed: The labels of the rows that have a run which has just failed.
        aids: Our aids that some run was trained with, in words. It is empty if there are none.
    """

    def __init__(self, table: PaperTable, results: Results, data: str) -> None:
        # The claims are about the scores, and read their part beside them.
        rows, part = table.rows, "" if table.layout == "claims" else table.part
        super().__init__(
            {k: results.read(data, row, part)[: table.most_seeds] for k, row in rows.items()}
        )
        self.table, self.results, self.data = table, results, data
        self.stem = results.stem(data, table.name)
        self.failed = {
            label
            for label, row in rows.items()
            if any(results.file(data, row, seed) in results.failed for seed in results.seeds)
        }
        used = {aid for record in self.all for aid in record["aids"]}
        names = ", ".join(aid for aid in dict.fromkeys(AIDS.values()) if aid in used)
        self.aids = names and f"our aids ({names})"

    @property
    def title(self) -> str:
        """The table's title, with the corpus and any aids."""
        aids = self.aids and f", with {self.aids}"
        return f"{self.table.title}{aids}: {self.data}"

    def origin(self) -> str:
        """A note on where our figures come from, and what their flags mean."""
        changed = "".join(f"; {key}={value}" for key, value in self.results.settings.items())
        seeds = self.provenance("seed")
        sentences = [
            f"Ours: {self.provenance('data')}; {self.results.profile} profile{changed}; "
            f"{'seeds' if ',' in seeds else 'seed'} {seeds}; {self.provenance('hardware')}.",
            *self.legend(),
        ]
        if self.aids:
            sentences.append(
                f"Training had {self.aids}, which no paper has. To compare losses, use the plain "
                "profile."
            )
        if changes := {
            f"{record['config']['method']}'s {key}": change
            for record in self.all
            for key, change in record["changes"].items()
        }:
            sentences.append(
                f"Not from today's presets: {describe(dict(sorted(changes.items())))}."
            )
        if {EARLIER_PRESET, LEAKY_DEV} & set(flags_of(self.all)):
            sentences.append(RETRAIN)
        return " ".join(sentences)
