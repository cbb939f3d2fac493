"""A compute node's firewall drops packets, so any use of the network is a long hang."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from disentext import hub
from disentext.errors import DisentextError
from disentext.experiments.launch import slurm
from disentext.experiments.launch.job import Job
from disentext.experiments.training.fit import train
from disentext.files import read_json, write_json
from disentext.lightning_modules import Prompt

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Every address leads to the loopback device, which drops what is not its own, and counts it.
FIREWALL = 'ip link set lo up && ip route add default dev lo && exec "$@"'
START = f"""
from pathlib import Path
from disentext.chat.local import LocalChat
from disentext.datamodules.sources import load_corpus
from disentext.evaluation.pretrained import PretrainedJudge
from disentext.experiments.config import methods, resolve
from disentext.experiments.scoring.outputs import build_evaluator
import gc

for method in methods():
    config = resolve({{"method": method, "profile": "smoke", "data": "toy"}})
    module = config.build(corpus := load_corpus(config.data))
    if method == "prompt":
        assert module.rewriter.writer and module.rewriter.verifier.kept(["Hi."], ["Hello."], "kept")
    if method == "erase":
        assert module.encoder(["A word."]).any()
    if method == "backtranslate":
        assert module.translator.tokenizer("A word.").input_ids
evaluator = build_evaluator(corpus, pretrained=True)
judges = [found for found in gc.get_objects() if type(found) is PretrainedJudge]
assert len(judges) >= 5 and all(judge._model and judge._tokenizer("A") for judge in judges)
assert LocalChat("{SMALL}")([{{"role": "user", "content": "Hello."}}], 2)
print("packets:", Path("/proc/net/dev").read_text().partition("lo:")[2].split()[9])
"""


@pytest.mark.slow
def test_once_prepared_every_method_and_judge_starts_without_a_packet(cli):
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", FIREWALL, "sh"]
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this needs unshare, ip, and the right to make a network namespace")
    flags = "--data", "toy", "--profile", "smoke"
    assert cli("prepare", "pretrained", *flags, "--pretrained", "--judge", SMALL)[0] == 0
    assert cli("prepare", "all", *flags, "--methods", "backtranslate")[0] == 0
    assert cli("prepare", "codes", *flags, "--methods", "erase")[0] == 0
    result = subprocess.run(
        [*isolated, sys.executable, "-c", START], capture_output=True, text=True, timeout=600
    )
    assert result.stdout.endswith("packets: 0\n"), result.stderr


def test_a_gated_model_gets_advice_that_helps(monkeypatch):
    from huggingface_hub.errors import GatedRepoError

    def refuse(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(DisentextError, match="accept its terms"):
        hub.commit("owner/gated")


LAYERS = "1_Pooling/config.json", "2_Dense/config.json", "2_Dense/model.safetensors"


@pytest.mark.parametrize("lost", ["merges.txt", "source.spm", "model-2.safetensors", *LAYERS, None])
def test_a_download_is_completed_whichever_file_it_lacks(lost, tmp_path, monkeypatch):
    needed = {"vocab.json", "merges.txt", "source.spm", "model.safetensors", "model-2.safetensors"}
    needed |= {*LAYERS}
    others = "pytorch_model.bin", "onnx/a.json", "checkpoint-5/model.safetensors"
    listing = [SimpleNamespace(path=p) for p in (*needed, *others)]
    downloads = []
    for name in needed - {lost}:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setattr(hub, "_snapshot", lambda *_: tmp_path)
    monkeypatch.setattr("huggingface_hub.get_cached_repo_tree", lambda *_, **__: listing)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda n, **_: downloads.append(n))
    assert hub.folder("owner/marian") == tmp_path
    assert downloads == (["owner/marian"] if lost else [])


def test_a_resumed_run_keeps_to_the_commit_that_it_began_with(tiny, tmp_path, monkeypatch):
    seen, config = [], tiny("prompt", **{"train.max_steps": 4})

    def start(module):
        seen.append(module.blueprint.pretrained[SMALL])
        raise DisentextError("stopped")

    monkeypatch.setattr(Prompt, "on_fit_start", start)
    monkeypatch.setattr(hub, "commit", lambda _: "first")
    with pytest.raises(DisentextError, match="stopped"):
        train(config, tmp_path)
    (tmp_path / "model.ckpt").touch()  # As if it had learnt something.
    monkeypatch.setattr(hub, "commit", lambda _: "later")
    with pytest.raises(DisentextError, match="stopped"):
        train(config, tmp_path)
    assert seen[-1] == "first" == read_json(tmp_path / "run.json")["pretrained"][SMALL]


def test_an_outcome_that_a_shared_disk_shows_late_is_waited_for(tiny, tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0, sleep=lambda _: None, monotonic=lambda: clock.now)
    monkeypatch.setattr(slurm, "time", clock)
    monkeypatch.setattr(shutil, "which", str)
    pool = slurm.SlurmPool(tmp_path, None, {})
    late, lost = (Job(tiny(), tmp_path / name) for name in ("late", "lost"))
    pool.queued, pool.active = set, {"1": [late], "2": [lost]}
    assert pool.wait() == []
    write_json(late.outcome, {"error": None})
    clock.now = 60
    assert pool.wait() == [late]
    clock.now = 120
    assert pool.wait() == [lost]
