import numpy as np
import pytest
import torch

from disentext.evaluation.pretrained import pretrained_panel
from disentext.evaluation.text_metrics import JointScore, Panel
from disentext.experiments.scoring.leaderboard import cheats

SOURCES = ["the soup was cold and bland .", "our waiter was friendly and quick ."]
REWRITES = ["the soup was hot and tasty .", "our waiter was rude and slow ."]
UNRELATED = ["we parked outside .", "the staff is great .", "bad food and bad service ."]


def plain(text):
    return text.capitalize().replace(" .", ".")


@pytest.fixture(scope="module")
def panel():
    pytest.importorskip("transformers")
    return pretrained_panel(("negative", "positive"), plain, None)


@pytest.mark.slow
def test_real_rewrites_beat_the_cheats(panel):
    targets = np.array([1, 0])
    joint = JointScore(panel, SOURCES, targets, UNRELATED)
    honest = joint(REWRITES)["joint"].mean()
    assert honest > 0.3
    for name, outputs in (cheats(SOURCES, targets) | {"copy": SOURCES, "empty": ["", ""]}).items():
        assert joint(outputs)["joint"].mean() < honest / 3, name


def test_fluency_is_the_models_own_loss(panel):
    judge = panel.fluency
    tokens = judge._tokenizer(f"<|endoftext|>{plain(SOURCES[0])}", return_tensors="pt").input_ids
    with torch.no_grad():
        tokens = tokens.to(judge._model.device)
        expected = judge._model(tokens, labels=tokens).loss.item()
    total, length = judge(SOURCES)[0]
    assert total / length == pytest.approx(expected, rel=1e-4)


def test_judged_sentences_need_no_model_and_styles_go_by_name(panel, monkeypatch):
    expected = panel.style(SOURCES)[:, ::-1]
    monkeypatch.setattr("disentext.evaluation.pretrained.PretrainedJudge._model", None)
    assert np.array_equal(
        pretrained_panel(("positive", "negative"), plain, None).style(SOURCES), expected
    )
    other = pretrained_panel((), plain, Panel(len, len, len, {"style": "own"}))
    assert (other.style, other.names["style"]) == (len, "own")
