import base64
import csv
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest

from disentext.cli import main
from disentext.evaluation.metrics import STRENGTHS
from disentext.experiments.reports.table import Spread, Table
from disentext.experiments.reports.tsne import embed
from disentext.files import read_json, write_json

MARKUP = '<script>alert("$x^$")</script>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.texts, self.links = set(), {}, [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        self.links += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "img":
            self.images[attributes["alt"]] = base64.b64decode(attributes["src"].partition(",")[2])

    def handle_data(self, data):
        self.texts.append(data)


def edit(path, change):
    value = read_json(path)
    change(value)
    write_json(path, value)


def test_the_page_is_whole_and_outlives_bad_runs(unbroken, tmp_path, monkeypatch):
    monkeypatch.setattr("disentext.experiments.reports.comparison.SAMPLE", 40)
    for name in "good", "<b>old", "damaged", "new", "young":
        shutil.copytree(unbroken, tmp_path / name)
    edit(tmp_path / "good/run.json", lambda run: run["data"].update(description=MARKUP))
    edit(
        tmp_path / "good/history.json", lambda h: [r.update(rewrite=MARKUP) for r in h["rewrites"]]
    )
    curve = [
        {"strength": 0, "acc": 10, "self_bleu": 90},
        {"strength": 1, "acc": 90, "self_bleu": 40},
    ]
    scores = {"format": 1, "signature": "s", "transfer": {"acc": 77.71}, "curve": curve}
    write_json(tmp_path / "good/evaluation.json", scores)
    edit(tmp_path / "<b>old/run.json", lambda run: run["config"]["loss"].update(gone=1))
    (tmp_path / "damaged/history.json").write_text('{"format": 1}')
    edit(tmp_path / "new/run.json", lambda run: run.update(format=99))
    (tmp_path / "young/history.json").unlink()
    Table("Table 1", ["", "ACC"], [["IDEL", Spread(91.26, 0.5)]]).save(tmp_path / "results/table1")

    assert main(["report", str(tmp_path), "--figures", str(tmp_path / "figures")]) == 0
    page = Page(tmp_path / "report.html")
    assert all(link.startswith(("data:image/", "#")) for link in page.links)
    assert not page.tags & {"script", "link", "b"}
    score = read_json(unbroken / "metrics.json")["best"]["dev/nll"]
    assert {MARKUP, "<b>old", "91.3 ± 0.5", "77.7", f"{score:.3f}"} <= set(page.texts)
    assert page.images["good"].startswith(b"\x89PNG")
    # The old run no longer loads, but its history is still drawn, in the first colour.
    assert b"#0072b2" in page.images["Loss"] and b"#e69f00" in page.images["Loss"]
    assert b"#0072b2" not in page.images["Dev, judged by the selection classifier"]
    assert b"#e69f00" in page.images["Test"]
    tested, _, untested = " ".join(page.texts).partition("Without test scores")
    assert "GM is the geometric mean" in tested and "test set, at strength 1" in tested
    untested = untested.partition("disentext evaluate")[0]
    assert "<b>old" in untested and "good" not in untested
    dev = csv.DictReader(
        next(tmp_path.glob("figures/*/trade-off-dev.csv")).read_text().splitlines()
    )
    assert [row["point"] for row in dev] == [f"strength {s:g}" for s in STRENGTHS]
    problems = " ".join(page.texts).rpartition("Could not be opened")[2]
    for reason in "loss.gone", "KeyError('rows')", "newer disentext", "first validation":
        assert reason in problems


@pytest.mark.parametrize(
    ("folder", "message"), [(".", "no runs"), ("absent", "not a run, a checkpoint")]
)
def test_nothing_to_report_is_an_error(tmp_path, capsys, folder, message):
    assert main(["report", str(tmp_path / folder)]) == 1
    assert message in capsys.readouterr().err


def test_tsne_keeps_clusters_apart_and_survives_an_empty_code():
    labels = np.arange(40) % 2
    points = embed(np.random.default_rng(0).normal(size=(40, 8)) + 10 * labels[:, None])
    distances = np.linalg.norm(points[:, None] - points, axis=2) + np.diag([np.inf] * 40)
    assert (labels[distances.argmin(1)] == labels).all()
    assert embed(np.zeros((40, 8))).shape == embed(np.zeros((40, 0))).shape == (40, 2)
