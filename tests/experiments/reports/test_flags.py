"""A model that copies or ignores its input says so, wherever its output or scores are shown."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from disentext.evaluation.failures import COPIES, IGNORES, Baselines, failures_of
from disentext.experiments.papers import layouts
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.tables import TABLES
from disentext.experiments.reports.table import Table
from disentext.lightning_modules.base import Method
from disentext.styles import Styles

TRAIN = "train", "--method", "idel", "--data", "toy", "--profile", "smoke"
SHORT = "--set", "train.max_steps=4", "train.dev_size=40", "train.validations=2"
REWRITERS = {
    COPIES: lambda self, batch, *_: batch.sentences(),
    IGNORES: lambda self, batch, *_: [[9, 8, 7]] * batch.size,
}


def test_the_yardsticks_are_the_scores_of_copies_and_real_text():
    texts, labels = [f"w{i} x{i} y{i} z{i}" for i in range(200)], np.arange(200) % 4
    guesses = labels.copy()
    guesses[:20], guesses[20:30] = (labels[:20] + 1) % 4, (labels[20:30] + 2) % 4
    judge = SimpleNamespace(predict=lambda _: guesses)
    scale = Baselines.measure(judge, Styles("abcd"), texts, labels, (labels + 1) % 4)
    assert scale[:2] == (10, 85) and scale.unrelated_self_bleu < 3


@pytest.mark.parametrize(
    ("scale", "scores", "failure"),
    [
        (Baselines(5, 95, 0.5), (3, 93), COPIES),
        (Baselines(5, 95, 0.5), (95, 2), IGNORES),
        (Baselines(5, 95, 0.5), (40, 60), None),
        (Baselines(34, 67, 0.1), (40, 60), COPIES),  # With a weak judge, a copy gets a third.
        (Baselines(0, 100, 12), (95, 15), IGNORES),
    ],
)
def test_a_failure_is_judged_by_its_corpus(scale, scores, failure):
    assert scale.failure(*scores) == failure


def test_a_model_that_turns_only_past_strength_1_is_marked_for_that():
    best, default = {"dev/acc": 9, "dev/self_bleu": 90}, {"acc": 85, "self_bleu": 40}
    scale = Baselines(5, 95, 0.5)._asdict()
    assert failures_of({"best": best, "default": default, "yardsticks": scale}) == [
        f"{COPIES} at strength 1"
    ]


@pytest.mark.parametrize("failure", REWRITERS)
def test_training_and_transfer_warn(failure, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Method, "rewrite", REWRITERS[failure])
    status, _, err = cli(*TRAIN, "--out", tmp_path, *SHORT)
    assert status == 0 and f"Warning at step 2: the model {failure}" in err
    assert failure in json.loads((tmp_path / "metrics.json").read_text())["warnings"][-1]
    assert cli("transfer", tmp_path, "--to", "positive", "Bad.", "Cold.")[2].count(failure) == 1


def test_a_sound_model_does_not_warn(cli, run):
    assert cli("transfer", run, "--to", "positive", "The pizza at this cafe was awful.")[2] == ""


@pytest.mark.slow
def test_every_table_marks_a_run_that_copies(root, tmp_path):
    results = Results(shutil.copytree(root / "results", tmp_path / "results"), "cpu", (0,))
    shown = [item for item in TABLES.values() if "yelp" in item.corpora]
    for file in results.root.glob("yelp/cpu/*/*seed-0.json"):
        training = json.loads(file.with_name("seed-0.json").read_text())["training"]
        training["default"] |= {"acc": 3, "self_bleu": 93}
        file.write_text(json.dumps(json.loads(file.read_text()) | {"training": training}))
    tables = [made for e in shown if isinstance(made := layouts.save(e, results, "yelp"), Table)]
    assert len(tables) > 12
    assert [table.title for table in tables if COPIES not in table.markdown()] == []


def test_a_few_dev_sentences_give_no_verdict():
    assert Baselines(0, 100, 100, sentences=2).failure(0, 100) == "too small to judge"
    assert Baselines(0, 100, 1, sentences=60).failure(0, 100) == "copies its input"


@pytest.mark.parametrize(
    ("acc", "sentences", "failure"),
    [(30, 10, None), (20, 10, None), (0, 10, COPIES), (35, 100, None), (35, 2000, COPIES)],
)
def test_a_shortfall_that_chance_explains_is_no_copying(acc, sentences, failure):
    """On this noisy corpus, a model must reach 40."""
    assert Baselines(30, 70, 1, sentences).failure(acc, 60) == failure
