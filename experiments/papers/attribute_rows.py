"""Our own tables on several attributes, as lists of runs and what to show of each."""

from typing import Any

from disentext.experiments.papers.attributes import AttributeTable, CodesTable
from disentext.experiments.papers.beside_paper import Column, ScoreTable
from disentext.experiments.papers.results import Variant
from disentext.experiments.papers.table_or_figure import TableOrFigure


def _several(method: str, name: str, settings: dict[str, Any] | None = None) -> Variant:
    """On all of a corpus's attributes."""
    return Variant(method, name, tuple((settings or {}).items()), (("data.label_column", "all"),))


def _with_parts(prefix: str = "", data: dict[str, Any] | None = None) -> dict[str, Variant]:
    rows: dict[str, tuple[str, dict[str, Any]]] = {
        "IDEL": ("parts", {}),
        "IDEL, no bound between the parts": ("free-parts", {"loss.parts_bound": 0}),
        "IDEL, joined labels": ("joined", {"loss.joined_labels": True}),
    }
    return {
        k: _several("idel", prefix + name, own | (data or {})) for k, (name, own) in rows.items()
    }


ATTRIBUTES = _with_parts() | {"DRLST": _several("drlst", "parts"), "BT": _several("bt", "parts")}
ERASERS = {
    title: _several("erase", eraser, {"loss.eraser": eraser, "loss.remove": "1"})
    for title, eraser in [
        ("The embedding, untouched", "none"),
        ("LEACE", "leace"),
        ("IDEL's bound", "bound"),
        ("The transport (erase)", "transport"),
    ]
}

CHANGES = {
    "Changed": Column("transfer_default.acc"),
    "Kept": Column("transfer_default.kept"),
    "Right": Column("transfer_default.right"),
}
RIGHT_NOTE = (
    "A rewrite is right if one attribute has changed as asked, the other is kept, and no other "
    "word is lost. The strengths are chosen on dev."
)

ON_ATTRIBUTES: list[TableOrFigure] = [
    AttributeTable("attributes", "Changing one attribute of several", ("toy", "cebab"), ATTRIBUTES),
    ScoreTable(
        "attributes-unseen",
        "No training sentence is both negative and past",
        ("toy",),
        _with_parts("unseen-", {"data.held_out": "negative,past"}),
        CHANGES | {"Right, unseen": Column("transfer_default.right_unseen")},
        f"{RIGHT_NOTE} The last column is of the rewrites into the missing combination.",
    ),
    ScoreTable(
        "attributes-agreeing",
        "The attributes agree in 90% of the training sentences",
        ("toy",),
        _with_parts("agreeing-", {"data.agreement": 0.9}),
        CHANGES | {"Leak": Column("probe_matrix.sentiment part.tense")},
        f"{RIGHT_NOTE} Leak is what a probe reads of the tense from the sentiment's part.",
    ),
    CodesTable(
        "codes",
        "Codes as features, with the first attribute removed",
        ("cebab",),
        ERASERS | {name: ATTRIBUTES[name] for name in ("IDEL", "DRLST")},
    ),
]
