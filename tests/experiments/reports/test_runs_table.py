"""`table` and `compare`, on copies of one run whose outputs and settings are planted."""

import csv
import json
import shutil
import statistics

import numpy as np
import pytest

from disentext.experiments.papers import claims, layouts, parts
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.tables import TABLES, Variant
from disentext.experiments.reports.figures import Plot, Series
from disentext.experiments.runs.directory import Run
from disentext.experiments.scoring.outputs import describe
from disentext.files import read_json, write_json, write_text


@pytest.fixture
def plant(run, tmp_path, corpus, toy_evaluator, perfect):
    """A run that rewrites a `share` of the sentences perfectly, and copies the rest."""

    def make(folder, seed, share, method="idel", title=None, order=None, **loss):
        out = shutil.copytree(run, tmp_path / "runs" / folder / f"seed-{seed}")
        record = read_json(out / "run.json") | {"title": title}
        record["config"] |= {"seed": seed, "method": method}
        record["config"]["loss"] |= loss
        write_json(out / "run.json", record)
        right = np.random.default_rng(order or seed).permutation(len(perfect)) < share * len(
            perfect
        )
        outputs = np.where(right, perfect, corpus.test.texts()).tolist()
        write_text(out / "outputs/transfer.txt", "".join(f"{text}\n" for text in outputs))
        scores = toy_evaluator.transfer(outputs)
        curve = [{"strength": 0, "acc": 0, "self_bleu": 100}, {"strength": 1} | scores]
        own = {"protocol": "example", "provenance": {"profile": "smoke", "hardware": "1 core"}}
        own |= {"transfer": scores, "curve": curve}
        write_json(out / "evaluation.json", describe(corpus, toy_evaluator) | own)
        return out

    return make


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_seeds_are_grouped_and_tested_against_the_baseline(plant, cli, tmp_path):
    ours = [plant("idel", seed, share) for seed, share in enumerate([0.5, 0.52, 0.54])]
    for seed, share in enumerate([0.9, 0.92, 0.91]):
        plant("mine", seed, share, "not-installed", "=Mine & <b>")
    out = tmp_path / "paper"
    status, text, _ = cli("table", tmp_path / "runs", ours[0], "--baseline", "idel", "--out", out)
    assert status == 0 and "counts the seeds (3 and 3)" in text
    first, second = rows_of(out / "table.csv")
    scores = [read_json(run / "evaluation.json")["transfer"]["acc"] for run in ours]
    assert (first["Method"], first["Seeds"], second["Method"]) == ("IDEL", "3", "'=Mine & <b>")
    assert float(first["ACC"]) == pytest.approx(statistics.mean(scores))
    assert float(first["ACC ±"]) == pytest.approx(statistics.stdev(scores))
    verdicts = {row["Metric"]: row["Verdict"] for row in rows_of(out / "differences.csv")}
    assert (verdicts["ACC"], verdicts["S-BLEU"]) == ("higher", "lower")
    assert r"=Mine \& \textless{}b" in (out / "table.tex").read_text()
    assert read_json(out / "table.json")["tests"]["=Mine & <b>"]["seeds"] == [3, 3]
    point = rows_of(out / "curves.csv")[1]
    assert float(point["deviation over seeds"]) == pytest.approx(statistics.stdev(scores), abs=1e-5)


def test_a_claim_gets_the_verdict_of_the_same_runs_against_a_baseline(plant, cli, tmp_path):
    table, results = TABLES["table1-claims"], Results(tmp_path / "results", "smoke", (0, 1, 2))
    for method, shares in {"idel": [0.5, 0.52, 0.54], "idel-minus": [0.9, 0.92, 0.91]}.items():
        for seed, share in enumerate(shares):
            run = Run(plant(f"toy/smoke/{method}", seed, share, method, order=len(method)))
            results.collect(run, file := results.file("toy", Variant(method), seed))
            record = read_json(file) | {
                "config": results.config("toy", Variant(method), seed).to_dict()
            }
            record["provenance"] |= {"seed": seed, "data": "toy"}
            write_json(file, record)

    def claim():
        made = layouts.save(table, results, "toy")
        return made.rows[0][-2:], "no resamples" in made.notes[0]

    (seeds_only, _), warned = claim()
    parts.gather(table, results, "toy", tmp_path / "runs", {"idel", "idel-minus"})
    (difference, verdict), still_warned = claim()
    out = cli("table", tmp_path / "runs", "--baseline", "idel-minus", "--json")[1]
    test = json.loads(out)["tests"]["IDEL"]["metrics"]["gm"]
    assert warned and not still_warned and seeds_only.error != difference.error
    assert verdict == claims.VERDICTS[test["verdict"]]
    assert difference.value + difference.error == pytest.approx(test["interval"][1], abs=1e-3)


def test_rows_are_named_by_what_differs_and_a_copy_is_no_new_seed(plant, cli, tmp_path):
    plant("a", 0, 0.5, bound=1.0), plant("b", 0, 0.5, bound=0.5), plant("c", 0, 0.5, bound=0.5)
    status, out, err = cli("table", tmp_path / "runs", "--json")
    rows = [row[:2] for row in json.loads(out)["rows"]]
    assert status == 0 and rows == [["IDEL (loss.bound=1)", 1], ["IDEL (loss.bound=0.5)", 1]]
    assert "repeats the run" in err
    assert "several rows" in cli("table", tmp_path / "runs", "--baseline", "idel")[2]
    out = cli("table", tmp_path / "runs", "--baseline", "IDEL (loss.bound=1)")[1]
    assert "about these two runs, and not about the methods" in out


def test_a_run_without_a_curve_is_not_left_out_of_the_figure_in_silence(plant, cli, tmp_path):
    file = plant("a", 0, 0.5) / "evaluation.json"
    write_json(file, {key: value for key, value in read_json(file).items() if key != "curve"})
    status, _, err = cli("table", file.parent, "--out", tmp_path / "paper")
    assert status == 0 and "leaves out runs of IDEL" in err


def test_a_metric_that_skipped_every_sentence_leaves_its_cell_empty(plant, cli):
    result = read_json(file := plant("a", 0, 0.5) / "evaluation.json")
    result["signatures"]["sari"], result["transfer"]["sari"] = "a version", None
    write_json(file, result)
    table = json.loads(cli("table", file.parent, "--json")[1])
    assert table["rows"][0][table["columns"].index("SARI")] is None


def test_other_judges_or_data_never_share_a_table(plant, cli, tmp_path):
    file = plant("a", 0, 0.5) / "evaluation.json"
    plant("a", 1, 0.5)
    write_json(file, read_json(file) | {"signature": "other"})
    assert "cannot share a table" in cli("table", tmp_path / "runs")[2]
    assert "no finished run" in cli("table", file.parent / "outputs")[2]


def test_two_seeds_against_two_others_have_no_winner(plant, cli, tmp_path):
    runs = [plant("idel", seed, share) for seed, share in enumerate([0.9, 0.7, 0.55, 0.75])]

    def compare(first, second):
        return json.loads(cli("compare", "--first", *first, "--second", *second, "--json")[1])

    single = compare(runs[:1], runs[2:3])
    assert single["metrics"]["acc"]["p"] == 0.001 and "these two runs" in single["scope"]
    result = compare(runs[:2], runs[2:])
    assert result["seeds"] == [2, 2] and result["metrics"]["acc"]["p"] > 0.05
    assert {test["verdict"] for test in result["metrics"].values()} == {"no winner"}
    plant("idel", 9, 0.5, bound=0.5)
    assert "only seeds of one" in cli("compare", "--first", runs[0].parent, "--second", runs[0])[2]


def test_each_sentences_scores_average_to_the_systems(cli, write_lines, perfect, corpus, tmp_path):
    outputs = write_lines("outputs", ["", *corpus.test.texts()[1:100], *perfect[100:]])
    words = "score", "--data", "toy", "--outputs", outputs, "--json", "--per-sentence"
    scores, rows = json.loads(cli(*words, tmp_path / "s.csv")[1]), rows_of(tmp_path / "s.csv")
    assert [row["source"] for row in rows] == corpus.test.texts()
    assert (rows[-1]["output"], rows[-1]["target"]) == (perfect[-1], "negative")
    assert [float(row["self_bleu"]) for row in rows[:2]] == [0, 100]
    names = {name: name for name in ("style", "content", "fluency", "joint")}
    for column, name in (names | {"in_target_style": "acc"}).items():
        assert 100 * np.mean([float(r[column]) for r in rows]) == pytest.approx(
            scores[name], abs=0.01
        )
    assert "would overwrite" in cli(*words, outputs)[2]


def test_a_figure_is_a_vector_pdf_at_column_width(tmp_path):
    Plot("T", "x", "y", [Series("$a^$", [1, 2], [[1, 2], [3, 6]]), Series("b", [], [])]).save(
        tmp_path / "f"
    )
    pdf = (tmp_path / "f.pdf").read_bytes()
    assert b"/MediaBox [ 0 0 218.16 " in pdf and b"/Image" not in pdf.replace(
        b"/ImageB /ImageC /ImageI", b""
    )
    assert b"/Type3" not in pdf and (tmp_path / "f.png").exists()
    numbers = [(r["x"], r["y"], r["deviation over seeds"]) for r in rows_of(tmp_path / "f.csv")]
    assert numbers == [("1.0", "2.0", "1.414214"), ("2.0", "4.0", "2.828427")]
