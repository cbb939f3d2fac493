"""`disentext export`. The only hub is a mock on loopback."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlparse

import pytest

import disentext
from disentext.experiments.training.fit import train

STORED = Path(__file__).parents[2] / "fixtures" / "format-1"
TEXTS = ["The pizza at this cafe was awful.", "Our waiter was very rude on Monday."]
COMMIT = "c" * 40


@pytest.mark.parametrize(
    "name", ["runs/arae", "runs/idel-plus", "eab972d/idel", "eab972d/plain.ckpt"]
)
def test_an_export_is_the_same_model(name, cli, tmp_path):
    assert cli("export", STORED / name, "--out", tmp_path)[0] == 0
    assert {path.name for path in tmp_path.iterdir()} == {
        "README.md",
        "disentext.json",
        "model.safetensors",
    }
    ours, theirs = disentext.load(tmp_path), disentext.load(STORED / name)
    assert ours.strength == theirs.strength
    assert ours.transfer(TEXTS, "positive") == theirs.transfer(TEXTS, "positive")
    assert ours.generate("negative", 3, seed=0) == theirs.generate("negative", 3, seed=0)


def test_it_holds_no_path_and_no_sentence(tiny, little_text, cli, tmp_path):
    corpus = shutil.copytree(little_text, tmp_path / "secret-client" / "reviews")
    (vectors := corpus.with_name("vectors.txt")).write_text("soup" + " 1" * 31 + " 2")
    own = {"data.source": str(corpus), "data.min_count": 1, "model.vectors": str(vectors)}
    train(tiny(**own), run := tmp_path / "run")
    assert cli("evaluate", run)[0] == 0
    out = tmp_path / "out"
    assert cli("export", run, "--out", out, "--license", "cc-by-4.0")[0] == 0
    content = b"".join(file.read_bytes() for file in out.iterdir())
    sentences = [line for file in corpus.iterdir() for line in file.read_bytes().splitlines()]
    assert not [text for text in [b"secret", bytes(tmp_path), *sentences] if text in content]
    card, scores = (
        (out / "README.md").read_text(),
        json.loads((run / "evaluation.json").read_text()),
    )
    assert 'license: "cc-by-4.0"' in card and "## Limits" in card
    assert f"{scores['transfer_default']['self_bleu']:.1f}" in card
    assert "holds other files" in cli("export", run, "--out", corpus)[2]


def test_a_model_that_retrieves_sentences_is_handed_over_only_on_request(cli, tmp_path):
    words = "export", STORED / "runs/drg", "--out", tmp_path / "out"
    assert "--with-text" in cli(*words)[2] and not (tmp_path / "out").exists()
    assert cli(*words, "--with-text")[0] == 0


def test_examples_that_rewriting_does_not_need_are_left_out(cli, tmp_path):
    assert cli("export", STORED / "eab972d/prompt", "--out", tmp_path)[0] == 0
    assert disentext.load(STORED / "eab972d/prompt")._rewriter.module.mined.any()
    assert not disentext.load(tmp_path)._rewriter.module.mined.any()


class Hub(BaseHTTPRequestHandler):
    """As much of the Hugging Face Hub as an upload and a download use."""

    def answer(self):
        hub, path = self.server, urlparse(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers, reply = {"X-Repo-Commit": COMMIT}, {}
        if path.endswith("/repos/create"):
            asked = json.loads(body)
            private = asked.get("private") or asked.get("visibility") == "private"
            hub.private.setdefault(name := f"{asked['organization']}/{asked['name']}", private)
            reply = {"url": f"{hub.address}/{name}"}
        elif "/preupload/" in path:
            files = json.loads(body)["files"]
            reply = {"files": [f | {"uploadMode": "regular", "shouldIgnore": False} for f in files]}
        elif "/commit/" in path:
            files = (json.loads(line)["value"] for line in body.splitlines()[1:])
            hub.files |= {file["path"]: base64.b64decode(file["content"]) for file in files}
            reply = {"commitUrl": f"{hub.address}/me/mine/commit/{COMMIT}", "commitOid": COMMIT}
        elif "/resolve/" in path:
            reply = hub.files[path.rpartition("/")[2]]
            headers["ETag"] = hashlib.sha1(reply).hexdigest()
        elif "/tree/" in path:
            reply = [
                {
                    "type": "file",
                    "path": name,
                    "size": len(own),
                    "oid": hashlib.sha1(own).hexdigest(),
                }
                for name, own in hub.files.items()
            ]
        elif path.startswith("/api/models/"):
            name, files = "/".join(path.split("/")[3:5]), [{"rfilename": f} for f in hub.files]
            reply = {"id": name, "sha": COMMIT, "private": hub.private[name], "siblings": files}
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(200)
        for key, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(content * (self.command != "HEAD"))

    do_GET = do_HEAD = do_POST = answer

    def log_message(self, *_):
        pass


PUSH_AND_LOAD = """
import sys
from disentext.cli import main
export = ["export", sys.argv[1], "--out", "out", "--push"]
assert main([*export, "me/open"]) == 1 and main([*export, "me/mine"]) == 0
main(["transfer", "hf:me/mine", "--to", "positive", sys.argv[2]])
"""


@pytest.mark.slow
def test_it_is_pushed_privately_and_loads_by_name(run, model, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.address, hub.files = f"http://127.0.0.1:{hub.server_port}", {}
        hub.private = {"me/open": False}
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        # The client reads these as it is imported.
        env = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
        env |= {"HF_ENDPOINT": hub.address, "HF_HOME": str(tmp_path), "HF_TOKEN": "hf_mock"}
        env |= {"no_proxy": "127.0.0.1", "HF_HUB_DISABLE_XET": "1"}
        command = [sys.executable, "-c", PUSH_AND_LOAD, str(run), TEXTS[0]]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        hub.shutdown()
    assert done.returncode == 0 and "me/open is public; add --public" in done.stderr, done.stderr
    assert hub.private["me/mine"] and hub.files.keys() == {p.name for p in tmp_path.glob("out/*")}
    assert done.stdout.splitlines()[-1] == model.transfer(TEXTS[0], "positive"), done.stderr
