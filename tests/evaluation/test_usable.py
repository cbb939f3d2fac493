"""`usable`, with a small relative in the place of its model."""

import numpy as np
import pytest
import torch

import disentext
from disentext import DisentextError, hub
from disentext.evaluation import quality, usable
from disentext.evaluation.ratings import ASPECTS
from disentext.experiments.scoring.pairs import Pairs
from disentext.experiments.scoring.tasks import pairs_task
from disentext.files import read_json
from studies import fit_quality

SMALL = "google-t5/t5-small"
SOURCE = "The soup\twas {cold}."


@pytest.fixture(autouse=True)
def small_model(monkeypatch):
    monkeypatch.setattr(usable, "MODEL", SMALL)
    monkeypatch.setattr(usable, "has_bfloat16", lambda _: False)


def test_a_signal_is_the_log_odds_of_the_models_first_word():
    long = "very " * 600
    task = pairs_task(Pairs.named([(SOURCE, "", "good"), (long, "", "bad")]), None)
    judge, outputs = usable.Usable("flipped"), tuple(map(task.read, ["It was hot.", long]))
    signals = judge.signals(task, outputs, ["more", "old_words"])
    assert list(signals["copy"]) == [False, True] and "similar" not in signals

    tokenizer, model = hub.load_tokenizer(SMALL), hub.load_model(SMALL, "AutoModelForSeq2SeqLM")
    cut = " ".join(["very"] * usable.MAX_WORDS)
    for name, row, question, answers in [
        ("more", 0, "A: The soup was {cold}.\nB: It was hot.\nWhich is more good, A or B?", "A B"),
        ("more", 1, f"A: {cut}\nB: {cut}\nWhich is more bad, A or B?", "A B"),
        ("old_words", 0, "It was hot.\nDoes this text contain any bad words?", "no yes"),
    ]:
        inputs = tokenizer(question, return_tensors="pt")
        with torch.no_grad():
            low, high = (
                model(**inputs, labels=torch.tensor([tokenizer(answer).input_ids[:1]])).loss.item()
                for answer in answers.split()
            )
        assert signals[name][row] == pytest.approx(low - high, abs=1e-3)


def test_it_needs_no_corpus_and_has_other_weights_without_the_sources_style():
    pairs = {"source": [SOURCE] * 2, "output": ["Kindly warm it.", ""], "target": "formal"}
    alone = disentext.score(pairs=pairs, metrics=["usable"])
    known = disentext.score(pairs=pairs | {"source_style": "casual"}, metrics=["usable"])
    assert 0 < alone.sentences.usable[0] < 1 and alone.sentences.usable[1] == 0
    first, second = (result["signatures"]["usable"].split("|") for result in (alone, known))
    assert first[3] == second[3] == "meaning:kept" and first[4] != second[4]
    with pytest.raises(DisentextError, match="'1' says nothing"):
        disentext.score(pairs=pairs | {"target": 1}, metrics=["usable"])


@pytest.mark.parametrize("meaning", quality.MEANINGS)
def test_the_stored_weights_are_of_the_chosen_signals_and_punish_a_copy(meaning):
    for key, chosen in fit_quality.variants(meaning).items():
        weights = read_json(quality.WEIGHTS)[meaning][key]
        assert [list(weights[aspect]) for aspect in ASPECTS] == [[*s, "bias"] for s in chosen]
        assert weights["style"]["copy"] < 0 < np.min(list(weights["usable"].values()))
