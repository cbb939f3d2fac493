"""Every figure is saved three ways: a PNG to look at, a PDF for a paper, and its numbers as CSV."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from disentext.evaluation.metrics import LEVEL
from disentext.evaluation.statistics import number
from disentext.experiments.reports.table import pieces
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
# The curves that the report and the W&B workspace show, by their keys in a run's history.
CURVES = {
    "Dev": {
        "dev/score": "Dev score",
        "dev/acc": "Style accuracy",
        "dev/self_bleu": "Self-BLEU",
        "dev/nll": "Reconstruction, nats a word",
    },
    "Divergence between the styles": {
        f"dev/{code}_{name}": f"{name.upper()} of the {code} code"
        for code in ("style", "content")
        for name in ("mad", "ed", "wd", "mmd")
    },
    "Training": {
        "train/loss": "Loss",
        "train/nll": "Reconstruction, nats a sentence",
        "train/kl_style": "KL of the style code",
        "train/kl_content": "KL of the content code",
        "train/bound": "Bound on I(s; c)",
        "train/beta": "β",
        "train/kl_weight": "KL weight",
        "train/learning_rate": "Learning rate",
    },
}

Curve = Sequence[Mapping[str, Any]]  # A point for each strength.
CONTENT, ACCURACY = "Content kept (self-BLEU)", "Style accuracy"


@dataclass
class Drawing:
    """A function that draws on a matplotlib figure, and its height in inches at column width."""

    draw: Callable[[Any], None]
    height: float

    def render(self, kind: str, title: str = "") -> bytes:
        """The content of a png, pdf or svg file. A PNG is larger, and only it has the title."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        scale, title = (1.6, title) if kind == "png" else (1, "")
        lines = [part for line in title.splitlines() for part in textwrap.wrap(line, 85)]
        undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
        with rc_context(STYLE):  # type: ignore[arg-type]
            size = scale * COLUMN, scale * self.height + 0.13 * len(lines)
            self.draw(figure := Figure(figsize=size, layout="constrained"))
            if lines:
                figure.suptitle("\n".join(lines), fontsize=7)
            figure.savefig(buffer := io.BytesIO(), format=kind, dpi=170, metadata=undated.get(kind))
        return buffer.getvalue()

    def save(self, stem: Path, title: str, numbers: Iterable[Sequence[Any]]) -> None:
        """Write `stem`.png and .pdf, and the rows of `numbers` to `stem`.csv."""
        for kind in "png", "pdf":
            with atomic_write(Path(f"{stem}.{kind}")) as file:
                file.write(self.render(kind, title))
        write_csv(Path(f"{stem}.csv"), numbers)


def add_legend(figure: Any, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Put a legend under a figure, in as many columns as fit."""
    labels = [textwrap.fill(label, 48) for label in labels]
    columns = min(max(48 // (max(map(len, labels)) + 7), 1), 4)
    legend = figure.legend(
        handles, labels, loc="outside lower center", ncols=columns, frameon=False
    )
    for text in legend.get_texts():  # Mathematics is typeset if every dollar is part of some.
        text.set_parse_math(all(math or "$" not in part for part, math in pieces(text.get_text())))


@dataclass
class Series:
    """One line or set of points of a plot.

    `y` has a row for each seed, and so may `x`. The band is one deviation over the seeds.
    """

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
    categories: Sequence[str] = ()  # The names of x = 0, 1, ...

    def __bool__(self) -> bool:
        return any(np.size(series.y) for series in self.series)

    def save(self, stem: Path) -> None:
        """Write `stem`.png, .pdf and .csv."""
        Drawing(self.draw, 2.2 + 0.07 * len(self.series)).save(stem, self.title, self.numbers())

    def numbers(self) -> Iterable[Sequence[Any]]:
        """The rows of its CSV file: a header, and then each point."""
        yield "series", "point", self.x_label, self.y_label, "deviation over seeds"
        for series in self.series:
            for place, (x, y, deviation) in enumerate(zip(*series.points(), strict=True)):
                note = series.notes[place] if series.notes else ""
                shown = self.categories[int(x)] if self.categories else float(f"{x:.8g}")
                yield series.label, note, shown, number(y, 6), number(deviation, 6)

    def draw(self, figure: Any, legend: bool = True) -> None:
        """Draw it on a matplotlib figure."""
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


def curve_series(label: str, curves: Sequence[Curve]) -> Series:
    """The mean of some seeds' curves, at the strengths that all have, marked at strength 1."""
    points = [{point["strength"]: point for point in curve} for curve in curves]
    shared = sorted(set.intersection(*map(set, points)))
    x, y = ([[curve[s][key] for s in shared] for curve in points] for key in ("self_bleu", "acc"))
    marked = [shared.index(1)] if 1 in shared else None
    return Series(label, x, y, marked=marked, notes=[f"strength {s:g}" for s in shared])


def curves_plot(title: str, series: Sequence[Series]) -> Plot:
    """Accuracy against self-BLEU, with a dotted line at the level where methods are compared."""
    return Plot(title, CONTENT, ACCURACY, series, level=LEVEL)
