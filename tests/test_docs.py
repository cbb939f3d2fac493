"""The manual: its commands run, its tables follow from the evidence, and its links work."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch

from disentext.datamodules import ToyDataModule
from disentext.experiments.reports import figures
from scripts.pages import images, pages, remakeable, texts


def last_line_of(script, folder):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[-1]


def check_rewrite(line):
    assert re.fullmatch(r"The pizza at Luigi's was \w+, and it cost \$12\.", line)
    assert "stale" not in line


@pytest.fixture(scope="module")
def readme(blocks, root, tmp_path_factory):
    """A folder in which the README's `disentext` commands have run, and what they printed last."""
    folder = tmp_path_factory.mktemp("readme")
    shutil.copytree(root / "docs" / "examples", folder / "docs" / "examples")
    lines = "".join(blocks("../README.md", "bash")).splitlines()
    return folder, last_line_of("\n".join(n for n in lines if n.startswith("disentext ")), folder)


@pytest.mark.slow
def test_the_readme(readme):
    check_rewrite(readme[1])


@pytest.mark.slow
def test_the_tutorial(readme, blocks, monkeypatch):
    folder, _ = readme  # Its `train` is the README's, and finds that run finished.
    check_rewrite(last_line_of("".join(blocks("tutorial.md", "bash")), folder))

    monkeypatch.chdir(folder)
    names = {}
    exec("".join(blocks("tutorial.md", "python")), names)
    assert names["codes"].content.shape[0] == 2
    assert names["scores"]["test/acc"] > 80 and names["scores"]["test/self_bleu"] > 40
    good = "good|great|fresh|tasty|delicious|excellent"
    assert re.fullmatch(rf"The \w+ at this \w+ was ({good})\.", names["rewrites"][0])


def test_the_worked_method_trains(blocks, tmp_path):
    (code, _), names = blocks("extending.md", "py"), {}
    exec(code, names)
    data = ToyDataModule(batch_size=8)
    settings = {"train.dev_size": 10, "train.style_sample": 20}
    model = names["Simple"].from_preset(data, profile="smoke", settings=settings)
    before = model.classifier.weight.detach().clone()
    trainer = pl.Trainer(max_steps=3, default_root_dir=tmp_path, logger=False)
    trainer.fit(model, data)
    assert not torch.equal(model.classifier.weight, before)
    assert {"train/classifier", "dev/score"} <= trainer.callback_metrics.keys()
    # Three steps teach nothing, so its bare output is some other words of the corpus.
    words = model.transfer("the soup was awful .", to="positive", tokenized=True).split()
    assert words and words != ["the", "soup", "was", "awful", "."]
    assert all(word in data.corpus.vocabulary for word in words)


@pytest.mark.slow
def test_the_worked_backbone_learns_and_is_imported_only_when_it_is_named(blocks, cli, tmp_path):
    (tmp_path / "network.py").write_text(blocks("extending.md", "py")[-1])
    rewrite = last_line_of(blocks("extending.md", "bash")[-1], tmp_path)
    assert rewrite.startswith("The soup at this") and "awful" not in rewrite
    status, _, error = cli("transfer", tmp_path / "runs/mine", "--to", "positive", "Bad soup.")
    assert status == 1 and "--backbone network.Net" in error


def test_the_published_tables_come_from_the_committed_results(root, tmp_path, monkeypatch):
    # Its bytes depend on the fonts at hand.
    monkeypatch.setattr(figures.Drawing, "render", lambda *_: b"")
    filled = texts(root, tmp_path / "results")
    for page, text in filled.items():
        assert page.read_text() == text, "run `make docs`"
    assert set(remakeable((root / "results").resolve())) == images(filled), "run `make docs`"


def test_links_lead_somewhere(root):
    def anchors(page):
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
        headings = re.findall(r"^#+ (.*)", prose, re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in *pages(root), root / "results" / "README.md":
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {file}#{anchor}"
