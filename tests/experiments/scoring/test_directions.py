"""With more than two styles, every direction is tested."""

import json
from collections import Counter

import numpy as np
import pytest

import disentext
from disentext.evaluation.task import ALL, plan
from disentext.styles import Styles

COLOURS = "blue", "green", "red"


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    """A parallel corpus of three styles."""
    things = [
        f"{a} {b}{c}" for a in ("my", "our") for b in "bcdfghjklm" for c in ("at", "en", "ip")
    ]
    rows = [",".join(f"{thing} is {colour} today ." for colour in COLOURS) for thing in things]
    file = tmp_path_factory.mktemp("colours") / "colours.csv"
    file.write_text("\n".join([",".join(COLOURS), *rows]))
    return file


@pytest.fixture(autouse=True)
def brief_judges(monkeypatch):
    monkeypatch.setattr("disentext.evaluation.judges.MIN_STEPS", 40)


@pytest.mark.parametrize(("count", "each", "targets"), [(6, 10, 5), (6, 1000, 2), (40, 20, 3)])
def test_all_directions_or_an_even_sample(count, each, targets):
    styles, labels = Styles(map(str, range(count))), np.arange(count * each) % count
    rows, wanted = plan(styles, labels, styles.targets(labels), ALL)
    ways = Counter(zip(labels[rows], wanted, strict=True))
    assert len(ways) == count * (count - 1) and max(ways.values()) - min(ways.values()) <= 1
    assert len({*zip(rows, wanted, strict=True)}) == len(rows) == len(labels) * targets
    assert len({*np.bincount(wanted)}) == 1 and all(old != new for old, new in ways)


def test_an_attribute_with_two_values_keeps_its_targets_and_one_with_three_gets_both():
    styles = Styles.combining({"mood": ["bad", "good"], "tense": ["past", "present", "future"]})
    labels = np.full(2, styles.find(["mood=bad", "tense=past"]))
    usual = np.array([styles.find("mood=good"), styles.find("tense=present")])
    rows, wanted = plan(styles, labels, usual, ALL)
    assert list(rows) == [0, 1, 1]
    assert {styles[k] for k in wanted} == {"mood=good", "tense=present", "tense=future"}


@pytest.mark.parametrize(
    ("asked", "named", "tested"), [("all", False, 6), ("next", False, 3), ("red:green", True, 1)]
)
def test_outputs_are_scored_in_the_directions_that_sources_lists(
    cli, colours, write_lines, asked, named, tested
):
    data, directions = (
        ("--data", colours, "--style-columns", "blue,green,red"),
        ("--directions", asked),
    )
    lines = (line.split("\t") for line in cli("sources", *data, *directions)[1].splitlines())
    file = write_lines("out", [f"{text.split(' is ')[0]} is {to} today ." for text, to in lines])
    words = "score", *data, "--outputs", file, *(directions if named else ())
    result = json.loads(cli(*words, "--json")[1])
    assert (len(result["directions"]), result["acc"], result["ref_bleu"]) == (tested, 100, 100)
    assert f"{tested} of the 6 directions" in cli(*words)[1]


def test_a_run_is_evaluated_and_compared_in_all_directions(cli, colours, tmp_path):
    settings = {"train.max_steps": 4, "data.style_columns": "blue,green,red"}
    model = disentext.train(
        colours, method="idel", profile="smoke", out=tmp_path, settings=settings
    )
    result = disentext.evaluate(model)
    assert len(result["transfer"]["directions"]) == len(result["curve"][0]["directions"]) == 6
    some = disentext.evaluate(tmp_path, directions=["red:blue", "red:green"])
    assert (
        set(some.sentences.target) == {"blue", "green"} and some["signature"] != result["signature"]
    )
    words = "compare", "--first", tmp_path, "--second", tmp_path
    compared = json.loads(cli(*words, "--json")[1])
    assert list(compared["directions"]) == list(some["transfer"]["directions"])
    assert "other directions" in cli(*words, "--directions", "blue:red", "blue:green")[2]
    assert "is no direction" in cli("evaluate", tmp_path, "--directions", "red:red")[2]
