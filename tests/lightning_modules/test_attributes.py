import json

import numpy as np
import pytest
import torch

import disentext
from disentext.datamodules.batching import take
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import load_corpus
from disentext.evaluation.attributes import unconfounded
from disentext.experiments.config import resolve
from disentext.inference.rewriter import Target
from disentext.lightning_modules.base.bound import PartsBound
from disentext.lightning_modules.base.parts import JoinedLabels, Parts
from disentext.styles import Styles
from tests.support.modules import ready

STYLES = Styles.combining({"mood": "ab", "tense": "xy"})
AX, AY, BX, BY, A, Y = map(STYLES.find, (["a", "x"], ["a", "y"], ["b", "x"], ["b", "y"], "a", "y"))
BOTH = {"data.label_column": "sentiment,tense"}


@pytest.fixture(scope="module")
def tensed(private_folders):
    return load_corpus(DataConfig("toy", label_column="sentiment,tense"))


def built(method, corpus, **settings):
    named = {"method": method, "profile": "smoke", "data": "toy"}
    return ready(resolve(named, BOTH, settings).build(corpus), corpus)


def totals():
    """Ten sentences each of three combinations, whose codes are their values. None is BY."""
    found = torch.zeros(9, 3)
    for label in AX, AY, BX:
        found[label] = 10 * torch.tensor([*STYLES.values[label], 1])
    return found


def test_a_missing_label_costs_nothing():
    logits = torch.randn(2, 4, generator=torch.Generator().manual_seed(0))
    first, second = logits[:, :2].log_softmax(1), logits[:, 2:].log_softmax(1)
    expected = -(first[0, 1] + second[0, 0] + second[1, 1]) / 2
    torch.testing.assert_close(
        Parts(STYLES, [1, 1]).cross_entropy(logits, torch.tensor([BX, Y])), expected
    )


def test_an_absent_combination_has_a_code_and_only_the_named_part_moves():
    parts = Parts(STYLES, [1, 1])
    vectors = parts.style_vectors(totals())
    assert vectors[BY].tolist() == [1, 1]
    own = torch.tensor([[0.75, 0.25], [0.75, 0.75]])
    moved = parts.moved(own, vectors[[Y, Y]], torch.tensor([[0.0, 2]] * 2), vectors)
    assert moved.tolist() == [[0.75, 1.75], [0.75, 1]]


def test_joined_labels_guess_the_other_attribute():
    parts = JoinedLabels(STYLES, [1, 1])
    vectors = parts.style_vectors(totals())
    own = torch.tensor([[0.9, 0.1], [0.1, 0.9]])
    moved = parts.moved(own, vectors[[A, A]], torch.tensor([[1.0, 0]] * 2), vectors)
    torch.testing.assert_close(moved, vectors[[AX, AY]])


@pytest.mark.parametrize("leak", [0, 1])
def test_the_bound_between_parts_sees_a_leak_but_not_labels_that_agree(leak):
    torch.manual_seed(0)
    labels = torch.tensor([AX] * 180 + [BY] * 180 + [AY] * 20 + [BX] * 20)
    mood, tense = torch.tensor(STYLES.values)[labels].float().T
    style = torch.stack([mood + leak * tense, tense], 1) + 0.01 * torch.randn(400, 2)
    parts, bound = Parts(STYLES, [1, 1]), PartsBound(STYLES, [1, 1], 16)
    optimizer = torch.optim.Adam(bound.parameters(), 0.03)
    for _ in range(100):
        optimizer.zero_grad()
        bound.nll(parts, style, labels).backward()
        optimizer.step()
    found = bound(parts, style, labels).item()
    # The first part's share of unexplained variance is 0.09 / 0.9, and the second's is none.
    assert found == pytest.approx(0.1 * leak, abs=0.02)


@pytest.mark.parametrize("method", ["idel", "drlst", "bt"])
def test_a_step_with_missing_labels_can_be_captured(method, tensed):
    from disentext.callbacks.capture.obstacles import NoWaiting

    module = built(method, tensed, **{"model.swap_salience": 3})
    batch = take(tensed.train, np.arange(0, 6000, 500))
    batch.labels[:2] = torch.tensor(list(map(tensed.styles.find, ("past", "negative"))))
    batch = module.on_after_batch_transfer(batch, 0).in_fixed_shape()
    module.in_fixed_step = True
    with NoWaiting():
        terms = module.training_step(batch, 0)
    assert terms["loss"].isfinite() and ("parts_bound" in terms) == (method == "idel")


def test_other_methods_refuse(tmp_path):
    with pytest.raises(disentext.DisentextError, match="caae takes one attribute"):
        disentext.train("toy", method="caae", profile="smoke", out=tmp_path / "r", settings=BOTH)
    assert not (tmp_path / "r").exists() and resolve(BOTH, {"data": "toy"}).method == "idel"


def test_prompt_turns_each_attribute_and_shuns_a_draft_that_turns_another(tensed):
    module = built("prompt", tensed)
    for step in range(60):
        module.training_step(take(tensed.train, np.arange(step, 6000, 100)), 0)
    edits = {"past tense": ("is", "was"), "negative sentiment": ("great", "awful")}

    class Writer:
        def write(self, task, sentences, *steering):
            old, new = edits[task.target]
            assert task.origin in ("present tense", "positive sentiment")
            return [
                ["The pizza here was very awful!", text.replace(old, new)] for text in sentences
            ]

        def judge(self, task, texts):
            return None

    module.rewriter.writer = Writer()
    targets = [
        Target(tensed.styles.find(named)) for named in ("past", "negative", ["past", "negative"])
    ]
    lines = module.rewriter.rewrite(
        ["the pizza here is very great !"] * 3, targets, tokenized=True, meaning="flipped"
    )
    assert [line.rewrite for line in lines] == [
        f"the pizza here {words} !"
        for words in ("was very great", "is very awful", "was very awful")
    ]


@pytest.mark.slow
def test_from_training_to_the_report(tmp_path, cli, tensed):
    run, swaps = tmp_path / "run", ("model.swap_salience=3", "model.word_swap=0")
    flags = "--label-column", "sentiment,tense", "--profile", "smoke", "--set", *swaps
    assert cli("train", "--data", "toy", "--out", run, *flags)[0] == 0

    source = "The pizza here is really great!"
    assert cli("transfer", run, "--to", "tense=past", source)[1].startswith("The pizza here was")
    assert cli("export", run, "--out", tmp_path / "out")[0] == 0
    model = disentext.load(tmp_path / "out")
    assert model.strength.keys() == model.parts.keys() == {"sentiment", "tense"}
    texts = [text for text in tensed.dev.texts() if " is " in text]
    options = {"tokenized": True, "strength": {"tense": 1.5}}
    example = "our waiter was very rude on monday ."
    for outputs, changed in (
        (model.transfer(texts, {"tense": "past"}, **options), "past"),
        (model.transfer(texts, "tense", like=example, **options), "past"),
        (model.transfer(texts, ["past", "negative"], **options), ["past", "negative"]),
    ):
        before, after = map(tensed.selection_classifier.predict, (texts, outputs))
        assert np.mean(after == tensed.styles.changed(before, tensed.styles.find(changed))) > 0.8
    written = tensed.selection_classifier.predict(
        model.generate("past", 40, seed=0, tokenized=True)
    )
    sentiments, tenses = tensed.styles.values[written].mean(0)
    assert 0.2 < sentiments < 0.8 and tenses < 0.2

    assert cli("encode", run, "--out", tmp_path / "c.npz", source)[0] == 0
    with np.load(tmp_path / "c.npz") as codes:
        assert (np.c_[codes["style_sentiment"], codes["style_tense"]] == codes["style"]).all()

    assert "tense kept" in cli("evaluate", run)[1]
    result = json.loads((run / "evaluation.json").read_text())
    each, matrix = result["transfer_default"]["attributes"], result["probe_matrix"]
    assert each["tense"]["acc"] > 85 and each["tense"]["kept:sentiment"] > 90
    assert each["tense"]["kept:tense"] is None and matrix["tense part"]["tense"] > 95
    copy, human = (result["reference_rows"][name] for name in ("copy", "human"))
    assert copy["right"] <= copy["acc"] < 2 and copy["kept"] == 100 and human["acc"] > 98
    assert cli("report", run)[0] == cli("table", run)[0] == 0
    page = (run / "report.html").read_text()
    assert "What each part of the code reveals" in page and "Could not be opened" not in page


def test_a_judge_learns_from_rows_in_which_the_attributes_are_unrelated():
    values = np.repeat([[0, 0], [1, 0], [0, 1], [1, 1], [1, 2], [-1, 0]], [90, 10, 4, 36, 50, 7], 0)
    kinds, counts = np.unique(values[unconfounded(values, 0)], axis=0, return_counts=True)
    assert kinds.tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]] and counts.tolist() == [
        30,
        12,
        30,
        12,
    ]
    assert unconfounded(np.array([[0, 0], [1, 1], [-1, 1]]), 0).tolist() == [0, 1]


def test_the_judges_read_a_combination_that_training_lacks():
    corpus = load_corpus(DataConfig("toy", label_column="all", held_out="negative,past"))
    unseen = corpus.test.labels == corpus.styles.find(["negative", "past"])
    read = corpus.selection_classifier.predict(corpus.test.texts())
    assert unseen.sum() == 150 and (read == corpus.test.labels)[unseen].mean() > 0.95
