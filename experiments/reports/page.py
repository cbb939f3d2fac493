"""The parts of a self-contained HTML page. Jinja escapes all text, and nothing is fetched."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader

from disentext.experiments.reports.table import MISSING

COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"),
    *("#000000", "#8c8c8c", "#7b3294", "#8c564b", "#9a9a00", "#e7298a"),
)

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


def plot(
    title: str, lines: Sequence[Sequence[tuple[float, float]]], x: str = "Step", y: str = ""
) -> str:
    """A line for each name of the legend, in its colour. With no points, there is no figure."""
    if not any(lines):
        return ""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4) if y else (3.6, 2.5))
    axes = figure.add_axes((0.11, 0.13, 0.86, 0.84) if y else (0.18, 0.19, 0.78, 0.77))
    for line, colour in zip(lines, COLOURS, strict=False):
        if line:
            marker = "o" if len(line) <= 20 else ""
            axes.plot(*zip(*line, strict=True), color=colour, marker=marker, ms=3.5, lw=1.3)
    axes.set(xlabel=x, ylabel=y)
    axes.locator_params(nbins=5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None})
    return image(buffer.getvalue(), "svg+xml", title)
