"""Training and rewriting see the same sentences, in the corpus's language."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import disentext
from disentext import migrations
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import load_corpus
from disentext.datamodules.text.sentences import language_of, read_sentences, sentence_tokens
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.experiments.config import resolve
from tests.support.saved_files import table, write

PIECES = ["It", "was", "I", ".", "!", " ", "\u00a0", "<b>", "<p>", "www.a.org/x", "Dr.", "3", "é"]
SPANISH = "La Sra. Ruiz no volvió al restaurante."
GERMAN = "Wir waren am 3. Oktober dort und es war kalt."


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(["general", "cased"]))
def test_training_reads_the_tokens_that_rewriting_does(text, scheme):
    expected = [sentence.tokens for sentence in read_sentences(text, Tokenizer(scheme))]
    assert [own for own, _ in sentence_tokens(text, Tokenizer(scheme))] == expected


def test_a_wide_space_before_a_full_stop():
    assert list(sentence_tokens("So did I\u00a0. It was good.", Tokenizer()))[-1][0][-2] == "good"


@pytest.mark.parametrize(("text", "language"), [(SPANISH, "es"), (GERMAN, "de")])
def test_sentences_end_by_the_rules_of_their_language(text, language):
    assert language_of([text]) == language
    assert len(list(read_sentences(text, Tokenizer(language=language)))) == 1
    assert len(list(read_sentences(text, Tokenizer()))) == 2


@pytest.fixture
def german(tmp_path):
    words = "kalt", "warm", "laut", "leise", "voll", "leer", "hell", "dunkel"
    rows = [[f"<b>{GERMAN}</b> Es war {a} und {b}.", "ab"[a < b]] for a in words for b in words]
    return write(tmp_path, "a.csv", table([["text", "label"], *rows]))


def test_a_model_keeps_its_corpus_language(german, tmp_path):
    brief = {"train.max_steps": 2, "train.dev_size": 2}
    model = disentext.train(
        german, method="idel", profile="smoke", out=tmp_path / "run", settings=brief
    )
    corpus = load_corpus(DataConfig(str(german)))
    assert corpus.report["sentences"] == 128 and "<" not in corpus.vocabulary
    line = model._rewriter.reader.line(GERMAN)
    (sentence,) = line.sentences
    assert " ".join(sentence.tokens) in corpus.train.texts()


def test_a_copy_is_scored_with_the_corpus_own_tokens(german):
    corpus, tokens = load_corpus(DataConfig(str(german))), "@bahn war am _num_ . mai f *** #fail"
    assert corpus.tokenize("@Bahn war <b>am</b> 3. Mai f*** #fail") == tokens
    assert corpus.tokenize(tokens) == tokens


def test_a_run_in_format_1_reads_its_corpus_as_it_did(german):
    stored = resolve(
        {"profile": "smoke", "data": str(german), "data.split_sentences": False}
    ).to_dict()
    del stored["data"]["rules"]
    corpus = load_corpus(DataConfig(**migrations.config(stored)["data"]))
    assert corpus.report["sentences"] == 64 and "<" in corpus.vocabulary
