"""What every method is: built from a preset for a corpus, to give a sentence two codes."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar, Self, cast

import torch

from disentext import hub
from disentext.backbone.config import ModelConfig
from disentext.backbone.prior import FittedPrior
from disentext.datamodules.base import CorpusDataModule
from disentext.datamodules.corpus import Corpus
from disentext.errors import DisentextError
from disentext.lightning_modules.base.blueprint import Blueprint
from disentext.lightning_modules.base.trainable import Trainable
from disentext.lightning_modules.options import Config
from disentext.styles import Styles


class Coder(Trainable):
    """The names of a subclass's attributes are the keys of its stored weights: keep them."""

    max_styles: ClassVar[int | None] = None
    takes_attributes: ClassVar[bool] = False  # Whether a corpus may have several.
    writes_text: ClassVar[bool] = False

    # What has been found out about the present weights.
    dev_scores: dict[str, Any]
    fitted_prior: FittedPrior | None = None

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
            profile: smoke, cpu, gpu, plain or paper. The default is gpu with a GPU, else cpu.
            settings: What `--set` takes, as in `{"loss.bound": 5}`.
            method: The preset's name, where a class has several, as in "drlst-dae"; or its file.
            seed: Of the weights and of training's noise. The default is `pl.seed_everything`'s,
                or 0.
        """
        from disentext.experiments.config import config_for  # The one upward import.

        return cast(
            Self, config_for(cls, data, method, profile, seed, settings or {}).build(data.corpus)
        )

    @classmethod
    def for_corpus(
        cls,
        corpus: Corpus,
        config: Config,
        origin: dict[str, Any],
        commits: Mapping[str, str | None],
    ) -> Self:
        """`commits` are those of the pretrained models that a resumed run began with."""
        cls.check_styles(config.method, corpus.styles)
        settings = (getattr(config, setting.name) for setting in fields(Config))
        text = corpus.styles, corpus.tokenizer, corpus.vocabulary, corpus.max_length, corpus.longest
        blueprint = Blueprint(*settings, *text, *cls.lexicon(corpus))  # type: ignore[call-arg]
        needed = cls.pretrained(config.model, config.loss, corpus.tokenizer.language)
        pinned = {name: commits.get(name, now) for name, now in needed.items()}
        blueprint.pretrained, blueprint.origin = pinned, origin
        blueprint.parallel, blueprint.marks = bool(corpus.train.pairs.any()), corpus.style_marks
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(config.seed)
            module = cls(blueprint)
            module.start_from(corpus)
        return module

    @classmethod
    def check_styles(cls, method: str, styles: Styles) -> None:
        if styles.several and not cls.takes_attributes:
            raise DisentextError(
                f"{method} takes one attribute, and this corpus has {len(styles.attributes)}; name "
                "one with --label-column, or choose --method idel, drlst, bt, prompt or erase"
            )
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
    def pretrained(cls, model: ModelConfig, loss: Any, language: str) -> dict[str, str | None]:
        """The pretrained models that it uses, by name, with the commits that a run keeps to."""
        if model.backbone != "pretrained":
            return {}
        return {model.pretrained: hub.commit(model.pretrained)}

    @property
    def styles(self) -> Styles:
        return self.blueprint.styles

    def start_from(self, corpus: Corpus) -> None:
        """Take from the corpus what it needs before training."""

    def forget_text(self) -> bool:
        """Drop the user's sentences that it can do without. Were those all that it held?"""
        return True

    def catch_up(self) -> None:
        """Bring whatever is worked out from the training so far up to date."""

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        prior = self.fitted_prior and self.fitted_prior._asdict()
        checkpoint["disentext"] |= {"dev_scores": self.dev_scores, "prior": prior}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        own = checkpoint.get("disentext", {})
        prior = {name: moment.cpu() for name, moment in (own.get("prior") or {}).items()}
        self.fitted_prior = FittedPrior(**prior) if prior else None
        self.dev_scores = own.get("dev_scores", {})
