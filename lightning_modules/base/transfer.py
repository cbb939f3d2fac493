"""What every method can do: give two codes, rewrite a batch, and be validated."""

import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self, cast

import torch
import torch.nn.functional as F
from torch import Tensor

from disentext import hub
from disentext.backbone.batch import Batch
from disentext.backbone.config import GREEDY, Decoding, ModelConfig, TrainConfig
from disentext.backbone.decoding import Bounds
from disentext.backbone.encoder import Code
from disentext.backbone.interface import make_backbone
from disentext.backbone.prior import FittedPrior
from disentext.callbacks.validation import Validated
from disentext.datamodules.base import CorpusDataModule
from disentext.datamodules.corpus import Corpus, Split
from disentext.datamodules.vectors import word_vectors
from disentext.errors import DisentextError
from disentext.evaluation.selection import next_style
from disentext.inference.raw import RawSentence
from disentext.inference.rewriter import evaluating
from disentext.lightning_modules.base.blueprint import Blueprint, Options
from disentext.lightning_modules.base.noise import ContentNoise
from disentext.lightning_modules.base.raw_text import also_for_text, as_model
from disentext.lightning_modules.base.trainable import Trainable

log = logging.getLogger(__name__)

SLACK = 6  # A rewrite may be this many tokens longer than its source.


class TransferModule(Trainable):
    """The names of a subclass's attributes are the keys of its stored weights: keep them."""

    protocol: ClassVar[str] = "mean"  # Its paper transfers to a style's "mean" or an "example".
    max_styles: ClassVar[int | None] = None
    generates_by_sampling: ClassVar[bool] = False  # Whatever the decoding asks for.
    draws_content: ClassVar[bool] = False  # Whether it generates from a prior over content codes.
    style_vectors: Tensor  # The code that stands for each style.

    # Construction

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in {"encode", "generate"} & vars(cls).keys():
            setattr(cls, name, also_for_text(vars(cls)[name]))

    @classmethod
    def from_preset(
        cls,
        data: CorpusDataModule,
        profile: str | None = None,
        settings: Mapping[str, Any] | None = None,
        *,
        method: str | None = None,
        seed: int | None = None,
    ) -> Self:
        """An untrained model for a DataModule's corpus.

        Args:
            profile: smoke, cpu, gpu or paper. The default is gpu with a GPU, and otherwise cpu.
            settings: What `--set` takes, as in `{"loss.bound": 5}`.
            method: The preset's name, where a class has several, as in "drlst-dae"; or its file.
            seed: Of the weights and of training's noise. The default is `pl.seed_everything`'s,
                or 0.
        """
        from disentext.experiments.config import config_for  # The one upward import.

        if "lightning.pytorch" in sys.modules:
            log.warning(
                "These modules need the Trainer of pytorch_lightning, not that of lightning"
            )
        return cast(
            Self, config_for(cls, data, method, profile, seed, settings or {}).build(data.corpus)
        )

    @classmethod
    def for_corpus(
        cls,
        corpus: Corpus,
        method: str,
        seed: int,
        model: ModelConfig,
        loss: Options,
        train: TrainConfig,
        origin: dict[str, Any],
        commits: Mapping[str, str | None],
    ) -> Self:
        """`commits` are those of the pretrained models that a resumed run began with."""
        cls.check_styles(method, corpus.styles)
        text = corpus.styles, corpus.tokenizer, corpus.vocabulary, corpus.max_length, corpus.longest
        blueprint = Blueprint(method, seed, model, train, *text, *cls.lexicon(corpus))
        pinned = {name: commits.get(name, now) for name, now in cls.pretrained(model, loss).items()}
        blueprint.pretrained, blueprint.origin = pinned, origin
        blueprint.parallel, blueprint.marks = bool(corpus.train.pairs.any()), corpus.style_marks
        vectors = word_vectors(model, corpus)
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            module = cls(blueprint, loss)
            if vectors is not None:
                module.backbone.load_word_vectors(vectors)
            module.study(corpus.train)
        return module

    @classmethod
    def check_styles(cls, method: str, styles: Sequence[str]) -> None:
        if cls.max_styles and len(styles) > cls.max_styles:
            raise DisentextError(
                f"{method} takes {cls.max_styles} styles and this corpus has {len(styles)}; "
                "choose another --method"
            )

    @classmethod
    def lexicon(cls, corpus: Corpus) -> tuple[frozenset[str], frozenset[str]]:
        """The stop words and style words for the blueprint. Finding them may need a download."""
        return frozenset(), frozenset()

    @classmethod
    def pretrained(cls, model: ModelConfig, loss: Options) -> dict[str, str | None]:
        """The pretrained models that it uses, by name, with the commits that a run keeps to."""
        if model.backbone != "pretrained":
            return {}
        return {model.pretrained: hub.commit(model.pretrained)}

    def build_networks(self) -> None:
        blueprint, model = self.blueprint, self.blueprint.model
        self.styles, self.tokens = tuple(blueprint.styles), blueprint.vocabulary.tokens
        revision = blueprint.pretrained.get(model.pretrained)
        self.backbone = make_backbone(model, self.tokens, len(blueprint.words), revision)
        self.embedding = self.backbone.embedding
        self.register_buffer("style_vectors", torch.zeros(len(self.styles), model.style_dim))
        self.content_noise = ContentNoise(model, self.tokens, len(blueprint.words))
        # What the callbacks have found out about the present weights.
        self.fitted_prior: FittedPrior | None = None
        self.dev_scores: dict[str, Any] = {}
        self._style_vectors_lag = True  # Behind the weights.
        self.register_load_state_dict_post_hook(_after_loading)
        self.build(model)

    # What a method defines

    def build(self, model: ModelConfig) -> None:
        """Ask `self.backbone` for encoders and decoders, and add the method's own heads."""
        raise NotImplementedError

    def study(self, train: Split) -> None:
        """Fill buffers with statistics of the training split, once, before training."""

    def forget_text(self) -> bool:
        """Drop the user's sentences that rewriting can do without. Were those all that it held?"""
        return True

    def weights_loaded(self) -> None:
        """Forget whatever was worked out from the weights that have just been replaced."""
        self._style_vectors_lag = False

    def encode(self, batch: Batch) -> tuple[Code, Code]:
        """q(s | x) and q(c | x)."""
        raise NotImplementedError

    def reconstruction(self, batch: Batch, style: Tensor, content: Tensor) -> Tensor:
        """-log p(x | s, c), one value a sentence."""
        raise NotImplementedError

    def rewrite(self, batch: Batch, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """The batch's content in the given style codes."""
        raise NotImplementedError

    def generate(self, style: Tensor, decoding: Decoding) -> list[list[int]]:
        """New sentences in the given style codes."""
        raise NotImplementedError

    # Rewriting

    def transfer(self, text: str | Iterable[str], to: str | None = None, **options: Any) -> Any:
        """Rewrite raw text. The arguments are those of `disentext.load(run).transfer`."""
        return as_model(self).transfer(text, to, **options)

    def restyle(
        self, batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[list[int]]:
        """Rewrite with each style code moved `strength` of the way from its own to its `goal`."""
        if strength != 1:
            own, means = self.encode(batch)[0].mean, self.style_vectors
            # A code that already has the goal's style stops there: past it lies another style.
            there = torch.cdist(own, means).argmin(1) == torch.cdist(goal, means).argmin(1)
            goal = own.lerp(goal, torch.where(there, min(strength, 1.0), float(strength))[:, None])
        return self.rewrite(batch, goal, decoding)

    def restyle_texts(
        self, texts: Sequence[str], batch: Batch, goal: Tensor, strength: float, decoding: Decoding
    ) -> list[str]:
        """The same as tokenised text. A method that is not bound to the vocabulary overrides it."""
        written = self.restyle(batch, goal, strength, decoding)
        return list(map(self.blueprint.vocabulary.text, written, texts))

    def restyle_raw(
        self,
        raw: Sequence[RawSentence],
        batch: Batch,
        goal: Tensor,
        strength: float,
        decoding: Decoding,
    ) -> list[str]:
        """The same for a user's sentences. A method that can read them as they are overrides it."""
        return self.restyle_texts([one.source for one in raw], batch, goal, strength, decoding)

    @property
    def reads_any_word(self) -> bool:
        return self.blueprint.model.backbone == "pretrained"

    def generate_texts(self, style: Tensor, decoding: Decoding) -> list[str]:
        return list(map(self.blueprint.vocabulary.text, self.generate(style, decoding)))

    def batch_of(self, sentences: Sequence[Sequence[int]]) -> Batch:
        return Batch.of(sentences, tokens=self.tokens).to(self.device)

    def bounds(self, count: int, source: Batch | None) -> Bounds:
        """A `source` bounds the length, and lets its unknown words through."""
        if source is not None:
            return Bounds(source.lengths + SLACK, (source.words == self.tokens.unk).any(1))
        limits = torch.full((count,), self.blueprint.max_length + SLACK, device=self.device)
        return Bounds(limits, torch.zeros_like(limits, dtype=torch.bool))

    # Lightning's steps. Each rewrites into the next style, at strength 1.

    def setup(self, stage: str) -> None:
        super().setup(stage)
        if stage == "fit":
            self.content_noise.prepare(self.data.corpus.train)

    def on_after_batch_transfer(self, batch: Batch, dataloader_idx: int) -> Batch:
        return batch._replace(weights=self.content_noise.weights)

    def validation_step(self, batch: Batch, batch_idx: int) -> Validated:  # type: ignore[override]
        style, content = (code.mean for code in self.encode(batch))
        targets = next_style(batch.labels, len(self.styles))
        rewrites = self.rewrite(batch, self.style_vectors[targets], GREEDY)
        nll = self.reconstruction(batch, style, content)
        return Validated(style, content, nll, targets, rewrites)

    def test_step(self, batch: Batch, batch_idx: int) -> Validated:  # type: ignore[override]
        return self.validation_step(batch, batch_idx)

    def predict_step(self, batch: Batch, batch_idx: int) -> list[str]:
        """Tokenised rewrites of the test set, which `disentext.score` takes."""
        goals = self.style_vectors[next_style(batch.labels, len(self.styles))]
        return self.restyle_texts(self.data.texts("test", batch.rows), batch, goals, 1, GREEDY)

    # The style vectors follow the weights wherever they are used or saved.

    def find_style_vectors(self) -> Tensor:
        """The mean code of each style's training sentences (DRLST's Eq. 14), over all ranks."""
        styles, dim = self.style_vectors.shape
        totals = torch.zeros(styles, dim + 1, dtype=torch.float64)  # Apple's GPUs have no float64.
        with evaluating(self):
            for batch in self.data.training_sample(self.blueprint.train.style_sample):
                codes = self.encode(batch.to(self.device))[0].mean.cpu().double()
                totals.index_add_(0, batch.labels, F.pad(codes, (0, 1), value=1))
        if self.trainer.world_size > 1:
            totals = self.trainer.strategy.reduce(totals.to(self.device), reduce_op="sum")
        return (totals[:, :-1] / totals[:, -1:].clamp(min=1)).float().to(self.device)

    def catch_up(self) -> None:
        if self._style_vectors_lag:
            self.style_vectors.copy_(self.find_style_vectors())
            self._style_vectors_lag = False

    on_validation_start = on_test_start = on_predict_start = on_train_end = catch_up

    def on_train_batch_start(self, batch: Batch, batch_idx: int) -> None:
        super().on_train_batch_start(batch, batch_idx)
        self._style_vectors_lag, self.fitted_prior, self.dev_scores = True, None, {}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if self._style_vectors_lag:  # Only in the file: saving must not change the run.
            checkpoint["state_dict"]["style_vectors"] = self.find_style_vectors()
        prior = self.fitted_prior and self.fitted_prior._asdict()
        checkpoint["disentext"] |= {"dev_scores": self.dev_scores, "prior": prior}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        own = checkpoint.get("disentext", {})
        prior = {name: moment.cpu() for name, moment in (own.get("prior") or {}).items()}
        self.fitted_prior = FittedPrior(**prior) if prior else None
        self.dev_scores = own.get("dev_scores", {})


def _after_loading(module: TransferModule, incompatible_keys: Any) -> None:
    module.weights_loaded()
