import json
from pathlib import Path

import pytest

from disentext.datamodules import download
from disentext.errors import DisentextError
from disentext.experiments.scoring import leaderboard, validity
from disentext.experiments.scoring.agreement import agreement

ROOT = Path(__file__).parents[3]
HEAD = "source\toutput\tsystems\tgrammar\ttarget_sentiment\tcontent"


@pytest.fixture
def ratings(write_lines, corpus, perfect):
    """Planted grades: a copy fails on style, and another source's rewrite on content."""
    lines = [HEAD]
    for i, source in list(enumerate(corpus.test.texts()))[::10]:
        lines += [
            f"{source}\t{perfect[i]}\tHuman\t5\t5\t5",
            f"{source}\t{source}\tCopier+Twin\t4\t1\t5",
            f"{source}\t{perfect[i + 1]}\tStranger\t5\t5\t1",
        ]
    return write_lines("ratings.tsv", lines)


def test_each_rating_meets_its_own_output(corpus, toy_evaluator, ratings, write_lines):
    result = agreement(corpus, toy_evaluator, ratings)
    assert result["correlations"]["acc"]["style"] > 0.9
    assert result["correlations"]["wo"]["content"] > 0.9
    good = {name: own["good"] for name, own in result["systems"].items()}
    assert good == {"Copier": 0, "Human": 100, "Stranger": 0, "Twin": 0}
    assert result["systems"]["Human"]["joint"] > 90
    with pytest.raises(DisentextError, match="does not hold ratings of this test set"):
        agreement(corpus, toy_evaluator, write_lines("bad", [HEAD, "x\ty\tz\t1\t1\t1"]))


def test_the_command(cli, corpus, perfect, ratings, write_lines, tmp_path, monkeypatch):
    monkeypatch.setattr(leaderboard, "open_corpus", lambda _: corpus)
    monkeypatch.setattr(download, "published_outputs", lambda: {"old": corpus.test.texts()})
    monkeypatch.setattr(download, "later_outputs", dict)
    monkeypatch.setattr(download, "find", lambda _: ratings)
    mine = write_lines("mine", perfect)
    assert cli("leaderboard", "--system", "mine", mine, "--out", tmp_path)[0] == 0
    page = (tmp_path / "leaderboard.md").read_text()
    assert page.index("| mine ") < page.index("| old ") < page.index("| (copy the input) ")
    assert "90 human ratings" in page
    assert "another name" in cli("leaderboard", "--system", "old", mine)[2]
    assert "then its files" in cli("leaderboard", "--system", mine)[2]


def test_the_docs_show_the_committed_results(tmp_path):
    leaderboard.save(json.loads((ROOT / "results" / "leaderboard.json").read_text()), tmp_path)
    assert (tmp_path / "leaderboard.md").read_text() == (ROOT / "docs/leaderboard.md").read_text()
    validity.save(json.loads((ROOT / "results" / "validity.json").read_text()), tmp_path)
    assert (tmp_path / "validity.md").read_text() == (ROOT / "results/validity.md").read_text()
