import numpy as np
import pytest
import torch

from disentext.evaluation import pretrained
from disentext.evaluation.text_metrics import JointScore
from disentext.experiments.scoring.leaderboard import cheats
from disentext.experiments.scoring.pairs import Pairs
from disentext.experiments.scoring.tasks import pairs_task

SOURCES = ["the soup was cold and bland .", "our waiter was friendly and quick ."]
REWRITES = ["the soup was hot and tasty .", "our waiter was rude and slow ."]
UNRELATED = ["we parked outside .", "the staff is great .", "bad food and bad service ."]


def plain(text):
    return text.capitalize().replace(" .", ".")


@pytest.fixture(scope="module")
def task():
    return pairs_task(Pairs(SOURCES, REWRITES, ["positive", "negative"], [[], []], ["", ""]), None)


@pytest.mark.slow
def test_real_rewrites_beat_the_cheats(task):
    style = pretrained.sentiment_judge(task.styles, plain)
    fluency = pretrained.likelihood_judge(pretrained.FLUENCY, plain)
    joint = JointScore(style, pretrained.content_judge(plain), fluency, UNRELATED)

    def mean(outputs):
        return joint(task, tuple(map(task.read, outputs)))["joint"].mean()

    assert (honest := mean(REWRITES)) > 0.3
    tricks = cheats(SOURCES, task.targets) | {"copy": SOURCES, "empty": ["", ""]}
    for name, outputs in tricks.items():
        assert mean(outputs) < honest / 3, name


def test_fluency_is_the_models_own_loss():
    judge = pretrained.likelihood_judge(pretrained.FLUENCY, plain)
    tokens = judge._tokenizer(f"<|endoftext|>{plain(SOURCES[0])}", return_tensors="pt").input_ids
    with torch.no_grad():
        tokens = tokens.to(judge._model.device)
        expected = judge._model(tokens, labels=tokens).loss.item()
    total, length = judge(SOURCES)[0]
    assert total / length == pytest.approx(expected, rel=1e-4)


def test_judged_sentences_need_no_model_and_styles_go_by_name(task, monkeypatch):
    def judged(*styles):
        return pretrained.sentiment_judge(styles, plain).probabilities(task.sources)

    expected = judged("negative", "positive")[:, ::-1]
    monkeypatch.setattr("disentext.evaluation.pretrained.PretrainedJudge._model", None)
    assert np.array_equal(judged("positive", "negative"), expected)
