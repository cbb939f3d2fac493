"""Files as people save them give the same corpus as a clean file."""

import contextlib
import csv
import gzip
import json

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disentext.datamodules.rows import Notes
from disentext.errors import DisentextError
from tests.support.saved_files import (
    CSV,
    HEADER,
    LABELS,
    RECORDS,
    ROWS,
    TEXTS,
    clean,
    lines,
    read,
    table,
    write,
)

FILES = {
    "plain.csv": CSV,
    "bom.CSV": CSV.encode("utf-8-sig"),
    "windows.csv": CSV.encode("cp1252"),
    "zipped.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "unicode.txt": table([HEADER, *ROWS], delimiter="\t").encode("utf-16"),
    "semicolons.csv": table([HEADER, *ROWS], delimiter=";"),
    "hint.csv": "sep=:\n" + table([HEADER, *ROWS], delimiter=":"),
    "title.csv": "Reviews, as exported in May\n\n,\n" + CSV + ",\n\n",
    "title.tsv": table([["Reviews", ""], ["", ""], HEADER, *ROWS], delimiter="\t"),
    "joined.csv": table([HEADER, *ROWS[:3]]) + "\ufeff" + table([HEADER, *ROWS[3:]]),
    "newlines.csv": table([HEADER, *([t.replace(" ", "\n"), s] for t, s in ROWS)]),
    "spaced.csv": table([[" Review ", "SENTIMENT"], *([t, f" {s}\u00a0"] for t, s in ROWS)]),
    "note.csv": table([[*HEADER, ""], [*ROWS[0], "check"], *([*row, ""] for row in ROWS[1:])]),
    "other-names.csv": table([["", "Ton", "Satz"], *([i, s, t] for i, (t, s) in enumerate(ROWS))]),
    "votes.csv": "Reviews,2024\n" + table([[*HEADER, "a", "b"], *([*r, 1, 120] for r in ROWS)]),
    "headless.csv": table(ROWS),
    "unquoted.tsv": "".join("\t".join(row) + "\n" for row in [HEADER, *ROWS]),
    "plain.jsonl": "# exported\n" + lines(RECORDS) + "\n",
    "lines.json": lines(RECORDS),
    "nested.jsonl": lines({"Text": t, "meta": {"label": [s]}} for t, s in ROWS),
    "pretty.jsonl": "".join(json.dumps(record, indent=2) for record in RECORDS),
    "array.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "pairs.json": json.dumps(ROWS),
    "by-id.json": json.dumps(dict(enumerate(RECORDS))),
    "columns.json": json.dumps({"text": TEXTS, "label": LABELS}),
    "pandas.json": json.dumps({"text": dict(enumerate(TEXTS)), "label": dict(enumerate(LABELS))}),
    "pandas-split.json": json.dumps({"columns": HEADER, "index": [0, 1], "data": ROWS}),
}


@pytest.mark.parametrize("name", FILES)
def test_same_rows_as_a_clean_file(tmp_path, name):
    assert read(write(tmp_path, name, FILES[name])) == clean()


sentences = st.text(
    st.characters(codec="utf-8", exclude_categories=["Cc"]) | st.sampled_from('\n\t",;| ')
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(sentences.map("x{}".format), st.sampled_from("ab")), min_size=1, max_size=6),
    st.sampled_from(",;|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_sentences_survive_any_dialect(tmp_path_factory, rows, separator, quoting, encoding):
    folder = tmp_path_factory.mktemp("any")
    content = table([HEADER, *rows], delimiter=separator, quoting=quoting)
    records = json.dumps([{"text": text, "label": label} for text, label in rows])
    assert read(write(folder, "a.csv", content.encode(encoding))) == clean(rows)
    assert read(write(folder, "a.json", records.encode(encoding))) == clean(rows)


WESTERN = st.lists(st.sampled_from(["the café", "was", "“très” bon", ",", ";", '"', "|", "@"]))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(WESTERN.map(lambda words: " ".join(["It is so", *words])), min_size=4, max_size=8),
    st.sampled_from(",;|\t@"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-16-le", "utf-32", "cp1252", "mac-roman"]),
    st.booleans(),
)
def test_a_table_reads_back_or_is_refused(
    tmp_path_factory, texts, separator, quoting, encoding, head
):
    rows = [[f"{text} {'x' * i}", "ab"[i % 2]] for i, text in enumerate(texts, 1)]
    content = table([HEADER] * head + rows, delimiter=separator, quoting=quoting).encode(encoding)
    path, notes = write(tmp_path_factory.mktemp("any"), "a.csv", content), Notes()
    assert read(path, encoding=encoding, separator=separator) == clean(rows)
    with contextlib.suppress(DisentextError):
        assert read(path, notes) == clean(rows)


def test_a_header_below_some_rows_drops_none_of_them(tmp_path):
    notes = Notes()
    assert read(write(tmp_path, "a.csv", table([*ROWS[:3], HEADER, *ROWS[3:]])), notes) == clean()
    assert notes.remarks[0].endswith("line 4 for the header") and not notes.skipped


def test_a_carriage_return_in_a_line_is_a_space(tmp_path):
    path = write(tmp_path, "a.tsv", "text\tlabel\nCold. \r Late too.\ta\n")
    assert read(path) == clean([["Cold. Late too.", "a"]])


def test_a_space_after_each_separator_or_a_stray_one_cuts_no_row(tmp_path):
    for content in "text, label, note\nFine, b\nBad, a, x\n", "text,label\nFine, b\nBad,a\n":
        assert read(write(tmp_path, "a.csv", content)) == clean([["Fine", "b"], ["Bad", "a"]])


@pytest.mark.parametrize("text", ["the soup was great", "这家店很好吃"])
def test_short_sentences_in_groups_are_no_tokens(tmp_path, text):
    group = "".join(f"{text}\t{label}\n" for label in "abab")
    assert len(read(write(tmp_path, "a.tsv", "text\tlabel\n" + f"{group}\n" * 5))) == 20


def test_a_label_of_several_words_is_one(tmp_path):
    rows = [["Oh", "good"], ["Ah", "very good"], ["No", "bad"], ["So", "good good"]]
    assert read(write(tmp_path, "a.csv", table([HEADER, *rows]))) == clean(rows)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_single_quotes_are_read_by_the_flag_that_the_error_gives(tmp_path, separator, quoting):
    rows = [*ROWS, [f"Late{separator} and he didn't care.", "negative"]]
    content = table([HEADER, *rows], delimiter=separator, quotechar="'", quoting=quoting)
    with pytest.raises(DisentextError, match="use --quote single"):
        read(path := write(tmp_path, "a.csv", content))
    assert read(path, quote="single") == clean(rows)


def test_quotes_that_are_only_text_are_read_by_the_flag_that_the_error_gives(tmp_path):
    rows = [['"Soon" they said', "a"], ["'Fine'", "b"], ["Bad", "a"]]
    path = write(tmp_path, "a.csv", "".join(";".join(row) + "\n" for row in [HEADER, *rows]))
    with pytest.raises(DisentextError, match="use --quote none"):
        read(path)
    assert read(path, quote="none") == clean(rows)


@pytest.mark.parametrize("title", [[], [["Remarks", "2024", "May"]]])
@pytest.mark.parametrize("name", ["negative", "Positive"])
def test_a_column_may_be_named_as_one_of_its_labels(tmp_path, title, name):
    rows = [*title, ["note", "x", name], *([text, 1, label] for text, label in ROWS)]
    path = write(tmp_path, "a.csv", table(rows))
    assert read(path, label_column=name) == clean()
    assert read(path, text_column="note", label_column=name) == clean()


@pytest.mark.parametrize("name", ["negative", "Positive", "kind"])
@pytest.mark.parametrize("separator", ",\t")
def test_a_header_is_no_row_when_columns_go_by_position(tmp_path, name, separator):
    rows = [[text, place > 2, label] for place, (text, label) in enumerate(ROWS)]
    for header in [["remarks", "is new", name]], []:
        path = write(tmp_path, "a.csv", table(header + rows, delimiter=separator))
        assert read(path, text_column="1", label_column="3") == clean()


def test_a_first_row_with_a_rare_value_is_no_header(tmp_path):
    for first in ["It was very good", "rare", "positive"], ["Good", "5", "positive"]:
        rows = [first, *([text, "1", label] for text, label in ROWS)]
        path = write(tmp_path, "a.csv", table(rows))
        assert read(path, text_column="1", label_column="3") == clean([first[::2], *ROWS])


def test_a_separator_of_ones_own(tmp_path):
    path = write(tmp_path, "a.txt", "".join(f"{text}@{label}\n" for text, label in ROWS))
    assert read(path, separator="@") == clean()
    with pytest.raises(DisentextError, match="--separator"):
        read(path)


def test_quotes_that_meet_by_chance_do_not_merge_tsv_rows(tmp_path):
    rows = [['"Never again', "a"], ["fine", "b"], ['it was 12"', "a"]]
    content = "".join("\t".join(row) + "\n" for row in [HEADER, *rows])
    assert read(write(tmp_path, "a.tsv", content)) == clean(rows)


def test_workbook_with_a_title_notes_and_split_sheets(tmp_path):
    book, notes = openpyxl.Workbook(), Notes()
    book.active.append(["How we collected these", "May"])
    for name, rows in (("Train", ROWS[:4]), ("Test", [*ROWS[4:], ["#NAME?", "negative"]])):
        sheet = book.create_sheet(name)
        for row in [["Reviews"], [], HEADER, *rows]:
            sheet.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", notes) == clean(ROWS[:4]) + clean(ROWS[4:], "test")
    assert notes.remarks[0].endswith("read the sheet(s) 'Train', 'Test', not 'Sheet'")
    assert notes.skipped == {"a title": 2, "nothing in them": 2, "no text": 1}


def test_json_by_split_and_by_style(tmp_path):
    content = {"train": RECORDS[:4], "validation": {"negative": [TEXTS[4]], "positive": [TEXTS[5]]}}
    path = write(tmp_path, "a.json", json.dumps(content))
    assert read(path) == clean(ROWS[:4]) + clean(ROWS[4:], "dev")


def test_columns_by_flag_and_a_split_column(tmp_path):
    rows = [["Draft", "Final Text", "label", "Tone", "split"]]
    path = write(tmp_path, "a.csv", table(rows + [["x", t, 0, s, "Valid"] for t, s in ROWS]))
    assert read(path, text_column="final text", label_column="Tone") == clean(split="dev")
    path = write(tmp_path, "b.csv", table([[1, 2, t, s] for t, s in ROWS]))
    assert read(path, text_column="3", label_column="4") == clean()
    with pytest.raises(DisentextError, match="did you mean 'tone'"):
        read(tmp_path / "a.csv", text_column="draft", label_column="tones")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "text,label\nok,a\ngood, really,b\n", r"a\.csv, line 3: 3 cells"),
        ("a.csv", 'text,label\n"open,a\nnext,b\n"again",a\n', "line 2: a quote is not closed"),
        (
            "a.csv",
            "label,text,,\na,Well, no,\nb,Fine,,\na,Bad,,\n",
            "line 2: a cell is in no named",
        ),
        ("a.csv", "text,label,\nWell, no,a\nFine,b,\nBad,a,\n", "line 2: a cell is in no named"),
        ("a.csv", "text,label,note\nFine,b\nWell, no,a\nBad,a\n", "line 3: 3 cells, but others"),
        ("a.csv", "text;label;n\nFine;b;\nBad;a;\nWell; no;a;\n", "line 4: 4 cells"),
        ("a.csv", "label,text,note\nb,Fine\na,Bad\na,It cost 1,200\n", "line 4: 3 cells"),
        ("a.tsv", "text\tlabels\nOh\tjoy\nOh!\tjoy,surprise\n", "line 3: .* is several labels"),
        ("a.tsv", "text\tlabel\nOh\t8\nAh\t20\nOh!\t8,20\n", "line 4: .* is several labels"),
        ("a.csv", "text,label\nOh,late\nAh,dirty\nOh!,late dirty\n", "line 4: .* several labels"),
        ("a.csv", "text,label\nOh!,Joy / fear\nOh,joy\nAh,fear\n", "line 2: .* several labels"),
        ("a.csv", "text,label\nOh,1\nAh,3\nOh!,1 3\n", "line 4: .* several labels"),
        ("a.txt", "The\ten\nsoup\ten\nwas\ten\nfría\tes\n\n" * 5, "one token a line"),
        ("a.json", '{"a": ["One"], "b": ["Two"], "a": ["Three"]}', "has 'a' twice"),
        ("a.json", '{"a": ["One"], "b": ["Two"], "c": "Three"}', "'c' holds one text"),
        ("a.json", json.dumps({"train": RECORDS, "test": "Three"}), "'test' holds one text"),
        ("a.csv", "text,label,style\nok,a,b\n", "could be 'label' or 'style'.*--label-column"),
        ("a.csv", "text,text,label\nok,no,a\n", "could be 'text' or '2.text'"),
        ("a.csv", "id,label\n1,a\n2,a\n", "text column is not obvious.*columns: id, label"),
        ("a.csv", "text,label,split\nok,a,later\n", "line 2: the split is 'later'"),
        ("a.csv", "text,label\n", "no rows of data"),
        ("a.csv", "text,label" + ",x" * 1000, "line 1: over 1,000 columns"),
        ("a.csv", f"text,label\n{'x' * 100_001},a", "line 2: the text has over 100,000"),
        ("a.txt", "One line.\nAnother, too.\nA third.\n", "one text file for each style"),
        ("a.jsonl", lines(RECORDS) + '{"text": "cut', "line 7: not valid JSON"),
        ("a.jsonl", lines([*RECORDS, "loose"]), "line 7: not a record"),
        ("a.jsonl", lines([{"text": "x", "label": [1, 2]}] * 2), "line 1: 'label' holds a list"),
        ("a.json", "[" * 100_000, "too deep"),
        ("a.json", "3", "must hold records"),
        ("a.json", '{"text": ["a", "b"], "label": [1]}', "differ in length"),
        ("a.xlsx", CSV, "cannot read the workbook"),
        ("a.parquet", CSV, "cannot read .* as Parquet"),
        ("a.xls", CSV, "save its data as .xlsx or .csv"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_ambiguous_or_broken_is_refused_in_one_line(tmp_path, name, content, cause):
    with pytest.raises(DisentextError, match=cause) as error:
        read(write(tmp_path, name, content))
    assert "\n" not in str(error.value)
