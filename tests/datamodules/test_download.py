import hashlib
import io
import multiprocessing
import os
import zipfile

import pytest

from disentext.datamodules import download, pins
from disentext.errors import DisentextError


def files_in(folder):
    return sorted(p.name for p in folder.rglob("*") if p.is_file() and p.parent.name != ".locks")


def test_a_file_is_downloaded_once(mirror, data_dir, monkeypatch):
    monkeypatch.delenv("DISENTEXT_MIRROR")  # The pin's own address is the loopback server.
    pin = mirror.publish("c/a.txt", "hello\n")
    assert pin.checksum == "ce013625030ba8dba906f756967f9e9ca394464a"  # git hash-object
    assert download.fetch([pin]) == download.fetch([pin]) == [data_dir / "c/a.txt"]
    assert (data_dir / "c/a.txt").read_text() == "hello\n"
    assert mirror.requests == ["c/a.txt"]


@pytest.mark.parametrize("fault", ["changed", "cut off"])
def test_a_bad_download_leaves_nothing(mirror, data_dir, fault):
    pin = mirror.publish("c/a.txt", "hello\n")
    if fault == "changed":
        mirror.publish("c/a.txt", "other\n")
    else:
        mirror.broken.add("c/a.txt")
    with pytest.raises(DisentextError, match=r"checksum|cannot download"):
        download.fetch([pin])
    assert files_in(data_dir) == []


@pytest.mark.parametrize("archived", [False, True])
def test_eight_processes_cause_one_download_though_its_connection_drops(archived, mirror, data_dir):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("a.txt", "hello\n")
    pin = mirror.publish(*(("c/a.zip", buffer.getvalue()) if archived else ("c/a.txt", "hello\n")))
    mirror.dropped_once.add(pin.name)
    context = multiprocessing.get_context("fork")
    together = context.Barrier(8)

    def need():
        together.wait()
        download.unpack(pin, ["c/a.txt"]) if archived else download.fetch([pin])
        assert download.require("c/a.txt").read_text() == "hello\n"

    processes = [context.Process(target=need) for _ in range(8)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    assert [process.exitcode for process in processes] == [0] * 8
    assert mirror.requests == [pin.name] * 2  # The one that was dropped, and the one that worked.


def test_the_error_says_which_files_to_put_where(mirror, data_dir):
    with pytest.raises(DisentextError) as error:
        download.fetch(pins.YELP)
    assert str(data_dir) in str(error.value) and "\n" not in str(error.value)
    assert all(pin.name in str(error.value) for pin in pins.YELP)


def test_an_interrupted_set_is_completed_but_a_stand_in_is_not(mirror, data_dir):
    pair = [mirror.publish("c/train", "full"), mirror.publish("c/dev", "dev")]
    download.fetch(pair[:1])
    download.fetch(pair)
    (data_dir / "c/train").write_text("stand-in")
    assert download.fetch(pair)[0].read_text() == "stand-in"
    (data_dir / "c/dev").unlink()
    with pytest.raises(DisentextError, match="must not be mixed"):
        download.fetch(pair)
    assert mirror.requests == ["c/train", "c/dev"]


def test_a_read_only_data_directory_sends_downloads_to_the_cache(mirror, data_dir, monkeypatch):
    data_dir.mkdir()
    access = os.access  # Permissions do not bind root, who often runs the tests.
    monkeypatch.setattr(os, "access", lambda path, mode: path != data_dir and access(path, mode))
    pin = mirror.publish("c/a.txt", "hello\n")
    assert download.fetch([pin])[0].read_text() == "hello\n"
    assert download.find("c/a.txt") and files_in(data_dir) == []


def test_glove_is_unzipped(mirror, data_dir, monkeypatch):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("glove.6B.50d.txt", "the 0.5\n")
        archive.writestr("glove.6B.300d.txt", "the 0.3\n")
    pin = mirror.publish(pins.GLOVE.name, buffer.getvalue())
    checksum = hashlib.sha256(buffer.getvalue()).hexdigest()
    monkeypatch.setattr(pins, "GLOVE", pin._replace(checksum=checksum))
    assert download.glove_file().read_text() == "the 0.3\n"
    assert files_in(data_dir) == ["glove.6B.300d.txt", "glove.6B.zip"]
    download.glove_file().unlink()
    (data_dir / pin.name).write_bytes(b"another zip")
    with pytest.raises(DisentextError, match="not the published archive"):
        download.glove_file()


def test_the_pins_match_the_published_files(real):
    outputs = [pin for pair in pins.YELP_OUTPUTS.values() for pin in pair]
    others = [*pins.YELP_REFERENCES, *pins.AMAZON[2:], *pins.AMAZON_REFERENCES, *pins.LEXICON]
    assert all(download.is_published(real / pin.name, pin) for pin in outputs + others)
    tests = [real / f"yelp/sentiment.test.{label}" for label in (0, 1)]
    assert list(map(download.is_published, tests, pins.YELP_TEST)) == [True, True]
    assert not download.is_published(tests[0], pins.YELP_TEST[1])
    systems = download.published_outputs()
    assert len(systems) == 11
    assert systems["DualRL"][1] == real / "published-outputs/yelp/DualRL/test.1.tsf"
