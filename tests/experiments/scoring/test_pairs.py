import csv
import json

import pytest
import sacrebleu

import disentext
from disentext.experiments.scoring.score import score


def scored(cli, folder, rows, *flags, header=("source", "output", "target")):
    with (folder / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    words = "--pairs", folder / "in.csv", "--per-sentence", folder / "out.csv", "--json", *flags
    status, out, err = cli("score", "--data", "toy", *words)
    if status:
        return err
    with (folder / "out.csv").open(encoding="utf-8") as file:
        return json.loads(out), list(csv.DictReader(file))


def test_the_test_set_as_pairs_scores_as_the_test_set_does(cli, corpus, perfect, tmp_path):
    sources = corpus.test.texts()
    outputs = [*perfect[:200], *sources[200:299], ""]
    targets = [corpus.styles[1 - label].upper() for label in corpus.test.labels]
    header = "Source", "Output", "Target", "Reference 1"
    result, rows = scored(
        cli, tmp_path, zip(sources, outputs, targets, perfect, strict=True), header=header
    )
    expected = score(corpus, outputs)
    assert all(
        result[key] == expected[key] for key in ("acc", "self_bleu", "ref_bleu", "joint", "empty")
    )
    assert result["signature"] != expected["signature"]
    assert [row["output"] for row in rows] == outputs
    assert (
        result["reference_rows"]["copy"]["ref_bleu"]
        == expected["reference_rows"]["copy"]["ref_bleu"]
    )


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [
        ("source,text,target", "a,b,positive", "no column 'output'"),
        ("source,output,target", "a,b,happy", "line 2: unknown style 'happy'"),
        ("source,output,target", ",b,positive", "line 2: the source is empty"),
    ],
)
def test_a_mistake_gets_its_line(cli, tmp_path, header, row, cause):
    assert cause in scored(cli, tmp_path, [row.split(",")], header=header.split(","))


@pytest.mark.slow
def test_quality_sees_each_way_of_failing(cli, tmp_path):
    source = "Our waiter Tom was rude, and the 2 pizzas were cold."
    good = "Our waiter Tom was friendly, and the 2 pizzas were hot."
    bad = [
        source,
        f"{source} Great!",
        good.replace("pizzas", "tires"),
        good.replace("2", "9"),
        "Hot were 2 and Tom pizzas the friendly, our was waiter.",
        "Great food and great service.",
        "",
    ]
    result, rows = scored(
        cli, tmp_path, [(source, o, "positive") for o in (good, *bad)], "--pretrained"
    )
    first, *others = (float(row["quality"]) for row in rows)
    assert first > 0.6 and max(others) < first - 0.1 and others[-1] == 0
    assert result["quality"] == pytest.approx(100 * (first + sum(others)) / len(rows), abs=0.01)

    outputs = "The soup was delicious.", "The soup was not delicious."
    kept = [("The soup was really tasty.", output, "positive") for output in outputs]
    result, rows = scored(cli, tmp_path, kept, "--pretrained", "--meaning", "kept")
    same, negated = (float(row["quality_content"]) for row in rows)
    assert same > 0.5 > 10 * negated and "meaning:kept" in result["signatures"]["quality"]


def test_a_changed_number_is_a_changed_word(cli, tmp_path):
    source, output = (
        f"We waited {a} minutes and paid {b} dollars." for a, b in [(45, 38), (900, 7)]
    )
    header = "source", "output", "target", "reference"
    result, (row,) = scored(cli, tmp_path, [(source, output, "positive", source)], header=header)
    expected = sacrebleu.sentence_bleu(output, [source]).score
    found = result["self_bleu"], result["ref_bleu"], float(row["self_bleu"])
    assert found == pytest.approx([expected] * 3, abs=0.01) and expected < 30


def test_an_attributes_self_bleu_sees_numbers_too(monkeypatch, tmp_path):
    monkeypatch.setenv("DISENTEXT_CACHE", str(tmp_path))  # Other tests need better judges.
    monkeypatch.setattr("disentext.evaluation.judges.MAX_STEPS", 5)
    source, output = (f"We waited {minutes} minutes for the soup." for minutes in (45, 900))
    result = disentext.score(
        "toy",
        pairs=[(source, output, "tense=past")],
        settings={"data.label_column": "sentiment,tense"},
    )
    expected = sacrebleu.sentence_bleu(output, [source]).score
    assert result["attributes"]["tense"]["self_bleu"] == pytest.approx(expected, abs=0.01)
