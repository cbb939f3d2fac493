import io
import json
import tarfile

import pytest

from disentext.datamodules import pins
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import describe, load_corpus
from disentext.errors import DisentextError


@pytest.fixture
def published(mirror, monkeypatch):
    """A miniature of the published files, in which every line names its file."""
    for group in ("YELP", "YELP_PAPER_TEST", "YELP_TEST", "YELP_REFERENCES"):
        names = [pin.name for pin in getattr(pins, group)]
        files = [mirror.publish(name, f"{name[5:]} a\n{name[5:]} b\n") for name in names]
        monkeypatch.setattr(pins, group, files)


def test_the_full_corpus_offers_both_test_sets(published):
    paper = load_corpus(DataConfig(test_set="paper"))
    assert paper.description == "Yelp, 4 training sentences"
    assert paper.test.texts()[0] == "sentiment.test.0 a" and paper.test.references is None
    default = load_corpus(DataConfig())
    assert default.test.texts() == ["test.0 a", "test.0 b", "test.1 a", "test.1 b"]
    assert default.test.labels.tolist() == [0, 0, 1, 1]
    assert default.test.references[2] == [f"reference{k}.1 a" for k in range(4)]
    assert default.train_fingerprint == paper.train_fingerprint
    assert default.fingerprint != paper.fingerprint


def test_a_stand_in_is_named_and_gets_no_published_test_set(published, mirror, data_dir):
    load_corpus(DataConfig())
    (data_dir / "yelp/sentiment.train.0").write_text("a few lines\n")
    assert load_corpus(DataConfig()).description == "Yelp stand-in, 3 training sentences"
    with pytest.raises(DisentextError, match="is a stand-in"):
        load_corpus(DataConfig(test_set="paper"))
    assert "yelp/sentiment.test.0" not in mirror.requests


@pytest.mark.parametrize("test_set", ["references", "paper"])
def test_dev_holds_no_sentence_of_the_test_set(test_set, published, mirror, monkeypatch):
    """As in the published Yelp, whose dev split has every line of the default test set."""
    clean = load_corpus(DataConfig(test_set=test_set))
    assert clean.leaky_fingerprint is None and clean.report["left_out_of_dev"] == 0

    def with_test_lines(pin):
        content = (mirror.folder / pin.name).read_text()
        if ".dev." in pin.name:
            content += "".join(f"{text}\n" for text in clean.test.texts())
        return mirror.publish(pin.name, content)

    monkeypatch.setattr(pins, "YELP", list(map(with_test_lines, pins.YELP)))
    monkeypatch.setenv("DISENTEXT_DATA", str(mirror.folder.with_name("leaky")))
    corpus = load_corpus(DataConfig(test_set=test_set))
    assert corpus.dev.texts() == clean.dev.texts() and corpus.test.texts() == clean.test.texts()
    assert corpus.report["left_out_of_dev"] == 8 and corpus.report["overlap"]["test in dev"] == 0
    assert corpus.leaky_fingerprint not in (None, corpus.fingerprint)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "stored"),
    [("yelp", "cfe59525fe5394c4"), ("personality", "35f0333b43689ea2")],
)
def test_the_stand_ins_still_match_runs_that_had_test_sentences_in_dev(name, stored, real):
    corpus = load_corpus(DataConfig(name))
    if "stand-in" not in corpus.description:
        pytest.skip("these are the stand-ins' fingerprints")
    assert set(corpus.test.texts()).isdisjoint(corpus.dev.texts())
    assert corpus.fingerprint != stored and corpus.leaky_fingerprint == stored


def test_references_must_be_line_for_line(published, data_dir):
    load_corpus(DataConfig())
    (data_dir / "yelp/reference2.1").write_text("one line\n")
    with pytest.raises(DisentextError, match=r"reference2\.1 has 1 lines"):
        load_corpus(DataConfig())


@pytest.mark.slow
def test_real_yelp(real):
    corpus = load_corpus(DataConfig())
    assert corpus.styles == ("negative", "positive")
    assert corpus.test.labels.tolist() == [0] * 500 + [1] * 500
    assert corpus.test.texts()[500] == "it 's small yet they make you feel right at home ."
    assert {len(references) for references in corpus.test.references} == {4}
    assert corpus.max_length == 15 and 9000 < len(corpus.vocabulary) < 10_000
    assert {"delicious", "rude"} <= corpus.style_words() - corpus.stop_words()


def test_amazon_never_trains_on_a_test_sentence(mirror, data_dir, monkeypatch):
    contents = [
        "leaked .\nfine ,  really . \nbad .\n",
        "0\n1\n0\n",
        "ok .",
        "1",
        "up .\ndown .",
        "1\n0",
    ]
    rewrites = ["leaked .\tIt didn't leak.", "works .\tBroke in 2 days"]
    for group, texts in (("AMAZON", contents), ("AMAZON_REFERENCES", rewrites)):
        names = [pin.name for pin in getattr(pins, group)]
        monkeypatch.setattr(pins, group, list(map(mirror.publish, names, texts)))
    corpus, paper = (load_corpus(DataConfig("amazon", test_set=s)) for s in ("references", "paper"))
    assert corpus.description == "Amazon, 2 training sentences"
    assert corpus.train.texts() == paper.train.texts() == ["fine , really .", "bad ."]
    assert corpus.train.labels.tolist() == [1, 0]
    assert corpus.test.references == [["it didn t leak ."], ["broke in num_num days"]]
    assert (paper.test.texts(), paper.test.references) == (["down .", "up ."], None)
    (data_dir / "amazon/s_train.txt").write_text("0\n1\n")
    with pytest.raises(DisentextError, match=r"s_train\.txt, line 3"):
        load_corpus(DataConfig("amazon"))


def test_captions_are_unpacked_and_their_traits_mapped(mirror, data_dir, monkeypatch):
    traits = {"positive": ["Kind"], "neutral": ["Dry"], "negative": ["Cold"]}
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name in ("train", "valid", "test", "personalities"):
            word = "Too" if name == "test" else "So"
            records = [
                {"personality": trait, "comment": f"{word} {trait}!", "candidates": ["another"]}
                for trait in ("Kind", "Dry", "Cold", "Crude", "Earnest")
            ]
            content = json.dumps(traits if name == "personalities" else records).encode()
            entry = tarfile.TarInfo(f"./{name}.json")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    pin = mirror.publish(pins.PERSONALITY.name, buffer.getvalue())
    monkeypatch.setattr(pins, "PERSONALITY", pin)
    corpus = load_corpus(DataConfig("personality"))
    assert corpus.dev.texts() == ["so kind !", "so cold !", "so crude !", "so earnest !"]
    assert [corpus.styles[i][:3] for i in corpus.dev.labels] == ["pos", "neg", "neg", "pos"]
    assert corpus.report["skipped"] == {"a neutral trait": 3}
    assert load_corpus(DataConfig("personality", all_traits=True)).styles == ("Cold", "Dry", "Kind")
    (data_dir / "personality_captions/test.json").unlink()
    with pytest.raises(DisentextError, match="must not be mixed"):
        load_corpus(DataConfig("personality"))


@pytest.mark.slow
def test_real_amazon_and_captions(real):
    amazon = describe(DataConfig("amazon"))
    assert amazon["splits"]["test"]["styles"] == {"negative": 500, "positive": 500}
    assert amazon["overlap"]["test in train"] == 0
    assert len(describe(DataConfig("personality", all_traits=True))["styles"]) == 215


def test_paradetox_shows_no_pair_to_training(data_dir, monkeypatch, caplog):
    monkeypatch.setattr("disentext.datamodules.corpora.paradetox.HELD_OUT", 4)
    names = [a + b for a in "abcde" for b in "vwxyz"]
    rows = [f'darn {name}\tthe {name}\t"a ""{name}"""\t' for name in names]
    (data_dir / "paradetox").mkdir(parents=True)
    (data_dir / "paradetox/paradetox.tsv").write_text(
        "\n".join(["toxic\tn1\tn2\tn3", *rows, rows[0]])
    )
    corpus = load_corpus(DataConfig("paradetox"))
    texts = [text for split in (corpus.train, corpus.dev, corpus.test) for text in split.texts()]
    assert sorted(text.split()[1] for text in texts) == names
    assert [own[0] for own in corpus.test.references] == [
        t.replace("darn", "the") for t in texts[-4:]
    ]
    assert (corpus.styles, corpus.meaning) == (
        ("neutral", "toxic"),
        "kept",
    ) and "offensive" in caplog.text
