"""Folders as people lay them out give the same corpus as a clean file."""

import re
import shlex

import pytest

from disentext.datamodules.rows import Notes
from disentext.errors import DisentextError
from tests.support.saved_files import (
    CSV,
    LABELS,
    RECORDS,
    ROWS,
    TEXTS,
    advised_pattern,
    clean,
    lines,
    read,
    table,
    write,
)


@pytest.mark.parametrize(
    "names",
    [
        ("r.{}.text", "r.{}.labels"),
        ("q_{}.txt", "s_{}.txt"),
        ("{}/in.txt", "{}/y.txt"),
        ("{}.txt", "{}.label"),
    ],
)
def test_sentences_beside_a_file_of_labels(tmp_path, names):
    for split in "train", "tune":
        for name, column in zip(names, (TEXTS, LABELS), strict=True):
            last = write(tmp_path, name.format(split), "\n".join(column))
    assert read(tmp_path) == clean() + clean(split="dev")
    last.write_text("\n".join(LABELS[:-1]))
    with pytest.raises(DisentextError, match="differ in length, from line 6"):
        read(tmp_path)


def test_numbered_labels_get_their_names_from_a_mapping(tmp_path):
    write(tmp_path, "train_text.txt", "\n".join(TEXTS))
    write(tmp_path, "train_labels.txt", "0\n1\n" * 3)
    for names in "0\tnegative\n1\tpositive\n", "positive,1\nnegative,0", "negative\npositive":
        write(tmp_path, "mapping.txt", names)
        assert read(tmp_path) == clean()


def test_a_folder_of_text_files_with_a_label_on_each_line(tmp_path):
    for name in "cafe.txt", "diner.txt":
        write(tmp_path, name, "".join(f"{text}\t{label}\n" for text, label in ROWS))
    assert read(tmp_path) == clean() * 2
    write(tmp_path, "plain.txt", "\n".join(TEXTS))
    with pytest.raises(DisentextError, match="all labels or none"):
        read(tmp_path)


@pytest.mark.parametrize(
    "lines", [["It was so. @air", "Yes. @air"] * 4, ["很好吃。", "服务很好。"] * 4]
)
def test_short_or_repeated_lines_are_not_taken_for_labels(tmp_path, lines):
    write(tmp_path, "a.txt", "\n".join(lines))
    write(tmp_path, "b.txt", "\n".join(TEXTS))
    assert {style for _, style, _ in read(tmp_path)} == {"a", "b"}


def test_a_small_split_is_read_as_the_others_are(tmp_path):
    for name, rows in ("train", ROWS), ("test", [ROWS[0], ROWS[1], ROWS[4], ROWS[5]]):
        write(tmp_path, f"tabs/{name}.txt", "".join(f"{text}\t{label}\n" for text, label in rows))
        write(tmp_path, f"beside/{name}.text", "\n".join(text for text, _ in rows))
        write(tmp_path, f"beside/{name}.labels", "\n".join(f"very {label}" for _, label in rows))
    assert [split for split, *_ in read(tmp_path / "tabs")].count("train") == len(ROWS)
    assert {style for _, style, _ in read(tmp_path / "beside")} == {
        "very negative",
        "very positive",
    }


def test_a_folder_that_may_be_a_split_or_a_style_is_refused(tmp_path):
    for name in "train/formal", "train/informal", "holdout/formal", "holdout/informal":
        write(tmp_path, name, "Some words.")
    with pytest.raises(DisentextError, match="its folders, or formal and informal"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("names", "split"),
    [
        ("{}.txt", "train"),
        ("{}/part.txt", "train"),
        ("test/{}.txt", "test"),
        ("{}_val.txt", "dev"),
        ("reviews.dev.{}", "dev"),
        ("tune/{}", "dev"),
    ],
)
def test_a_text_file_for_each_style(tmp_path, names, split):
    write(tmp_path, "README.txt", "About these files")
    write(tmp_path, ".DS_Store", b"\0\1")
    for label in ("negative", "positive"):
        write(tmp_path, names.format(label), "\r\n".join(t for t, s in ROWS if s == label))
    assert sorted(read(tmp_path)) == sorted(clean(split=split))


def save_by_style(folder, names, splits=("train", "test")):
    for split in splits:
        for style in "negative", "positive":
            texts = "\r\n".join(text for text, label in ROWS if label == style)
            write(folder, names.format(split=split, style=style), texts.encode("utf-16"))
    return sorted(row for split in splits for row in clean(split=split))


@pytest.mark.parametrize(
    "names",
    [
        "{split}.{style}.nltktok",
        "{style}.{split}.bpe",
        "latest/{style}_{split}.tok",
        "my reviews/v2/{split}-{style}.en",
        "C50{split}/{style}/1.txt",
        "{split}set/{style}.txt",
        "{style}{split}.txt",
        "all/{style}/{split}/part.txt",
    ],
)
def test_the_error_on_an_unusual_layout_has_the_pattern_that_reads_it(tmp_path, names):
    expected = save_by_style(tmp_path, names)
    write(tmp_path, "plot.png", b"\x89PNG\xff")
    assert sorted(read(tmp_path, files=advised_pattern(tmp_path))) == expected
    assert sorted(read(tmp_path, files=names)) == expected


@pytest.mark.parametrize(
    "names",
    [
        "C50train/{}/1.txt C50test/{}/2.txt",
        "old/{}/1.txt new/{}/2.txt",
        "Atrain/{}.txt Atest/{}.txt",
    ],
)
def test_fifty_authors_are_not_two_styles(tmp_path, names):
    authors = {f"author{number:02}" for number in range(50)}
    for author in authors:
        for name in names.split():
            write(tmp_path, name.format(author), "Some words.")
    with pytest.raises(DisentextError, match=r'--files "(\S+)" \(50 styles') as error:
        read(tmp_path)
    pattern = re.search(r'--files "(\S+)" \(50', str(error.value))[1]
    assert {style for _, style, _ in read(tmp_path, files=pattern)} == authors


@pytest.mark.parametrize("names", ["latest/{style}.bpe", "rt-polarity.{style}", "$a/{style}.en"])
def test_the_pattern_for_files_without_splits(tmp_path, names):
    expected = save_by_style(tmp_path, names, ["train"])
    with pytest.raises(DisentextError) as error:
        read(tmp_path)
    pattern = shlex.split(str(error.value).partition("--files")[2])[0]
    assert pattern == names and sorted(read(tmp_path, files=pattern)) == expected


def test_two_names_that_look_like_splits_do_not_hide_the_other_authors(tmp_path):
    authors = {"Dev.Patel", "Val.Kilmer", "Anna", "Omar", "Mia", "Li"}
    for author in authors:
        write(tmp_path, f"{author}.txt", "Some words.")
    assert {style for _, style, _ in read(tmp_path, files=advised_pattern(tmp_path))} == authors


@pytest.mark.parametrize(
    "names", ["{}/seq.in {}/label", "{}.sents {}.y.ids", "text/{}.en classes/{}.ids"]
)
def test_the_pattern_for_a_file_of_labels(tmp_path, names):
    write(tmp_path, "mapping.txt", "0,negative\n1,positive")
    for split in "test", "train":
        for name, content in zip(names.split(), ("\n".join(TEXTS), "0\n1\n" * 3), strict=True):
            write(tmp_path, name.format(split), content)
    assert read(tmp_path, files=advised_pattern(tmp_path)) == clean(split="test") + clean()


def test_what_a_pattern_names_is_not_guessed_again(tmp_path):
    for style in "label", "test":
        write(tmp_path, f"{style}/a/1.txt", "yes\tno\n" * 3)
    assert {row[:2] for row in read(tmp_path, files="{style}")} == {
        ("train", "label"),
        ("train", "test"),
    }


def test_a_pattern_can_name_tables(tmp_path):
    for style in "negative", "positive":
        rows = [["id", "text"], *([1, text] for text, label in ROWS if label == style)]
        write(tmp_path, f"{style}_dev.csv", table(rows))
    write(tmp_path, "alltest.csv", CSV)
    assert sorted(read(tmp_path, files="{style}_{split}.csv")) == sorted(clean(split="dev"))
    assert read(tmp_path, files="all{split}.csv") == clean(split="test")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"files": "{style}.bpe"}, 'no file .* matches .* use --files "{split}.{style}.txt"'),
        ({"files": "{split}.{author}.txt"}, "may have {split}, {style} and {n}"),
        ({"files": "{style}.{style}.txt"}, "once each"),
        ({"files": "{split}.*.txt + labels"}, "one file of text and one of labels"),
        ({"files": "*.{style}.txt", "label_column": "a"}, "not both"),
        ({"group_column": "book"}, "is for tables"),
    ],
)
def test_a_setting_that_does_not_fit_the_folder(tmp_path, settings, cause):
    save_by_style(tmp_path, "{split}.{style}.txt")
    with pytest.raises(DisentextError, match=cause):
        read(tmp_path, **settings)


@pytest.mark.parametrize("names", ["{split}.{style}.tok", "{split}/{style}.tok"])
def test_a_stored_run_reads_its_endings_without_a_pattern(tmp_path, names):
    expected = save_by_style(tmp_path, names)
    assert sorted(read(tmp_path, rules=2)) == expected


def test_one_corpus_among_several_is_chosen_by_its_prefix(tmp_path):
    for name in ("a.train.0", "a.test.1", "b.train.0"):
        write(tmp_path, name, name[0])
    assert read(tmp_path / "a") == [("test", "1", "a"), ("train", "0", "a")]
    with pytest.raises(DisentextError, match="several corpora"):
        read(tmp_path)


def test_a_folder_of_tables_named_for_their_splits(tmp_path):
    write(tmp_path, "test.jsonl", lines(RECORDS))
    write(tmp_path, "train.csv", CSV)
    write(tmp_path, "plot.png", "")
    notes = Notes()
    assert read(tmp_path, notes) == clean(split="test") + clean()
    assert notes.remarks == ["left out 1 file(s): plot.png"]
