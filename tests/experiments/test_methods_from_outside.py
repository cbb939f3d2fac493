import json
import shutil
import subprocess
import sys

import pytest

import disentext
from disentext import DisentextError
from disentext.experiments.config import resolve
from disentext.files import read_json

CODE = """
from pathlib import Path
from disentext.lightning_modules import IDEL
from its_helper import SCALE

Path(__file__).with_name("imported").touch()
helper = print


class Mine(IDEL):
    def bound(self, style, content):
        return style.new_tensor(SCALE)
"""
PRESET = "title: My own\nextends: idel\nmodule: model.Mine\nall: {train: {dev_size: 10}}\n"
SHORT = {"train.max_steps": 4, "train.validations": 1, "train.dev_size": 10}
SET = "--set", *(f"{key}={value}" for key, value in SHORT.items())


def write(folder, preset=PRESET, code=CODE):
    (folder / "model.py").write_text(code)
    (folder / "its_helper.py").write_text("SCALE = 0.25")
    (folder / "mine.yaml").write_text(preset)
    return folder / "mine.yaml"


@pytest.fixture(scope="module")
def mine(tmp_path_factory):
    preset = write(folder := tmp_path_factory.mktemp("outside"))
    disentext.train("toy", method=preset, profile="smoke", out=folder / "run", settings=SHORT)
    return preset, folder / "run"


def test_its_own_bound_is_trained_and_its_run_holds_no_path(mine):
    preset, run = mine
    assert read_json(run / "history.json")["rows"][0]["train/bound"] == 0.25
    record = read_json(run / "run.json")
    assert (record["title"], record["config"]["method"]) == ("My own", "mine")
    assert str(preset.parent) not in json.dumps(record)


def test_its_run_opens_only_with_its_preset(mine, cli):
    preset, run = mine
    model = disentext.load(run, method=preset)
    assert type(model._rewriter.module).__name__ == "Mine"
    # Four steps teach nothing, so its bare output is some other text.
    assert model.transfer("bad soup .", "positive", tokenized=True) not in ("", "bad soup .")
    assert cli("generate", run, "--method", preset, "--style", "positive")[0] == 0
    for command in ["transfer", run, "--to=positive", "x"], ["evaluate", run], ["table", run]:
        status, _, err = cli(*command)
        assert status == 1 and "give --method path/to/mine.yaml again" in err
    with pytest.raises(DisentextError, match="of the method mine, and not of idel"):
        disentext.load(run, method="idel")
    assert (
        "already finished"
        in cli("train", "--data=toy", "--profile=smoke", "--method", preset, "--out", run)[2]
    )


def test_a_runs_files_never_choose_the_code(mine, tmp_path):
    run, preset = shutil.copytree(mine[1], tmp_path / "run"), write(tmp_path)
    record = read_json(run / "run.json")
    record["config"]["method"] = str(preset)
    (run / "run.json").write_text(json.dumps(record))
    with pytest.raises(DisentextError, match="outside method"):
        disentext.load(run)
    assert not (tmp_path / "imported").exists()


def test_an_entry_point_gives_it_a_name(mine, tmp_path, monkeypatch):
    (tmp_path / "their_package.py").write_text(f"PRESET = {str(mine[0])!r}")
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[disentext.methods]\nmine = their_package:PRESET\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert disentext.load(mine[1]).method == "mine"
    assert resolve({"method": "mine", "profile": "smoke"}).cls.__name__ == "Mine"


def test_a_preset_may_extend_a_file_and_name_an_importable_class(tmp_path):
    write(tmp_path)
    (tmp_path / "a.yaml").write_text("extends: mine.yaml\ncpu: {loss: {bound: 7}}")
    (tmp_path / "b.yaml").write_text("module: disentext.lightning_modules.drlst.DRLST")
    a, b = (resolve({"method": tmp_path / f"{name}.yaml", "profile": "gpu"}) for name in "ab")
    assert (a.method, a.preset.title, a.cls.__name__, a.loss.bound) == ("a", "a", "Mine", 7)
    assert (a.loss.classifier, b.cls.__name__) == (20, "DRLST")


@pytest.mark.parametrize(
    ("preset", "cause"),
    [
        ("module: [", "not valid YAML"),
        ("title: x", "needs `module:"),
        ("module: Mine", "needs `module:"),
        ("module: 5", "module must be text"),
        ("module: absent.Mine", "no absent.py beside it"),
        ("module: model.Min", "model has no class Min"),
        ("module: model.helper", "is not a method"),
        ("module: pathlib.Path", "is not a method"),
        ("extends: idle", "did you mean 'idel'"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: idel\nloss: {bound: 1}", "goes under `all:`"),
        ("extends: idel\nall: {bound: 1}", "as in loss: {bound: 5}"),
        ("extends: idel\nall: {loss: {bund: 1}}", "did you mean 'loss.bound'"),
    ],
)
def test_a_broken_preset_gets_one_line_with_its_file(preset, cause, tmp_path, cli):
    file = write(tmp_path, preset)
    status, _, err = cli("train", "--data=toy", "--method", file, "--out", tmp_path / "run")
    assert status == 1 and cause in err and str(file) in err and err.count("\n") == 1


def test_a_preset_cannot_pass_for_a_built_in_one(tmp_path):
    with pytest.raises(DisentextError, match="rename it"):
        resolve({"method": write(tmp_path).rename(tmp_path / "idel.yaml")})


@pytest.mark.parametrize("code", ["import not_installed", "1 / 0"])
def test_an_error_in_the_users_code_keeps_its_traceback(code, tmp_path):
    with pytest.raises((ModuleNotFoundError, ZeroDivisionError)) as raised:
        resolve({"method": write(tmp_path, code=code)})
    assert raised.traceback[-1].path == tmp_path / "model.py"


@pytest.mark.slow
def test_it_trains_on_two_ranks(tmp_path):
    write(tmp_path)
    command = "train", "--method=mine.yaml", "--data=toy", "--profile=smoke", "--devices=2", *SET
    subprocess.run([sys.executable, "-m", "disentext", *command], cwd=tmp_path, check=True)
    assert read_json(tmp_path / "runs/toy/smoke/mine/seed-0/metrics.json")["hardware"][:2] == "2 "
