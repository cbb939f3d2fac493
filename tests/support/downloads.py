import functools
import hashlib
import http.server
import threading
from types import SimpleNamespace

import pytest

from disentext.datamodules.pins import Pin


class Mirror:
    """A loopback server that stands where the published files are."""

    def __init__(self, folder):
        self.folder, self.requests, self.broken = folder, [], set()
        self.dropped_once = set()

    def publish(self, name, content):
        content = content.encode() if isinstance(content, str) else content
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)
        blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        return Pin(name, f"{self.url}/{name}", blob)


@pytest.fixture
def data_dir(tmp_path, monkeypatch):
    """An empty data directory, with an empty cache."""
    monkeypatch.setenv("DISENTEXT_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("DISENTEXT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "data"


@pytest.fixture
def mirror(tmp_path, monkeypatch, data_dir):
    mirror = Mirror(tmp_path / "mirror")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *args):
            mirror.requests.append(self.path[1:])

        def copyfile(self, source, target):
            name = self.path[1:]
            dropped = name in mirror.dropped_once and mirror.requests.count(name) == 1
            target.write(source.read(3 if dropped or name in mirror.broken else -1))

    handler = functools.partial(Handler, directory=mirror.folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        mirror.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("DISENTEXT_MIRROR", mirror.url)
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _: None))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield mirror
        server.shutdown()


@pytest.fixture
def real(real_data, mirror, monkeypatch):
    """The real corpora as the data directory. A download would find only the empty mirror."""
    monkeypatch.setenv("DISENTEXT_DATA", str(real_data))
    return real_data
