import logging
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
import torch

from disentext.evaluation import judges
from disentext.evaluation.evaluator import Evaluator
from disentext.evaluation.judges import StyleJudge
from disentext.evaluation.selection import SelectionClassifier, balanced_sample, score_rewrites

LABELS = np.repeat([0, 1, 2], [200, 20, 20])
TEXTS = [f"w{i % 7} {('red', 'green', 'blue')[k]} w{i % 5}" for i, k in enumerate(LABELS)]


@pytest.fixture
def brief(monkeypatch, tmp_path):
    monkeypatch.setattr(judges, "MIN_STEPS", 40)
    monkeypatch.setenv("DISENTEXT_CACHE", str(tmp_path))


def never():
    raise AssertionError("the cache should have answered")


@pytest.mark.parametrize("kind", ["lstm", "cnn"])
def test_a_judge_is_repeatable_cached_and_rebuilt_when_damaged(kind, brief, tmp_path):
    texts = ["w1 red w2", "green", "w3 blue unseen", "", "w1 " * 1000]
    state = torch.get_rng_state()
    first = StyleJudge.fit_cached(kind, lambda: TEXTS, LABELS, "colours")(texts)
    assert torch.equal(state, torch.get_rng_state())
    assert first[:3].argmax(1).tolist() == [0, 1, 2]
    assert np.array_equal(StyleJudge.fit_cached(kind, never, LABELS, "colours")(texts), first)

    next(tmp_path.rglob("judge.pt")).write_bytes(b"damaged")
    torch.rand(1)
    with torch.inference_mode():
        again = StyleJudge.fit_cached(kind, lambda: TEXTS, LABELS, "colours")
    assert np.array_equal(again(texts), first)
    assert again(texts[1:2])[0] == pytest.approx(first[1])


def test_the_judges_learn_the_toy_corpus(toy_evaluator):
    assert min(toy_evaluator.judge_accuracy.values()) > 95


def test_a_judge_near_chance_is_flagged(toy_evaluator, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("disentext"), "propagate", True)
    data = toy_evaluator.data
    Evaluator(toy_evaluator.task, data)
    assert "near chance" not in caplog.text
    Evaluator(toy_evaluator.task, replace(data, dev_labels=np.arange(len(data.dev)) % 2))
    assert "near chance" in caplog.text


@pytest.mark.parametrize("styles", [2, 3])
def test_the_selection_classifier(styles, brief):
    rows = np.flatnonzero(styles > LABELS)
    SelectionClassifier.fit_cached(lambda: [TEXTS[i] for i in rows], LABELS[rows], "colours")
    classifier = SelectionClassifier.fit_cached(never, LABELS[rows], "colours")
    assert classifier.predict(["red", "w1 green", "blue w2"][:styles]).tolist() == [*range(styles)]
    assert len(classifier.predict([])) == 0


def test_only_the_largest_styles_are_thinned():
    assert np.bincount(LABELS[balanced_sample(LABELS, 90)]).tolist() == [50, 20, 20]


def test_the_dev_score():
    sources = ["the soup was very bad today .", "we hated the rice .", "no ."]
    outputs = ["the soup was very good today .", "we loved the rice .", ""]
    classifier = SimpleNamespace(predict=lambda texts: np.ones(len(texts)))
    bleu = sacrebleu.corpus_bleu(outputs, [sources]).score
    expected = {"acc": 100 / 3, "self_bleu": bleu, "score": (100 / 3 * bleu) ** 0.5}
    assert score_rewrites(classifier, sources, outputs, np.array([1, 0, 1])) == pytest.approx(
        expected
    )
