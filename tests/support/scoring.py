import pytest

from disentext.experiments.scoring.outputs import build_evaluator


@pytest.fixture(scope="session")
def toy_evaluator(corpus):
    return build_evaluator(corpus)


@pytest.fixture(scope="session")
def perfect(corpus):
    """The toy corpus's exact rewrites."""
    return [texts[0] for texts in corpus.test.references]


@pytest.fixture
def write_lines(tmp_path):
    def write(name, lines):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines))
        return tmp_path / name

    return write
