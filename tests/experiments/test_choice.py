"""What is found out from a corpus, whatever its styles are called."""

import logging
import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from disentext import devices
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import load_corpus
from disentext.experiments import choice
from disentext.experiments.choice import choose, resolve_for_corpus
from disentext.files import write_csv
from disentext.lightning_modules.base.aids import faintness, nats_shown


@pytest.fixture
def labelled(corpus, tmp_path):
    def load(label_of):
        rows = zip(corpus.train.texts()[::4], corpus.train.labels[::4], strict=True)
        write_csv(tmp_path / "a.csv", [("text", "label"), *((t, label_of(t, y)) for t, y in rows)])
        return load_corpus(DataConfig(str(tmp_path / "a.csv")))

    return load


@pytest.mark.parametrize("names", ["10", ("unhappy", "happy"), ("positive", "negative")])
def test_sentiment_is_found_under_any_names(labelled, names):
    own = labelled(lambda _, label: names[label])
    assert dict(zip(own.styles, own.sides[0], strict=True)) == {
        names[0]: "negative",
        names[1]: "positive",
    }
    assert own.meaning == "flipped"


def test_names_alone_make_no_sentiment(labelled):
    own = labelled(lambda text, _: "negative" if text.endswith("!") else "positive")
    assert own.sides == [("", "")] and own.meaning == "kept"


@pytest.mark.parametrize(
    ("large", "language", "known", "examples", "method", "doubt"),
    [
        (True, "en", True, False, "prompt", ""),
        (False, "en", True, False, "prompt", ""),
        (True, "en", False, False, "prompt", ""),
        (False, "de", False, False, "prompt", ""),
        (True, "fi", False, False, "idel-plus", ""),
        (True, "en", False, True, "prompt", ""),
        (False, "fi", False, True, "prompt", "the writer does not know this language"),
    ],
)
def test_the_method_follows_from_the_corpus(
    corpus, monkeypatch, caplog, large, language, known, examples, method, doubt
):
    monkeypatch.setattr(choice, "ENOUGH_TO_LEARN_FROM", 10 if large else 10**6)
    monkeypatch.setattr(choice, "WRITER_MEGABYTES", 0)
    own = replace(corpus, tokenizer=replace(corpus.tokenizer, language=language))
    vars(own)["sides"] = [("rude", "polite") if known else ("", "")]
    assert choose(own, examples) == {"method": method}
    assert doubt in caplog.text and (choice.DOUBT in caplog.text) == bool(doubt)


@pytest.mark.parametrize(
    ("host", "cards", "small"),
    [(64, [], False), (4, [], True), (64, [24, 2], False), (64, [4, 24], True), (4, [80], True)],
)
def test_the_writer_fits_the_job_and_the_card_in_use(corpus, monkeypatch, host, cards, small):
    sizes = [1024 * size for size in cards]
    monkeypatch.setattr(choice, "host_megabytes", lambda: 1024 * host)
    monkeypatch.setattr(devices, "_decided", devices.GPUs(len(sizes), megabytes=sizes))
    assert ("loss.writer" in choose(corpus, True)) == small


def test_the_choice_is_told_and_a_run_keeps_its_own(smoke_run, monkeypatch, caplog):
    monkeypatch.setattr(choice, "WRITER_MEGABYTES", math.inf)
    with caplog.at_level(logging.INFO, "disentext"):
        config = resolve_for_corpus([{"data": "toy", "profile": "cpu"}], None)
    assert (config.method, config.loss.writer) == ("prompt", choice.SMALL_WRITER)
    assert "Choosing --method prompt" in caplog.text and "small writer" in caplog.text
    assert (
        resolve_for_corpus([{"data": "toy", "profile": "cpu"}], smoke_run("idel")).method == "idel"
    )


@pytest.mark.parametrize(("accuracy", "styles"), [(0.8, 2), (0.7, 3), (0.25, 4)])
def test_what_a_classifier_shows_is_the_information_in_even_errors(accuracy, styles):
    table = np.full((styles, styles), (1 - accuracy) / (styles - 1))
    np.fill_diagonal(table, accuracy)
    expected = mutual_info_score(None, None, contingency=(table * 6000).round())
    assert nats_shown(accuracy, styles) == pytest.approx(expected, abs=1e-6)


def test_a_faint_style_gets_a_heavier_classifier(corpus, labelled):
    lots = np.random.default_rng(0)
    noisy = labelled(lambda _, label: "ab"[label ^ (lots.random() < 0.3)])
    assert (faintness(corpus, 300), faintness(noisy, 300)) == (1, 3)
