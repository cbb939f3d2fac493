"""The parts of a self-contained HTML page. Jinja escapes all text, and nothing is fetched."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from disentext.experiments.reports.figures import COLOURS, Plot
from disentext.experiments.reports.table import MISSING

_templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True)
_parts: Any = _templates.get_template("parts.html").module


class _Column(NamedTuple):
    heading: str
    numeric: bool
    decimals: int


def document(title: str, sections: Sequence[tuple[str, Sequence[str]]]) -> str:
    """`sections` are headings with parts that this module has made. Empty ones are left out."""
    kept = [(heading, parts) for heading, parts in sections if parts]
    return _templates.get_template("page.html").render(title=title, sections=kept)


def table(
    content: Mapping[str, Any], digits: Mapping[str, int] | None = None, prose: bool = False
) -> str:
    """A table in the form of `Table.json`. Without `digits`, a column's size sets its decimals."""
    columns = []
    for place, heading in enumerate(content["columns"]):
        cells = (row[place] for row in content["rows"])
        values = [cell["value"] if isinstance(cell, dict) else cell for cell in cells]
        sizes = [abs(value) for value in values if isinstance(value, int | float)]
        decimals = (digits or {}).get(heading, 1 if max(sizes, default=0) >= 5 else 3)
        columns.append(_Column(heading, bool(sizes), decimals))
    rows = [
        [_cell(cell, column.decimals) for cell, column in zip(row, columns, strict=True)]
        for row in content["rows"]
    ]
    return _parts.table(content["title"], columns, rows, content["notes"], prose)


def _cell(cell: Any, decimals: int) -> str:
    if isinstance(cell, dict):
        layout = "{value} ± {error}" if "error" in cell else "{value} ({low}, {high})"
        return layout.format_map({name: _cell(part, decimals) for name, part in cell.items()})
    if isinstance(cell, float):
        return f"{cell:z.{decimals}f}"
    return MISSING if cell is None else str(cell)


def under_legend(names: Sequence[str], parts: Sequence[str]) -> str:
    return _parts.under_legend(zip(names, COLOURS, strict=False), parts)


def figures(heading: str, images: Sequence[str], note: str = "", wide: bool = False) -> str:
    return _parts.figures(heading, images, note, wide) if any(images) else ""


def image(data: bytes, kind: str, caption: str) -> str:
    return _parts.image(f"data:image/{kind};base64,{base64.b64encode(data).decode()}", caption)


def plot(figure: Plot, legend: bool = False) -> str:
    """With no points, there is no figure."""
    return image(figure.svg(legend), "svg+xml", figure.title) if figure else ""
