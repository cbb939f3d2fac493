import pickle

import numpy as np
import pytest

from disentext import DisentextError
from disentext.backbone.salience import contrasted, salience
from disentext.styles import OPEN, Styles

STYLES = Styles.combining(
    {"sentiment": ["negative", "positive"], "time_of": ["past", "now", "1,5"]}
)
LABELS = np.arange(1, len(STYLES))


def test_a_label_factors_into_values_and_back():
    assert len(STYLES) == 12 and (STYLES.label(STYLES.values) == range(12)).all()
    assert STYLES[STYLES.label(np.array([1, OPEN]))] == "sentiment=positive"
    assert [STYLES.find(STYLES[label]) for label in LABELS] == LABELS.tolist()
    for copy in Styles.from_dict(STYLES.to_dict()), pickle.loads(pickle.dumps(STYLES)):
        assert copy == STYLES and copy.attributes == STYLES.attributes


def test_one_attribute_is_stored_and_scored_by_its_plain_names():
    styles = Styles(["a=b", "c,d=e", "f"])
    assert styles.to_dict() == {"styles": ["a=b", "c,d=e", "f"]}
    assert styles.targets(np.array([0, 1, 2, 2])).tolist() == [1, 2, 0, 0]
    assert [styles.find(name) for name in styles] == [0, 1, 2]


def test_a_target_turns_one_labelled_attribute_and_leaves_the_rest():
    labels = np.tile(LABELS, 20)
    targets = STYLES.targets(labels)
    before, after = STYLES.values[labels], STYLES.values[STYLES.changed(labels, targets)]
    assert ((before != after).sum(1) == 1).all() and ((before == OPEN) == (after == OPEN)).all()
    assert (before != after)[(before != OPEN).all(1)].any(0).all()
    assert not STYLES.meets(labels, targets).any()
    assert (STYLES.difference(labels, STYLES.label(after)) == targets).all()


@pytest.mark.parametrize(
    "named",
    [
        "sentiment=positive,time_of=past",
        ["Past", "Sentiment = Positive"],
        {"Time of": "past", "sentiment": "positive"},
    ],
)
def test_ways_to_name_a_style(named):
    assert STYLES[STYLES.find(named)] == "sentiment=positive, time_of=past"


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ("time=past", "did you mean 'time_of'"),
        ("sentiment=past", "unknown style"),
        (["past", "now"], "one value for the time_of"),
        ({}, "name a style"),
    ],
)
def test_a_wrong_name_is_explained(named, message):
    with pytest.raises(DisentextError, match=message):
        STYLES.find(named)


def test_a_rare_value_does_not_hide_the_words_of_the_others():
    counts = np.zeros((len(STYLES), 4))
    for time, size in enumerate((1000, 1000, 1)):
        counts[STYLES.label(np.array([0, time])), [time, 3]] = size
    assert salience(contrasted(counts, STYLES, 1), 2).max(0)[:2].min() > 50


@pytest.mark.parametrize("sizes", [(900, 100, 100, 900), (0, 500, 500, 500)])
def test_a_word_marks_its_own_attribute_and_not_one_that_goes_with_it(sizes):
    styles = Styles.combining({"sentiment": "np", "tense": "ab"})
    counts = np.zeros((9, 4))
    for (sentiment, tense), size in zip(np.ndindex(2, 2), sizes, strict=True):
        counts[styles.label(np.array([sentiment, tense])), [sentiment, 2 + tense]] = size
    assert salience(styles.totals(counts, 0), 2)[:, 2].max() > 5
    marked = salience(contrasted(counts, styles, 0), 2).max(0)
    assert marked[:2].min() > 50 and marked[2:] == pytest.approx(1)
