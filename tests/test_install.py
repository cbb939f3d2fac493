"""The package as a user gets it: built, installed elsewhere, and run beside their own files."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

PARTS = "callbacks", "datamodules", "experiments", "lightning_modules"
USE = """
import sys
import callbacks, disentext
from disentext.experiments.training import fit
assert callbacks.MINE and fit.__file__.startswith(sys.argv[1])
settings = {"train.max_steps": 3, "train.dev_size": 10}
print(disentext.train("toy", profile="smoke", settings=settings).transfer("Bad pie.", "positive"))
"""


def call(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def pip(*words):
    call(sys.executable, "-m", "pip", *words, "--no-deps", "--no-build-isolation", "--no-index")


@pytest.fixture(scope="module")
def source(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    for part in "disentext", *PARTS:
        shutil.copytree(root / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(root / name, folder)
    for words in ["init"], ["add", "."], ["commit", "-m", "Source"]:
        call("git", "-c", "user.name=test", "-c", "user.email=test@example.org", *words, cwd=folder)
    return folder


@pytest.mark.slow
def test_it_trains_and_transfers_once_installed_from_git(source, tmp_path):
    pip("install", f"git+{source.as_uri()}", "--target", target := tmp_path / "site")
    assert {path.name.split("-")[0] for path in target.iterdir()} == {"bin", "disentext"}

    (tmp_path / "callbacks.py").write_text("MINE = True\n")
    env = os.environ | {"PYTHONPATH": str(target)}
    assert call(sys.executable, "-c", USE, target, cwd=tmp_path, env=env).strip()
    assert "disentext" in call(target / "bin" / "disentext", "--version", cwd=tmp_path, env=env)


@pytest.mark.slow
def test_the_tutorial_on_adding_a_method_runs_on_the_wheel(source, blocks, tmp_path):
    pip("wheel", source, "-w", tmp_path)
    tracked = call("git", "ls-files", "disentext", *PARTS, cwd=source).split()
    expected = {f"disentext/{name.removeprefix('disentext/')}" for name in tracked}
    wheel = next(tmp_path.glob("*.whl"))
    assert expected <= set(zipfile.ZipFile(wheel).namelist())
    pip("install", wheel, "--target", site := tmp_path / "site")
    (work := tmp_path / "work").mkdir()
    files = *blocks("extending.md", "python"), *blocks("extending.md", "yaml")
    for name, text in zip(("decorrelate.py", "mine.py", "decorrelate.yaml"), files, strict=True):
        (work / name).write_text(text)
    path = f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PYTHONPATH": str(site), "PATH": path}
    *steps, table, _ = blocks("extending.md", "bash")  # The last trains the worked backbone.
    # So short a run may fail to turn the sentence, which is status 3.
    steps.insert(0, 'disentext() { command disentext "$@" || [ $? = 3 ]; }\n')
    # The table needs only what the runs have stored.
    out = call("bash", "-ec", "".join([*steps, "rm decorrelate.py\n", table]), cwd=work, env=env)

    assert re.search(r"Decorrelate +ours, 3 seeds", out) and "2 finished" in out
    assert "counts the seeds (3 and 3)" in out and "shorter" in out
    rows = json.loads((work / "paper/table.json").read_text())["rows"]
    assert [row[:2] for row in rows] == [["Decorrelate", 3], ["IDEL", 3]]
    assert all(row[2]["value"] > 50 for row in rows)
    for figure in "paper/curves.pdf", "runs/sweeps/weight/figures/loss.bound.pdf":
        assert (work / figure).read_bytes().startswith(b"%PDF")
