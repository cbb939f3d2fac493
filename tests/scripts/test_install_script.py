import os
import platform
import shutil
import subprocess
import sys

import pytest

from scripts import install


@pytest.mark.parametrize(
    ("system", "machine", "libc", "python", "message"),
    [
        ("Linux", "x86_64", ("glibc", "2.28"), (3, 11), ""),
        ("Linux", "aarch64", ("glibc", "2.100"), (3, 13), ""),
        ("Darwin", "arm64", ("", ""), (3, 12), ""),
        ("Linux", "x86_64", ("glibc", "2.17"), (3, 11), "this has glibc 2.17"),
        ("Linux", "x86_64", ("musl", "1"), (3, 11), "container"),
        ("Darwin", "x86_64", ("", ""), (3, 11), "Apple silicon"),
        ("Windows", "AMD64", ("", ""), (3, 11), "WSL"),
        ("Linux", "x86_64", ("glibc", "2.28"), (3, 6), "PYTHON=python3.12"),
    ],
)
def test_the_system_is_checked_first(system, machine, libc, python, message, monkeypatch):
    with monkeypatch.context() as patch:
        for name, value in ("system", system), ("machine", machine), ("libc_ver", libc):
            patch.setattr(platform, name, lambda value=value: value)
        patch.setattr(sys, "version_info", python)
        problem = install.unsupported()
    assert message in problem and bool(problem) == bool(message)


@pytest.mark.slow
def test_a_half_made_or_moved_environment_is_made_again(tmp_path):
    (first := tmp_path / "first" / "bin").mkdir(parents=True)
    install.make_sound(first.parent)
    assert install.is_sound(first.parent)
    moved = first.parent.rename(tmp_path / "moved")
    assert not install.is_sound(moved)
    install.make_sound(moved)
    (moved / "kept").touch()
    install.make_sound(moved)
    assert (moved / "kept").exists() and subprocess.run([moved / "bin/pip", "-V"]).returncode == 0


def test_a_folder_of_other_things_is_never_cleared(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(SystemExit, match="not a virtual environment"):
        install.make_sound(tmp_path)
    assert (tmp_path / "thesis.tex").exists()


def test_another_torch_build_is_installed_and_then_left_alone(root, tmp_path, monkeypatch):
    calls = []
    monkeypatch.chdir(root)
    monkeypatch.setattr(subprocess, "check_call", calls.append)

    def pins(*torch):
        install.install(tmp_path, list(torch))
        return (tmp_path / "constraints.txt").read_text()

    assert "\ntorch==" in pins()
    assert "\ntorch==" not in pins("torch==2.11.0") + pins() and "torchmetrics==" in pins()
    assert sum("torch==2.11.0" in call for call in calls) == 1


def test_make_installs_again_after_a_move_or_for_another_torch(root, tmp_path):
    (first := tmp_path / "first" / ".venv").mkdir(parents=True)
    for name in "Makefile", "pyproject.toml", "constraints.txt":
        shutil.copy(root / name, first.parent)

    def installs(folder, *variables):
        command = ["make", "install", "PYTHON=echo", *variables]
        done = subprocess.run(command, cwd=folder, env={"PATH": os.defpath}, capture_output=True)
        assert done.returncode == 0, done.stderr
        return b"install.py" in done.stdout

    assert [installs(first.parent), installs(first.parent)] == [True, False]
    moved = first.parent.rename(tmp_path / "moved")
    assert [installs(moved), installs(moved), installs(moved, "TORCH=torch")] == [True, False, True]
    failed = ["make", "install", "PYTHON=false", "TORCH=torch"]
    assert subprocess.run(failed, cwd=moved, env={"PATH": os.defpath}).returncode
    assert installs(moved)
