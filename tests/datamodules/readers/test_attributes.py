import json
import zipfile

import pytest

from disentext import DisentextError
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import describe, load_corpus

CELLS = [("Good", "past"), ("bad", "now"), ("good", "-"), ("", "NOW"), ("bad", "now"), ("n/a", "")]


@pytest.fixture
def table(tmp_path):
    rows = (
        f"{n}\tIt was Day {n} for w{n}. We left.\t" + "\t".join(CELLS[n % 6]) for n in range(120)
    )
    (path := tmp_path / "t.tsv").write_text("\n".join(["id\ttext\tSentiment\tThe tense", *rows]))
    return str(path)


@pytest.mark.parametrize("named", ["sentiment, the tense", "all"])
def test_several_label_columns(named, table):
    corpus = load_corpus(DataConfig(table, label_column=named))
    assert corpus.styles.attributes == {"sentiment": ("bad", "good"), "the_tense": ("now", "past")}
    assert [*corpus.report["styles"].values()] == [40, 40, 60, 20]
    assert corpus.report["skipped"] == {"no label": 20}
    assert corpus.report["together"][0]["cramers_v"] == 1
    assert all(text.startswith("It was Day") and "We left" in text for text in corpus.train.raw())


def test_an_unused_column_is_named(table, cli):
    assert "the_tense; for several attributes, use" in cli("data", table)[1]
    assert "sentiment by the_tense" in cli("data", table, "--label-column", "all")[1]


@pytest.mark.parametrize(
    ("named", "message"),
    [("sentiment,tens", "unknown label column 'tens'"), ("text,sentiment", "both the text")],
)
def test_a_wrong_column_is_refused(named, message, table):
    with pytest.raises(DisentextError, match=message):
        describe(DataConfig(table, "text", named))


def test_a_column_may_have_a_comma_in_its_name(tmp_path):
    rows = (f"we saw w{n} there\t{'ab'[n % 2]}" for n in range(40))
    (path := tmp_path / "t.tsv").write_text("\n".join(["text\tgood, or bad", *rows]))
    assert load_corpus(DataConfig(str(path), label_column="good, or bad")).styles == ("a", "b")


def test_a_dash_is_a_label_beside_a_plus_however_late_that_comes(tmp_path):
    rows = (f"we saw w{n} there,{'-+'[n > 1010]},{'ab-'[n % 3]},x" for n in range(1050))
    (path := tmp_path / "t.csv").write_text("\n".join(["text,sign,kind,sign_kind", *rows]))
    found = describe(DataConfig(str(path), label_column="sign,kind"))["styles"]
    assert found == {"sign=+": 39, "sign=-": 1011, "kind=a": 350, "kind=b": 350}


def test_toy_with_tenses():
    settings = {"label_column": "sentiment,tense", "agreement": 0.9, "held_out": "negative,present"}
    corpus = load_corpus(DataConfig("toy", **settings))
    assert corpus.report["together"][0]["counts"] == [[2700, 0], [300, 2700]]
    test = corpus.test
    assert len(set(corpus.dev.labels)) == 3 and len(set(test.labels)) == 4
    for text, (rewrite,), target in zip(test.texts(), test.references, test.targets, strict=True):
        changed = set(text.split()) ^ set(rewrite.split())
        verbs = {"is", "was", "has", "had", "have", "said", "says", "did", "do", "does"}
        assert changed and (changed <= verbs) == corpus.styles[target].startswith("tense")


def test_cebab_pairs_only_the_edits_that_turn_one_aspect(tmp_path, monkeypatch):
    def records(split):
        edits = [
            ("Fine food, rude staff", "Positive", "Negative"),
            ("Bad food, rude staff", "Negative", "Negative"),
            ("Fine food", "Positive", "unknown"),
            ("Bad food, kind staff", "Negative", "Positive"),
        ]
        return [
            {"original_id": split, "is_original": not place, "description": f"{text} at {split}."}
            | {"food_aspect_majority": food, "service_aspect_majority": service}
            | {"ambiance_aspect_majority": "no majority", "noise_aspect_majority": ""}
            for place, (text, food, service) in enumerate(edits)
        ]

    monkeypatch.setenv("DISENTEXT_DATA", str(tmp_path))
    (tmp_path / "cebab").mkdir()
    with zipfile.ZipFile(tmp_path / "cebab" / "CEBaB-v1.1.zip", "w") as archive:
        for split in "train_inclusive", "dev", "test":
            archive.writestr(f"CEBaB-v1.1/{split}.json", json.dumps(records(split)))
    corpus = load_corpus(DataConfig("cebab", label_column="food,service"))
    assert not corpus.train.pairs.any() and len(corpus.test) == 4
    row = corpus.test.raw().index("Fine food, rude staff at test.")
    assert corpus.styles[corpus.test.targets[row]] == "food=negative"
    assert corpus.test.references[row] == ["bad food , rude staff at test ."]
    assert sum(map(len, corpus.test.references)) == 2
