import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from tqdm import tqdm

import disentext
from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError
from disentext.experiments.config import resolve
from disentext.experiments.runs.directory import Run
from disentext.experiments.training import history
from disentext.experiments.training.fit import train
from disentext.inference import calibration
from disentext.inference.rewriter import Rewrite
from disentext.lightning_modules.base import Method
from disentext.tensor_files import load_tensors

SHORT = {"method": "idel", "data": "toy", "profile": "smoke", "train.max_steps": 6}
SHORT |= {"train.dev_size": 20, "train.log_every": 2}


def test_the_paper_profile_says_how_little_it_has_been_tried(tmp_path, caplog):
    small = resolve(SHORT).to_dict() | {"profile": "paper"}
    train(resolve(small), tmp_path)
    assert "only IDEL has been trained to the end" in caplog.text


@pytest.mark.slow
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
            if module.global_step == 4:
                module.embedding.weight.data.fill_(math.nan)

    with pytest.raises(DisentextError, match="diverged to NaN"):
        train(resolve(SHORT), tmp_path, callbacks=[Poison()])
    assert load_tensors(max((tmp_path / "checkpoints").iterdir()))["global_step"] == 3
    assert np.isfinite(disentext.load(tmp_path).encode("the pie was bad .").content).all()
    assert not (tmp_path / "metrics.json").exists()


@pytest.mark.slow
def test_the_best_weights_are_kept_with_their_style_means(tmp_path, corpus):
    class Spoil(pl.Callback):
        def on_train_batch_start(self, trainer, module, *_):
            if module.global_step == 119:
                module.decoder.softmax.bias.data[20] = 100

    config = resolve(SHORT, {"train.max_steps": 120, "train.style_sample": None})
    assert train(config, tmp_path, callbacks=[Spoil()])["best"]["step"] == 60
    module = Run(tmp_path).load()
    assert module.decoder.softmax.bias[20] < 50
    assert module.fitted_prior and module.dev_scores["default"]["acc"] > 20
    codes = module.embedder.codes(corpus.train.texts()).style
    means = [codes[corpus.train.labels == label].mean(0) for label in range(2)]
    np.testing.assert_allclose(module.style_vectors, means, atol=1e-4)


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
    table = load_tensors(tmp_path / "run/model.ckpt")["state_dict"]["embedding.weight"]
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
def test_the_default_strength_is_the_least_that_turns_the_style(
    turns_at, chosen, corpus, monkeypatch
):
    label = dict(zip(corpus.dev.texts(), corpus.dev.labels, strict=True))

    def rewrite(texts, targets, strength, tokenized):
        ending = " not" if strength >= turns_at else ""
        return [Rewrite(text, text + ending, "rewritten") for text in texts]

    def predict(texts):
        return np.array([label[t.removesuffix(" not")] ^ t.endswith(" not") for t in texts])

    rewriter = SimpleNamespace(
        rewrite=rewrite, reads_natural_text=False, scored_bare=True, calibrated=True
    )
    monkeypatch.setitem(vars(corpus), "selection_classifier", SimpleNamespace(predict=predict))
    assert calibration.calibrate(rewriter, corpus, 20)["default"]["strength"] == chosen


@pytest.mark.parametrize("limit", [5, 50])
def test_a_sentence_is_long_if_training_had_none_as_long(limit, tmp_path, caplog):
    config = resolve(SHORT, {"data.max_length": limit, "train.validations": 1})
    train(config, tmp_path)
    longest = max(len(text.split()) for text in load_corpus(config.data).train.texts())
    model = disentext.load(tmp_path)
    model.transfer(["food " * longest, "food " * (longest + 1)], to="positive")
    assert f"the {longest} tokens that the model was trained on (1, first on line 2)" in caplog.text


def test_a_run_that_diverged_before_it_saved_anything_can_be_trained_again(tiny, tmp_path):
    wild = {"train.learning_rate": 1e30, "train.checkpoint_every": 100, "train.log_every": 1}
    with pytest.raises(DisentextError, match="diverged"):
        train(tiny(**wild), tmp_path)
    assert train(tiny(**{"train.learning_rate": 0.01}), tmp_path)["steps"] == 12
    assert Run(tmp_path).config.train.learning_rate == 0.01

    model = tmp_path / "model.ckpt"
    for damage in lambda: model.write_bytes(model.read_bytes()[:1000]), model.unlink:
        damage()
        with pytest.raises(DisentextError, match="delete the folder and train again"):
            train(tiny(), tmp_path)


def test_training_from_python_shows_its_progress(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(history.log, "isEnabledFor", lambda level: False)
    monkeypatch.setattr(history, "tqdm", lambda **options: tqdm(**options | {"delay": 0}))
    train(tiny(), tmp_path)
    assert "12/12" in capsys.readouterr().err
