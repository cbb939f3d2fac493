import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import disentext
from disentext.callbacks.annealing import BetaAnnealing, KLAnnealing
from disentext.callbacks.checkpoints import load_tensors
from disentext.callbacks.health import symptoms
from disentext.datamodules.batching import Plan
from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError
from disentext.experiments.calibration import calibrate
from disentext.experiments.config import PROFILES, RunConfig, methods, parse_overrides, resolve
from disentext.experiments.trained import TrainedModel
from disentext.experiments.training import train
from disentext.lightning_modules.base import Method

SHORT = {"method": "idel", "data": "toy", "profile": "smoke", "train.max_steps": 6}
SHORT |= {"train.dev_size": 20, "train.log_every": 2}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 200), st.integers(1, 40), st.integers(1, 8))
def test_an_epoch_holds_every_sentence_once(count, size, bucket):
    plan = Plan(np.arange(count) % 13, size, 2, None, bucket, 0)
    for epoch in range(2):
        batches = [plan.rows(epoch * plan.per_epoch + i) for i in range(plan.per_epoch)]
        assert sorted(np.concatenate(batches)) == list(range(count))
        assert max(map(len, batches)) <= size


def test_beta_rises_a_tenth_an_epoch_at_the_paper_profile():
    config, module, betas = resolve({"method": "idel", "profile": "paper"}), SimpleNamespace(), []
    for half in range(24):
        BetaAnnealing(config.loss.beta_warmup).apply(module, half / 2 / config.train.epochs)
        betas.append(module.beta)
    assert betas == [min(half // 2, 10) / 10 for half in range(24)]


def test_the_kl_weight_is_a_sigmoid_that_reaches_one():
    module, values = SimpleNamespace(), []
    for progress in 0, 0.05, 0.1, 0.2, 0.9:
        KLAnnealing(0.2).apply(module, progress)
        values.append(module.kl_weight)
    assert values == pytest.approx([0, 0.0452, 0.5, 1, 1], abs=1e-4)


def test_each_symptom_is_named():
    healthy = {"train/kl_content": 40, "train/bound": 0.1, "train/estimator_saturation": 0}
    sick = {"train/kl_content": 0.1, "train/bound": -5, "train/estimator_saturation": 0.9}
    assert not symptoms(healthy, True)
    assert set(symptoms(sick, True)) == {"collapse", "negative_bound", "stuck_variance"}
    assert "collapse" not in symptoms(sick, False)


def test_the_paper_profile_says_that_it_is_untried(tmp_path, caplog):
    small = resolve(SHORT).to_dict() | {"profile": "paper"}
    train(resolve(small), tmp_path)
    assert "untried here and may copy" in caplog.text


@pytest.mark.parametrize(("gpu", "profile"), [(False, "cpu"), (True, "gpu")])
def test_the_default_profile_follows_the_device(gpu, profile, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    assert resolve({}).profile == profile


@pytest.mark.parametrize("method", methods())
def test_the_gpu_profile_is_the_cpu_recipe_larger_and_longer(method):
    cpu, gpu = (resolve({"method": method, "profile": name}) for name in ("cpu", "gpu"))
    assert gpu.loss == cpu.loss and gpu.model.vectors == "word2vec"
    sizes = {"embedding_dim", "encoder_dim", "content_dim", "decoder_dim"}
    for name, value in vars(cpu.model).items():
        assert vars(gpu.model)[name] >= value if name in sizes else vars(gpu.model)[name] == value
    assert gpu.train.max_steps > cpu.train.max_steps


def test_a_collapsed_posterior_is_recorded_with_the_run(tmp_path):
    config = resolve(SHORT, {"train.max_steps": 120, "loss.kl_content": 1000, "loss.kl_warmup": 0})
    assert "posterior collapse" in " ".join(train(config, tmp_path)["warnings"])


def test_validation_scores_unknown_words_as_transfer_writes_them(tmp_path, monkeypatch):
    monkeypatch.setattr(Method, "rewrite", lambda self, batch, *_: batch.sentences())
    metrics = train(resolve(SHORT, {"data.max_vocabulary": 20}), tmp_path)
    assert metrics["best"]["dev/self_bleu"] == pytest.approx(100)
    assert metrics["default"]["self_bleu"] == pytest.approx(100)


def test_nan_stops_the_run_and_keeps_the_last_good_weights(tmp_path):
    class Poison(pl.Callback):
        def on_train_batch_start(self, trainer, module, *_):
            if module.batches_done == 4:
                module.embedding.weight.data.fill_(math.nan)

    with pytest.raises(DisentextError, match="diverged to NaN"):
        train(resolve(SHORT), tmp_path, callbacks=[Poison()])
    assert load_tensors(max((tmp_path / "checkpoints").iterdir()))["step"] == 3
    assert np.isfinite(disentext.load(tmp_path).encode("the pie was bad .").content).all()
    assert not (tmp_path / "metrics.json").exists()


def test_the_best_weights_are_kept_with_their_style_means(tmp_path, corpus):
    class Spoil(pl.Callback):
        def on_train_batch_start(self, trainer, module, *_):
            if module.batches_done == 119:
                module.decoder.softmax.bias.data[20] = 100

    config = resolve(SHORT, {"train.max_steps": 120, "train.style_sample": None})
    assert train(config, tmp_path, callbacks=[Spoil()])["best"]["step"] == 60
    model = TrainedModel.load(tmp_path)
    assert model.module.decoder.softmax.bias[20] < 50
    codes = model.codes(corpus.train.texts())[0]
    means = [codes[corpus.train.labels == label].mean(0) for label in range(2)]
    np.testing.assert_allclose(model.module.style_vectors, means, atol=1e-4)


def test_a_finished_run_is_left_alone_and_another_config_is_refused(tmp_path):
    first = train(resolve(SHORT), tmp_path)
    assert train(resolve(SHORT), tmp_path) == first
    with pytest.raises(DisentextError, match=r"loss.bound was 5.0, now 1.0"):
        train(resolve(SHORT, {"loss.bound": 1}), tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text()) == first


@pytest.mark.parametrize("frozen", [True, False])
def test_word_vectors_from_a_file(frozen, tmp_path, corpus):
    file = tmp_path / "vectors.txt"
    file.write_text("pizza 1 2 -2\nsoup 2 4 -4\n")
    config = SHORT | {"model.vectors": str(file), "model.freeze_vectors": frozen}
    with pytest.raises(DisentextError, match=r"set model\.embedding_dim=3"):
        train(resolve(config), tmp_path / "run")
    train(resolve(config, {"model.embedding_dim": 3}), tmp_path / "run")
    table = load_tensors(tmp_path / "run" / "model.pt")["embedding.weight"]
    pizza, soup = table[corpus.vocabulary.encode(["pizza", "soup"])]
    assert torch.allclose(2 * pizza, soup) == frozen


def test_a_corpus_smaller_than_a_batch(tmp_path):
    for style, word in ("cold", "icy"), ("warm", "sunny"):
        (tmp_path / f"{style}.txt").write_text(
            "".join(f"A {word} day {c}.\n" for c in "abcdefghijkl")
        )
    settings = {"train.epochs": 3, "model.vectors": "word2vec"}
    model = disentext.train(tmp_path, profile="smoke", out=tmp_path / "run", settings=settings)
    assert model.styles == ("cold", "warm") and model.transfer("A icy day a.", "warm")


@pytest.mark.parametrize(("turns_at", "chosen"), [(0, 1.0), (1.7, 1.75), (9, 1.0)])
def test_the_default_strength_is_the_least_that_turns_the_style(turns_at, chosen, corpus):
    label = dict(zip(corpus.dev.texts(), corpus.dev.labels, strict=True))

    def rewrite(texts, targets, strength):
        return [f"{text} not" if strength >= turns_at else text for text in texts]

    def predict(texts):
        return np.array([label[t.removesuffix(" not")] ^ t.endswith(" not") for t in texts])

    model, classifier = SimpleNamespace(rewrite=rewrite), SimpleNamespace(predict=predict)
    assert calibrate(model, corpus, classifier, 20)["strength"] == chosen


@pytest.mark.parametrize("profile", PROFILES)
def test_every_preset_survives_json(profile):
    for method in methods():
        config = resolve({"method": method, "profile": profile})
        assert RunConfig.from_dict(json.loads(json.dumps(config.to_dict()))) == config


def test_overrides_are_typed():
    pairs = [
        "train.learning_rate=1e-4",
        "train.clip=null",
        "data.label_column=2",
        "train.precision=32",
    ]
    config = resolve(SHORT, parse_overrides(pairs))
    assert (config.train.learning_rate, config.train.clip) == (1e-4, None)
    assert (config.data.label_column, config.train.precision) == ("2", "32")


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("method=idle", "did you mean 'idel'"),
        ("profile=huge", "smoke, cpu, gpu, paper"),
        ("loss.bund=1", "did you mean 'loss.bound'"),
        ("epochs=1", "train.epochs"),
        ("train.epochs=many", "train.epochs must be int"),
        ("train.epochs=null", "train.epochs must be int"),
        ("train.epochs=0", "at least 1"),
        ("loss.bound=.nan", "at least 0"),
        ("model.cell=rnn", "'lstm', 'gru'"),
        ("model.attention_heads=5", "must divide"),
        ("seed=-1", "whole number"),
        ("train.epochs", "key=value"),
    ],
)
def test_a_mistaken_setting_gets_its_mend(pair, message):
    with pytest.raises(DisentextError, match=message):
        resolve(SHORT, parse_overrides([pair]))


@pytest.mark.parametrize("limit", [5, 50])
def test_a_sentence_is_long_if_training_had_none_as_long(limit, tmp_path, caplog):
    config = resolve(SHORT, {"data.max_length": limit, "train.validations": 1})
    train(config, tmp_path)
    longest = max(len(text.split()) for text in load_corpus(config.data).train.texts())
    model = disentext.load(tmp_path)
    model.transfer(["food " * longest, "food " * (longest + 1)], to="positive")
    assert f"the {longest} tokens that the model was trained on (1, first on line 2)" in caplog.text
