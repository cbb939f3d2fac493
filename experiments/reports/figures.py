"""Every figure is saved three ways: a PNG to look at, a PDF for a paper, and its numbers as CSV."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from disentext.files import atomic_write, write_csv

# The first eight are Okabe and Ito's, which colour-blind readers can tell apart. Markers and
# dashes differ too, so a figure also reads in grey.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#8c8c8c"),
    *("#332288", "#882255", "#999933", "#44aa99"),
)
MARKERS, DASHES = "osD^vP", ("-", "--", "-.", ":")
COLUMN = 3.03  # Inches: a column of a two-column paper in ACL's style.
STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A label may be a user's own text.
}
SUFFIXES = ".png", ".pdf", ".csv"

Draw = Callable[[Any], None]


def render(draw: Draw, height: float, kind: str, title: str = "") -> bytes:
    """`height` is in inches at column width. A PNG is larger, and only it has the title."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    scale, buffer = 1.6 if kind == "png" else 1, io.BytesIO()
    lines = [part for line in title.splitlines() for part in textwrap.wrap(line, 85)]
    lines *= kind == "png"
    with rc_context(STYLE):  # type: ignore[arg-type]
        size = scale * COLUMN, scale * height + 0.13 * len(lines)
        draw(figure := Figure(figsize=size, layout="constrained"))
        if lines:
            figure.suptitle("\n".join(lines), fontsize=7)
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
        figure.savefig(buffer, format=kind, dpi=170, metadata=undated.get(kind))
    return buffer.getvalue()


def save_figure(
    stem: Path, draw: Draw, height: float, title: str, numbers: Iterable[Sequence[Any]]
) -> None:
    for kind in "png", "pdf":
        with atomic_write(Path(f"{stem}.{kind}")) as file:
            file.write(render(draw, height, kind, title))
    write_csv(Path(f"{stem}.csv"), numbers)


def add_legend(figure: Any, handles: Sequence[Any], labels: Sequence[str]) -> None:
    labels = [textwrap.fill(label, 48) for label in labels]
    columns = min(max(48 // (max(map(len, labels)) + 7), 1), 4)
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, frameon=False)


@dataclass
class Series:
    """`y` has a row for each seed, and so may `x`. The band is one deviation over the seeds."""

    label: str
    x: Any
    y: Any
    line: bool = True
    marked: Sequence[int] | None = None  # The points that get a marker, if not all.
    notes: Sequence[str] = ()  # A word for each point.

    def points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean x, the mean y, and y's deviation, which is NaN for one seed."""
        x, y = (np.atleast_2d(np.array(values, float)) for values in (self.x, self.y))
        with warnings.catch_warnings(action="ignore"):  # NaN stands for a seed that is missing.
            return x.mean(0), np.nanmean(y, 0), np.nanstd(y, 0, ddof=1)


@dataclass
class Plot:
    """Series on one pair of axes. A series keeps its colour by its place, even if it is empty."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    level: float | None = None  # Of a dotted line across.
    log_x: bool = False
    categories: Sequence[str] = field(default_factory=tuple)  # The names of x = 0, 1, ...

    def __bool__(self) -> bool:
        return any(np.size(series.y) for series in self.series)

    def save(self, stem: Path) -> None:
        save_figure(stem, self.draw, 2.2 + 0.07 * len(self.series), self.title, self.numbers())

    def svg(self, legend: bool = True) -> bytes:
        return render(lambda figure: self.draw(figure, legend), 2.2 + 0.2 * legend, "svg")

    def numbers(self) -> Iterable[Sequence[Any]]:
        yield "series", "point", self.x_label, self.y_label, "deviation over seeds"
        for series in self.series:
            for place, (x, *rest) in enumerate(zip(*series.points(), strict=True)):
                values = (round(float(v), 6) if np.isfinite(v) else None for v in rest)
                shown = self.categories[int(x)] if self.categories else float(f"{x:.8g}")
                yield series.label, series.notes[place] if series.notes else "", shown, *values

    def draw(self, figure: Any, legend: bool = True) -> None:
        axes, handles, labels = figure.subplots(), [], []
        for place, series in enumerate(self.series):
            (x, y, deviation), colour = series.points(), COLOURS[place % len(COLOURS)]
            if not len(x):
                continue
            handles += axes.plot(
                x,
                y,
                color=colour,
                linestyle=DASHES[place % len(DASHES)] if series.line else "",
                marker=MARKERS[place % len(MARKERS)] if len(x) <= 20 or not series.line else "",
                markevery=series.marked,
            )
            labels.append(series.label)
            if series.line and len(x) > 1:
                axes.fill_between(x, y - deviation, y + deviation, color=colour, alpha=0.2, lw=0)
            if not series.line or len(x) == 1 or np.isnan(deviation).any():
                axes.vlines(x, y - deviation, y + deviation, color=colour, linewidth=0.8)
        if self.level is not None:
            axes.axhline(self.level, color="grey", linestyle=":", linewidth=0.8)
        if self.log_x:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(lambda *_: "")
        if self.categories:
            axes.set_xticks(range(len(self.categories)), self.categories)
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        if legend and len(self.series) > 1 and labels:
            add_legend(figure, handles, labels)
