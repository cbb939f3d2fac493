import re
from pathlib import Path

import pytest

import disentext
from disentext.cli import main

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def run():
    """A tiny IDEL run on the toy corpus, stored in format 1. Never regenerate it."""
    return ROOT / "tests" / "fixtures" / "run-v1"


@pytest.fixture(scope="session")
def model(run):
    return disentext.load(run)


@pytest.fixture
def cli(capsys):
    def call(*words):
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def blocks():
    """The code blocks of one language on a page of the docs."""
    return lambda page, kind: re.findall(
        rf"```{kind}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S
    )
