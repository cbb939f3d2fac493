import shutil
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import disentext
from disentext import hub
from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.datamodules import TextDataModule
from disentext.erasers.eraser import Eraser
from disentext.evaluation.cache import cached_embeddings
from disentext.experiments.papers import layouts, parts
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.tables import TABLES
from disentext.experiments.runs.directory import Run
from disentext.experiments.scoring.run import evaluate_run
from disentext.experiments.training.fit import train
from disentext.files import cached, read_json, write_json
from disentext.lightning_modules import Erase
from disentext.lightning_modules.options import MULTILINGUAL, SEARCH_ENCODER, EraseOptions

TEXTS = ["The Pizza here was GREAT, for $12.", "", "Rude."]


@pytest.fixture(scope="module")
def encoder(private_folders):
    """The folder of a narrow random BERT."""

    def save(folder):
        import transformers

        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            config = transformers.BertConfig(num_hidden_layers=1, **sizes)
            transformers.BertModel(config).save_pretrained(folder)
        hub.load_tokenizer(SEARCH_ENCODER).save_pretrained(folder)

    return cached("tests", "narrow-bert", save, str)


def with_layers(encoder, folder, *, dense=False, **options):
    """The encoder, as sentence-transformers saves it with other layers and options."""
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    torch.manual_seed(0)
    layers = [modules.Transformer(encoder, max_seq_length=12), modules.Pooling(32, "cls")]
    layers += [modules.Dense(32, 8), modules.Normalize()] if dense else []
    model = SentenceTransformer(modules=layers, device="cpu", **options)
    model.save(str(folder), create_model_card=False)
    return model


def test_a_model_without_files_of_sentence_transformers_gets_the_mean(encoder):
    tokenizer, model = hub.load_tokenizer(encoder), hub.load_model(encoder, "AutoModel")
    alone = (model(**tokenizer(text, return_tensors="pt"))[0][0].detach() for text in TEXTS)
    means = [vectors.mean(0) for vectors in alone]
    np.testing.assert_allclose(SentenceEncoder(encoder)(TEXTS), means, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "options", "prompt"),
    [
        ("dense", {"dense": True}, ""),
        ("topics", {"prompts": {"topic": "Topic: "}, "default_prompt_name": "topic"}, "Topic: "),
        ("search", {"prompts": {"query": "Find: "}}, ""),
        ("multilingual-e5-base", {}, "query: "),
        ("e5-mistral-7b-instruct", {}, ""),
    ],
)
def test_an_encoder_has_its_own_layers_and_prompt(encoder, tmp_path, name, options, prompt):
    model = with_layers(encoder, folder := tmp_path / name, **options)
    for prompted, start in (True, prompt), (False, ""):
        expected = model.encode([start + text for text in TEXTS], prompt="")
        ours = SentenceEncoder(str(folder), prompted=prompted)
        np.testing.assert_allclose(cached_embeddings(ours, TEXTS), expected, atol=1e-5)


def test_an_encoders_own_code_is_not_run(encoder, tmp_path):
    folder = shutil.copytree(encoder, tmp_path / "custom")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (folder / "modules.json").write_text('[{"name": "0", "path": "", "type": "custom.Layer"}]')
    with pytest.raises(disentext.DisentextError, match=r"cannot load .*custom\.Layer"):
        SentenceEncoder(str(folder))(TEXTS)
    assert not (tmp_path / "ran").exists()


def test_an_encoder_follows_its_module_and_adds_no_weights_to_it(encoder, monkeypatch):
    def encode(texts, device, **_):
        devices.append(device.type)
        return np.zeros((len(texts), 32))

    holder, devices = torch.nn.Sequential(SentenceEncoder(encoder)), []
    monkeypatch.setattr(holder[0]._model, "encode", encode)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # `meta` has none.
    holder(TEXTS), holder.to("meta")(TEXTS)
    assert devices == ["cpu", "meta"] and not holder.state_dict()


def test_stored_runs_go_on_without_the_encoders_prompt(root, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(root / "tests/fixtures/format-2/38c22a8", tmp_path / "old"))
    prompts = {"prompts": {"topic": "the food: "}, "default_prompt_name": "topic"}
    write_json(Path("random-bert/config_sentence_transformers.json"), prompts)
    assert SentenceEncoder("random-bert").prompt == "the food: "
    for name in "erase", "exported-erase":
        expected = read_json(Path(f"{name}.json"))
        codes = disentext.load(name).encode(expected["texts"])
        np.testing.assert_allclose(codes.content, expected["content"], atol=1e-4)
    assert Run("prompt").load().probe.encoder.prompt == ""
    assert not any(Run(name).config.loss.encoder_prompt for name in ("erase", "prompt"))


def test_another_language_gets_the_multilingual_encoder():
    assert [EraseOptions().encoder_for(code) for code in ("en", "de")] == [
        SEARCH_ENCODER,
        MULTILINGUAL,
    ]


def test_probes_learn_from_sentences_that_no_eraser_sees(corpus):
    probes, erasers = corpus.for_probes(10**6), corpus.apart_from_probes(10**6)
    assert (len(probes), len(erasers)) == (1500, 4500) and not {*probes} & {*erasers}


def test_it_is_fitted_and_scored_on_whole_rows_however_long(
    encoder, trainer, tmp_path, monkeypatch
):
    def embed(encoder, texts):
        embedded.update(texts)
        return cached_embeddings(encoder, texts)

    rows = {
        f"Visit {chr(97 + n)} was {word}." + " We came again." * (20 if n % 3 else 1): word
        for n in range(26)
        for word in ("fine", "awful")
    }
    (tmp_path / "a.csv").write_text("\n".join(["text,label", *map(",".join, rows.items())]))
    data, embedded = TextDataModule(tmp_path / "a.csv", language="en"), set()
    monkeypatch.setattr("disentext.lightning_modules.erase.cached_embeddings", embed)
    trainer(max_epochs=1).fit(Erase.from_preset(data, "smoke", {"loss.encoder": encoder}), data)
    assert {*data.corpus.dev.raw()} <= embedded <= rows.keys()


def test_a_plain_trainer_fits_it_once_and_tests_it(
    encoder, little_text, trainer, tmp_path, monkeypatch, caplog
):
    def fitted(*arguments, fit=Eraser.fitted):
        fits.append(arguments)
        return fit(*arguments)

    data, fits = TextDataModule(little_text, min_count=1), []
    monkeypatch.setattr(Eraser, "fitted", fitted)
    module = Erase.from_preset(data, "smoke", {"loss.encoder": encoder})
    with pytest.raises(disentext.DisentextError, match="not fitted"):
        module.encode(TEXTS)
    (fitting := trainer(max_epochs=2, num_sanity_val_steps=2)).fit(module, data)
    (scores,) = fitting.test(module, data, verbose=False)
    assert len(fits) == 1 and 0 < scores["test/neighbours"] <= 100

    fitting.save_checkpoint(tmp_path / "a.ckpt")
    style, content = module.encode(TEXTS)
    np.testing.assert_allclose((style + content)[::2], module.encoder(TEXTS)[::2], atol=1e-5)
    assert style[0].any() and not content[1].any()
    np.testing.assert_array_equal(
        disentext.load(tmp_path / "a.ckpt").encode(TEXTS).content, content
    )

    monkeypatch.setattr("disentext.inference.reading.CHUNK", 2)
    module.encode(["a " * 510])  # With its two special tokens, it just fits.
    assert "were cut" not in caplog.text
    module.encode(["Short.", "", "a " * 511, "Short.", "好" * 600, "a,b" * 300])
    assert "512 tokens that the encoder reads (3, first on line 3)" in caplog.text


@pytest.mark.slow
def test_from_the_table_to_an_exported_model(encoder, tmp_path, cli):
    table = TABLES["codes"]
    results = Results(tmp_path / "results", "smoke", (0,), {"loss.encoder": encoder})
    table = replace(table, rows=dict(list(table.rows.items())[:4:3]))
    for variant in table.rows.values():
        train(results.config("toy", variant, 0), run := results.run(tmp_path, "toy", variant, 0))
        evaluate_run(Run(run))
        results.collect(Run(run), results.file("toy", variant, 0))
    parts.gather(table, results, "toy", tmp_path, {"erase"})
    made = layouts.save(table, results, "toy")
    assert "aids" not in made.text()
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
