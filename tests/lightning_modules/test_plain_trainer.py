"""Every preset under a Trainer that is given none of our callbacks."""

import csv
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import (
    EarlyStopping,
    LambdaCallback,
    ModelCheckpoint,
)
from pytorch_lightning.loggers import CSVLogger

import disentext
from disentext import DisentextError
from disentext.callbacks import BetaAnnealing, DivergenceLogging, KLAnnealing
from disentext.datamodules import ToyDataModule
from disentext.lightning_modules import IDEL
from disentext.lightning_modules.options import IDELOptions
from tests.support.presets import KINDS, LEARNT, mostly_slow

every_preset = pytest.mark.parametrize("method", mostly_slow(LEARNT))
every_kind = pytest.mark.parametrize("method", KINDS)
DIVERGENCES = {f"dev/{c}_{d}" for c in ("style", "content") for d in ("mad", "ed", "wd", "mmd")}
RAW = ["The soup was awful.", "Our waiter was very rude on Monday."]
BARE = {"limit_val_batches": 0, "enable_checkpointing": False}


class Watch(pl.Callback):
    def __init__(self):
        self.rows, self.steps, self.betas, self.kl_weights, self.rates = [], [], [], [], []

    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):
        self.rows.append(batch.rows.tolist())
        self.steps.append(trainer.global_step)
        self.betas.append(module.beta)
        self.kl_weights.append(module.kl_weight)
        self.rates.append(trainer.optimizers[0].param_groups[0]["lr"])


def assert_same_weights(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


@every_kind
@pytest.mark.parametrize(("limit", "steps"), [({"max_steps": 10}, 10), ({"max_epochs": 2}, 8)])
def test_it_stops_counts_batches_and_schedules_by_the_runs_length(
    method, limit, steps, little, trainer
):
    (model, data), seen = little(method), Watch()
    trainer(callbacks=[seen], **limit, **BARE).fit(model, data)
    assert seen.steps == list(range(1, steps + 1))
    for epoch in seen.rows[:4], seen.rows[4:8]:
        assert sorted(row for rows in epoch for row in rows) == list(range(64))
    assert seen.rows[:4] != seen.rows[4:8]
    kinds = set(map(type, model.schedules()))
    assert (seen.betas[0], seen.betas[-1]) == (BetaAnnealing not in kinds, 1)
    assert (seen.kl_weights[0], seen.kl_weights[-1]) == (KLAnnealing not in kinds, 1)
    assert seen.rates[-1] / seen.rates[0] == pytest.approx(1 / steps / model.blueprint.train.decay)
    assert model.style_vectors.any(), "they are found even without a validation"


@pytest.mark.parametrize(
    ("method", "warmups"),
    [
        ("idel", {BetaAnnealing: "beta_warmup", KLAnnealing: "kl_warmup"}),
        ("ctrlgen", {BetaAnnealing: "beta_warmup", KLAnnealing: "kl_warmup"}),
        ("drlst", {KLAnnealing: "kl_warmup"}),
        ("cycle-rl", {BetaAnnealing: "pretraining"}),
        ("caae", {}),
    ],
)
def test_each_method_anneals_by_its_own_settings(method, warmups, little):
    shares = {"beta_warmup": 0.1, "kl_warmup": 0.2, "pretraining": 0.3}
    model, _ = little(method, {f"loss.{name}": shares[name] for name in warmups.values()})
    found = {type(schedule): schedule.warmup for schedule in model.schedules()}
    assert found == {kind: shares[name] for kind, name in warmups.items()}


@every_kind
def test_max_time_stops_it_and_drives_the_schedules(method, little, trainer, monkeypatch):
    (model, data), seen = little(method), Watch()
    with monkeypatch.context() as patch:  # A batch takes one second.
        patch.setattr(time, "monotonic", lambda: len(seen.steps))
        trainer(max_time={"seconds": 5}, callbacks=[seen], **BARE).fit(model, data)
    assert seen.steps == [1, 2, 3, 4, 5]
    assert (seen.betas[-1], seen.kl_weights[-1]) == (1, 1)
    assert seen.rates[-1] / seen.rates[0] == pytest.approx(1 / 5 / model.blueprint.train.decay)


@every_kind
def test_loggers_and_monitors_see_everything(method, little, trainer, tmp_path):
    (model, data), logger = little(method), CSVLogger(tmp_path)
    best, stop = ModelCheckpoint(monitor="dev/nll"), EarlyStopping("dev/score", 101, 1, mode="max")
    fitted = trainer(max_epochs=9, logger=logger, log_every_n_steps=1, callbacks=[best, stop])
    fitted.fit(model, data)
    assert fitted.global_step == 8
    with Path(logger.log_dir, "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name in "train/loss", "train/nll", "train/beta", "train/kl_weight":
        assert sum(bool(row[name]) for row in rows) == 8
    for name in "dev/score", "dev/acc", "dev/self_bleu", *DIVERGENCES:
        assert sum(bool(row[name]) for row in rows) == 2
    assert best.best_model_score == min(float(row["dev/nll"]) for row in rows if row["dev/nll"])


@every_preset
def test_a_checkpoint_validates_tests_predicts_and_transfers(method, little, trainer):
    (model, data), fitted = little(method), trainer(max_steps=6)  # It ends within an epoch.
    fitted.fit(model, data)
    path = fitted.checkpoint_callback.best_model_path
    loaded = type(model).load_from_checkpoint(path)
    assert_same_weights(loaded, model)
    rewrites = model.transfer(RAW, to="positive")
    assert all(rewrites) and model.training
    assert loaded.transfer(RAW, "positive") == disentext.load(path).transfer(RAW, "positive")
    assert loaded.transfer(RAW, "positive") == rewrites

    (dev,) = fitted.validate(model, data, verbose=False)
    assert set(dev) == {"dev/acc", "dev/self_bleu", "dev/score", "dev/nll", *DIVERGENCES}
    (test,) = trainer().test(loaded, data, verbose=False)
    outputs = [text for batch in trainer().predict(loaded, data) for text in batch]
    scores = disentext.score(data.config.source, outputs)
    assert test["test/acc"] == pytest.approx(scores["acc"], abs=1e-2)
    assert test["test/self_bleu"] == pytest.approx(scores["self_bleu"], abs=1e-2)


@pytest.mark.parametrize(
    ("method", "step"),
    [*(pytest.param(*m.values, 3, marks=m.marks) for m in mostly_slow(LEARNT)), ("idel", 4)],
)
def test_a_resumed_fit_ends_with_the_same_weights(method, step, little, trainer, tmp_path):
    whole, data = little(method, {"model.swap_salience": 3})
    saves = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=step, save_top_k=-1)
    trainer(max_epochs=2, callbacks=[saves], limit_val_batches=0).fit(whole, data)
    (resumed, data), seen = little(method, {"model.swap_salience": 3}), Watch()
    again = trainer(max_epochs=2, callbacks=[seen], **BARE)
    again.fit(resumed, data, ckpt_path=tmp_path / f"step={step}.ckpt")
    assert seen.steps == list(range(step + 1, 9))
    assert_same_weights(resumed, whole)


@pytest.mark.parametrize(
    "option",
    [
        {"overfit_batches": 2},
        {"precision": "bf16-true"},
        {"precision": "64-true"},
        {"sync_batchnorm": True, "strategy": "ddp", "devices": 1},
    ],
    ids=lambda option: next(iter(option)),
)
def test_an_option_that_it_cannot_honour_is_refused_by_name(option, little, trainer):
    with pytest.raises(DisentextError, match=next(iter(option))):
        trainer(max_steps=1, **option).fit(*little("vae"))


@every_kind
def test_a_given_callback_takes_the_defaults_place(method, little, trainer):
    class Half(KLAnnealing):
        def apply(self, module, progress):
            module.kl_weight = 0.5

    seen = Watch()
    given = [BetaAnnealing(warmup=1), Half(), DivergenceLogging(codes=("style",)), seen]
    fitted = trainer(max_steps=4, callbacks=given, enable_checkpointing=False)
    fitted.fit(*little(method))
    assert seen.betas == [0, 0.2, 0.5, 0.7] and seen.kl_weights == [0.5] * 4
    assert {name[4:9] for name in DIVERGENCES & set(fitted.callback_metrics)} == {"style"}


@pytest.mark.parametrize("limit", [{}, {"max_epochs": -1}])
def test_an_open_ended_run_warms_up_over_its_presets_length(limit, little, trainer):
    (model, data), seen = little("idel", {"loss.beta_warmup": 0.02}), Watch()  # Of 200 steps.
    stop = LambdaCallback(
        on_train_epoch_end=lambda t, _: setattr(t, "should_stop", t.current_epoch)
    )
    trainer(callbacks=[seen, stop], **limit, **BARE).fit(model, data)
    assert seen.betas == [0, 0.2, 0.5, 0.7, 1, 1, 1, 1] and len(set(seen.rates)) == 1


@pytest.mark.parametrize(
    "option", [{"fast_dev_run": True}, {"precision": "bf16-mixed"}, {"limit_train_batches": 1}]
)
def test_other_common_options_work(option, little, trainer):
    model, data = little("drlst")
    fitted = trainer(max_epochs=1, **option)
    fitted.fit(model, data)
    assert fitted.test(model, data, verbose=False)[0]["test/nll"] > 0


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"max_steps": 6}, [4, 6]),
        ({"max_steps": 8}, [4, 8]),
        ({"max_epochs": 2, "val_check_interval": 3}, [3, 7, 8]),
        ({"max_epochs": 3, "check_val_every_n_epoch": 2}, [8, 12]),
    ],
    ids=str,
)
def test_the_last_weights_are_validated_once_and_saved_ready(options, steps, little, trainer):
    seen, (model, data) = [], little("vae")
    note = LambdaCallback(on_validation_end=lambda t, _: seen.append(t.global_step))
    fitted = trainer(callbacks=[note], num_sanity_val_steps=0, **options)
    fitted.fit(model, data)
    loaded = type(model).load_from_checkpoint(fitted.checkpoint_callback.best_model_path)
    assert seen == steps and loaded.dev_scores["best"]["step"] == steps[-1]
    assert loaded.fitted_prior and loaded.dev_scores["default"]["strength"] >= 1


def test_a_module_takes_raw_text_as_a_loaded_run_does(run, model):
    module = model._rewriter.module
    assert module.generate("positive", 2, seed=0) == model.generate("positive", 2, seed=0)
    assert module.generate(style="negative", seed=1) == model.generate("negative", seed=1)
    assert (module.encode(RAW).content == model.encode(RAW).content).all()


def test_a_presets_data_options_reach_the_datamodule_unless_it_has_its_own(tmp_path):
    (preset := tmp_path / "short.yaml").write_text("extends: idel\nall: {data: {max_length: 5}}")
    for given, longest in ({}, 5), ({"max_length": 7}, 7):
        data = ToyDataModule(**given)
        model = IDEL.from_preset(data, "smoke", method=str(preset))
        assert model.blueprint.max_length == data.corpus.max_length == longest


def test_the_other_package_of_lightning_is_named(little):
    model, _ = little("vae")
    first_check = "isinstance(model, int)"  # As that package's Trainer makes one, from its module.
    with pytest.raises(DisentextError, match="Trainer of pytorch_lightning"):
        eval(first_check, {"__name__": "lightning.pytorch.utilities.compile", "model": model})
    assert not eval(first_check, {"__name__": "pytorch_lightning.utilities", "model": model})


def test_a_trainer_that_is_used_again_takes_the_new_models_schedules(little, trainer):
    again = trainer(max_steps=2, callbacks=[seen := Watch()], enable_checkpointing=False)
    again.validate(*little("idel", {"loss.beta_warmup": 1}), verbose=False)
    again.fit(*little("idel", {"loss.beta_warmup": 0}))
    assert seen.betas == [1, 1]


def test_each_group_of_weights_decays_from_its_own_rate(little, trainer):
    (model, data), fitted = little("vae"), trainer(max_steps=5, **BARE)
    first, *rest = model.parameters()
    groups = [{"params": [first], "lr": 1e-5}, {"params": rest}]
    model.configure_optimizers = lambda: [torch.optim.Adam(groups, 1e-3)]
    fitted.fit(model, data)
    assert [g["lr"] for g in fitted.optimizers[0].param_groups] == pytest.approx([5e-6, 5e-4])


def test_the_seed_follows_seed_everything(little, monkeypatch):
    def weights(**options):
        return little("idel", **options)[0].embedding.weight

    first, other = weights(), weights(seed=1)
    monkeypatch.setenv("PL_GLOBAL_SEED", "1")
    assert weights().equal(other) and weights(seed=0).equal(first) and not first.equal(other)


def test_a_subclass_takes_its_parents_preset_and_its_own_options(little, trainer):
    @dataclass
    class MineOptions(IDELOptions):
        extra: float = 1.0

    class Mine(IDEL):
        options = MineOptions

    data, fitted = little("idel")[1], trainer(max_steps=1)
    fitted.fit(Mine.from_preset(data, "smoke", {"loss.extra": 3}), data)
    path = fitted.checkpoint_callback.best_model_path
    options = Mine.load_from_checkpoint(path).loss_options
    assert (options.extra, options.bound) == (3, 5)
    with pytest.raises(DisentextError, match=r"outside method Mine.*load_from_checkpoint"):
        disentext.load(path)


def test_mistakes_get_their_mend(little, trainer, caplog):
    model, data = little("idel")
    with pytest.raises(DisentextError, match="other words or styles"):
        trainer(max_steps=1).fit(model, ToyDataModule())
    with pytest.raises(DisentextError, match=r"trainer.fit\(model, data\)"):
        trainer(max_steps=1).fit(model, data.train_dataloader())
    with pytest.raises(DisentextError, match="give it to the DataModule"):
        IDEL.from_preset(data, "smoke", {"data.max_length": 5})
    with pytest.raises(DisentextError, match=r"did you mean 'loss\.bound'"):
        IDEL.from_preset(data, "smoke", {"loss.bund": 5})
    with pytest.raises(DisentextError, match=r"use DRLST\.from_preset"):
        IDEL.from_preset(data, "smoke", method="drlst-dae")
    IDEL.from_preset(data, "smoke", {"train.max_steps": 5})
    assert "the Trainer's own options decide" in caplog.text


@pytest.mark.slow
def test_it_gives_the_very_model_that_the_command_does(trainer, smoke_run):
    data = ToyDataModule()
    model, run = IDEL.from_preset(data, "smoke"), smoke_run("idel")
    fitted = trainer(max_steps=500)
    fitted.fit(model, data)
    files = run / "model.ckpt", fitted.checkpoint_callback.best_model_path
    theirs, ours = (IDEL.load_from_checkpoint(file) for file in files)
    assert_same_weights(ours, theirs)
    assert ours.dev_scores == theirs.dev_scores and ours.dev_scores["best"]["step"] == 500
    assert ours.generate("positive", 5, seed=0) == disentext.load(run).generate(
        "positive", 5, seed=0
    )
    assert all(map(torch.equal, ours.fitted_prior, theirs.fitted_prior))
    assert fitted.test(model, data, verbose=False)[0]["test/acc"] > 80
