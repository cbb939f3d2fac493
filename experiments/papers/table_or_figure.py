"""What `disentext reproduce` makes: a table or a figure, from the results of some runs."""

from collections.abc import Collection, Container
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from disentext.experiments.config import describe
from disentext.experiments.papers.results import Results, Variant
from disentext.experiments.reports.table import Table
from disentext.experiments.runs import marks

AIDS = {  # By the setting under `model` that turns each on.
    "swap_salience": "word swaps",
    "word_swap": "word swaps",
    "stray_discount": "waived losses",
    "positions": "position binding",
}


@dataclass(frozen=True)
class TableOrFigure:
    name: str
    title: str
    corpora: tuple[str, ...]
    rows: dict[str, Variant]

    def only(self, methods: Container[str]) -> Self:
        return replace(self, rows={k: v for k, v in self.rows.items() if v.method in methods})

    def with_rows(self, extra: dict[str, Variant]) -> Self:
        """With the user's own methods at the end. They read the corpus as the first row does."""
        if (first := next(iter(self.rows.values()))).defaults:
            data = tuple(setting for setting in first.settings if setting[0].startswith("data."))
            extra = {
                k: Variant(v.method, self.name, data, first.defaults) for k, v in extra.items()
            }
        taken = extra.keys() & self.rows.keys()
        own = {f"{k} [{v.folder}]" if k in taken else k: v for k, v in extra.items()}
        return replace(self, rows=self.rows | own)

    def heading(self, data: str, runs: Collection[dict[str, Any]]) -> str:
        """Its title for one corpus. It names our aids, if the runs had any."""
        aids = _aids(runs)
        return f"{self.title}, with {aids}: {data}" if aids else f"{self.title}: {data}"

    def fetch(self, results: Results, data: str) -> None:
        """Download what `gather` will need."""

    def gather(self, results: Results, data: str, runs: Path) -> None:
        """Once the runs have ended, add to `results` what `save` needs beyond their scores."""

    def save(self, results: Results, data: str) -> Table | Path | None:
        """Write it from `results` alone. Nothing is written while no run has a result."""
        raise NotImplementedError


def _aids(runs: Collection[dict[str, Any]]) -> str:
    """In words, the aids that any of the runs was trained with. It is empty if there are none."""
    models = [run["config"]["model"] for run in runs]
    used = {aid: None for key, aid in AIDS.items() if any(model[key] for model in models)}
    return f"our aids ({', '.join(used)})" if used else ""


def method_note(results: Results, runs: Collection[dict[str, Any]]) -> str:
    """Where our figures come from, and what their marks mean."""
    provenance = [run["provenance"] for run in runs]
    data, hardware, seeds = (
        sorted({p[key] for p in provenance}) for key in ("data", "hardware", "seed")
    )
    changed = "".join(f"; {key}={value}" for key, value in results.settings.items())
    found = marks.of_results(runs)
    sentences = [
        f"Ours: {', '.join(data)}; {results.profile} profile{changed}; "
        f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}; {', '.join(hardware)}.",
        *marks.legend(found),
    ]
    if aids := _aids(runs):
        sentences.append(
            f"Training had {aids}, which no paper has. To compare losses, use the plain profile."
        )
    older = {f"{r['config']['method']}'s {k}": v for r in runs for k, v in r["changes"].items()}
    if older:
        sentences.append(f"Not from today's presets: {describe(dict(sorted(older.items())))}.")
    if {marks.EARLIER_PRESET, marks.LEAKY_DEV} & set(found):
        sentences.append(marks.RETRAIN)
    return " ".join(sentences)
