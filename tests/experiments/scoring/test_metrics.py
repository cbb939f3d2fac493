"""A metric is a function: a user's, a package's, and the field's."""

import json
import shutil
from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pandas as pd
import pytest
import sacrebleu

import disentext
from disentext import DisentextError, hub
from disentext.evaluation.bleu import sari
from disentext.experiments.scoring import outputs
from disentext.files import read_json, write_json

MINE = """
def shorter(sources, outputs, targets, references):
    print("This must not spoil the JSON.")
    return [len(old) - len(new) for old, new in zip(sources, outputs)]

shorter.heading, shorter.better = "Letters saved", "lower"
"""
SMALL = "sentence-transformers/all-MiniLM-L6-v2"
PAIRS = pd.DataFrame(
    [
        ("The soup was really very bad indeed today.", "Good soup.", "positive", "Fine soup."),
        ("Bad.", "It was all good, my dear old friend.", "positive", "Good."),
        ("We paid $12 at Luigi's, gladly.", "We paid $12 at Luigi's, sadly.", "negative", None),
        ("It is a nice day", "", "negative", "It is a bad day"),
    ],
    columns=["Source", "Output", "Target", "Reference"],
)


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)
    PAIRS.to_csv(tmp_path / "pairs.csv", index=False)


def test_pairs_need_no_corpus(cli, mine, monkeypatch):
    monkeypatch.setattr(outputs, "load_corpus", None)
    words = "score", "--pairs", "pairs.csv", "--metric", "mine.shorter"
    result = json.loads(cli(*words, "--json")[1])
    saved = PAIRS.Source.str.len() - PAIRS.Output.str.len()
    low, high = result["intervals"]["shorter"]
    assert low < result["shorter"] == saved.mean() < high and "acc" not in result
    expected = sacrebleu.corpus_bleu(list(PAIRS.Output), [list(PAIRS.Source)], lowercase=True)
    assert result["self_bleu"] == pytest.approx(expected.score, abs=1e-3)
    assert result["signatures"]["shorter"].startswith("shorter|code:")
    text = cli(*words)[1]
    assert all(part in text for part in ("Letters saved", "--style-judge", "rank good systems"))

    in_python = disentext.score(pairs=PAIRS, metrics="mine.shorter")
    assert in_python == result and list(in_python.sentences["shorter"]) == list(saved)
    PAIRS[["Source", "Output"]].to_csv("bare.tsv", sep="\t", index=False)
    assert disentext.score(pairs="bare.tsv")["self_bleu"] == result["self_bleu"]
    assert "no target" in cli("score", "--pairs", "bare.tsv", "--style-judge", "any")[2]


def test_a_function_gets_natural_text_and_may_skip_a_sentence(corpus, perfect):
    seen = []

    def spy(*columns):
        seen.append([column[0] for column in columns])
        return [None, *[True] * 299]

    result = disentext.score("toy", perfect, metrics=[spy])
    source, output, target, references = seen[0]
    assert source == "The pie at this restaurant was stale."
    assert [output] == references == ["The pie at this restaurant was fresh."]
    assert (target, result["spy"]) == ("positive", 1) and np.isnan(result.sentences["spy"][0])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: 0.5, "for each of the 4 sentences, but gave 0.5"),
        (lambda: [1, 2], "for each of the 4"),
        (lambda: [[1, 2], [3, 4]], "for each of the 4"),
        (lambda: list("good"), "for each of the 4"),
        (lambda: [1, 2, 3, np.inf], "finite"),
        (lambda: dict.fromkeys(range(4)), "for each of the 4"),
        (lambda: 1 / 0, r"test_metrics.py, line \d+: ZeroDivisionError"),
        (lambda: (1 / 0 for _ in range(4)), r"test_metrics.py, line \d+: ZeroDivisionError"),
        (lambda: json.loads("{"), r"test_metrics.py, line \d+: JSONDecodeError"),
    ],
)
def test_a_broken_metric_is_named(answer, cause):
    def broken(*_):
        return answer()

    with pytest.raises(DisentextError, match=f"broken .*{cause}"):
        disentext.score(pairs=PAIRS, metrics=[broken])


def generation(*_):
    """An evaluation has a section of this name."""


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("bertscroe", "did you mean 'bertscore'"),
        ("mine.longer", "no function longer"),
        ("mine.py", "FILE.FUNCTION"),
        ("theirs.shorter", "there is no .*theirs.py"),
        ("acc", "--style-judge"),
        ("j", "--style-judge"),
        ("usable=another/model", "usable takes no model"),
        (lambda *_: [], "rename it"),
        (sari, "rename it"),
        (generation, "rename it"),
    ],
)
def test_a_wrong_name_is_refused(mine, name, cause):
    with pytest.raises(DisentextError, match=cause):
        disentext.score(pairs=PAIRS, metrics=[name])


@pytest.mark.parametrize("name", ["ref_bleu", "ref_chrf", "sari", "ref_bertscore"])
def test_a_metric_of_human_rewrites_is_refused_without_them(name):
    with pytest.raises(DisentextError, match=f"{name} needs human rewrites"):
        disentext.score(pairs=PAIRS.drop(columns="Reference"), metrics=[name])


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def shorter(:", r"failed: SyntaxError: .*faulty.py, line 1"),
        ("import absent", r"faulty.py, line 1: ModuleNotFoundError"),
        ("def shorter(sources, outputs): ...", "failed: TypeError: .* 4 were given"),
        (f"{MINE}shorter.digits = 'two'", "shorter.digits must be a valid integer"),
        (f"{MINE}shorter.digits = 6", "shorter.digits must be less than or equal to 4"),
        (f"{MINE}shorter.better = 'less'", "shorter.better must be 'higher', 'lower' or"),
    ],
)
def test_a_mistake_in_a_metrics_file_gets_one_line(mine, tmp_path, code, cause):
    (tmp_path / "faulty.py").write_text(code)
    with pytest.raises(DisentextError, match=cause):
        disentext.score(pairs=PAIRS, metrics=["faulty.shorter"])


def test_a_package_adds_a_metric(mine, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy("mine.py", "a_package.py")
    entry = EntryPoint("brevity", "a_package:shorter", outputs.ENTRY_POINTS)
    monkeypatch.setattr(outputs, "entry_points", EntryPoints([entry]).select)
    result = disentext.score(pairs=PAIRS, metrics=["brevity", "mine.shorter"])
    assert result["brevity"] == result["shorter"]


def test_a_stored_metric_reaches_the_table_the_test_and_the_report(
    cli, run, mine, tmp_path, capsys
):
    first = shutil.copytree(run, tmp_path / "runs" / "a")
    result = disentext.evaluate(first, metrics=["mine.shorter"])
    assert "spoil" in capsys.readouterr().out  # In Python, a metric may print.
    assert result == read_json(first / "evaluation.json")
    assert result.sentences["shorter"].mean() == pytest.approx(
        result["transfer_default"]["shorter"], abs=1e-4
    )
    # Another run, whose stored values are all 2 higher.
    second = shutil.copytree(first, tmp_path / "runs" / "b")
    write_json(second / "run.json", read_json(second / "run.json") | {"title": r"$\beta$-IDEL"})
    rows = pd.read_csv(second / "outputs/transfer.csv")
    rows.assign(shorter=rows.shorter + 2).to_csv(second / "outputs/transfer.csv")
    result["transfer"]["shorter"] += 2
    write_json(second / "evaluation.json", result)
    (tmp_path / "mine.py").rename("other.py")

    words = "table", "runs", "--baseline", "IDEL", "--columns", "shorter,sari,generation.acc,mig"
    table = json.loads(cli(*words, "--out", "paper", "--json")[1])
    assert table["columns"][2:] == ["Letters saved", "SARI", "ACC (generation)", "MIG"]
    tests = table["tests"][r"$\beta$-IDEL"]["metrics"]
    assert (tests["shorter"]["interval"], tests["sari"]["p"]) == ([2, 2], 1)
    latex = (tmp_path / "paper/table.tex").read_text()
    assert "\nIDEL & 1 & \\textbf" in latex and "\n$\\beta$-IDEL & 1 & \\textbf" not in latex
    compared = json.loads(cli("compare", "--first", second, "--second", first, "--json")[1])
    assert compared["metrics"]["shorter"]["verdict"] == "first is higher"
    assert cli("report", "runs", "--top", 0)[0] == 0
    assert "Letters saved" in (tmp_path / "runs/report.html").read_text()

    assert "did you mean 'shorter'" in cli("table", "runs", "--columns", "shortre")[2]
    result["signatures"]["shorter"] = "another version"
    write_json(second / "evaluation.json", result)
    assert "cannot share a table" in cli("table", "runs", "--columns", "shorter")[2]
    again = json.loads(cli("table", "runs", "--metric", "other.shorter", "--json")[1])
    assert len({row[again["columns"].index("Letters saved")] for row in again["rows"]}) == 1


def test_sari_is_that_of_hugging_faces_evaluate():
    """The first value is the example in its documentation."""
    source = "About 95 species are currently accepted ."
    references = [
        "About 95 species are currently known .",
        "About 95 species are now accepted .",
        "95 species are now accepted .",
    ]
    assert sari(source, "About 95 you now get in .", references) == pytest.approx(0.26953601953)
    assert sari(source, references[1], references[1:2]) == 1
    # A copy adds and deletes nothing, and keeps 2 words, where the reference keeps 1.
    assert sari("a b", "a b", ["a c"]) == pytest.approx(((2 / 3 + 1) + 1 + 3 + 3) / 12)


def test_bertscore_is_that_of_torchmetrics():
    """It is given a pair at a time, since it returns a batch's scores out of order.

    It differs a little, because it lets no word match the tokens that open and close a text.
    """
    from torchmetrics.functional.text.bert import bert_score

    options = {"model": hub.load_model(SMALL, "AutoModel"), "num_layers": 6}
    options["user_tokenizer"] = hub.load_tokenizer(SMALL)
    metrics = [f"{key}={SMALL}" for key in ("bertscore", "ref_bertscore")]
    rows = disentext.score(pairs=PAIRS, metrics=metrics).sentences
    for row in range(3):
        expected = bert_score([PAIRS.Output[row]], [PAIRS.Source[row]], **options)["f1"]
        assert rows.bertscore[row] == pytest.approx(float(expected), abs=0.01)
    expected = bert_score([PAIRS.Output[0]], [PAIRS.Reference[0]], **options)["f1"]
    assert rows.ref_bertscore[0] == pytest.approx(float(expected), abs=0.01)
    assert np.isnan(rows.ref_bertscore[2]) and rows.bertscore[3] == rows.ref_bertscore[3] == 0
