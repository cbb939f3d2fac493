"""Each form of a parallel corpus gives the same pairs, and no pair is torn apart."""

import itertools
import json
import random
import re

import pytest

from disentext.datamodules import TextDataModule
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import describe, load_corpus
from disentext.errors import DisentextError
from disentext.evaluation.bleu import bleu, bleu_counts
from disentext.experiments.scoring.outputs import build_evaluator
from disentext.lightning_modules import IDEL, IDELPretrained, Prompt
from tests.support.presets import narrow
from tests.support.saved_files import advised_pattern, lines, table, write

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
    "files of a split": {"train.old": "\n".join(OLD), "train.new": "\n".join(NEW)},
    "our own table": {
        "a.csv": table(
            [["source", "output", "target"]]
            + [[a, b, "new"] for a, b in PAIRS[:30]]
            + [[b, a, "old"] for a, b in PAIRS[30:]]
        )
    },
}


def config_of(folder, files, /, **settings):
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


@pytest.mark.parametrize(
    ("form", "lost", "until"),
    [("files", 1, 150), ("files", 1, 80), ("files", 30, 160), ("csv", 2, 90)],
)
def test_pairs_that_slip_and_line_up_again_are_refused(tmp_path, form, lost, until):
    rng = random.Random(0)
    old = [" ".join(["thy", *rng.sample(THINGS + TIMES, 5)]) for _ in range(600)]
    new = [text.replace("thy", "your") for text in old]
    new = [*new[:250], *new[250 + lost : 200 + until], *new[:lost], *new[200 + until :]]
    files = {"old.txt": "\n".join(old), "new.txt": "\n".join(new)}
    if form == "csv":
        files = {"a.csv": table([["old", "new"], *zip(old, new, strict=True)])}
    with pytest.raises(DisentextError, match=r"line 25\d: from about here"):
        describe(config_of(tmp_path, files))


@pytest.mark.parametrize("mark", ["N/A", "-", "n.a.", "—", "None", "#N/A", ""])
@pytest.mark.parametrize("form", ["table", "files"])
def test_a_mark_for_a_missing_rewrite_is_no_sentence_and_is_counted(tmp_path, form, mark):
    new = [mark if place in (3, 9, 20) else text for place, text in enumerate(NEW)]
    files = {"old.txt": "\n".join(OLD), "new.txt": "\n".join(new)}
    if form == "table":
        files = {"a.csv": table([["old", "new"], *zip(OLD, new, strict=True)])}
    report = describe(config_of(tmp_path, files))
    assert (report["styles"], report["pairs"]) == ({"new": 37, "old": 40}, 37)
    assert report["skipped"] == {"a missing rewrite": 3}


@pytest.mark.parametrize(
    ("header", "asked", "styles"),
    [
        ("A2,B1,B2", None, ["A2", "B1", "B2"]),
        ("old,grade1,grade2", "old,grade1,grade2", ["grade1", "grade2", "old"]),
        ("old,new_1,new_2", "old,new", ["new", "old"]),
        ("old,en1611,en1965", None, ["en1611", "en1965", "old"]),
    ],
)
def test_numbered_columns_are_the_styles_that_they_are_named(tmp_path, header, asked, styles):
    rows = [header.split(","), *([old, new, new.replace("good", "fine")] for old, new in PAIRS)]
    report = describe(config_of(tmp_path, {"a.csv": table(rows)}, style_columns=asked))
    assert list(report["styles"]) == styles


def test_the_advice_on_an_ignored_column_of_sentences_reads_it(tmp_path):
    rows = [
        [*pair, pair[1] + "!", f"Ahoy, {'arr ' * place}me hearty"]
        for place, pair in enumerate(PAIRS)
    ]
    files = {"a.csv": table([["old", "new1", "new2", "Pirate talk"], *rows])}
    advice = re.search(
        r"--style-columns (\S+)", str(describe(config_of(tmp_path, files))["warnings"])
    )
    report = describe(config_of(tmp_path, files, style_columns=advice[1]))
    assert list(report["styles"]) == ["new", "old", "Pirate talk"]


@pytest.mark.parametrize(
    "names",
    [
        "a.{}.old a.{}.new.0 a.{}.new.1",
        "{}/old.bpe {}/new1.bpe {}/new2.bpe",
        "{}.old {}.new0 {}.new1",
    ],
)
def test_numbered_references_without_a_training_split(tmp_path, names):
    columns = OLD, NEW, [text.replace("good", "fine") for text in NEW]
    for split, rows in ("valid", slice(30)), ("test", slice(30, 40)):
        for name, texts in zip(names.split(), columns, strict=True):
            write(tmp_path, name.format(split), "\n".join(texts[rows]))
    corpus = load_corpus(config_of(tmp_path, {}, files=advised_pattern(tmp_path)))
    references = dict(zip(corpus.test.texts(), corpus.test.references, strict=True))
    assert corpus.styles == ("new", "old") and (len(corpus.train), len(corpus.dev)) == (78, 12)
    assert references[OLD[30]] == [column[30] for column in columns[1:]]


def test_numbered_references_of_the_test_set_alone_are_not_left_out(tmp_path):
    files = {"train.old": OLD[:30], "train.new": NEW[:30], "test.old": OLD[30:]}
    files |= {"test.new.0": NEW[30:], "test.new.1": [f"{text} !" for text in NEW[30:]]}
    for name, texts in files.items():
        write(tmp_path, name, "\n".join(texts))
    report = describe(config_of(tmp_path, {}, files=advised_pattern(tmp_path)))
    assert report["splits"]["test"]["styles"] == {"new": 20, "old": 10} and report["pairs"] == 40


def test_each_document_is_paired_with_its_own_rewrite(tmp_path):
    for name, rows in ("hamlet", slice(25)), ("lear", slice(25, 40)):
        write(tmp_path, f"{name}_old.snt", "\n".join(OLD[rows]))
        write(tmp_path, f"{name}_new.snt", "\n".join(NEW[rows]))
    assert describe(config_of(tmp_path, {}, files="*_{style}.snt"))["pairs"] == 40


def test_a_cleaned_copy_is_no_rewrite(tmp_path):
    rows = [["message", "clean", "spam"], *([t.title(), t[:-2], t < "thy p"] for t in OLD)]
    with pytest.raises(DisentextError, match="--text-column"):
        describe(config_of(tmp_path, {"a.csv": table(rows)}))


def test_pairs_without_a_header_are_refused(tmp_path):
    with pytest.raises(DisentextError, match="a header that names each column's style"):
        describe(config_of(tmp_path, {"a.csv": table(PAIRS)}))


@pytest.mark.parametrize("output", ["output", "reference", "rewrite"])
def test_sources_with_one_target_are_the_originals(tmp_path, output):
    rows = [["source", output, "target"], *([*pair, "modern"] for pair in PAIRS)]
    assert describe(config_of(tmp_path, {"a.csv": table(rows)}))["styles"] == {
        "modern": 40,
        "original": 40,
    }


@pytest.fixture
def data(tmp_path):
    return TextDataModule(config_of(tmp_path, FORMS["columns"]).source, 8, language="en")


def test_training_pairs_are_the_examples_and_the_lessons(data, trainer, served_writer):
    training = {pair for pair in PAIRS if pair[0] in data.corpus.train.texts()}
    prompt = Prompt.from_preset(data, "smoke", {"loss.served": True})
    trainer(max_steps=1, limit_val_batches=0, enable_checkpointing=False).fit(prompt, data)
    shown = prompt.rewriter.tasks(0)[0].pairs
    assert len(shown) == 6
    assert {tuple(map(data.corpus.tokenize, pair)) for pair in shown} <= training

    settings = {"loss.served": True, "loss.lesson_tokens": 1} | narrow("idel-pretrained")
    model, text = IDELPretrained.from_preset(data, "smoke", settings), data.corpus.tokenize
    trainer(max_steps=1, limit_val_batches=0, enable_checkpointing=False).fit(model, data)
    assert {(text(one.rewrite), text(one.source)) for one in model.pairs} == training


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
