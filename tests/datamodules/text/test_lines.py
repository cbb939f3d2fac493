import contextlib
import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError

LINES = ["Le café était “très” bon, à côté de la gare – 5 €", "", "  spaced  ", "NA", "last"]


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


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        ("cp1250", "Jedzenie było świetne i obsługa miła."),
        ("mac-roman", "The café wasn’t “great” — sorry."),
        ("cp1251", "Еда была очень вкусная, а официант вежливый."),
        (
            "shift-jis",
            "この店の料理はとても美味しくて、店員さんも親切でした。また行きたいと思います。",
        ),
    ],
)
def test_other_code_pages(tmp_path, encoding, line):
    (tmp_path / "a").write_bytes(f"{line}\n".encode(encoding) * 20)
    assert set(read_lines(tmp_path / "a")) == {line}


def test_the_whole_file_decides_and_a_named_encoding_wins(tmp_path):
    (tmp_path / "a").write_bytes(b"plain text\n" * 30_000 + "né\n".encode())
    assert list(read_lines(tmp_path / "a"))[-1] == "né"
    assert list(read_lines(tmp_path / "a", "cp1252"))[-1] == "nÃ©"


def test_western_text_is_not_taken_for_cyrillic(tmp_path):
    lines = [
        "Il caffè è buono",
        "Non tornerò più",
        "Che città bellissima",
        "Perché è così caro",
    ] * 4
    (tmp_path / "a").write_bytes("\n".join(lines).encode("cp1252"))
    with contextlib.suppress(DisentextError):
        assert list(read_lines(tmp_path / "a")) == lines


def test_gzip(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"one\r\ntwo"))
    assert list(read_lines(tmp_path / "a.gz")) == ["one", "two"]


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        (b"ok\ncaf\xe9", "utf-8", "line 2: not utf-8 text; mend it, or use --encoding"),
        ("ok\nJosé’s crème\n".encode() + b"caf\xe9", None, "line 3: not utf-8 text"),
        ("José’s crème ".encode() + b"caf\xe9", None, "line 1: not utf-8 text"),
        (b"\xef\xbb\xbfok\ncaf\xe9", None, "line 2: not utf-8"),
        (b"The soup wasn\x92t great.\nThe jalape\xf1o was bland.", None, "could garble"),
        (b"It wasn\xd5t good", None, "could garble"),
        (b"ok", "klingon", "unknown encoding: klingon"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", None, "line 1: not utf-8 text"),
        (b"ok\n" + b"x" * 1_000_001, None, "line 2: over 1,000,000 characters"),
        ("cut off".encode("utf-16")[:-1], "utf-16", "cannot read"),
        (gzip.compress(b"cut off", mtime=0)[:-6], None, "cannot read"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_cannot_be_read_is_refused_with_its_cause(tmp_path, content, encoding, cause):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(DisentextError, match=cause):
        list(read_lines(tmp_path / "a", encoding))


def test_missing_file(tmp_path):
    with pytest.raises(DisentextError, match=r"cannot read .*nothing\.txt: No such file"):
        list(read_lines(tmp_path / "nothing.txt"))
