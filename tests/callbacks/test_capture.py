"""All of capture that needs no GPU. tests/test_gpu.py has the real graphs."""

import random

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping, LambdaCallback, ModelCheckpoint
from torch._subclasses.fake_tensor import DynamicOutputShapeException, FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from disentext import DisentextError
from disentext.backbone import softmax
from disentext.backbone.batch import Batch
from disentext.callbacks import Capture, Schedule
from disentext.callbacks.capture import replay
from disentext.callbacks.capture.obstacles import NoWaiting
from disentext.callbacks.capture.proven import PROVEN
from disentext.callbacks.capture.replay import FixedStep
from disentext.datamodules import ToyDataModule
from disentext.datamodules.batching import Plan, take
from disentext.datamodules.config import DataConfig
from disentext.datamodules.sources import load_corpus
from disentext.experiments.config import resolve
from disentext.experiments.training.fit import train
from disentext.files import read_json
from disentext.lightning_modules import VAE
from disentext.lightning_modules.base import report
from tests.support.presets import TABLE_1
from tests.support.tape import OnTape

BARE = {"limit_val_batches": 0, "enable_checkpointing": False}
# The noise of the cpu and gpu profiles, and that of the papers.
NOISY = {"model.swap_salience": 3, "model.stray_discount": 1, "model.word_swap": 0}
NOISY |= {"model.word_dropout": 0.2}
OWN_NOISE = {
    "bt": {"loss.shuffle": 3, "loss.drop": 0.1, "loss.blank": 0.1, "loss.translated": 5},
    "caae": {"loss.shuffle": 3, "loss.gate": 99, "loss.soft_words": 40},
    # In an ordinary step, each of their decoders draws for its own sentences alone.
    "arae": {"model.word_dropout": 0},
    "multi-decoder": {"model.word_dropout": 0},
}


@pytest.fixture(autouse=True)
def rare_words_and_plain_kernels(monkeypatch):
    """The toy's words would all fit the softmax's head, and oneDNN's RNNs hide their memory."""
    monkeypatch.setattr(softmax, "CUTOFFS", (20, 60))
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        yield


@pytest.fixture
def noisy(build):
    return lambda method, **more: build(method, **NOISY | OWN_NOISE.get(method, {}) | more)


def odd_batch(corpus):
    """A batch of several lengths, whose fixed shape is wider."""
    whole = take(corpus.train, np.arange(0, len(corpus.train), 500))
    batch = Batch.of(
        [s[: 7 - i % 5] for i, s in enumerate(whole.sentences())], whole.labels.numpy()
    )
    assert batch.in_fixed_shape().words.shape[1] > batch.words.shape[1]
    return batch


def fixed_step(module, batch):
    step = FixedStep(module, module.training_step)
    step.load_numbers(0)
    return step(module.on_after_batch_transfer(batch, 0).in_fixed_shape())


class EachDrawSeeded(TorchDispatchMode):
    """A draw then does not depend on how many numbers the earlier ones took."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if torch.Tag.nondeterministic_seeded in func.tags:
            torch.default_generator.manual_seed(0)
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    ("method", "profile", "labels"),
    [
        *((method, "smoke", None) for method in PROVEN),
        *((method, "plain", None) for method in TABLE_1),
        *((method, "smoke", "sentiment,tense") for method in ("idel", "drlst", "bt")),
    ],
)
def test_the_fixed_step_has_the_ordinary_steps_loss_and_gradients(
    method, profile, labels, build, monkeypatch
):
    corpus = load_corpus(DataConfig("toy", label_column=labels))
    odd = odd_batch(corpus)
    noise = (NOISY if profile == "smoke" else {}) | OWN_NOISE.get(method, {})
    # Dropout draws for the padding too. BT's ordinary decoding draws for the unfinished sentences
    # alone, so it is made greedy.
    alike = {"data.label_column": labels, "model.dropout": 0}
    alike |= {"loss.temperature": 0.001} if method == "bt" else {}

    def rand_for_any_width(*shape, rand=torch.rand, **options):
        *rows, width = shape[0] if len(shape) == 1 else shape
        return rand(*rows, 32, **options)[..., :width].contiguous()

    def outcome(step):
        module = build(method, profile, corpus, **noise | alike)
        module.beta, module.kl_weight, gradients = 0.3, 0.6, []
        for optimizer in module.trainer.optimizers:
            optimizer.param_groups[0]["lr"] = 0  # Adam would magnify the rounding of a zero.
            optimizer.register_step_pre_hook(
                lambda o, *_: gradients.append([w.grad for w in o.param_groups[0]["params"]])
            )
        with EachDrawSeeded():
            return step(module), gradients

    monkeypatch.setattr(torch, "rand", rand_for_any_width)
    ordinary = outcome(lambda m: m.training_step(m.on_after_batch_transfer(odd, 0), 0))
    fixed = outcome(lambda module: fixed_step(module, odd))
    assert ordinary[1] and all(any(g.any() for g in update) for update in ordinary[1])
    torch.testing.assert_close(fixed, ordinary, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        *((method, {}) for method in TABLE_1),
        ("idel-star", {"model.softmax": "exact", "model.word_swap": 0.2, "model.dropout": 0.1}),
        ("idel", {"loss.penalty": "l1out", "loss.fixed_variance": False}),
        ("idel", {"loss.penalty": "hsic"}),
    ],
    ids=str,
)
def test_on_fake_tensors_it_reads_no_value(method, settings, noisy):
    module, batch = noisy(method, **settings), Batch.of([[7], [8], [9], [10]], [0, 1, 0, 1])
    for optimizer in module.trainer.optimizers:
        optimizer.step = lambda closure: None  # On a CPU, torch's own read the learning rate.
    with FakeTensorMode(allow_non_fake_inputs=True):
        assert fixed_step(module, batch)["loss"].shape == ()
        with pytest.raises(DynamicOutputShapeException):  # As an ordinary step would.
            batch.rebuilt(batch.words, batch.lengths)


@pytest.mark.parametrize("method", PROVEN)
def test_it_copies_nothing_from_the_host_in_bf16(method, noisy, corpus):
    module = noisy(method)
    step, batch = FixedStep(module, module.training_step), odd_batch(corpus).in_fixed_shape()
    step.load_numbers(0)
    with torch.autocast("cpu", torch.bfloat16), NoWaiting():
        terms = step(batch)
    assert terms["loss"].isfinite()


def test_widths_are_few_and_waste_little():
    widths = {n: Batch.of([[7] * n]).in_fixed_shape().words.shape[1] for n in range(1, 129)}
    assert all(n <= width <= max(n + 1, 1.25 * n) for n, width in widths.items())
    assert len({widths[n] for n in range(1, 17)}) == 8 and len(set(widths.values())) == 20


@pytest.mark.slow
def test_a_yelp_run_has_at_most_16_shapes(real_data, monkeypatch):
    monkeypatch.setenv("DISENTEXT_DATA", str(real_data))
    split, config = load_corpus(DataConfig("yelp")).train, resolve({"profile": "gpu"}).train
    lengths = np.diff(split.offsets)
    plan = Plan(lengths, config.batch_size, config.bucket, 0)
    kinds = {(len(rows), lengths[rows].max()): rows for rows in map(plan.rows, range(12000))}
    assert len({take(split, rows).in_fixed_shape().words.shape for rows in kinds.values()}) <= 16


class Terms(pl.Callback):
    def __init__(self):
        self.seen = []

    def on_train_batch_end(self, trainer, module, outputs, *_):
        self.seen.append(outputs | {"step": trainer.global_step})


@pytest.fixture
def fit(little, trainer):
    """The weights and every step's terms, after a plain Trainer with these callbacks."""

    def run(method, *callbacks, steps=10, ckpt_path=None, **settings):
        model, data = little(method if isinstance(method, str) else "vae", NOISY | settings)
        if not isinstance(method, str):
            model = method.from_preset(data, "smoke", NOISY)
        options = BARE | {"enable_checkpointing": any(map(is_saving, callbacks))}
        fitted = trainer(max_steps=steps, callbacks=[*callbacks, terms := Terms()], **options)
        fitted.fit(model, data, ckpt_path=ckpt_path)
        assert "training_step" not in vars(model) and isinstance(model.beta, float)
        return model.state_dict(), terms.seen

    return run


def is_saving(callback):
    return isinstance(callback, ModelCheckpoint)


def assert_same(first, second):
    torch.testing.assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize("method", TABLE_1)
@pytest.mark.slow
def test_replays_follow_the_batches_and_the_schedules(method, fit, caplog):
    replayed = fit(method, tape := OnTape())
    assert tape.graphs > 1 and tape.replays >= 6 and "without capture" not in caplog.text
    assert [terms["step"] for terms in replayed[1]] == list(range(1, 11))
    assert_same(replayed, fit(method, **{"train.capture": "on"}))


def test_a_replayed_run_resumes_exactly_or_without_capture(fit, tmp_path):
    saves = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=5, save_top_k=-1)
    weights, terms = fit("drlst", OnTape(), saves)
    stored = torch.load(path := tmp_path / "step=5.ckpt", weights_only=True)
    groups = [group for state in stored["optimizer_states"] for group in state["param_groups"]]
    assert {(type(group["lr"]), group["capturable"]) for group in groups} == {(float, False)}
    assert_same(fit("drlst", OnTape(), ckpt_path=path), (weights, terms[5:]))
    assert [terms["step"] for terms in fit("drlst", ckpt_path=path)[1]] == [6, 7, 8, 9, 10]


def own_method(extra):
    """A VAE whose step adds `extra(module, batch, batch_idx)` to its loss, between two updates."""

    class Own(VAE):
        def training_step(self, batch, batch_idx):
            terms = super().training_step(batch, batch_idx)
            loss = self.embedding.weight.square().mean() * extra(self, batch, batch_idx)
            self.update(self.trainer.optimizers[0], loss)
            return report(loss, nll=terms["nll"])

    return Own


def test_a_users_own_annealed_weight_is_not_frozen(fit, caplog):
    class Cooling(Schedule):
        def apply(self, module, progress):
            module.heat = 1 - progress

    method = own_method(lambda module, _, batch_idx: module.heat + module.batches_done + batch_idx)
    assert_same(fit(method, tape := OnTape(), Cooling()), fit(method, Capture("on"), Cooling()))
    assert tape.replays >= 6 and "without capture" not in caplog.text


@pytest.mark.parametrize(
    ("extra", "why"),
    [
        (lambda m, batch, i: batch.lengths.max().item(), "reads a tensor's value (test_capture.py"),
        (lambda m, batch, i: 1 if i % 2 else 2, "reads a tensor's value"),
        (lambda m, batch, i: len(batch.rows[batch.labels == 1]), "shape depends on the data"),
        (lambda m, batch, i: torch.tensor([1.0, 2.0]).sum(), "copies from the host"),
        (lambda m, batch, i: m.log("mine", 1.0) or 1, "calls self.log"),
        (lambda m, batch, i: setattr(m, "beta", 0.5) or 1, "changes self.beta"),
        (lambda m, batch, i: len(np.zeros(1) + m.kl_weight.imag), "RuntimeError"),
    ],
    ids=["item", "if", "mask", "list", "log", "state", "error"],
)
def test_a_step_that_cannot_be_captured_runs_the_ordinary_way(extra, why, fit, caplog):
    assert_same(fit(own_method(extra), OnTape(), steps=3), fit(own_method(extra), steps=3))
    (line,) = (line for line in caplog.messages if "without capture" in line)
    assert line.startswith("From step 0, Own runs") and why in line and "\n" not in line


@pytest.mark.parametrize(
    ("extra", "by"),
    [
        (lambda module, *_: 1 + random.Random(module.global_step).random(), 4),
        (lambda module, *_: 1 + (module.global_step >= 8), 9),
    ],
    ids=["at once", "later"],
)
def test_a_graph_that_disagrees_is_dropped(extra, by, fit, caplog, monkeypatch):
    monkeypatch.setattr(replay, "CHECK_EVERY", 9)
    terms = fit(own_method(extra), OnTape(), steps=11)[1]
    (line,) = (line for line in caplog.messages if "without capture" in line)
    assert "disagree on the loss" in line and int(line.split()[2].rstrip(",")) <= by
    assert [row["step"] for row in terms] == list(range(1, 12))


def test_a_frozen_learning_rate_would_be_caught(fit, caplog, monkeypatch):
    def load_all_but_rates(self, batch_idx, load=FixedStep.load_numbers):
        self.groups = []
        load(self, batch_idx)

    monkeypatch.setattr(FixedStep, "load_numbers", load_all_but_rates)
    fit("vae", OnTape(), steps=5, **{"train.decay": 1})
    assert "disagree on the update" in caplog.text


def test_a_hook_that_a_replay_would_skip_is_still_called(fit, caplog):
    calls = []
    fit("vae", OnTape(), LambdaCallback(on_before_optimizer_step=lambda *_: calls.append(1)))
    assert len(calls) == 10 and "on_before_optimizer_step" in caplog.text


@pytest.mark.parametrize("method", ["idel-plus", "drg", "cycle-rl"])
def test_the_other_methods_train_with_it_on(method, fit):
    assert all(row["loss"].isfinite() for row in fit(method, OnTape(), steps=3)[1])


def test_auto_leaves_a_cpu_alone(fit):
    assert_same(fit("idel", steps=3), fit("idel", steps=3, **{"train.capture": "off"}))


@pytest.mark.parametrize(
    "own", [None, "class", "schedule", "hook", "gradient hook", "accumulation hook", "attributes"]
)
def test_auto_replays_only_where_no_code_of_the_users_can_change_the_step(own, little, trainer):
    class Own(VAE):
        pass

    class Forgetting(Schedule):
        def apply(self, module, progress):
            module.decoder.word_dropout = progress

    model, data = little("vae", NOISY)
    if own == "attributes":
        data = ToyDataModule(label_column="sentiment,tense")
        model = VAE.from_preset(data, "smoke", NOISY)
    callbacks = [tape := OnTape("auto"), EarlyStopping("train/loss", strict=False)]
    if own == "class":
        model.__class__ = Own  # As when it loads our checkpoint, which names our method.
    if own == "schedule":
        callbacks.append(Forgetting())
    if own == "hook":
        model.encoder.register_forward_hook(lambda *_: None)
    if own == "gradient hook":  # As `wandb.watch` does.
        model.embedding.weight.register_hook(lambda _: None)
    if own == "accumulation hook":
        model.embedding.weight.register_post_accumulate_grad_hook(lambda _: None)
    (fitted := trainer(max_steps=10, callbacks=callbacks, **BARE)).fit(model, data)
    assert bool(tape.replays) == (own is None)
    captured = {None: 1, "class": None, "attributes": None}.get(own, 0)
    assert fitted.callback_metrics.get("train/captured") == captured


def test_a_run_records_when_it_stopped_being_captured(tiny, tmp_path):
    class Failing(OnTape):
        def on_train_batch_end(self, trainer, *_):
            if trainer.global_step == 7:
                self.give_up("a replay disagrees")

    train(tiny(), tmp_path, callbacks=[Failing("auto")])
    rows = read_json(tmp_path / "history.json")["rows"]
    recorded = {row["step"]: row["train/captured"] for row in rows if "train/loss" in row}
    assert recorded == {5: 1, 6: 1, 10: 0, 12: 0}


def test_the_command_logs_replays_and_stops_on_nan(tiny, tmp_path, outcome):
    train(tiny(), tmp_path / "replayed", callbacks=[tape := OnTape("auto")])
    train(tiny(**{"train.capture": "on"}), tmp_path / "run")
    assert tape.replays and outcome(tmp_path / "replayed") == outcome(tmp_path / "run")
    # It is no part of what makes the run.
    again = train(tiny(**{"train.capture": "off"}), tmp_path / "run")
    assert again == read_json(tmp_path / "run" / "metrics.json")
    with pytest.raises(DisentextError, match="diverged to NaN"):
        train(tiny(**{"train.learning_rate": 1e30}), tmp_path / "nan", callbacks=[OnTape()])


def test_yamls_on_and_off_are_understood():
    assert [resolve({"train.capture": v}).train.capture for v in (True, False)] == ["on", "off"]
    with pytest.raises(DisentextError, match="did you mean 'auto'"):
        Capture("atuo")
