import json
import shutil

import pytest

import disentext
from disentext import hub
from disentext.errors import DisentextError
from disentext.evaluation.metrics import STRENGTHS
from disentext.evaluation.selection import score_rewrites
from disentext.experiments.config import resolve
from disentext.experiments.methods import PRESETS
from disentext.experiments.papers import layouts, reproduce
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.tables import TABLES, Variant
from disentext.experiments.reports import tsne
from disentext.experiments.runs.directory import Run
from disentext.experiments.scoring.outputs import open_corpus
from disentext.experiments.scoring.run import evaluate_run
from disentext.experiments.scoring.tasks import read_outputs
from disentext.experiments.settings import read_yaml
from disentext.experiments.training.fit import train
from disentext.files import write_json

TABLE = "reproduce", "table1", "--data", "toy", "--profile", "smoke", "--methods", "idel", "drlst"
SHORT = "--set", "train.max_steps=4", "train.dev_size=10", "train.validations=1"


@pytest.mark.slow
def test_a_failed_run_is_marked_and_a_second_call_does_only_that_run(cli, tmp_path, monkeypatch):
    launched, broken = [], {"drlst"}

    def launch(jobs, *_, **__):
        for job in jobs:
            launched.append(job.config.method)
            if job.config.method in broken:
                yield job, "out of memory"
            else:
                train(job.config, job.out)
                evaluate_run(Run(job.out))
                yield job, None

    monkeypatch.setattr(reproduce, "launch", launch)
    status, out, err = cli(*TABLE, "--runs", tmp_path, *SHORT)
    rows = {line.split()[0]: line for line in reversed(out.splitlines()) if line}
    assert status == 1 and "out of memory" in err and "Profile smoke: 2 of 2" in err
    assert rows["DRLST"].count("failed") == 7 and "failed" not in rows["IDEL"]

    broken.clear()
    assert cli(*TABLE, "--runs", tmp_path, *SHORT)[0] == 0
    assert launched == ["drlst", "idel", "drlst"]
    table = json.loads((tmp_path / "results/toy/smoke/table1.json").read_text())
    scores = json.loads((tmp_path / "toy/smoke/idel/seed-0/evaluation.json").read_text())
    row = dict(zip(table["columns"], table["rows"][1], strict=True))
    assert (row["ACC"], row["Gen. GM"]) == (scores["transfer"]["acc"], scores["generation"]["gm"])

    kept, run = tmp_path / "results/toy/smoke/idel", tmp_path / "toy/smoke/idel/seed-0"
    assert len(json.loads((kept / "seed-0.json").read_text())["curve"]) == len(STRENGTHS)
    assert (kept / "seed-0/transfer.txt").read_text() == (run / "outputs/transfer.txt").read_text()
    assert (kept.parent / "table1-curves.png").read_bytes().startswith(b"\x89PNG")
    claims = {
        row[0]: row for row in json.loads((kept.parent / "table1-claims.json").read_text())["rows"]
    }
    assert claims["IDEL beats DRLST at generation"][3] == scores["generation"]["gm"]
    assert claims.keys().isdisjoint(["DRLST beats Style-Embedding", "IDEL beats BT at transfer"])
    assert "no resamples" not in (kept.parent / "table1-claims.md").read_text()

    status, out, _ = cli(*TABLE, "--runs", tmp_path)
    assert status == 0 and "earlier preset" in out and "To retrain a row" in out
    status, _, err = cli(*TABLE, "--runs", tmp_path, "--set", "train.max_steps=5")
    assert status == 1 and "holds a different run" in err and len(launched) == 3


@pytest.mark.slow
def test_examples_and_figures_outlive_the_weights(cli, tmp_path, monkeypatch):
    def launch(jobs, *_):
        for job in jobs:
            train(job.config, job.out)
            evaluate_run(Run(job.out))
            yield job, None

    monkeypatch.setattr(reproduce, "launch", launch)
    monkeypatch.setattr(tsne, "embed", lambda codes: codes[:, :2])
    flags = "--data", "toy", "--profile", "smoke", "--results", tmp_path / "kept", *SHORT
    names, folder = ("table4", "figure3"), tmp_path / "kept/toy/smoke"
    first = [cli("reproduce", name, "--runs", tmp_path / "runs", *flags)[:2] for name in names]
    rows = json.loads((folder / "table4.json").read_text())["rows"]
    model = disentext.load(tmp_path / "runs/toy/smoke/idel/seed-0")
    sources, examples, rewrites = map(list, zip(*rows, strict=True))
    assert len(rows) == 12
    for source, example, rewrite in zip(sources, examples, rewrites, strict=True):
        assert model.transfer(source, like=example, strength=1, tokenized=True) == rewrite

    figure = (folder / "figure3.png").read_bytes()
    (folder / "figure3.png").unlink()
    shutil.rmtree(tmp_path / "runs")
    assert [cli("reproduce", name, "--no-train", *flags)[:2] for name in names] == first
    assert figure.startswith(b"\x89PNG") and (folder / "figure3.png").read_bytes() == figure


@pytest.mark.parametrize("lacking", [False, True])
def test_a_row_is_left_out_if_its_translator_cannot_be_had(lacking, cli, tmp_path, monkeypatch):
    def commit(name):
        if lacking:
            raise DisentextError(f"cannot load {name}")

    launched = []
    monkeypatch.setattr(reproduce, "launch", lambda jobs, *_: launched.extend(jobs) or [])
    monkeypatch.setattr(hub, "commit", commit)
    status, _, err = cli("reproduce", "drlst-table2", *TABLE[2:6], "--runs", tmp_path)
    methods = {job.config.method for job in launched}
    assert status == lacking and "cycle-rl" in methods
    assert ("backtranslate" not in methods) == ("Leaving out backtranslate" in err) == bool(lacking)


def test_each_published_row_belongs_to_a_row_of_ours():
    for name, corpora in read_yaml(PRESETS.parent / "papers" / "published.yaml").items():
        table = TABLES[name]
        for data, rows in corpora.items():
            assert data in table.corpora and rows.keys() <= table.rows.keys()
            assert {len(row) for row in rows.values()} == {len(table.columns)}


@pytest.mark.slow
@pytest.mark.parametrize("method", ["idel", "drlst"])
def test_the_cpu_presets_reach_their_band_with_every_seed(method, root, real_data, monkeypatch):
    """Today's presets are the ones that were measured, and today's code gives their self-BLEU."""
    monkeypatch.setenv("DISENTEXT_DATA", str(real_data))
    results, corpus = Results(root / "results", "cpu", (0, 1, 2)), open_corpus("yelp")
    found = results.read("yelp", Variant(method))
    assert len(found) == 3
    for seed, result in enumerate(found):
        file = results.file("yelp", Variant(method), seed).with_suffix("") / "transfer_default.txt"
        outputs, targets = read_outputs(corpus, file)[1], 1 - corpus.test.labels
        again = score_rewrites(corpus.selection_classifier, corpus.test.texts(), outputs, targets)
        assert again["self_bleu"] == pytest.approx(
            result["transfer_default"]["self_bleu"], abs=0.01
        )
        assert again["acc"] >= 75 and again["self_bleu"] >= 20 and not result["changes"]


@pytest.mark.parametrize("data", ["amazon", "personality"])
@pytest.mark.parametrize("method", ["idel", "drlst"])
def test_todays_presets_transfer_beyond_yelp(method, data, root):
    (result,) = Results(root / "results", "cpu", (0,)).read(data, Variant(method))
    assert result["transfer"]["acc"] >= 0.9 * result["reference_rows"]["real"]["acc"]
    assert result["transfer"]["self_bleu"] >= 30 and not result["changes"]


@pytest.mark.parametrize(
    ("method", "authors"), [("cycle-rl", "Cycle-RL"), ("backtranslate", "BackTranslate")]
)
def test_a_baseline_does_as_well_as_its_authors_outputs(method, authors, root):
    (result,) = Results(root / "results", "cpu", (0,)).read("yelp", Variant(method))
    theirs = json.loads((root / "results/yelp/cpu/drlst-table2-released.json").read_text())[authors]
    ours = result["transfer"]
    assert ours["sta"] >= 0.6 and ours["unique"] >= 80 and not result["changes"]
    assert ours["wo"] >= theirs["wo"] and ours["gm_drlst"] >= theirs["gm_drlst"]


@pytest.mark.parametrize(
    ("pair", "message"), [("seed=3", "use the flag"), ("train.epochs=5", "other settings")]
)
def test_results_are_never_shown_under_other_settings(pair, message, cli, root, tmp_path):
    copy = shutil.copytree(root / "results", tmp_path / "results")
    words = "--no-train", "--profile", "cpu", "--results", copy, "--set", pair
    status, _, err = cli("reproduce", "table1", *words)
    assert status == 1 and message in err


def test_a_table_names_our_aids_where_its_runs_had_them(cli, root, tmp_path):
    shutil.copytree(root / "results", tmp_path / "r", ignore=shutil.ignore_patterns("*.txt"))
    command = "reproduce", "table3", "--no-train", "--results", tmp_path / "r"
    plain = cli(*command)[1]
    assert "plain profile;" in plain and "aids" not in plain
    title, rest = " ".join(cli(*command, "--profile", "cpu")[1].split()).split(": yelp", 1)
    aids = "our aids (word swaps, waived losses, position binding)"
    assert aids in title and aids in rest


def test_a_table_has_no_row_note_or_claim_of_what_was_not_run(root, tmp_path):
    for method in "idel", "idel-minus":
        shutil.copytree(root / "results/yelp/plain" / method, tmp_path / "yelp/plain" / method)
    results = Results(tmp_path, "plain", (0, 1, 2))
    table, claims = (layouts.save(TABLES[k], results, "yelp") for k in ("table1", "table1-claims"))
    for text in table.latex(), claims.latex():
        assert "IDEL" in text and not any(word in text for word in ("DRLST", "CAAE", "not run"))
    assert r"\label{tab:table1-yelp-plain}" in table.latex() and "rank good" in table.notes[0]
    bold = [line for line in table.latex().splitlines() if r"\textbf" in line]
    assert bold and all("ours" in line for line in bold)


def test_a_table_names_no_aid_that_its_method_ignores(root, tmp_path):
    record = json.loads((root / "results/yelp/cpu/idel-plus/seed-0.json").read_text())
    record["config"]["model"] |= {"swap_salience": 3.0}
    results = Results(tmp_path, "cpu", (0,))
    write_json(results.file("yelp", Variant("idel-plus"), 0), record)
    assert "aids" not in layouts.save(TABLES["idel-plus"], results, "yelp").text()


def test_a_setting_goes_to_the_rows_that_use_it(cli, tmp_path, monkeypatch):
    jobs = []
    monkeypatch.setattr(reproduce, "launch", lambda todo, *_: jobs.extend(todo) or [])
    assert cli(*TABLE, "--runs", tmp_path, "--set", "loss.bound=7")[0] == 0
    bounds = {job.config.method: getattr(job.config.loss, "bound", None) for job in jobs}
    assert bounds == {"drlst": None, "idel": 7}
    for idle in "loss.bond=7", "loss.eraser=leace":
        status, _, err = cli(*TABLE, "--runs", tmp_path, "--set", idle)
        assert status == 1 and idle.partition("=")[0] in err and len(jobs) == 2


def test_the_table_of_attributes_has_a_row_for_each_way_and_none_for_a_missing_model(
    root, tmp_path
):
    table, results = TABLES["attributes"], Results(tmp_path, "cpu", (0,))
    record = json.loads((root / "results/toy/cpu/idel-unseen-parts/seed-0.json").read_text())
    scores = {"acc": 50, "kept": 60, "self_bleu": 70}
    record["transfer_default"]["directions"] = {" → mood=b": scores, "mood=b → mood=a": scores}
    record |= {"default_strength": {"mood": 2}}
    record |= {"probe_matrix": {"mood part": {"mood": 99, "tense": 55, "size": None}}}
    write_json(results.file("toy", table.rows["IDEL"], 0), record)
    first, second = layouts.save(table, results, "toy").rows
    # The record is borrowed from a row with other settings, and so is flagged.
    assert first == ["IDEL (earlier preset)", "mood=b, from no label", 2, 50, 60, 70, 55]
    assert second[:2] == ["", "mood=a"]


@pytest.mark.parametrize("name", ["attributes", "codes"])
def test_a_flag_that_the_note_explains_stands_beside_its_row(root, tmp_path, name):
    shutil.copytree(root / "results/cebab", tmp_path / "cebab")
    table = layouts.save(TABLES[name], Results(tmp_path, "cpu", (0,)), "cebab")
    heads = [row[0] for row in table.rows]
    assert "Ignores its input" in table.text()
    assert "IDEL" in heads and "DRLST (ignores its input)" in heads


def test_files_of_the_same_name_get_their_own_folders(tmp_path):
    sources = "yelp", "mine/yelp.csv", "theirs/yelp.csv"
    assert len({resolve({"data": source}).folder(tmp_path) for source in sources}) == 3


def test_every_committed_result_is_a_row_of_a_table(root):
    results = Results(root / "results", "cpu", (0, 1, 2))
    wanted = {(d, row) for t in TABLES.values() for d in t.corpora for row in t.rows.values()}
    found = [result for data, row in wanted for result in results.read(data, row)]
    assert len(found) == len(list(results.root.glob("*/cpu/*/seed-*.json"))) > 0


@pytest.mark.parametrize("row", TABLES["table1"].rows.values(), ids=lambda row: row.folder)
def test_the_headline_results_are_of_todays_presets_with_curves_and_outputs(row, root):
    results = Results(root / "results", "cpu", (0, 1, 2))
    found = results.read("yelp", row)
    assert found
    for result in found:
        assert not result["changes"] and not result["leaky_dev"] and result["curve"]
        outputs = results.file("yelp", row, result["config"]["seed"]).with_suffix("")
        lines = (outputs / "transfer.txt").read_text().splitlines()
        assert len(lines) == result["transfer"]["sentences"]


def test_results_outlive_their_preset_but_its_seeds_do_not_mix(cli, root, tmp_path):
    copy = shutil.copytree(root / "results", tmp_path / "results")
    file = copy / "yelp/cpu/idel/seed-0.json"
    result = json.loads(file.read_text())
    result["config"]["train"]["epochs"] = 77
    file.write_text(json.dumps(result))
    words = "reproduce", "table3", "--no-train", "--profile", "cpu", "--results", copy
    status, out, _ = cli(*words)
    assert status == 0 and "Not from today's presets: idel's train.epochs was 77" in out
    status, _, err = cli(*words, "--seeds", 0, 1)
    assert status == 1 and "other settings" in err


def test_results_with_different_signatures_do_not_mix(cli, root, tmp_path):
    copy = shutil.copytree(root / "results", tmp_path / "results")
    file = copy / "yelp/cpu/idel/seed-0.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"signature": "other"}))
    status, _, err = cli("reproduce", "table1", "--no-train", "--profile", "cpu", "--results", copy)
    assert status == 1 and "cannot share a table" in err


def test_a_corpus_is_opened_once_however_many_runs_use_it(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(reproduce, "launch", lambda *_: [])
    _, _, err = cli(*TABLE, "--runs", tmp_path, "--seeds", 0, 1, "--set", "data.max_length=5")
    assert "4 of 4 runs" in err and err.count("to max_length, 5 tokens") == 1
