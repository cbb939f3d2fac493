"""The command in pipes and redirections, and on disks that are full or read-only."""

import errno
import os
import subprocess
import sys
import threading

import pytest

from disentext.errors import DisentextError
from disentext.evaluation.cache import TextCache
from disentext.files import cached, write_text

BAD = "The pizza at this cafe was awful."


def command(*words):
    return [sys.executable, "-m", "disentext", *map(str, words)]


@pytest.mark.slow
def test_an_open_pipe_is_answered_in_utf_8_and_a_closed_reader_ends_it(run, model):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment, text = os.environ | {"PYTHONIOENCODING": "cp1252"}, f"{BAD}\t好\n"
    words = command("transfer", run, "--to", "positive")
    with subprocess.Popen(words, env=environment, bufsize=0, **pipes) as process:
        process.stdin.write(text.encode())
        assert process.stdout.readline().decode() == model.transfer(text, "positive")
        process.stdout.close()
        process.stdin.write(text.encode())
        assert process.wait() == 141 and not process.stderr.read()


def test_the_lines_before_a_bad_one_are_written(cli, run, tmp_path):
    (tmp_path / "a").write_text(f"{BAD}\n" * 50 + "soup " * 1001 + f"\n{BAD}\n")
    status, out, err = cli("transfer", run, "--to", "positive", "--input", tmp_path / "a")
    assert status == 1 and len(out.splitlines()) == 50 and "line 51" in err


def test_no_output_overwrites_its_input(cli, run, tmp_path, monkeypatch):
    (file := tmp_path / "a").write_text(BAD)
    os.link(file, tmp_path / "b")
    with file.open() as source, file.open("a") as appended, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", source)
        refusals = [cli("encode", run, "--out", tmp_path / "b")]
        refusals += [cli("score", "--data", "toy", "--outputs", file, "--per-sentence", file)]
        patch.setattr(sys, "stdout", appended)
        refusals += [cli("transfer", run, "--to", "positive", "--input", file)]
    assert all(status == 1 and "would overwrite" in err for status, _, err in refusals)
    assert file.read_text() == BAD


def test_no_output_replaces_a_file_of_another_kind(cli, run, tmp_path):
    (corpus := tmp_path / "corpus.csv").write_text("text,label\n")
    for command in ("report", run), ("encode", run, BAD):
        assert "would overwrite" in cli(*command, "--out", corpus)[2]
    assert corpus.read_text() == "text,label\n"
    assert [cli("encode", run, BAD, "--out", tmp_path / "codes")[0] for _ in range(2)] == [0, 0]


def test_a_truncated_store_of_verdicts_is_built_again():
    (store := TextCache("truncated")).add((str(n), bytes(500)) for n in range(100))
    os.truncate(store.file, 5000)
    (again := TextCache("truncated")).add([("new", b"verdict")])
    assert again.missing(["0", "new"]) == ["0"]


def test_a_link_and_a_pipe_are_written_through_and_a_folder_is_refused(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_text(tmp_path / "link", "one")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "one"
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write_text, args=(pipe, "two")).start()
    assert pipe.read_text() == "two" and pipe.is_fifo()
    with pytest.raises(DisentextError, match="Is a directory"):
        write_text(tmp_path, "three")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_gets_one_line():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(
            command("data", "toy"), stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 1
    assert done.stderr == "disentext: cannot write the output: No space left on device\n"


def test_a_full_cache_is_reported_and_a_warm_one_needs_no_writing(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def use(build):
        return cached("kind", "key", build, lambda folder: (folder / "a").read_text())

    monkeypatch.setenv("DISENTEXT_CACHE", str(tmp_path))
    with pytest.raises(DisentextError, match=r"No space left.*DISENTEXT_CACHE"):
        use(refuse)
    assert use(lambda folder: (folder / "a").write_text("kept")) == "kept"
    monkeypatch.setattr("filelock.FileLock", refuse)
    assert use(refuse) == "kept"
