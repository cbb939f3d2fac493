import pickle
import subprocess
import sys

import numpy as np
import pytest

from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpora import toy
from disentext.datamodules.corpus import Split
from disentext.datamodules.sources import load_corpus
from disentext.datamodules.text.vocabulary import SPECIALS
from disentext.errors import DisentextError
from disentext.styles import Styles

PAIRS = [word.split("|") for slot in toy.SLOTS.values() for word in slot.split() if "|" in word]


@pytest.fixture(scope="module")
def corpus():
    return load_corpus(DataConfig("toy"))


def test_arrays_hold_the_texts(corpus):
    for split in (corpus.train, corpus.dev, corpus.test):
        assert (split.tokens.dtype, split.offsets.dtype, split.labels.dtype) == ("i4", "i8", "i8")
        sentences = np.split(split.tokens, split.offsets[1:-1])
        assert [corpus.vocabulary.text(ids) for ids in sentences] == split.texts()
    assert (np.diff(np.bincount(corpus.train.tokens)[len(SPECIALS) :]) <= 0).all()


def test_toy_labels_and_references_follow_the_grammar(corpus):
    assert corpus.description == "toy (synthetic), 6,000 training sentences"
    assert corpus.styles == ("negative", "positive")
    opposite = [dict(PAIRS), {positive: negative for negative, positive in PAIRS}]
    test = corpus.test
    for text, label, references in zip(test.texts(), test.labels, test.references, strict=True):
        assert references == [" ".join(opposite[label].get(word, word) for word in text.split())]
        assert references != [text]


def test_no_toy_content_is_in_two_splits(corpus):
    texts = corpus.train.texts() + corpus.dev.texts() + corpus.test.texts()
    assert len({*texts, *(reference for [reference] in corpus.test.references)}) == 6600 + 300


def test_the_planted_style_words_are_found(corpus):
    assert corpus.style_words() == {word for pair in PAIRS for word in pair}
    assert {"the", "was", ".", "!"} <= corpus.stop_words()
    assert "pizza" not in corpus.stop_words()


def test_limits_cut_only_the_training_split(corpus):
    small = load_corpus(DataConfig("toy", max_length=7, max_vocabulary=20))
    assert np.diff(small.train.offsets).max() == small.max_length == 7
    assert small.report["cut"] == (np.diff(corpus.train.offsets) > 7).sum()
    assert small.test.texts() == corpus.test.texts()
    assert len(small.vocabulary) == len(SPECIALS) + 20
    assert small.train_fingerprint != corpus.train_fingerprint


@pytest.mark.parametrize(
    ("rude", "kept"),
    [((2, 3, 4, 9), {2, 3}), ((5, 6, 7, 8, 9), {5, 6}), ((500, 600), set())],
)
def test_selection_keeps_to_the_lengths_that_training_reaches(rude, kept, tmp_path):
    for style, lengths in ("kind", (1, 3, 3, 4)), ("rude", rude):
        (tmp_path / f"{style}.train.txt").write_text("".join(f"{style} a {n}\n" for n in range(40)))
        (tmp_path / f"{style}.test.txt").write_text(f"{style} test")
        lines = (f"{style} " * length + "\n" for length in lengths)
        (tmp_path / f"{style}.dev.txt").write_text("".join(lines))
    corpus = load_corpus(DataConfig(str(tmp_path)))
    rows = corpus.dev_rows(100)
    texts, labels = corpus.dev.texts(rows), corpus.dev.labels[rows]
    lengths = np.array([len(text.split()) for text in texts])
    assert (set(lengths[labels == 0]), set(lengths[labels == 1])) == ({1, 3}, kept)


def test_a_prepared_corpus_opens_without_the_heavy_libraries(corpus):
    script = (
        "import sys; from disentext.datamodules.sources import DataConfig, load_corpus;"
        "print(load_corpus(DataConfig('toy')).fingerprint, {'datasets', 'torch'} & {*sys.modules})"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == [corpus.fingerprint, "set()"]


def test_a_damaged_cache_is_built_again(corpus, data_dir):
    load_corpus(DataConfig("toy"))
    [labels] = data_dir.parent.glob("cache/corpora/*/train.labels")
    labels.write_bytes(labels.read_bytes()[:80])
    again = load_corpus(DataConfig("toy"))
    assert (len(again.train), again.fingerprint) == (6000, corpus.fingerprint)


def test_a_split_travels_to_a_worker_without_its_tokens(corpus):
    sent = pickle.dumps(corpus.train)
    assert len(sent) < 1000
    assert (pickle.loads(sent).tokens == corpus.train.tokens).all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"source": "yelpp"}, "did you mean 'yelp'"),
        ({"test_set": "full"}, "choose from: references, paper"),
        ({"max_length": 0}, "at least 1"),
    ],
)
def test_mistakes_are_explained(settings, cause):
    with pytest.raises(DisentextError, match=cause):
        load_corpus(DataConfig(**settings))


def test_a_sentence_is_asked_for_a_change_even_if_its_rewrite_only_drops_a_label(tmp_path):
    styles = Styles.combining({"food": ["bad", "good"], "noise": ["loud", "quiet"]})
    names = "food=good, noise=loud", "food=good", "food=good, noise=loud", "food=good, noise=quiet"
    columns = {"labels": [*map(styles.index, names)], "pairs": [1, 1, 2, 2], "offsets": range(5)}
    for kind, values in (columns | {"tokens": [0, 0]}).items():
        np.array(values, "<i8").tofile(tmp_path / f"test.{kind}")
    asked = [styles[target] for target in Split(tmp_path, "test", styles).targets]
    assert asked[0] in ("food=bad", "noise=quiet")
    assert asked[1:] == ["noise=loud", "noise=quiet", "noise=loud"]
