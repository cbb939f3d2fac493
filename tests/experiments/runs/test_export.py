"""`disentext export`. The only hub is a mock on loopback."""

import base64
import errno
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
from disentext import DisentextError
from disentext.experiments.runs.exported import IDENTIFIER
from disentext.experiments.training.fit import train

STORED = Path(__file__).parents[2] / "fixtures" / "format-1"
TEXTS = ["The pizza at this cafe was awful.", "Our waiter was very rude on Monday."]
KINDS = STORED.with_name("format-2") / "38c22a8"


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


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("method", ["drlst", "idel-plus"])  # DRLST sizes a layer by its lexicons.
def test_it_names_no_address_corpus_or_column_unless_asked(method, tiny, corpus, cli, tmp_path):
    private = "Jane.Roe@acme.example", "https://wiki.example/roe", "@roe_77", "555-0199", "a/roe/b"
    texts = corpus.train.texts()
    rows = [f"{text};negative" for text in texts[:60]] + [f"{t};positive" for t in texts[-60:]]
    rows += [f"ask {word} about {text};negative" for word in private for text in texts[:14]]
    (file := tmp_path / "merger-memos.csv").write_text("\n".join(["remark;verdict", *rows]))
    reading = {"source": str(file), "text_column": "remark", "label_column": "verdict"}
    train(tiny(method, data=reading), run := tmp_path / "run")

    def shown(*flags):
        assert cli("export", run, "--out", out, *flags)[0] == 0
        content = b"".join(contents(out).values()).decode(errors="ignore")
        words = "roe@acme", "wiki.example", *private[2:], "merger", "remark", "verdict"
        return [word in content for word in words]

    out = tmp_path / "out"
    assert all(shown("--with-text")) and not any(shown())
    ours, theirs = disentext.load(out), disentext.load(run)
    assert ours.transfer(TEXTS, "positive") == theirs.transfer(TEXTS, "positive")
    address = theirs._rewriter.vocabulary.encode(["555-0199"])
    assert ours._rewriter.vocabulary.text(address, "ask 555-0123") == "555-0123"


def test_an_erasers_export_lists_no_words_and_is_told_where_its_encoder_is(
    cli, tmp_path, tiny, little_text
):
    encoder = shutil.copytree(KINDS / "random-bert", tmp_path / "secret" / "bert")
    settings = {"data.source": str(little_text), "data.min_count": 1, "loss.encoder": str(encoder)}
    train(tiny("erase", **settings), run := tmp_path / "run")
    assert b"secret" not in (run / "model.ckpt").read_bytes()
    expected = disentext.load(run).encode(TEXTS).content
    out = tmp_path / "out"
    assert cli("evaluate", run)[0] == cli("export", run, "--out", out)[0] == 0
    content = b"".join(contents(out).values()).decode(errors="ignore")
    assert not [word for word in ("secret", little_text.name, "pizza") if word in content]

    moved = encoder.rename(tmp_path / "moved")
    for model in out, run, run / "model.ckpt":
        with pytest.raises(DisentextError, match=r"bert; say where it is with --set loss\.encoder"):
            disentext.load(model)
        told = disentext.load(model, settings={"loss.encoder": moved})
        assert (told.encode(TEXTS).content == expected).all()


@pytest.mark.parametrize("files_that_fit", [0, 1, 2])
def test_a_full_disk_leaves_the_earlier_export_whole(files_that_fit, cli, tmp_path, monkeypatch):
    assert cli("export", STORED / "runs/arae", "--out", tmp_path)[0] == 0
    earlier, room = contents(tmp_path), iter(range(files_that_fit))

    def sync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    assert "No space left" in cli("export", STORED / "runs/idel", "--out", tmp_path)[2]
    assert contents(tmp_path) == earlier


def test_weights_from_another_export_are_refused(cli, tmp_path):
    for name in "idel", "idel-star":
        assert cli("export", STORED / "runs" / name, "--out", tmp_path / name)[0] == 0
    shutil.copy(tmp_path / "idel-star/model.safetensors", tmp_path / "idel")
    with pytest.raises(DisentextError, match="does not belong"):
        disentext.load(tmp_path / "idel")


def test_a_card_is_replaced_until_its_owner_edits_it(cli, tmp_path):
    words, card = ("export", STORED / "runs/idel", "--out", tmp_path), tmp_path / "README.md"
    for typed, licence in ("MIT", "mit"), ("Apache 2.0", "apache-2.0"):
        assert cli(*words, "--license", typed)[0] == 0
        assert f'license: "{licence}"' in card.read_text()
    card.write_text("My own words.")
    for _ in range(2):
        status, _, err = cli(*words)
        assert status == 0 and "so it stays" in err and card.read_text() == "My own words."
    card.unlink()
    assert cli(*words)[0] == 0 and "## Limits" in card.read_text()


def test_a_model_that_retrieves_sentences_is_handed_over_only_on_request(cli, tmp_path):
    words = "export", STORED / "runs/drg", "--out", tmp_path / "out"
    assert "--with-text" in cli(*words)[2] and not (tmp_path / "out").exists()
    assert cli(*words, "--with-text")[0] == 0


def test_examples_that_rewriting_does_not_need_are_left_out(cli, tmp_path):
    assert cli("export", STORED / "eab972d/prompt", "--out", tmp_path)[0] == 0
    assert not disentext.load(tmp_path)._rewriter.module.blueprint.pairs


def commit_of(files):
    return hashlib.sha1(repr(files).encode()).hexdigest()


class Hub(BaseHTTPRequestHandler):
    """As much of the Hugging Face Hub as an upload and a download use."""

    def answer(self):
        hub, path = self.server, urlparse(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        name = "me/" + path.partition("/me/")[2].partition("/")[0]
        files = hub.files.setdefault(name, {})
        hub.requests.append(path)
        headers, reply = {"X-Repo-Commit": commit_of(files)}, {}
        if path.endswith("/repos/create"):
            asked = json.loads(body)
            private = asked.get("private") or asked.get("visibility") == "private"
            hub.private.setdefault(name := f"{asked['organization']}/{asked['name']}", private)
            reply = {"url": f"{hub.address}/{name}"}
        elif "/preupload/" in path:
            sent = json.loads(body)["files"]
            reply = {"files": [f | {"uploadMode": "regular", "shouldIgnore": False} for f in sent]}
        elif "/commit/" in path:
            sent = (json.loads(line)["value"] for line in body.splitlines()[1:])
            files |= {file["path"]: base64.b64decode(file["content"]) for file in sent}
            commit = commit_of(files)
            reply = {"commitUrl": f"{hub.address}/{name}/commit/{commit}", "commitOid": commit}
        elif "/resolve/" in path:
            reply = files[path.rpartition("/")[2]]
            headers["ETag"] = hashlib.sha1(reply).hexdigest()
        elif "/tree/" in path:
            reply = [
                {
                    "type": "file",
                    "path": name,
                    "size": len(own),
                    "oid": hashlib.sha1(own).hexdigest(),
                }
                for name, own in files.items()
            ]
        elif path.startswith("/api/models/"):
            reply = {"id": name, "sha": commit_of(files), "private": hub.private.get(name, True)}
            reply["siblings"] = [{"rfilename": file} for file in files]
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
from huggingface_hub import hf_hub_download, upload_file
from disentext import hub
from disentext.cli import main

export = ["export", sys.argv[1], "--out", "out", "--push"]
assert [main([*export, f"me/{name}"]) for name in ("open", "other", "mine")] == [1, 1, 0]
assert main([*export, "me/mine", "--license", "MIT"]) == 0
assert 'license: "mit"' in open(hf_hub_download("me/mine", "README.md")).read()
upload_file(path_or_fileobj=b"Edited.", path_in_repo="README.md", repo_id="me/mine")
assert main([*export, "me/mine"]) == 0
assert main(["generate", "hf:me/other", "--style", "positive"]) == 1

for name in "config.json", "vocab.json", "model.safetensors":  # A download that was cut short.
    hf_hub_download("me/half", name)
assert (hub.folder("me/half") / "merges.txt").exists()
main(["transfer", "hf:me/mine", "--to", "positive", sys.argv[2]])
"""


@pytest.mark.slow
def test_it_is_pushed_privately_and_loads_by_name(run, model, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        other = dict.fromkeys(["config.json", "vocab.json", "model.safetensors"], b"{}")
        hub.address, hub.requests = f"http://127.0.0.1:{hub.server_port}", []
        hub.files = {"me/other": dict(other), "me/half": other | {"merges.txt": b"a b"}}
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
    assert hub.private["me/mine"] and hub.files["me/mine"] == contents(tmp_path / "out") | {
        "README.md": b"Edited."
    }
    assert "me/other holds other files" in done.stderr and hub.files["me/other"] == other
    assert "is not a model that disentext has exported" in done.stderr
    assert not [path for path in hub.requests if path.startswith("/me/other/resolve")]
    assert done.stdout.splitlines()[-1] == model.transfer(TEXTS[0], "positive"), done.stderr


def test_keys_and_user_names_are_identifiers_and_ordinary_words_are_not():
    assert all(map(IDENTIFIER.match, ["sk-live-abcdefghijklmnop", "u/throwaway", "jdoe_1987"]))
    assert not any(map(IDENTIFIER.match, ["and/or", "_num_", "mp3", "well-known"]))
