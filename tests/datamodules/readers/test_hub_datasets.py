"""Hugging Face datasets, saved or by name."""

import pytest

from disentext.datamodules.config import DataConfig
from disentext.datamodules.readers import user_corpus
from disentext.datamodules.rows import Notes
from disentext.errors import DisentextError
from tests.support.saved_files import TEXTS, clean, read


@pytest.fixture
def hub_dataset():
    import datasets

    names = datasets.ClassLabel(names=["negative", "positive"])
    features = datasets.Features({"text": datasets.Value("string"), "label": names})
    columns = {"text": [*TEXTS, "label hidden"], "label": [0, 1, 0, 1, 0, 1, -1]}
    return datasets.Dataset.from_dict(columns, features)


def test_parquet_and_saved_datasets_give_class_names(tmp_path, hub_dataset):
    import datasets

    hub_dataset.to_parquet(tmp_path / "a.parquet")
    hub_dataset.save_to_disk(tmp_path / "one")
    splits = dict.fromkeys(("train", "validation", "unsupervised"), hub_dataset)
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "many")
    assert read(tmp_path / "a.parquet") == read(tmp_path / "one") == clean()
    assert read(tmp_path / "many") == clean() + clean(split="dev")


def test_only_an_id_goes_to_the_hub(tmp_path, monkeypatch, hub_dataset):
    asked = []

    def load_dataset(path, name, revision):
        asked.append((path, name, revision))
        if path == "lab/gone":
            raise FileNotFoundError("no such dataset\nmore")
        return {"train": hub_dataset}

    monkeypatch.setattr("datasets.load_dataset", load_dataset)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").mkdir()
    assert read("lab/reviews:en@v1") == read("hf:reviews") == clean()
    with pytest.raises(DisentextError, match=r"from Hugging Face: no such dataset; check"):
        read("lab/gone")
    for mistyped in ("here/reviews", "there/reviews.csv", "reviews.csv"):
        with pytest.raises(DisentextError, match="no such file"):
            read(mistyped)
    assert asked == [("lab/reviews", "en", "v1"), ("reviews", None, None), ("lab/gone", None, None)]


def test_a_hub_id_without_its_owner_is_told_so(monkeypatch):
    def refuse(**_):
        raise ValueError("Repository id must be 'namespace/name'")

    monkeypatch.setattr("datasets.load_dataset", refuse)
    with pytest.raises(DisentextError, match="lacks its owner, as in OWNER/imdb"):
        list(user_corpus.source(DataConfig("hf:imdb")).rows(Notes()))
