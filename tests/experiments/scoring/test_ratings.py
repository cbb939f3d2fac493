import csv
import functools
import json

import krippendorff
import numpy as np
import pytest

from disentext.datamodules.text.edits import natural
from disentext.errors import DisentextError
from disentext.evaluation.ratings import agreed_grade, krippendorff_alpha
from disentext.experiments.scoring.rating_sheets import export_sheets, read_sheets


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
@pytest.mark.parametrize("seed", range(3))
def test_alpha_agrees_with_the_krippendorff_package(level, seed):
    rng = np.random.default_rng(seed)
    grades = (rng.integers(5, size=40) + rng.integers(3, size=(4, 40))).astype(float)
    grades[rng.random(grades.shape) < 0.4] = np.nan
    units = [unit[~np.isnan(unit)].tolist() for unit in grades.T]
    expected = krippendorff.alpha(grades, level_of_measurement=level)
    assert krippendorff_alpha(units, ordinal=level == "ordinal") == pytest.approx(expected)


def test_idels_rule_for_disagreement():
    assert agreed_grade([1, 3], 2) == 2
    assert np.isnan(agreed_grade([1, 4], 2))


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def fill(path, answer, delimiter=","):
    rows = [row | answer(row) for row in reversed(rows_of(path))]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def test_idels_protocol_from_export_to_report(cli, write_lines, corpus, perfect, tmp_path):
    sources, folder = corpus.test.texts(), tmp_path / "study"
    command = ["ratings", "export", "--data", "toy", "--sentences", 20, "--out", folder]
    for name, lines in {"exact": perfect, "twin": perfect, "copier": sources}.items():
        command += ["--system", name, write_lines(name, lines)]
    assert cli(*command)[0] == 0
    sheets = sorted(folder.glob("sheets/*.csv"))
    first, second = ([row["id"] for row in rows_of(path)] for path in sheets)
    assert first != second
    assert sorted(first) == sorted(second)
    assert len(first) == 40
    assert not any(word in sheets[0].read_text() for word in ("copier", "exact", "positive"))
    assert "not been filled in" in cli("ratings", "report", folder)[2]

    show = functools.partial(natural, tokenizer=corpus.tokenizer)
    names = {show(t.split()): "negative" if i < 150 else "Positive" for i, t in enumerate(sources)}
    names |= {show(t.split()): "positive" if i < 150 else "negative" for i, t in enumerate(perfect)}

    def rater(content, copy_fluency):
        return lambda row: {
            "style": names[row["rewrite"]],
            "content": content,
            "fluency": copy_fluency if row["rewrite"] == row["source"] else 2,
        }

    fill(sheets[0], rater(5, 5))
    fill(sheets[1], rater("3.0", 2), delimiter=";")
    result = json.loads(cli("ratings", "report", folder, "--json")[1])
    exact, twin, copier = result["systems"].values()
    assert exact == twin
    assert [exact[name] for name in ("style", "content", "fluency")] == [5, 4, 2]
    assert exact["gm"] == pytest.approx(40 ** (1 / 3), abs=1e-4)
    assert (copier["style"], copier["fluency"], copier["disputed"]["fluency"]) == (0, None, 20)
    assert result["alpha"]["style"] == 1
    assert "3.42" in cli("ratings", "report", folder)[1]
    assert "may hold ratings" in cli(*command)[2]


def test_each_sentence_goes_to_two_of_idels_raters(corpus, perfect, tmp_path):
    sheets = export_sheets(corpus, {"a": perfect}, tmp_path, raters=5, sentences=10)
    ids = [{row["id"] for row in rows_of(path)} for path in sheets]
    assert [len(own) for own in ids] == [4] * 5
    assert {sum(item in own for own in ids) for item in set.union(*ids)} == {2}


def test_drlsts_protocol_and_damaged_sheets(corpus, tmp_path):
    systems = {"a": ["=cmd|x"] * 300}
    sheets = export_sheets(corpus, systems, tmp_path, protocol="drlst", raters=3, sentences=4)
    row = rows_of(sheets[2])[0]
    assert row["rewrite"].startswith("'=")
    assert row["target"] in corpus.styles
    for path, grade in zip(sheets[:2], (1, 5), strict=True):
        fill(path, lambda _, grade=grade: {"style": grade, "content": 3, "fluency": 3})
    result = read_sheets(tmp_path)
    assert (result["systems"]["a"]["gm"], result["blank"]) == (3, 12)

    fill(sheets[2], lambda _: {"style": 0})
    with pytest.raises(DisentextError, match=r"rater-3.csv, line 2: '0' is not one of 1, 2"):
        read_sheets(tmp_path)
    fill(sheets[2], lambda _: {"style": 1, "id": "item-1"})
    with pytest.raises(DisentextError, match="line 3: 'item-1' is repeated"):
        read_sheets(tmp_path)
    sheets[2].write_text("id,style\n")
    with pytest.raises(DisentextError, match="lost the column 'content'"):
        read_sheets(tmp_path)
    (tmp_path / "key.json").write_text('{"format": 2}')
    with pytest.raises(DisentextError, match="upgrade"):
        read_sheets(tmp_path)
