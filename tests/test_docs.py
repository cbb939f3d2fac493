import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.pages import filled, pages


@pytest.mark.slow
def test_from_a_csv_to_a_rewrite(blocks, root, tmp_path, monkeypatch):
    shutil.copytree(root / "docs" / "examples", tmp_path / "docs" / "examples")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "".join(blocks("your-own-text.md", "bash"))
    result = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert re.fullmatch(
        r"The pizza at Luigi's was \w+, and it cost \$12\.", last := result.stdout.splitlines()[-1]
    )
    assert "stale" not in last

    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(blocks("your-own-text.md", "python")), names)
    assert names["codes"].content.shape[0] == 2


@pytest.mark.slow
def test_the_tutorial(blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(blocks("tutorial.md", "python")), names)
    assert names["scores"]["test/acc"] > 80 and names["scores"]["test/self_bleu"] > 40
    good = "good|great|fresh|tasty|delicious|excellent"
    assert re.fullmatch(rf"The \w+ at this \w+ was ({good})\.", names["rewrites"][0])


def test_the_pages_show_the_committed_tables(root):
    for page in pages(root):
        assert page.read_text() == filled(page, root), "run `make docs`"
    assert (root / "results/yelp/cpu/table1.md").read_text() in (root / "README.md").read_text()


def test_links_lead_somewhere(root):
    for page in pages(root):
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
