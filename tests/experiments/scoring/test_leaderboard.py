from disentext.datamodules import download
from disentext.experiments.scoring import leaderboard


def test_the_command(cli, corpus, perfect, write_lines, tmp_path, monkeypatch):
    monkeypatch.setattr(leaderboard, "open_corpus", lambda _: corpus)
    monkeypatch.setattr(download, "published_outputs", lambda: {"old": corpus.test.texts()})
    monkeypatch.setattr(download, "later_outputs", dict)
    mine = write_lines("mine", perfect)
    assert cli("leaderboard", "--system", "mine", mine, "--out", tmp_path)[0] == 0
    page = (tmp_path / "leaderboard.md").read_text()
    assert page.index("| mine ") < page.index("| old ") < page.index("| (copy the input) ")
    assert "the LSTM judge has" in page and "blind reading" not in page
    assert cli("leaderboard", "--out", tmp_path, "--page", tmp_path / "other.md")[0] == 0
    assert "| old " in (tmp_path / "other.md").read_text()
    assert "another name" in cli("leaderboard", "--system", "old", mine)[2]
    assert "then its files" in cli("leaderboard", "--system", mine)[2]
