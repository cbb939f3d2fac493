import gzip
import io
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError

LINES = ["Café “très” bon – 5 €", "", "  spaced  ", "NA", "last"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_encoding_and_line_ending_gives_the_same_lines(tmp_path, encoding, newline):
    for end in ("", newline):
        (tmp_path / "a").write_bytes((newline.join(LINES) + end).encode(encoding))
        assert list(read_lines(tmp_path / "a")) == LINES


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff"))),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_text_comes_back(tmp_path_factory, lines, encoding, newline):
    path = tmp_path_factory.mktemp("text") / "a"
    path.write_bytes("".join(line + newline for line in lines).encode(encoding))
    assert list(read_lines(path)) == lines


def test_only_real_newlines_split(tmp_path):
    line = "a\x0cb\u2028c\x85d\re"
    (tmp_path / "a").write_bytes(f"{line}\nnext\n".encode())
    assert list(read_lines(tmp_path / "a")) == [line, "next"]


def test_one_windows_line_does_not_spoil_the_others(tmp_path):
    (tmp_path / "a").write_bytes("né\n".encode() * 5000 + "né\n".encode("cp1252"))
    assert set(read_lines(tmp_path / "a")) == {"né"}


def test_nul_padding_is_dropped(tmp_path):
    (tmp_path / "a").write_bytes(b"a value from a fixed-width export\0,label\n")
    assert list(read_lines(tmp_path / "a")) == ["a value from a fixed-width export,label"]


def test_gzip_and_standard_input(tmp_path, monkeypatch):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"one\r\ntwo"))
    assert list(read_lines(tmp_path / "a.gz")) == ["one", "two"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("é\n\nb".encode("utf-16"))))
    assert list(read_lines("-")) == ["é", "", "b"]
    assert not sys.stdin.closed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"ok\n" + "очень вкусно".encode("cp1251"), "line 2: neither UTF-8 nor Windows-1252"),
        ("とてもおいしい".encode("shift-jis"), "line 1: neither UTF-8"),
        (b"PK\x03\x04\x14\x00\x00\x00\x08\x00", "not text"),
        (b"ok\n" + b"x" * 1_000_001, "line 2: over 1,000,000 characters"),
        ("cut off".encode("utf-16")[:-1], "damaged"),
        (gzip.compress(b"cut off")[:-6], "cannot read"),
    ],
    ids=["cyrillic", "japanese", "binary", "long", "utf-16", "gzip"],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(DisentextError, match=cause):
        list(read_lines(tmp_path / "a"))


def test_missing_file(tmp_path):
    with pytest.raises(DisentextError, match=r"cannot read .*nothing\.txt: No such file"):
        list(read_lines(tmp_path / "nothing.txt"))
