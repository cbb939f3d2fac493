"""The Lightning side of a method: settings, optimiser steps, callbacks and checkpoints."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self
from weakref import WeakSet

import numpy as np
import pytorch_lightning as pl
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext import callbacks, migrations
from disentext.backbone.batch import Batch
from disentext.datamodules.base import CorpusDataModule
from disentext.errors import DisentextError
from disentext.lightning_modules.base.blueprint import Blueprint
from disentext.lightning_modules.base.refusals import CHECKED_CLASS, check_trainer
from disentext.lightning_modules.options import Options
from disentext.privacy import shareable

Terms = dict[str, Tensor]
_DEFAULTS_GIVEN_OUT: WeakSet[pl.Callback] = WeakSet()


class Trainable(pl.LightningModule):
    """A subclass writes `training_step` as calls to `update`, and returns `report(...)`."""

    options: ClassVar[type[Options]] = Options
    __class__ = CHECKED_CLASS

    def __init__(self, blueprint: Blueprint | Mapping, **earlier: Any) -> None:
        """Users call `from_preset`. A checkpoint gives a dictionary, and an old one gives more."""
        super().__init__()
        self.automatic_optimization = False
        if not isinstance(blueprint, Blueprint):
            stored = migrations.blueprint(blueprint, **earlier)
            blueprint = Blueprint.from_stored(stored, self.options)
        self.blueprint, self.loss_options = blueprint, blueprint.loss
        self.beta = self.kl_weight = 1.0  # The annealing callbacks set these.
        self.batches_done = 0  # Before the current one, in which `global_step` moves on.
        self.in_fixed_step = False  # Then `Capture` counts the batch, since a replay could not.
        self.build_networks()
        shown = shareable(blueprint.to_dict() | {"styles": list(blueprint.styles)})
        # The length of a run, its batches and its corpus are not the module's to say.
        shown["train"] = {name: shown["train"][name] for name in ("learning_rate", "decay", "clip")}
        del shown["data"]
        self.save_hyperparameters({"loss": shown.pop("loss"), "blueprint": shown})  # For loggers.

    def build_networks(self) -> None:
        raise NotImplementedError

    # Callbacks

    def schedules(self) -> list[pl.Callback]:
        """The annealing callbacks that this method's paper calls for."""
        return []

    def default_callbacks(self) -> list[pl.Callback]:
        return [
            *self.schedules(),
            callbacks.RateDecay(self.blueprint.train.decay),
            callbacks.Capture(self.blueprint.train.capture),
            callbacks.AverageBuffers(),
            callbacks.LossLogging(),
            callbacks.DevScore(),
            callbacks.TestScore(),
            callbacks.ReferenceScore(),
            callbacks.DivergenceLogging(),
            callbacks.HealthCheck(),
            callbacks.ValidateLast(),
            callbacks.ChooseStrength(),
            callbacks.FitPrior(),
        ]

    def configure_callbacks(self) -> list[pl.Callback]:
        """The defaults. One that the Trainer was given, or a subclass of it, takes its place."""
        check_trainer(self.trainer)  # This is the first hook that Lightning calls.
        defaults = self.default_callbacks()
        given = self.trainer.callbacks  # type: ignore[attr-defined]
        # A Trainer that is used again still has the defaults that a model gave it before.
        given[:] = [callback for callback in given if callback not in _DEFAULTS_GIVEN_OUT]
        _DEFAULTS_GIVEN_OUT.update(defaults)
        return [ours for ours in defaults if not any(isinstance(c, type(ours)) for c in given)]

    def setup(self, stage: str) -> None:
        # It only says that this module's hook is the one that is used.
        warnings.filterwarnings("ignore", "You have overridden `on_after_batch_transfer`")
        corpus = self.data.corpus
        self._require_same(corpus.vocabulary.words, corpus.styles, "this DataModule")

    @property
    def data(self) -> CorpusDataModule:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not isinstance(data, CorpusDataModule):
            raise DisentextError(
                "validation needs the sentences behind the batches, so give the Trainer one of "
                "disentext's DataModules, as in trainer.fit(model, data), and not its loaders"
            )
        return data

    def _require_same(self, words: Sequence[str], styles: Sequence[str], whose: str) -> None:
        if [*words, *styles] != [*self.blueprint.words, *self.blueprint.styles]:
            raise DisentextError(
                f"{whose} has other words or styles than the corpus that the model was built "
                "for; use that corpus, or build a new model with from_preset"
            )

    # Training

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        self.batches_done = self.global_step
        self.reseed()

    def reseed(self) -> None:
        """A batch's random draws depend on its number alone, so a resume needs no random state."""
        entropy = self.blueprint.seed, self.global_step, self.global_rank
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def configure_optimizers(self) -> list[Optimizer]:
        """The autoencoder's optimiser comes first; only its learning rate decays."""
        return [self.adam()]

    def adam(self, *apart: nn.Module) -> Optimizer:
        """Adam on every weight but those of the modules that are trained `apart`."""
        theirs = {weight for module in apart for weight in module.parameters()}
        ours = [w for w in self.parameters() if w.requires_grad and w not in theirs]
        return torch.optim.Adam(ours, self.blueprint.train.learning_rate, fused=True)

    def update(self, optimizer: Optimizer, loss: Tensor) -> None:
        """One step on `loss`, of this optimiser's weights alone, averaged over all ranks.

        DDP's own hooks would send every weight's gradient at each of a batch's updates.
        """
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        for weight, gradient in zip(weights, _average(gradients), strict=True):
            weight.grad = gradient.contiguous()
        if self.blueprint.train.clip:
            nn.utils.clip_grad_norm_(weights, self.blueprint.train.clip, foreach=True)
        self._step(getattr(optimizer, "optimizer", optimizer))
        optimizer.zero_grad()
        torch.clear_autocast_cache()  # It holds bf16 copies of the weights before this step.

    def _step(self, optimizer: Optimizer) -> None:
        """Lightning's wrapper adds one to `global_step`, so only a batch's first step uses it."""
        if not self.in_fixed_step and self.global_step == self.batches_done:
            self.counted_step(optimizer)
        else:
            self.trainer.strategy.optimizer_step(optimizer, lambda: None)

    def counted_step(self, optimizer: Optimizer) -> None:
        wrappers: Any = self.optimizers()
        wrappers = wrappers if isinstance(wrappers, list) else [wrappers]
        wrappers[self.trainer.optimizers.index(optimizer)].step()

    # Checkpoints

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["disentext"] = {"format": migrations.FORMAT}
        checkpoint["hyper_parameters"] = {"blueprint": (blueprint := self.blueprint.stored())}
        # Tables tell models apart by their settings, and these are the Trainer's to say.
        trainer, train = self.trainer, blueprint["config"]["train"]
        limits = {"max_steps": trainer.max_steps, "epochs": trainer.max_epochs or -1}
        train |= {name: limit for name, limit in limits.items() if limit > 0}
        train["batch_size"] = self.data.batch_size or train["batch_size"]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "blueprint" in checkpoint.get("hyper_parameters", {}):
            stored = migrations.checkpoint(checkpoint, "the checkpoint")["hyper_parameters"][
                "blueprint"
            ]
            self._require_same(stored["vocabulary"], stored["styles"], "the checkpoint")
            for name, commit in stored["pretrained"].items():
                if self.blueprint.pretrained.get(name, commit) != commit:
                    raise DisentextError(
                        f"the checkpoint has another commit of {name} than this model; build the "
                        "model with load_from_checkpoint, which keeps to the checkpoint's"
                    )

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **options: Any) -> Self:
        """As Lightning's, but a checkpoint from a URL is not trusted to run code either."""
        options.setdefault("weights_only", True)
        return super().load_from_checkpoint(*args, **options)


def report(loss: Tensor, **terms: Tensor) -> Terms:
    """What `training_step` returns: the terms to log, under `train/`."""
    return {name: value.detach() for name, value in {"loss": loss, **terms}.items()}


def over_ranks(value: Tensor) -> Tensor:
    """The mean of a statistic over all ranks, so that they all act on the same number."""
    (mean,) = _average([value.detach()])
    return mean


def _average(tensors: Sequence[Tensor]) -> Iterable[Tensor]:
    if not dist.is_initialized():
        return tensors
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    dist.all_reduce(flat)
    parts = flat.div_(dist.get_world_size()).split([tensor.numel() for tensor in tensors])
    return (part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True))
