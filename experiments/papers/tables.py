"""The tables and figures that `disentext reproduce` can make, as `tables.yaml` describes them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from disentext.evaluation.metrics import Column, column
from disentext.experiments.methods import method_name, preset
from disentext.experiments.settings import read_yaml


@dataclass(frozen=True)
class Variant:
    """One model of a table: a method, with some settings changed if it has a `name`."""

    method: str
    name: str = ""
    settings: dict[str, Any] = field(default_factory=dict, compare=False)
    # Unlike its settings, the user's --set changes these.
    defaults: dict[str, Any] = field(default_factory=dict, compare=False)

    @property
    def folder(self) -> str:
        """What its folders of runs and of results are called."""
        method = method_name(self.method)
        return f"{method}-{self.name}" if self.name else method


@dataclass(frozen=True)
class PaperTable:
    """A table or a figure: the models to train for it, and what it shows of them.

    Attributes:
        rows: The models, by their labels.
        layout: How their results are laid out: one of `LAYOUTS`, in layouts.py.
        part: What it needs of each run beyond the scores: one of `PARTS`, in parts.py.
        figure: The plot that is saved beside it: one of `FIGURES`, in layouts.py.
        released: The systems whose authors released their Yelp outputs, by the rows' labels.
        settings: Those that every row has.
        defaults: The same, but the user's --set changes them. They name several attributes.
        profile: Its default one. None is the machine's, which shows our own work at its best.
        companions: The tables that are made whenever this one is.
        in_all: Whether `reproduce all` makes it.
        takes_new_rows: Whether a user's own method can join it.
    """

    name: str
    title: str
    rows: dict[str, Variant]
    columns: Sequence[Column]
    corpora: Sequence[str] = ("yelp",)
    notes: Sequence[str] = ()
    layout: str = "scores"
    part: str = ""
    figure: str = ""
    released: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    profile: str | None = "plain"
    companions: Sequence[str] = ()
    in_all: bool = True
    takes_new_rows: bool = True

    @classmethod
    def parse(
        cls, name: str, rows: dict[str, Any], columns: Sequence[Any] = (), **rest: Any
    ) -> Self:
        """The table that an entry of tables.yaml describes."""
        shown = [column(entry) if isinstance(entry, str) else column(**entry) for entry in columns]
        table = cls(name, rows={}, columns=shown, **rest)
        for label, row in rows.items():
            variant = Variant(row) if isinstance(row, str) else Variant(**row)
            settings = variant.settings | table.settings
            table.rows[label] = replace(variant, settings=settings, defaults=table.defaults)
        return table

    @property
    def most_seeds(self) -> int | None:
        """How many of a row's seeds it shows: one for examples and t-SNE plots, or else all."""
        return 1 if self.layout in ("rewrites", "tsne") else None

    def with_rows(self, methods: Sequence[str]) -> Self:
        """The table with a row for each of the user's methods. Shared titles get a name too."""
        titles, rows = [preset(method).title for method in methods], dict(self.rows)
        for title, method in zip(titles, methods, strict=True):
            name = self.name if self.defaults else ""
            variant = Variant(method, name, self.settings, self.defaults)
            is_shared = title in self.rows or titles.count(title) > 1
            rows[f"{title} [{variant.folder}]" if is_shared else title] = variant
        return replace(self, rows=rows) if self.takes_new_rows else self


def read_data(name: str) -> dict[str, Any]:
    """One of the YAML files in this folder."""
    return read_yaml(Path(__file__).with_name(f"{name}.yaml"))


TABLES = {k: PaperTable.parse(k, **entry) for k, entry in read_data("tables")["tables"].items()}
