"""One table, written for the terminal, Markdown, LaTeX and JSON."""

import json
import math
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

from disentext import migrations
from disentext.errors import DisentextError
from disentext.files import write_json, write_text

MISSING = "–"
_LATEX = {char: rf"\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a line break, LaTeX would read [ and * as the break's options.
    "]": "{]}",
    "*": "{*}",
    "–": "--",
    "±": r"$\pm$",
    "×": r"$\times$",
    "→": r"$\rightarrow$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "⁻": "$^{-}$",
    "⁺": "$^{+}$",
    "β": r"$\beta$",
}
_FIT_WIDTH = [
    r"\providecommand{\resizebox}[3]{#3}",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
]


class Spread(NamedTuple):
    """A cell shown as `value ± error`."""

    value: float
    error: float


class Interval(NamedTuple):
    """A cell shown as `value (low, high)`."""

    value: float
    low: float
    high: float


Cell = str | int | float | Spread | Interval | None


@dataclass
class Table:
    """Cells are plain text or numbers. `digits` gives the decimals of a column or a row."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    digits: Mapping[str, int] = field(default_factory=dict)

    def text(self) -> str:
        lines = self._laid_out(self._grid(), "simple").splitlines()
        return (
            "\n".join([_plain(self.title), *map(str.rstrip, lines), *map(_plain, self.notes)])
            + "\n"
        )

    def markdown(self) -> str:
        grid = [[_markdown(cell) for cell in row] for row in self._grid()]
        body = self._laid_out(grid, "pipe")
        return (
            "\n\n".join([f"**{_markdown(self.title)}**", body, *map(_markdown, self.notes)]) + "\n"
        )

    def latex(self) -> str:
        """A `table` environment. It needs booktabs, and with graphicx it shrinks to fit."""
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self._grid())
        align = "".join("r" if right else "l" for right in self._numeric())
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{_latex(self.title)}}}"]
        lines += _FIT_WIDTH
        lines += [rf"\begin{{tabular}}{{{align}}}", r"\toprule", head, r"\midrule", *body]
        lines += [r"\bottomrule", r"\end{tabular}}"]
        lines += [rf"\par{{\footnotesize {_latex(note)}}}" for note in self.notes]
        return "\n".join([*lines, r"\end{table}"]) + "\n"

    def json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "title": self.title,
            "columns": list(self.columns),
            "rows": [[_json(cell) for cell in row] for row in self.rows],
            "notes": list(self.notes),
        }

    def flat(self) -> dict[str, list[Any]]:
        """Columns of single values: a spread or an interval gets columns of its own."""
        columns: dict[str, list[Any]] = {}
        for place, heading in enumerate(self.columns):
            cells = (_json(row[place]) for row in self.rows)
            parts = [cell if isinstance(cell, dict) else {"value": cell} for cell in cells]
            heading = heading or "Method"
            heading = f"{heading} ({place})" if heading in columns else heading
            for key, mark in ("value", ""), ("error", " ±"), ("low", " from"), ("high", " to"):
                if not mark or any(key in part for part in parts):
                    columns[heading + mark] = [part.get(key) for part in parts]
        return columns

    def save(self, stem: Path) -> None:
        """Write `stem`.md, .tex and .json."""
        write_text(Path(f"{stem}.md"), self.markdown())
        write_text(Path(f"{stem}.tex"), self.latex())
        write_json(Path(f"{stem}.json"), self.json())

    def _laid_out(self, grid: list[list[str]], layout: str) -> str:
        align = (
            ["right" if numeric else "left" for numeric in self._numeric()] if self.rows else None
        )
        return tabulate(grid[1:], grid[0], layout, disable_numparse=True, colalign=align)

    def _grid(self) -> list[list[str]]:
        grid = [list(map(_plain, self.columns))]
        for row in self.rows:
            default = self.digits.get(str(row[0]), 1)
            cells = zip(self.columns, row, strict=True)
            grid.append([_show(cell, self.digits.get(column, default)) for column, cell in cells])
        return grid

    def _numeric(self) -> list[bool]:
        return [
            any(not isinstance(row[i], str | None) for row in self.rows)
            for i in range(len(self.columns))
        ]


def lookup(result: Any, key: str) -> Any:
    for part in key.split("."):
        result = result.get(part) if isinstance(result, dict) else None
    return result


def estimate(scores: Mapping[str, Any], name: str) -> Cell:
    value = scores.get(name)
    return None if value is None else Interval(value, *scores["intervals"][name])


def over_seeds(values: Sequence[float | None], scale: float = 1.0) -> Cell:
    """The mean, with the standard deviation if there are several. A missing seed leaves none."""
    scaled = [value * scale for value in values if value is not None]
    if not scaled or len(scaled) < len(values):
        return None
    return Spread(statistics.mean(scaled), statistics.stdev(scaled)) if scaled[1:] else scaled[0]


def shared_signature(results: Mapping[str, Mapping[str, Any]]) -> str:
    """The one signature that all the named results share. Scores that differ in it never mix."""
    owners = {signature: name for name, signature in migrations.signatures(results).items()}
    if len(owners) > 1:
        (first, a), (second, b), *_ = owners.items()
        raise DisentextError(
            f"{a} and {b} cannot share a table, because their signatures differ ({first} and "
            f"{second}); evaluate both on the same data with the same judges"
        )
    return next(iter(owners), "")


def write_sections(path: Path, result: Mapping[str, Any]) -> None:
    """JSON with a line for each key: small enough to commit, and still readable in a diff."""
    compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
    lines = (f"{compact(key)}:{compact(value)}" for key, value in result.items())
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


def _show(cell: Cell, digits: int) -> str:
    if isinstance(cell, Spread):
        return f"{_show(cell.value, digits)} ± {_show(cell.error, digits)}"
    if isinstance(cell, Interval):
        return "{} ({}, {})".format(*(_show(part, digits) for part in cell))
    if isinstance(cell, float):
        return f"{cell:z.{digits}f}" if math.isfinite(cell) else MISSING
    return MISSING if cell is None else _plain(str(cell))


def _json(cell: Cell) -> Any:
    if isinstance(cell, Spread | Interval):
        return {name: _json(part) for name, part in cell._asdict().items()}
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _plain(text: str) -> str:
    """Text on one line, without the control characters that would drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _plain(text))


def _latex(text: str) -> str:
    return _plain(text).translate(str.maketrans(_LATEX))
