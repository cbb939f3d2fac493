"""Folders as people lay them out give the same corpus as a clean file."""

import pytest

from disentext.datamodules.rows import Notes
from disentext.errors import DisentextError
from tests.support.saved_files import CSV, LABELS, RECORDS, ROWS, TEXTS, clean, lines, read, write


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
