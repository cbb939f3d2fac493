"""W&B's offline files are read back. The only server is a mock on loopback."""

import json
import os
import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import pytorch_lightning as pl
import wandb

import disentext
from disentext.cli import main
from disentext.experiments.reports.table import Spread, Table
from disentext.experiments.reports.workspace import build_workspace
from disentext.experiments.settings import read_yaml
from disentext.experiments.training import tracking
from disentext.experiments.training.fit import train
from disentext.privacy import shareable
from disentext.signals import Stopped
from tests.support.wandb_files import records

ROOT = Path(__file__).parents[3]

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic V1")  # From wandb-workspaces.


def history(folder):
    return [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in r.history.item}
        for r in records(folder)
        if r.HasField("history")
    ]


def media(folder, pattern):
    return sorted(folder.glob(f"wandb/offline-run-*/files/media/{pattern}"))


class Server(BaseHTTPRequestHandler):
    """Knows one user, and saves any view."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        data = {
            "viewer": {"id": "1", "entity": "team", "username": "user"},
            "upsertView": {"view": {"id": "1", "name": request.get("variables", {}).get("name")}},
        }
        body = json.dumps({"data": data}).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(scope="module", autouse=True)
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Server) as mock,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in "WANDB_DATA_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DIR":
            patch.setenv(name, str(home))
        patch.setenv("NETRC", str(home / "netrc"))
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{mock.server_port}")
        mock.requests, mock.status = [], 200
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture(autouse=True)
def fresh_session(server):
    server.requests, server.status = [], 200
    yield
    wandb.teardown()


@pytest.fixture
def no_plot(monkeypatch):
    """t-SNE takes longer than the run."""
    monkeypatch.setattr("disentext.experiments.reports.tsne.embed", lambda codes: codes[:, :2])


class StopOnce(pl.Callback):
    def on_train_batch_start(self, trainer, module, *_):
        if module.global_step == 6:
            signal.raise_signal(signal.SIGTERM)


def test_an_offline_run_holds_what_the_docs_and_the_workspace_name(
    tiny, tmp_path, monkeypatch, server, unbroken, outcome, no_plot
):
    monkeypatch.setenv("DISENTEXT_WANDB", "offline")
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)  # Being logged in is not asking to connect.
    out = tmp_path / "secret-project" / "seed-0"
    with pytest.raises(Stopped):
        train(tiny(), out, callbacks=[StopOnce()])
    metrics = train(tiny(), out)
    assert outcome(out) == outcome(unbroken)
    table = Table("T", ["", "ACC"], [["IDEL", Spread(90.0, 1.0)], ["DRLST", "failed"]])
    tracking.log_table(table, tmp_path / "table1")
    assert not server.requests

    first, resumed = (r.run for r in records(out) if r.HasField("run"))
    assert first.run_id == resumed.run_id and first.resume and resumed.resume
    assert first.project == "disentext" and re.fullmatch(r"toy/smoke/idel-\w{6}", first.run_group)
    assert first.run_group == resumed.run_group and "secret" not in f"{first}{resumed}"
    assert (first.display_name, list(first.tags)) == ("idel/seed-0", ["idel", "toy", "smoke"])
    config = {item.key: json.loads(item.value_json) for item in first.config.update}
    assert config.items() >= tiny().to_dict().items()

    logged = history(out)
    local = json.loads((out / "history.json").read_text())
    for key in "train/loss", "dev/score":
        assert [(r["trainer/global_step"], r[key]) for r in logged if key in r] == [
            (r["step"], r[key]) for r in local["rows"] if key in r
        ]
    assert [r["best/score"] for r in logged if "best/score" in r] == [metrics["best"]["dev/score"]]
    tables = [json.loads(file.read_text()) for file in media(out, "table/dev/rewrites*")]
    assert [row for table in tables for row in table["data"]] == [
        [row["source"], row["to"], row["rewrite"]] for row in local["rewrites"]
    ]
    assert media(out, "images/dev/tsne*")[0].read_bytes().startswith(b"\x89PNG")
    final = json.loads(media(tmp_path, "table/results/table*")[0].read_text())
    assert final["columns"] == ["Method", "ACC", "ACC ±"]
    assert final["data"] == [["IDEL", 90, 1], ["DRLST", "failed", None]]

    keys = {key for row in logged + history(tmp_path) for key in row}
    name = r"\b(?:train|trainer|dev|best|results)/\w+"
    documented = set(re.findall(f"`({name})`", (ROOT / "docs" / "tracking.md").read_text()))
    assert len(documented) > 15 and documented <= keys
    for section in build_workspace("team", "project").sections:
        for panel in section.panels:
            named = set(re.findall(name, panel._to_model().model_dump_json()))
            assert named - {"trainer/global_step"} and named <= keys, panel
    assert read_yaml(ROOT / "sweeps" / "wandb-idel.yaml")["metric"]["name"] in keys


@pytest.mark.parametrize("asked", [False, True])
def test_a_users_text_and_paths_stay_at_home(
    asked, tiny, little_text, tmp_path, monkeypatch, no_plot
):
    monkeypatch.setenv("DISENTEXT_WANDB", "offline")
    monkeypatch.setenv("DISENTEXT_WANDB_TEXT", str(int(asked)))
    train(tiny(**{"data.source": str(little_text), "data.min_count": 1}), tmp_path)
    sent = "".join(map(str, records(tmp_path)))
    assert little_text.name in sent and str(little_text.parent / little_text.name) not in sent
    assert not [*tmp_path.rglob("wandb-metadata.json")]
    assert bool(media(tmp_path, "table/dev/rewrites*")) == asked
    assert shareable({"loss": {"examples": [["a", "b", "c"]]}}) == {"loss": {"examples": []}}


def test_it_is_off_unless_asked_for(unbroken):
    assert not (unbroken / "wandb").exists()


@pytest.mark.slow
@pytest.mark.parametrize("broken", ["wandb.init", "wandb.Run.log", "wandb.Run.finish"])
def test_a_failure_never_ends_training(
    broken, tiny, tmp_path, monkeypatch, unbroken, outcome, no_plot
):
    calls = []

    def fail(*arguments, **_):
        calls.append(arguments)
        raise ConnectionError

    monkeypatch.setenv("DISENTEXT_WANDB", "offline")
    monkeypatch.setattr(broken, fail)
    train(tiny(), tmp_path)
    assert calls and outcome(tmp_path) == outcome(unbroken)


@pytest.mark.parametrize("key", [None, "k" * 40])
@pytest.mark.slow
def test_online_without_a_valid_key_logs_offline(key, tmp_path, monkeypatch, server):
    monkeypatch.setenv("DISENTEXT_WANDB", "online")
    server.status = 401
    if key:
        monkeypatch.setenv("WANDB_API_KEY", key)
    tracking.log_table(Table("T", ["A"], [[1]]), tmp_path / "table")
    assert "results/table" in history(tmp_path)[0]
    assert bool(server.requests) == bool(key)


def test_the_workspace_command_saves_a_view(server, monkeypatch, capsys):
    assert main(["workspace"]) == 1
    assert "wandb login" in capsys.readouterr().err and not server.requests
    wandb.teardown()
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
    assert main(["workspace", "--project", "styles"]) == 0
    assert "/team/styles?nw=" in capsys.readouterr().out
    (saved,) = (r["variables"] for r in server.requests if "upsertView" in r["query"])
    assert (saved["entityName"], saved["projectName"]) == ("team", "styles")
    assert "dev/score" in saved["spec"]


@pytest.mark.slow
def test_an_agents_trial_gets_its_id_and_a_folder_of_its_own(
    settings, tmp_path, monkeypatch, no_plot
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep1")
    monkeypatch.setenv("WANDB_RUN_ID", "trial1")
    pairs = [f"{key}={value}" for key, value in settings.items()]
    assert main(["train", "--method", "idel", "--wandb", "offline", "--set", *pairs]) == 0
    runs = [r.run for r in records(Path("runs/sweeps/sweep1/trial1")) if r.HasField("run")]
    assert [run.run_id for run in runs] == ["trial1"]


def test_scores_reach_wandb_with_their_intervals_and_signatures(tmp_path, monkeypatch):
    def words(sources, outputs, targets, references):
        return [len(output.split()) for output in outputs]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DISENTEXT_WANDB", "offline")
    result = disentext.score(pairs=[("a", "a secret"), ("b", "b")], metrics=[words])
    updates = (item for record in records(tmp_path) for item in record.summary.update)
    summary = {item.key: json.loads(item.value_json) for item in updates}
    assert [summary[f"test/words{end}"] for end in ("", "/low", "/high")] == [1.5, 1, 2]
    assert summary["test/words/signature"] == result["signatures"]["words"]
    assert "secret" not in str(list(records(tmp_path)))
