from types import SimpleNamespace

import pytest

from disentext.callbacks.annealing import BetaAnnealing, KLAnnealing
from disentext.experiments.config import resolve
from disentext.lightning_modules.options import IDELOptions


def test_by_default_beta_rises_a_tenth_an_epoch_in_a_run_of_forty():
    options, betas = IDELOptions(), []
    module = SimpleNamespace(loss_options=options)
    for half in range(24):
        BetaAnnealing(options.beta_warmup).apply(module, half / 2 / 40)
        betas.append(module.beta)
    assert betas == [min(half // 2, 10) / 10 for half in range(24)]


def test_beta_ends_where_it_is_told_and_a_temperature_does_not_overshoot():
    options = resolve({"method": "ctrlgen", "profile": "cpu", "loss.beta": 2}).loss
    module, found = SimpleNamespace(loss_options=options), []
    for progress in 0, 0.25, 0.9:
        BetaAnnealing(0.5).apply(module, progress)
        found += [module.beta, options.cooled(module.beta, 0.3)]
    assert found == pytest.approx([0, 1, 1, 0.65, 2, 0.3])


def test_the_kl_weight_is_a_sigmoid_that_reaches_one():
    module, values = SimpleNamespace(), []
    for progress in 0, 0.05, 0.1, 0.2, 0.9:
        KLAnnealing(0.2).apply(module, progress)
        values.append(module.kl_weight)
    assert values == pytest.approx([0, 0.0452, 0.5, 1, 1], abs=1e-4)
