"""Degrees, many styles, styles that are held out, and examples as the target."""

import itertools
import json
import random

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

import disentext
from disentext import DisentextError
from disentext.datamodules import TextDataModule
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import load_corpus
from disentext.datamodules.survey import settle
from disentext.evaluation.unseen import few_shot_accuracy
from disentext.files import write_csv
from disentext.lightning_modules import BT, IDEL
from disentext.lightning_modules.base.parts import Parts
from disentext.styles import Styles
from tests.support.chat import question_of, saying

OPINIONS = ["awful", "poor", "okay", "good", "superb"]
THINGS = ["soup", "pie", "room", "bed", "tea", "view", "bar", "pool"]
PLACES = ["here", "there", "today", "upstairs", "outside", "tonight"]


def scale(*levels):
    styles = Styles(levels)
    styles.graded = [0]
    return styles


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """Each opinion has a score near its place in the list."""
    rng, file = random.Random(0), tmp_path_factory.mktemp("scored") / "scored.csv"
    parts = itertools.product(["the", "our", "my", "that"], THINGS, enumerate(OPINIONS), PLACES)
    rows = [
        (f"{whose} {thing} was {opinion} {place} .", round(k - 2 + rng.uniform(-0.2, 0.2), 2))
        for whose, thing, (k, opinion), place in parts
    ]
    write_csv(file, [("text", "score"), *rows])
    return file


def test_many_numbers_make_levels_of_equal_size_in_their_order():
    styles, labels = settle({str(n): 1 for n in range(-50, 49)}, [], None)
    assert list(styles.levels(0)) == [-41, -22, -2, 18, 38] and styles.graded == [0]
    assert np.bincount(labels).tolist() == [19, 20, 20, 20, 20] and (np.diff(labels) >= 0).all()
    assert Styles.from_dict(styles.to_dict()).graded == [0]


def test_a_few_numbers_are_classes_unless_they_are_called_graded():
    stars = {"1": 3, "2": 1, "10": 2}
    assert not settle(stars, [], None)[0].graded
    assert settle(stars, [], True)[0] == ("1", "2", "10")
    with pytest.raises(DisentextError, match="all numbers"):
        settle({"1": 1, "two": 1}, [], True)


def test_scores_are_read_as_people_write_them():
    assert settle({f"{n}%": 1 for n in range(101)}, [], None)[0].levels(0)[2] == 49
    assert settle({f"0,{n:02}": 1 for n in range(99)}, [], None)[0].levels(0)[2] == 0.48
    assert not settle({str(n): 1 for n in range(77)}, [], None)[0].graded, "numbered classes"
    assert len(settle({"5": 160} | {f"{n / 10}": 1 for n in range(10, 50)}, [], None)[0]) > 3
    many = {str(n): 1 for n in range(500, 600)}
    for odd, cause in ("?", "'\\?' is no number"), ("1,329", "thousands or a decimal"):
        with pytest.raises(DisentextError, match=cause):
            settle(many | {odd: 1}, [], None)


def test_one_attribute_may_be_a_degree_and_another_a_class():
    uses = {f"{tense}\t{n}": 1 for tense in ("past", "present") for n in range(5, 2001)}
    styles, _ = settle(uses, ["tense", "score"], None)
    assert styles.graded == [1] and styles.sizes == [2, 5]
    assert styles.degrees({"tense": "past", "score": 7}) == ((1, 7.0),)


def test_stored_runs_and_no_graded_keep_their_classes(scored):
    for options in {"rules": 2}, {"graded": False}:
        assert (
            len(load_corpus(DataConfig(str(scored), label_column="score", **options)).styles) > 100
        )


def test_a_degree_lies_on_the_line_through_its_neighbours_codes():
    styles, vectors = scale("-1", "0", "2"), torch.tensor([[4.0], [0.0], [1.0]])
    for degree, expected in (-1.5, 6), (-0.25, 1), (0, 0), (1, 0.5), (3, 1.5):
        Parts(styles, [1]).at_degree(goal := torch.zeros(1), vectors, 0, degree)
        assert goal.item() == expected
    assert styles.find(1.2) == styles.find("1,2") == 2
    with pytest.raises(DisentextError, match="far off the scale"):
        styles.find(35)


def test_a_method_of_classes_refuses_degrees(scored):
    with pytest.raises(DisentextError, match="bt takes classes"):
        BT.from_preset(TextDataModule(scored, label_column="score"), "smoke")


@pytest.mark.slow
@pytest.mark.parametrize("method", [None, "drlst"])
def test_a_rewrite_has_the_degree_of_a_number_or_of_examples(method, scored, tmp_path):
    settings = {"data.label_column": "score", "model.backbone": "transformer"}
    model = disentext.train(scored, method=method, profile="smoke", out=tmp_path, settings=settings)
    lines = [model.rewrite("The soup was okay here.", to) for to in (-2, -0.9, 1.1, 2)]
    for opinion in "awful", "superb":
        assert model.transfer(f"The soup was {opinion} here.", 0.2) == "The soup was okay here."
    assert [line.rewrite.split()[3] for line in lines] == ["awful", "poor", "good", "superb"]
    like = ["My bed was poor today.", "Our tea was poor outside."]
    assert model.rewrite("The soup was superb here.", like=like).rewrite == lines[1].rewrite
    assert model.rewrite("The soup was poor here.", like=like).status == "already"

    scores = disentext.evaluate(tmp_path)
    asked, written = [*map(float, scores.sentences["target"])], scores.sentences["degree"]
    found = scores["transfer_default"]
    assert found["degree_rho"] == pytest.approx(spearmanr(asked, written)[0], abs=0.01)
    assert found["degree_error"] == pytest.approx(abs(np.subtract(asked, written)).mean(), abs=0.01)
    assert found["degree_rho"] > 0.9 and (tmp_path / "degrees.png").exists()


@pytest.fixture(scope="module")
def authors(tmp_path_factory):
    """Each of fourteen authors favours two of some words. A book is about one thing."""
    file, habits = (
        tmp_path_factory.mktemp("authors") / "authors.csv",
        [*itertools.combinations(PLACES, 2)],
    )
    rows = [
        (f"{first} the {thing} was {opinion} {second} .", f"a{k}", f"{k} {thing}")
        for k, (first, second) in enumerate(habits[:14])
        for thing, opinion in itertools.product(THINGS, OPINIONS)
    ]
    write_csv(file, [("text", "label", "book"), *rows])
    return file


def test_with_many_styles_the_code_is_wider_and_comes_from_another_sentence(authors):
    model = IDEL.from_preset(TextDataModule(authors), "smoke")
    assert model.style_vectors.shape == (14, 32)
    style, labels = torch.arange(4.0)[:, None].requires_grad_(), torch.tensor([3, 5, 3, 9])
    taken = model.from_same_style(style, labels)
    assert taken.flatten().tolist() == [2, 1, 0, 3]
    assert torch.autograd.grad(taken.sum(), style)[0].flatten().tolist() == [1, 0, 1, 0]


def test_styles_that_are_held_out_are_in_no_split(authors):
    corpus = load_corpus(DataConfig(str(authors), held_out="A1, a7"))
    assert len(corpus.styles) == 12 and len(corpus.unseen) == 80
    known = {*corpus.train.texts(), *corpus.dev.texts(), *corpus.test.texts()}
    assert not known & {row.text for row in corpus.unseen}
    with pytest.raises(DisentextError, match="style to hold out"):
        load_corpus(DataConfig(str(authors), held_out="a1,b7"))


@pytest.mark.slow
def test_evaluate_judges_the_style_code_on_them(authors, cli, tmp_path):
    reading = "--data", authors, "--group-column", "book", "--set", "data.held_out=a1,a7,a12"
    assert (
        cli("train", "--method", "idel", "--profile", "smoke", "--out", tmp_path, *reading)[0] == 0
    )
    unseen = disentext.evaluate(tmp_path)["unseen"]
    assert unseen["style code"] > 90 and unseen["chance"] == pytest.approx(100 / 3, abs=0.1)


def test_five_shots_gain_nothing_from_a_shared_book():
    labels, books = np.arange(8).repeat(100), np.arange(80).repeat(10)
    assert few_shot_accuracy(np.eye(8)[labels], labels, books) == 100
    assert few_shot_accuracy(np.eye(80)[books], labels, books) < 30
    assert few_shot_accuracy(np.eye(80)[books], labels, np.arange(800)) > 40


def test_a_writer_learns_a_style_from_its_plain_rewordings_of_some_texts(
    chat_server, cli, tmp_path
):
    def answer(request):
        source, target = map(question_of(request).get, ("source", "target"))
        old, new = ("goeth", "goes") if target == "plain" else ("goes", "goeth")
        return saying(
            json.dumps({"sentence": source.replace(old, new).replace("walks", "strolls")})
        )

    chat_server.answer = answer
    (file := tmp_path / "like.txt").write_text(
        "He goeth home.\n\nShe goeth to town.\nIt is late.\n"
    )
    flags = "--like-file", file, "--like", "Rain goeth by.", "--set", "loss.served=true", "--json"
    status, out, _ = cli("rewrite", *flags, "The cat goes out.", "The cat walks to the shops.")
    first, second = map(json.loads, out.splitlines())
    assert (first["rewrite"], first["status"]) == ("The cat goeth out.", "rewritten")
    assert status == 3 and second["reason"] == "no rewrite had the style"
    shown = json.dumps(chat_server.requests[-1]["messages"])
    assert "She goes to town." in shown and "It is late." not in shown
