import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache

import disentext
from disentext import hub
from disentext.backbone.sentence_encoder import SentenceEncoder, recipe_of
from disentext.datamodules import TextDataModule
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.tables import TABLES
from disentext.experiments.runs.directory import Run
from disentext.experiments.scoring.run import evaluate_run
from disentext.experiments.training.fit import train
from disentext.files import cached
from disentext.lightning_modules import Erase
from disentext.lightning_modules.erase import ENGLISH, MULTILINGUAL, EraseOptions

TEXTS = ["The Pizza here was GREAT, for $12.", "", "Rude."]


@pytest.fixture(scope="module")
def encoder(private_folders):
    """A narrow random BERT, laid out as sentence-transformers saves one."""

    def save(folder):
        import transformers

        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            config = transformers.BertConfig(num_hidden_layers=1, **sizes)
            transformers.BertModel(config).save_pretrained(folder)
        hub.load_tokenizer(ENGLISH).save_pretrained(folder)

    return cached("tests", "narrow-bert", save, str)


def with_steps(encoder, folder, pooling, *more):
    shutil.copytree(encoder, folder)
    steps = [{"type": f"models.{kind}", "path": kind} for kind in ("Transformer", "Pooling", *more)]
    (folder / "modules.json").write_text(json.dumps(steps))
    (folder / "Pooling").mkdir()
    (folder / "Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{pooling}": True}))
    return SentenceEncoder(str(folder))


def test_an_encoder_is_pooled_as_its_files_say(encoder, tmp_path):
    tokenizer, model = hub.load_tokenizer(encoder), hub.load_model(encoder, "AutoModel")
    alone = [
        model(**tokenizer(t, return_tensors="pt")).last_hidden_state[0].detach() for t in TEXTS
    ]
    np.testing.assert_allclose(
        SentenceEncoder(encoder)(TEXTS), [v.mean(0) for v in alone], atol=1e-5
    )
    first = with_steps(encoder, tmp_path / "a", "cls_token", "Normalize")(TEXTS)
    np.testing.assert_allclose(first, [v[0] / v[0].norm() for v in alone], atol=1e-5)
    with pytest.raises(disentext.DisentextError, match="needs the step Dense"):
        with_steps(encoder, tmp_path / "b", "mean_tokens", "Dense")(TEXTS)


def test_the_recipe_is_fetched_where_another_library_left_only_the_model(monkeypatch):
    def only_the_model(name, path, revision):
        return (
            None
            if path == "modules.json"
            else try_to_load_from_cache(name, path, revision=revision)
        )

    def download(name, path, revision):
        asked.append(path)
        return hf_hub_download(name, path, revision=revision)

    asked = []
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", only_the_model)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert recipe_of(ENGLISH, None) == ("mean", True, 256) and "modules.json" in asked


def test_another_language_gets_the_multilingual_encoder():
    assert [EraseOptions().encoder_for(code) for code in ("en", "de")] == [ENGLISH, MULTILINGUAL]


def test_probes_learn_from_sentences_that_no_eraser_sees(corpus):
    probes, erasers = corpus.for_probes(10**6), corpus.apart_from_probes(10**6)
    assert (len(probes), len(erasers)) == (1500, 4500) and not {*probes} & {*erasers}


def test_a_plain_trainer_fits_it_and_its_checkpoint_gives_the_same_codes(
    encoder, little_text, trainer, tmp_path
):
    data = TextDataModule(little_text, min_count=1)
    module = Erase.from_preset(data, "smoke", {"loss.encoder": encoder})
    with pytest.raises(disentext.DisentextError, match="not fitted"):
        module.encode(TEXTS)
    (fitting := trainer(max_epochs=1)).fit(module, data)
    fitting.save_checkpoint(tmp_path / "a.ckpt")
    style, content = module.encode(TEXTS)
    np.testing.assert_allclose((style + content)[::2], module.encoder(TEXTS)[::2], atol=1e-5)
    assert style[0].any() and not content[1].any()
    np.testing.assert_array_equal(
        disentext.load(tmp_path / "a.ckpt").encode(TEXTS).content, content
    )


@pytest.mark.slow
def test_from_the_table_to_an_exported_model(encoder, tmp_path, cli):
    table = TABLES["codes"]
    results = Results(tmp_path / "results", "smoke", (0,), {"loss.encoder": encoder})
    table = replace(table, rows=dict(list(table.rows.items())[:4:3]))
    for variant in table.rows.values():
        train(results.config("toy", variant, 0), run := results.run(tmp_path, "toy", variant, 0))
        evaluate_run(Run(run))
    table.gather(results, "toy", tmp_path)
    made = table.save(results, "toy")
    untouched, erased = (dict(zip(made.columns, row, strict=True)) for row in made.rows)
    assert untouched["sentiment, linear"] > erased["sentiment, linear"] + 10
    assert erased["tense, linear"] > untouched["tense, linear"] - 8
    assert untouched["Neighbours kept"] == 100 > erased["Neighbours kept"] > 50
    assert results.stem("toy", "codes.png").exists()

    assert "tense (should stay)" in cli("evaluate", run)[1]
    status, _, error = cli("transfer", run, "--to", "past", "It is fine.")
    assert status == 1 and "writes no text" in error
    assert cli("report", run)[0] == 0 and "Erasers, on dev" in (run / "report.html").read_text()
    assert cli("export", run, "--out", tmp_path / "out")[0] == 0
    assert cli("encode", run, "--out", tmp_path / "c.npz", *TEXTS)[0] == 0
    with np.load(tmp_path / "c.npz") as codes:
        assert codes["content"].shape == (3, 32)
        loaded = disentext.load(run).encode(TEXTS).content
        np.testing.assert_allclose(codes["content"], loaded, atol=1e-6)
