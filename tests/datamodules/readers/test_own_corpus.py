"""Styles, splits and counts of a user's corpus, and `disentext data`."""

import csv
import itertools
import json
import random
import shutil
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disentext.cli import main
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import describe, load_corpus
from disentext.errors import DisentextError
from disentext.experiments.config import resolve

SENTENCES = [" ".join(words) for words in itertools.product("abcdefghij", repeat=3)]
UNBALANCED = list(zip(SENTENCES, ["calm"] * 700 + ["Angry"] * 250 + ["odd"] * 50, strict=True))


def saved(folder, rows, header=("text", "label"), **settings):
    with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return DataConfig(str(folder / "rows.csv"), **settings)


def test_made_splits_are_stratified_seeded_and_share_no_sentence(tmp_path):
    corpus = load_corpus(saved(tmp_path, UNBALANCED + [(t.upper(), s) for t, s in UNBALANCED]))
    assert corpus.styles == ("Angry", "calm", "odd")
    train, dev, test = (set(split.texts()) for split in (corpus.train, corpus.dev, corpus.test))
    assert (len(train), len(dev), len(test), len(train | dev | test)) == (800, 100, 100, 1000)
    assert Counter(corpus.test.labels) == Counter(corpus.dev.labels) == {0: 50, 1: 140, 2: 10}
    styles = dict(UNBALANCED)
    assert [styles[t] for t in corpus.dev.texts()] == [corpus.styles[i] for i in corpus.dev.labels]
    assert set(load_corpus(saved(tmp_path, UNBALANCED[::-1])).test.texts()) == test
    assert set(load_corpus(saved(tmp_path, UNBALANCED, split_seed=1)).test.texts()) != test


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(SENTENCES[:12]), st.sampled_from("xyz")), max_size=40))
def test_any_small_corpus_is_split_without_loss_or_leak(tmp_path_factory, rows):
    rows = [*rows, ("a a a", "x"), ("a a a", "y")]
    report = describe(saved(tmp_path_factory.mktemp("split"), rows))
    assert report["styles"] == Counter(style for _, style in rows)
    assert sum(split["sentences"] for split in report["splits"].values()) == len(rows)
    assert all(report["splits"]["train"]["styles"].values())
    assert not any(report["overlap"].values())


def reviews(count, *endings):
    """Rows of three sentences that name their row, and of some that other rows have too."""
    names = (text.replace(" ", "") for text in SENTENCES[:count])
    return [
        (
            " ".join([f"Row {name} is here. Row {name} is long. Row {name} ends.", *endings]),
            "ab"[i % 2],
        )
        for i, name in enumerate(names)
    ]


def rows_in(corpus):
    splits = corpus.train, corpus.dev, corpus.test
    return [{t.split()[1] for t in split.texts() if t.startswith("row")} for split in splits]


@pytest.mark.parametrize(
    "rows",
    [
        reviews(100),
        reviews(100, "Thanks a lot."),
        reviews(100) + reviews(50),
        [
            (f"{text} Table {SENTENCES[i // 2]} again.", s)
            for i, (text, s) in enumerate(reviews(100))
        ],
    ],
)
def test_a_row_stays_in_one_split(tmp_path, rows):
    corpus = load_corpus(saved(tmp_path, rows, language="en"))
    assert [len(names) for names in rows_in(corpus)] == [80, 10, 10]
    assert len(set().union(*rows_in(corpus))) == 100 and not any(corpus.report["overlap"].values())
    assert corpus.report["sentences"] == sum(text.count(".") for text, _ in rows)
    assert rows_in(load_corpus(saved(tmp_path, rows[::-1], language="en"))) == rows_in(corpus)


def test_rows_made_of_the_same_few_sentences_are_split_by_sentence(tmp_path):
    rows = [
        (f"Go {SENTENCES[i]} on. Go {SENTENCES[(i + 2) % 40]} on.", "ab"[i % 2]) for i in range(40)
    ]
    report = describe(saved(tmp_path, rows, language="en"))
    assert [split["sentences"] for split in report["splits"].values()] == [64, 8, 8]


@pytest.mark.parametrize("whole", [False, True])
def test_a_group_stays_in_one_split(tmp_path, whole):
    rows = [
        (*row, f"Book {i % 20}" if i % 3 else f"book {i % 20} ")
        for i, row in enumerate(reviews(100, "Yes."))
    ]
    settings = {"group_column": "Book", "split_sentences": not whole, "language": "en"}
    corpus = load_corpus(saved(tmp_path, rows, ("a", "b", "book"), **settings))
    book_of = {text.split()[1]: int(book.split()[1]) for text, _, book in rows}
    assert [len({book_of[name] for name in names}) for names in rows_in(corpus)] == [16, 2, 2]
    assert [len(names) for names in rows_in(corpus)] == [80, 10, 10]


@pytest.mark.parametrize("seed", range(4))
def test_a_group_with_most_of_the_rows_stays_in_train(tmp_path, seed):
    rows = [(*row, max(i // 2 - 39, 0)) for i, row in enumerate(reviews(100))]
    settings = {"group_column": "book", "split_seed": seed, "language": "en"}
    corpus = load_corpus(saved(tmp_path, rows, ("text", "label", "book"), **settings))
    train, dev, test = map(len, rows_in(corpus))
    assert train >= 80 and dev > 0 and test > 0


def test_a_group_in_two_given_splits_is_overlap(tmp_path, capsys):
    rows = [(*row, i % 50, "test" if i < 4 else "train") for i, row in enumerate(reviews(100))]
    path = saved(tmp_path, rows, ("text", "label", "book", "split")).source
    assert main(["data", path, "--group-column", "book", "--language", "en", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["overlap"] == {"dev in train": 0, "test in train": 12, "test in dev": 0}
    assert report["split_by"] == "book"
    with pytest.raises(DisentextError, match="did you mean 'book'"):
        describe(DataConfig(path, group_column="books"))


def test_rows_of_one_sentence_are_split_as_in_stored_runs(tmp_path):
    rows = UNBALANCED + UNBALANCED[::7]
    assert (
        load_corpus(saved(tmp_path, rows)).fingerprint
        == load_corpus(saved(tmp_path, rows, rules=2)).fingerprint
    )


def test_a_given_split_is_kept_and_its_overlap_reported(tmp_path):
    rows = [(*row, "train") for row in UNBALANCED] + [(*row, "test") for row in UNBALANCED[::2]]
    report = describe(saved(tmp_path, rows, ("text", "label", "split")))
    assert report["overlap"] == {"dev in train": 0, "test in train": 500, "test in dev": 0}
    assert [split["made"] for split in report["splits"].values()] == [False, True, False]


@pytest.mark.parametrize(
    ("labels", "styles"),
    [
        (
            ["Very good", "very  good ", "Very good", "bad", "BAD.", "ｂａｄ"],
            {"Very good": 3, "bad": 3},
        ),
        (["1", "1.0", "01", "0", "0,0", "-1.00", "10"], {"1": 3, "0": 2, "-1": 1, "10": 1}),
        (["0.5", ".50", "0,5", "5e-1", "0.5", "-0", "0", "1e1", "10"], {"0": 2, "0.5": 5, "10": 2}),
        (["-", "+", "0", "-"], {"+": 1, "-": 2, "0": 1}),
        (["-", "a", "b"], {"a": 1, "b": 1}),
        (["0" * 200_000 + "x", "b"], {"0" * 200_000 + "x": 1, "b": 1}),
        (["TRUE", "true", "False", "N/A", ""], {"true": 2, "false": 1}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_spellings_of_a_label_are_one_style(tmp_path, labels, styles):
    assert describe(saved(tmp_path, zip(SENTENCES, labels, strict=False)))["styles"] == styles


def test_the_fingerprint_follows_content_not_paths(tmp_path):
    config = saved(tmp_path, UNBALANCED)
    first = load_corpus(config)
    other = tmp_path / "other.jsonl"
    other.write_text("\n".join(json.dumps({"sentence": t, "style": s}) for t, s in UNBALANCED))
    assert load_corpus(DataConfig(str(other))).fingerprint == first.fingerprint
    moved = load_corpus(DataConfig(str(shutil.copy(config.source, tmp_path / "moved.csv"))))
    assert moved.description == "moved.csv, 800 training sentences"
    assert load_corpus(saved(tmp_path, UNBALANCED[1:])).fingerprint != first.fingerprint


def test_a_damaged_cache_is_built_again(tmp_path):
    config = saved(tmp_path, UNBALANCED, split_seed=7)
    train = load_corpus(config).train
    (train.folder / "train.labels").write_bytes(bytes(train.labels.nbytes))
    assert load_corpus(config).train.labels.tolist() == train.labels.tolist()


def test_the_command_says_what_it_took_the_file_to_be(tmp_path, capsys):
    rows = "Jedzenie było świetne i obsługa miła.;a\nKelner był niegrzeczny, a zupa słona.;b\n"
    (tmp_path / "a.csv").write_bytes(f"text;label\n{rows * 4}".encode("cp1250"))
    assert main(["data", str(tmp_path / "a.csv")]) == 0
    shown = list(map(str.split, capsys.readouterr().out.splitlines()))
    assert ["encoding", "cp1250"] in shown and ["separator", ";"] in shown


def test_a_stored_config_keeps_its_sentence_ends():
    stored = resolve({"profile": "smoke", "data": "a.csv", "data.split_sentences": True}).to_dict()
    assert (stored["data"].pop("sentence_ends"), stored["data"].pop("rules")) == ("sentencex", 3)
    assert resolve(stored).data.sentence_ends == "marks"


def test_many_styles(tmp_path):
    corpus = load_corpus(
        saved(tmp_path, [(t, f"trait {i % 215}") for i, t in enumerate(SENTENCES)])
    )
    assert len(corpus.styles) == len(set(corpus.train.labels)) == len(set(corpus.dev.labels)) == 215
    assert corpus.style_words() == frozenset()


def test_style_and_stop_words_of_a_script_without_spaces(tmp_path):
    topics, rng = [chr(0x6C00 + i) for i in range(200)], random.Random(0)
    marks = {"正": "好", "负": "差"}
    rows = [("{}的{}很{}。".format(*rng.sample(topics, 2), marks[s]), s) for s in "正负" * 300]
    corpus = load_corpus(saved(tmp_path, rows, ("评论", "情感")))
    assert corpus.style_words() == {"好", "差"}
    assert {"的", "很", "。"} <= corpus.stop_words() - corpus.style_words()
    assert corpus.stop_words().isdisjoint("好差")


def test_rows_can_be_split_into_sentences(tmp_path):
    rows = [("Great. Really great! Go.", "a"), ("No.", "b")]
    assert describe(saved(tmp_path, rows))["styles"] == {"a": 3, "b": 1}
    assert describe(saved(tmp_path, rows, split_sentences=False))["styles"] == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("a", "x", ""), ("b", "", "")], "only the style 'x'.*1 row.* with no label"),
        ([("a", "x", ""), ("b", "y", "")], "too few distinct sentences"),
        ([("a", "x", ""), ("b", "y", "test")], "no training sentence in the style 'y'"),
        ([(f"x{c}", "xy"[i % 2], "") for i, c in enumerate("abcdefghij")], "data.min_count=1"),
        ([("a", i, "") for i in range(1001)], "over 1,000 styles"),
    ],
)
def test_a_corpus_that_cannot_be_trained_on(tmp_path, rows, cause):
    with pytest.raises(DisentextError, match=cause):
        load_corpus(saved(tmp_path, rows, ("text", "label", "split")))


def test_the_command_counts_every_row(tmp_path, capsys):
    extra = [("", "calm"), ("lost", ""), (), ("new " * 9, "clam"), UNBALANCED[0]]
    config = saved(tmp_path, UNBALANCED + extra, max_length=5)
    assert main(["data", config.source, "--max-length", "5", "--json"]) == 0
    output, errors = capsys.readouterr()
    report = json.loads(output)
    assert report["styles"] == {"Angry": 250, "calm": 701, "clam": 1, "odd": 50}
    assert report["skipped"] == {"no text": 1, "no label": 1, "nothing in them": 1}
    assert report["cut"] == 1
    assert sum(split["duplicates"] for split in report["splits"].values()) == 1
    for warning in ("rows.csv, line 1003", "too small to learn from", "check these labels: clam"):
        assert warning in errors
    assert load_corpus(config).report.items() <= report.items()

    assert main(["data", config.source]) == 0
    assert ["Angry", "200", "25", "25"] in map(str.split, capsys.readouterr().out.splitlines())
    assert main(["data", str(tmp_path / "missing.csv")]) == 1


def test_a_split_that_is_longer_than_training_is_warned_of(tmp_path):
    splits = ["train"] * 8 + ["dev", "test"]
    rows = [(text, "ab"[i // 10 % 2], splits[i % 10]) for i, text in enumerate(SENTENCES)]
    rows += [(f"{text} more", label, split) for text, label, split in rows if split == "dev"]
    rows += [("one long test sentence", "a", "test")]
    warnings = describe(saved(tmp_path, rows, ("text", "label", "split")))["warnings"]
    (warning,) = (line for line in warnings if "longer" in line)
    assert warning.startswith("50% of the dev sentences are longer than the 3 tokens")
