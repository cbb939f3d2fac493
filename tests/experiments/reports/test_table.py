import json

import pytest

from disentext.errors import DisentextError
from disentext.experiments.reports.frame import shared_signature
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


def test_signatures_never_mix():
    assert shared_signature({"a": {"signature": "one"}, "b": {"signature": "one"}}) == "one"
    with pytest.raises(DisentextError, match=r"a and b .*one and two"):
        shared_signature({"a": {"signature": "one"}, "b": {"signature": "two"}})
