from types import SimpleNamespace

import numpy as np
import pytest
import torch

from disentext.datamodules.batching import take
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import load_corpus
from disentext.experiments.config import method_class, resolve
from disentext.lightning_modules.base import Setup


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

    def make(method, profile="smoke", **settings):
        config = resolve({"method": method, "profile": profile, "data": "toy"}, settings)
        words = corpus.stop_words(), corpus.style_words()
        setup = Setup(config.model, corpus.vocabulary.words, corpus.styles, 12, *words)
        torch.manual_seed(0)
        module = method_class(method)(setup, config.loss)
        module.prepare(corpus.train)
        module.trainer = SimpleNamespace(optimizers=module.configure_optimizers())
        return module

    return make
