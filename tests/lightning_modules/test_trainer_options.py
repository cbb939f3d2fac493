"""The Trainer's options for large models, each against its definition."""

import copy

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EMAWeightAveraging, ModelCheckpoint
from pytorch_lightning.plugins import MixedPrecision

from disentext.backbone.batch import Batch
from disentext.callbacks import RateDecay
from disentext.inference.calibration import fit_prior
from disentext.lightning_modules.base import Method, report
from tests.lightning_modules.test_plain_trainer import BARE, Watch, assert_same_weights

NO_NOISE = {"model.variational": False, "model.word_swap": 0, "train.decay": 0}


class Descent(Method):
    """Plain gradient descent at a rate of 1, so that a step is minus the gradient."""

    def configure_optimizers(self):
        return [torch.optim.SGD(self.parameters(), 1)]

    def nll(self, batch):
        return self.reconstruction(batch, *(code.mean for code in self.encode(batch))).mean()

    def training_step(self, batch, batch_idx):
        self.update(self.trainer.optimizers[0], loss := self.nll(batch))
        return report(loss)


@pytest.fixture
def one_step(little, trainer):
    """A first step under some options, and the gradient of its batches taken as one."""

    def take(clip=None, **options):
        data, seen = little("vae")[1], Watch()
        model = Descent.from_preset(data, "smoke", NO_NOISE | {"train.clip": clip})
        before = copy.deepcopy(model)
        trainer(max_steps=1, callbacks=[seen], **BARE, **options).fit(model, data)
        whole = Batch.of([data.corpus.train.ids(row) for rows in seen.rows for row in rows])
        gradients = torch.autograd.grad(before.nll(whole), list(before.parameters()))
        steps = (
            old - new for old, new in zip(before.parameters(), model.parameters(), strict=True)
        )
        return (torch.cat([part.flatten() for part in parts]) for parts in (steps, gradients))

    return take


def float16(scale):
    """A CPU's Trainer would take bfloat16 in its place."""
    return {"plugins": MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", scale))}


def test_accumulated_batches_take_the_step_of_one_large_batch(one_step):
    torch.testing.assert_close(*one_step(accumulate_grad_batches=4))


def test_the_trainers_clipping_takes_the_place_of_the_presets(one_step):
    step, gradient = one_step(clip=0.1, gradient_clip_val=0.5, accumulate_grad_batches=2)
    torch.testing.assert_close(step, 0.5 * gradient / gradient.norm())
    step, gradient = one_step(gradient_clip_val=0.01, gradient_clip_algorithm="value")
    torch.testing.assert_close(step, gradient.clamp(-0.01, 0.01))


def test_float16_scales_the_loss_and_skips_a_step_that_overflows(one_step):
    step, gradient = one_step(gradient_clip_val=0.5, accumulate_grad_batches=2, **float16(256.0))
    assert (step - 0.5 * gradient / gradient.norm()).norm() < 0.005
    assert not next(one_step(**float16(2.0**40))).any()


@pytest.mark.parametrize("method", ["idel", "drlst", "arae"])
def test_accumulation_counts_steps_and_resumes_exactly(method, little, trainer, tmp_path):
    def fit(ckpt_path=None):
        (model, data), seen = little(method), Watch()
        saving = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
        options = {"accumulate_grad_batches": 3, "limit_val_batches": 0}
        fitted = trainer(max_steps=4, callbacks=[seen, saving], **options)
        fitted.fit(model, data, ckpt_path=ckpt_path)
        return model, seen.steps

    whole, steps = fit()
    assert steps == [0, 0, 1, 2, 2, 2, 3, 4], "an epoch's last batch ends a step"
    assert_same_weights(fit(tmp_path / "step=1.ckpt")[0], whole)


def test_averaged_weights_are_saved_with_their_own_style_codes_and_prior(little, trainer, tmp_path):
    model, data = little("idel")
    history = []

    class Remember(pl.Callback):
        def on_train_batch_end(self, trainer, module, *_):
            history.append(module.classifier.weight.detach().clone())

    callbacks = [Remember(), EMAWeightAveraging(decay=0.75)]
    callbacks += [ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=3, save_top_k=-1)]
    fitted = trainer(max_steps=4, callbacks=callbacks, num_sanity_val_steps=0)
    fitted.fit(model, data)
    averages = [history[0]]
    for weight in history[1:]:
        averages.append(0.75 * averages[-1] + 0.25 * weight)
    torch.testing.assert_close(model.classifier.weight, averages[3])
    torch.testing.assert_close(model.fitted_prior, fit_prior(model, data.corpus))
    torch.testing.assert_close(model.style_vectors, model.find_style_vectors())

    saved = type(model).load_from_checkpoint(tmp_path / "step=3.ckpt")
    torch.testing.assert_close(saved.classifier.weight, averages[2])
    saved.trainer = fitted
    torch.testing.assert_close(saved.style_vectors, saved.find_style_vectors())


def test_the_rate_rises_and_then_falls(little, trainer):
    (model, data), seen = little("vae", {"train.learning_rate": 0.1}), Watch()
    trainer(max_steps=8, callbacks=[seen, RateDecay(0.25, warmup=0.5)], **BARE).fit(model, data)
    assert seen.rates == pytest.approx([0, 0.025, 0.05, 0.075, 0.1, 0.1, 0.1, 0.05])
