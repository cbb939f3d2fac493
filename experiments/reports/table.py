"""One table, written for the terminal, Markdown, LaTeX and JSON."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate

from disentext.evaluation.metrics import Column
from disentext.files import read_record, write_json, write_text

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
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "−": "$-$",
}
_LATEX |= {  # LaTeX has a command for each Greek letter that looks like no Latin one.
    letter: rf"$\{name.title() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
# As in Pandoc, a formula has no space inside its dollars and no digit after them, unlike prices.
_FORMULA = re.compile(r"(\$(?! )[\w\\{}^+\-=<>()\[\]|,.;:/*'! ]+(?<![ \\])\$(?!\d))", re.ASCII)
_SIGNS = {"higher": 1, "lower": -1}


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
    """Rows of plain text and numbers, under a title and over notes.

    A column is a heading or a `Column`, which brings its decimals and is kept as its heading.
    `digits` gives the decimals of other columns or of rows, by their headings, which are in a
    row's first two cells. The default is one.

    Attributes:
        label: What a paper refers to it by, after `tab:`. By default it is made of the title.
        rivals: The rows that compete. LaTeX has their best value of each `Column` in bold.
        prose: Whether the cells are sentences, in which dollars never mean mathematics.
    """

    title: str
    columns: Sequence[Any]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    digits: Mapping[str, int] = field(default_factory=dict)
    label: str = ""
    rivals: Sequence[int] = ()
    prose: bool = False

    def __post_init__(self) -> None:
        declared = {c.heading: c.digits for c in self.columns if isinstance(c, Column)}
        self.digits = {**declared, **self.digits}
        self._signs = [_SIGNS.get(getattr(column, "better", ""), 0) for column in self.columns]
        self.columns = [getattr(column, "heading", column) for column in self.columns]

    @classmethod
    def load(cls, file: Path) -> "Table":
        """The table in a JSON file of `save`. A column of small numbers gets three decimals."""
        stored = read_record(file)
        rows = [list(map(_from_json, row)) for row in stored["rows"]]
        table = cls(stored["title"], stored["columns"], rows, stored["notes"])
        table.digits = {
            heading: 3
            for heading, values in table.flat().items()
            if all(abs(value) < 5 for value in values if isinstance(value, float))
        }
        return table

    def text(self) -> str:
        """The table as text for a terminal."""
        lines = self._laid_out(self.grid(), "simple").splitlines()
        return "".join(
            f"{_one_line(line).rstrip()}\n" for line in (self.title, *lines, *self.notes)
        )

    def markdown(self) -> str:
        """The table as Markdown, with all its text escaped."""
        grid = [[_markdown(cell) for cell in row] for row in self.grid()]
        body = self._laid_out(grid, "pipe")
        return (
            "\n\n".join([f"**{_markdown(self.title)}**", body, *map(_markdown, self.notes)]) + "\n"
        )

    def latex(self) -> str:
        """A `table` environment. It needs booktabs, and with graphicx it shrinks to fit."""
        grid = [
            [_latex(cell, math=not (row and self.prose)) for cell in cells]
            for row, cells in enumerate(self.grid())
        ]
        for row, place in self._best():
            grid[row + 1][place] = rf"\textbf{{{grid[row + 1][place]}}}"
        head, *body = (" & ".join(cells) + r" \\" for cells in grid)
        align = "".join("r" if right else "l" for right in self.numeric())
        label = re.sub(r"[^A-Za-z0-9.:]+", "-", self.label or self.title.lower()).strip("-")
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(self.title)}}}",
            rf"\label{{tab:{label.removeprefix('tab:')}}}",
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{align}}}",
            r"\toprule",
            head,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            *(rf"\par{{\footnotesize {_latex(note)}}}" for note in self.notes),
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def json(self) -> dict[str, Any]:
        """The table as values for JSON. A spread or an interval is an object."""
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
            for key, suffix in ("value", ""), ("error", " ±"), ("low", " from"), ("high", " to"):
                if not suffix or any(key in part for part in parts):
                    columns[heading + suffix] = [part.get(key) for part in parts]
        return columns

    def save(self, stem: Path) -> None:
        """Write `stem`.md, .tex and .json."""
        write_text(Path(f"{stem}.md"), self.markdown())
        write_text(Path(f"{stem}.tex"), self.latex())
        write_json(Path(f"{stem}.json"), self.json())

    def _best(self) -> Iterator[tuple[int, int]]:
        """The row and column of each best value among the rivals. Those that look the same tie."""
        grid = self.grid()
        for place, sign in enumerate(self._signs):
            shown = {row: grid[row + 1][place].split(" ")[0] for row in self.rivals if sign}
            values = {row: sign * float(v) for row, v in shown.items() if v[-1:].isdigit()}
            if len(values) > 1:
                yield from ((row, place) for row in values if values[row] == max(values.values()))

    def _laid_out(self, grid: list[list[str]], layout: str) -> str:
        align = (
            ["right" if numeric else "left" for numeric in self.numeric()] if self.rows else None
        )
        return tabulate(grid[1:], grid[0], layout, disable_numparse=True, colalign=align)

    def grid(self) -> list[list[str]]:
        """The headings and then each row, as text on one line."""
        grid = [list(map(_one_line, self.columns))]
        for row in self.rows:
            default = next((self.digits[c] for c in map(str, row[:2]) if c in self.digits), 1)
            cells = zip(self.columns, row, strict=True)
            grid.append([_show(cell, self.digits.get(column, default)) for column, cell in cells])
        return grid

    def numeric(self) -> list[bool]:
        """Whether each column holds numbers, which are aligned to the right."""
        return [
            any(not isinstance(row[i], str | None) for row in self.rows)
            for i in range(len(self.columns))
        ]


def estimate(scores: Mapping[str, Any], name: str) -> Cell:
    """The cell of one of some scores, with its 95% interval if it has one."""
    ends = scores.get("intervals", {}).get(name)
    return Interval(scores[name], *ends) if ends else scores.get(name)


def write_sections(path: Path, result: Mapping[str, Any]) -> None:
    """Write JSON with a line for each key: small enough to commit, and readable in a diff."""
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
    return MISSING if cell is None else _one_line(str(cell))


def _json(cell: Cell) -> Any:
    if isinstance(cell, Spread | Interval):
        return {name: _json(part) for name, part in cell._asdict().items()}
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _from_json(cell: Any) -> Cell:
    if not isinstance(cell, dict):
        return cell
    return Spread(**cell) if "error" in cell else Interval(**cell)


def _one_line(text: str) -> str:
    """Text on one line, without the control characters that would drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _one_line(text))


def pieces(text: str) -> Iterator[tuple[str, bool]]:
    r"""A text in pieces, each with whether it is a formula such as $\beta$.

    That is one that matplotlib can typeset, so it holds no command that could read or run anything.
    """
    from matplotlib.mathtext import MathTextParser

    for place, piece in enumerate(_FORMULA.split(text)):
        try:
            yield piece, bool(place % 2 and MathTextParser("path").parse(piece))
        except ValueError:
            yield piece, False


def _latex(text: str, math: bool = True) -> str:
    escapes = str.maketrans(_LATEX)
    return "".join(
        piece if math and is_formula else piece.translate(escapes)
        for piece, is_formula in pieces(_one_line(text))
    )
