import json
import os
import shutil
import subprocess

import pytest

from disentext.errors import DisentextError
from disentext.evaluation.metrics import column
from disentext.experiments.papers import layouts
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.tables import TABLES
from disentext.experiments.reports.records import shared_signature
from disentext.experiments.reports.table import Interval, Spread, Table

TABLE = Table(
    "Scores",
    ["name", "ACC", "WO"],
    [
        ["a", 85.66, Spread(0.471, 0.02)],
        ["b", None, Interval(0.5, 0.4, 0.6)],
        ["c", 7, float("nan")],
    ],
    ["A note."],
    {"WO": 2},
)


def test_text():
    assert TABLE.text().splitlines() == [
        "Scores",
        "name      ACC                 WO",
        "------  -----  -----------------",
        "a        85.7        0.47 ± 0.02",
        "b           –  0.50 (0.40, 0.60)",
        "c           7                  –",
        "A note.",
    ]


def test_saved_formats(tmp_path):
    TABLE.save(tmp_path / "t.1")
    assert "| a      |  85.7 |       0.47 ± 0.02 |" in (tmp_path / "t.1.md").read_text()
    assert r"a & 85.7 & 0.47 $\pm$ 0.02 \\" in (tmp_path / "t.1.tex").read_text()
    rows = json.loads((tmp_path / "t.1.json").read_text())["rows"]
    assert rows[::2] == [["a", 85.66, {"value": 0.471, "error": 0.02}], ["c", 7, None]]


def test_text_stays_text():
    text = "<b>|\\input{x}&$\n\x1b[2J"
    table = Table(text, [text], [[text]], [text])
    assert table.markdown().count(r"\<b\>\|\\input{x}\&\$  \[2J") == 4
    assert table.latex().count(r"\textbackslash{}input\{x\}\&\$  {[}2J") == 4
    assert table.text().count("<b>|\\input{x}&$  [2J") == 4


PAPER = Table(
    r"Our $\beta$-VAE with λ ≤ 1, for $5 or $10",
    ["Method", column("acc"), column("ppl"), column("mad")],
    [
        [r"$\mathcal{L}_{\mathrm{KL}}^2$ & co", Spread(90.04, 1.0), 30.0, 0.5],
        [
            r"$\input{/dev/null}$ $x^^41$ $a_b_c$ $\frac{1$ $50%$",
            Interval(89.96, 80.0, 95.0),
            20.0,
            0.7,
        ],
        ["IDEL⁻", "failed", None, 0.1],
        ["human rewrites", 99.0, 10.0, 0.2],
    ],
    ["100% of #1 → ±2_000 [sic]"],
    label="my table",
    rivals=range(3),
)


def test_a_table_for_a_paper():
    text = PAPER.latex()
    assert r"\caption{Our $\beta$-VAE with $\lambda$ $\leq$ 1, for \$5 or \$10}" in text
    assert r"\label{tab:my-table}" in text and r"\label{tab:scores}" in TABLE.latex()
    assert r"^2$ \& co & \textbf{90.0 $\pm$ 1.0} & 30.0 & 0.500" in text
    assert r"\textbf{90.0 (80.0, 95.0)} & \textbf{20.0} & 0.700" in text
    assert text.count(r"\textbf") == 3 and r"\input" not in text
    sentences = Table("", ["Source"], [["It was $x$ each."]], prose=True)
    assert r"\$x\$" in sentences.latex()


@pytest.mark.skipif(
    not (shutil.which("pdflatex") or os.environ.get("DISENTEXT_TEST_LATEX")),
    reason="it needs pdflatex, with booktabs",
)
def test_latex_compiles_the_tables(root, tmp_path):
    shutil.copytree(root / "results/yelp/plain", tmp_path / "yelp/plain")
    results = Results(tmp_path, "plain", (0, 1, 2))
    made = [layouts.save(TABLES[name], results, "yelp") for name in ("table1", "table1-claims")]
    body = "".join(table.latex() for table in (PAPER, TABLE, *made))
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(rf"{head}{body}\end{{document}}")
    command = "pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"
    done = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert r"\newlabel{tab:my-table}{{1}" in (tmp_path / "paper.aux").read_text()


def test_signatures_never_mix():
    assert shared_signature({"a": {"signature": "one"}, "b": {"signature": "one"}}) == "one"
    with pytest.raises(DisentextError, match=r"a and b .*one and two"):
        shared_signature({"a": {"signature": "one"}, "b": {"signature": "two"}})
