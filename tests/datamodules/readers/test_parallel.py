"""Each form of a parallel corpus gives the same pairs, and no pair is torn apart."""

import itertools
import json

import pytest

from disentext.datamodules import TextDataModule
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import describe, load_corpus
from disentext.errors import DisentextError
from disentext.evaluation.bleu import bleu, bleu_counts
from disentext.experiments.scoring.outputs import build_evaluator
from disentext.lightning_modules import IDEL, IDELPretrained, Prompt
from tests.support.presets import narrow
from tests.support.saved_files import lines, table, write

THINGS = "soup", "bread", "pasta", "cake", "rice", "stew", "coffee", "salad"
TIMES = "today", "at lunch", "last night", "on monday", "this spring"
PAIRS = [
    (f"thy {thing} was goodly {time} .", f"your {thing} was good {time} .")
    for thing, time in itertools.product(THINGS, TIMES)
]
OLD, NEW = map(list, zip(*PAIRS, strict=True))
FORMS = {
    "columns": {"a.tsv": table([["Old", "New"], *PAIRS], delimiter="\t")},
    "more columns": {
        "a.csv": table([["id", "Old", "New"], *([i % 2, *p] for i, p in enumerate(PAIRS))])
    },
    "fenced": {"a.csv": f"```csv\n{table([['old', 'new'], *PAIRS])}```\n"},
    "records": {"a.jsonl": lines({"old": a, "new": b} for a, b in PAIRS)},
    "lists": {"a.json": json.dumps({"Old": OLD, "New": NEW})},
    "files": {"old.txt": "\n".join(OLD), "new.txt": "\r\n".join(NEW) + "\r\n \r\n"},
    "tokenised files": {"train.old.tok": "\n".join(OLD), "train.new.tok": "\n".join(NEW)},
    "our own table": {
        "a.csv": table(
            [["source", "output", "target"]]
            + [[a, b, "new"] for a, b in PAIRS[:30]]
            + [[b, a, "old"] for a, b in PAIRS[30:]]
        )
    },
}


def config_of(folder, files, **settings):
    for name, content in files.items():
        write(folder, name, content)
    return DataConfig(str(folder), **{"language": "en"} | settings)


@pytest.mark.parametrize("form", FORMS)
def test_a_pair_stays_in_one_split_and_gives_references(tmp_path, form):
    corpus, partner = load_corpus(config_of(tmp_path, FORMS[form])), dict(PAIRS)
    partner |= {new: old for old, new in PAIRS}
    assert [style.lower() for style in corpus.styles] == ["new", "old"]
    splits = corpus.train, corpus.dev, corpus.test
    assert [len(split) for split in splits] == [64, 8, 8]
    for split in splits:
        assert split.references == [[partner[text]] for text in split.texts()]
        assert split.labels.tolist() == [int(text in OLD) for text in split.texts()]


def test_copies_join_their_pairs_and_further_rewrites_are_references(tmp_path):
    rows = [[old, new, new.replace("good", "fine")] for old, new in PAIRS]
    rows += [[old.replace("thy", "thine"), new, ""] for old, new in PAIRS]
    corpus = load_corpus(config_of(tmp_path, {"a.csv": table([["old", "new1", "new2"], *rows])}))
    assert corpus.styles == ("new", "old") and not any(corpus.report["overlap"].values())
    found = dict(zip(corpus.test.texts(), corpus.test.references, strict=True))
    assert {len(own) for text, own in found.items() if text.startswith("thy")} == {2}


def test_sentences_are_paired_where_they_match_up_and_unchanged_ones_are_counted(tmp_path):
    rows = [["Hello. Thy pie is goodly.", "Hello. Your pie is good."], ["Go. Now.", "Go now."]]
    report = describe(config_of(tmp_path, {"a.csv": table([["old", "new"], *PAIRS, *rows])}))
    assert (report["pairs"], report["sentences"], sum(report["skipped"].values())) == (42, 84, 1)


def test_a_test_sentence_leaves_dev_with_its_rewrite(tmp_path):
    rows = [[*pair, "train"] for pair in PAIRS[3:]] + [[*pair, "dev"] for pair in PAIRS[:2]]
    rows += [[OLD[0], "your soup was nice today .", "test"]]
    corpus = load_corpus(config_of(tmp_path, {"a.csv": table([["old", "new", "split"], *rows])}))
    assert {*corpus.dev.texts()} == {*PAIRS[1]} and corpus.report["left_out_of_dev"] == 2


def test_unrelated_lines_are_no_pairs_unless_they_are_named_so(tmp_path):
    shuffled = NEW[7:] + NEW[:7]
    files = {"old.txt": "\n".join(OLD), "new.txt": "\n".join(shuffled)}
    assert describe(config_of(tmp_path / "files", files))["pairs"] == 0
    files = {"a.csv": table([["old", "new"], *zip(OLD, shuffled, strict=True)])}
    with pytest.raises(DisentextError, match="--style-columns"):
        describe(config_of(tmp_path / "table", files))
    assert describe(config_of(tmp_path / "table", files, style_columns="old,new"))["pairs"] == 40


def test_files_that_have_lost_a_line_get_a_remark(tmp_path):
    report = describe(config_of(tmp_path, {"old": "\n".join(OLD), "new": "\n".join(NEW[:-1])}))
    assert not report["pairs"] and "do not line up" in report["warnings"][0]
    shifted = "\n".join([*NEW[:28], *NEW[29:], "The end."])
    assert not describe(config_of(tmp_path, {"new": shifted}))["pairs"]


def test_a_cleaned_copy_is_no_rewrite(tmp_path):
    rows = [["message", "clean", "spam"], *([t.title(), t[:-2], t < "thy p"] for t in OLD)]
    with pytest.raises(DisentextError, match="--text-column"):
        describe(config_of(tmp_path, {"a.csv": table(rows)}))


def test_pairs_without_a_header_are_refused(tmp_path):
    with pytest.raises(DisentextError, match="a header that names each column's style"):
        describe(config_of(tmp_path, {"a.csv": table(PAIRS)}))


def test_sources_with_one_target_are_the_originals(tmp_path):
    rows = [["source", "output", "target"], *([*pair, "modern"] for pair in PAIRS)]
    assert describe(config_of(tmp_path, {"a.csv": table(rows)}))["styles"] == {
        "modern": 40,
        "original": 40,
    }


@pytest.fixture
def data(tmp_path):
    return TextDataModule(config_of(tmp_path, FORMS["columns"]).source, 8, language="en")


def test_training_pairs_are_the_examples_and_the_lessons(data, trainer):
    training = {pair for pair in PAIRS if pair[0] in data.corpus.train.texts()}
    shown = Prompt.from_preset(data, "smoke", {"loss.served": True}).drafter.task(0).pairs
    assert len(shown) == 6
    assert {tuple(text.lower().replace(".", " .") for text in pair) for pair in shown} <= training

    settings = {"loss.served": True, "loss.lesson_tokens": 1} | narrow("idel-pretrained")
    model, text = IDELPretrained.from_preset(data, "smoke", settings), data.corpus.tokenize
    trainer(max_steps=1, limit_val_batches=0, enable_checkpointing=False).fit(model, data)
    assert {(text(one.rewrite), text(one.source)) for one in model.lessons} == training


@pytest.mark.slow
def test_ref_bleu_is_measured_on_dev_and_test(data, trainer):
    model, fitter = IDEL.from_preset(data, "smoke"), trainer(max_steps=40, limit_val_batches=0)
    fitter.fit(model, data)
    outputs = [text for batch in fitter.predict(model, data) for text in batch]
    expected = bleu(bleu_counts(outputs, data.corpus.test.references).sum(0))
    assert expected > 0
    assert fitter.test(model, data, verbose=False)[0]["test/ref_bleu"] == pytest.approx(expected)
    assert build_evaluator(data.corpus).transfer(outputs)["ref_bleu"] == pytest.approx(
        expected, abs=0.01
    )
    assert "dev/ref_bleu" in trainer().validate(model, data, verbose=False)[0]
