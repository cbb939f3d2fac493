import numpy as np
import pytest
import pytorch_lightning as pl
import torch

from disentext.datamodules import TextDataModule
from disentext.datamodules.batching import take
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import load_corpus
from disentext.experiments.config import resolve
from disentext.experiments.methods import preset
from disentext.lightning_modules.base import Method
from tests.support.presets import narrow, used_by


@pytest.fixture(scope="session")
def corpus(private_folders):
    return load_corpus(DataConfig("toy"))


@pytest.fixture(scope="session")
def batch(corpus):
    """Both styles and several lengths."""
    return take(corpus.train, np.arange(0, len(corpus.train), 375))


@pytest.fixture(scope="session")
def build(corpus):
    """An untrained method with its optimisers, ready for `training_step`."""

    def make(method, profile="smoke", corpus=corpus, **settings):
        config = resolve(
            {"method": method, "profile": profile, "data": "toy"},
            used_by(method, {"model.vectors": "random"} | narrow(method) | settings),
            settings,
        )
        torch.manual_seed(0)
        return ready(config.build(corpus), corpus)

    return make


def ready(module, corpus):
    """Do what `Trainer.fit` does before its first batch."""
    module.trainer = pl.Trainer(accelerator="cpu", barebones=True)
    module.trainer.strategy.connect(module)
    if isinstance(module, Method):
        module.content_noise.prepare(corpus.train)
    module.trainer.strategy.setup_optimizers(module.trainer)
    return module


@pytest.fixture(scope="session")
def little_text(corpus, tmp_path_factory):
    """A folder of toy sentences: 64 to train on, and 6 each for dev and test."""
    folder, texts = tmp_path_factory.mktemp("little-text"), corpus.train.texts()
    for style, lines in ("negative", texts[:38]), ("positive", texts[-38:]):
        for split, part in ("train", lines[:32]), ("dev", lines[32:35]), ("test", lines[35:]):
            (folder / f"{style}.{split}.txt").write_text("\n".join(part))
    return folder


@pytest.fixture(scope="session")
def little(little_text):
    """An untrained model of some preset, and its DataModule, whose epochs have four batches."""

    def make(method, settings=None, **options):
        data = TextDataModule(little_text, batch_size=16, min_count=1)
        cls, settings = preset(method).cls, narrow(method) | used_by(method, settings or {})
        return cls.from_preset(data, "smoke", settings, method=method, **options), data

    return make


@pytest.fixture
def trainer(tmp_path):
    """Lightning's plain Trainer, without its progress bar and with its files out of the way."""

    def make(**options):
        quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
        return pl.Trainer(**quiet | {"accelerator": "cpu", "default_root_dir": tmp_path} | options)

    return make


@pytest.fixture
def unjudged(monkeypatch):
    """`transfer` returns a rewrite whatever its style, for models too small to change one."""
    monkeypatch.setattr("disentext.inference.autoencoding.CHANGED", 0)
