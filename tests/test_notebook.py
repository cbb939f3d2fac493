import shutil

import pytest

from disentext.files import read_json


@pytest.mark.slow
def test_the_notebook(root, smoke_run, tmp_path, monkeypatch):
    shutil.copytree(
        smoke_run("idel"), tmp_path / "runs/notebook"
    )  # Its `train` finds this finished.
    monkeypatch.chdir(tmp_path)
    names = {}
    for cell in read_json(root / "docs/examples/explore.ipynb")["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["summary"].loc["acc", "from"] > 70
    first, *_, last = names["traversal"]["sentence"]
    assert first != last and "pizza" in first and "pizza" in last
    assert names["neighbours"]["by content"].str.contains("pizza|cafe").sum() >= 3
    assert names["worst"]["joint"].max() < names["result"].sentences["joint"].median()
