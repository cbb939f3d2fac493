"""What every method is: a LightningModule that is built from a preset for a corpus."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, ClassVar, Self, cast
from weakref import WeakSet

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from disentext import callbacks, hub, migrations
from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.encoder import Code, FittedPrior
from disentext.backbone.interface import backbone_class
from disentext.callbacks.validation import Validated
from disentext.datamodules.base import CorpusDataModule
from disentext.datamodules.corpus import Corpus, Split
from disentext.datamodules.text.edits import natural, plain
from disentext.datamodules.text.facts import Facts
from disentext.datamodules.vectors import word_vectors
from disentext.errors import DisentextError
from disentext.evaluation.failures import warning_of
from disentext.inference.calibration import HeldOut
from disentext.inference.embedding import Embedder, SentenceEmbedder
from disentext.inference.model import NO_TEXT, UNFINISHED, Model
from disentext.inference.reading import Reader
from disentext.inference.rewriter import Rewriter, Strength
from disentext.lightning_modules.base import updates
from disentext.lightning_modules.base.blueprint import Blueprint
from disentext.lightning_modules.base.parts import Parts
from disentext.lightning_modules.base.trainer import CHECKED_CLASS, LEFT_TO_MODULE, check_trainer
from disentext.lightning_modules.options import Config, Options
from disentext.privacy import shareable
from disentext.styles import Named, Styles

WIDTH_PER_BIT = 8  # Of the style code, where there are many styles.
SUBWORD_SAMPLE = 50_000  # Training sentences that subwords are learnt from.
_DEFAULTS_GIVEN_OUT: WeakSet[pl.Callback] = WeakSet()


class BaseModule(pl.LightningModule):
    """Holds a method's weights, trains them, and gives its `rewriter` and its `embedder`.

    A subclass adds its layers in `build`, writes `training_step` as calls to `update`, and
    returns `report(...)`. The names of its attributes are the keys of its stored weights.
    """

    options: ClassVar[type[Options]] = Options
    max_styles: ClassVar[int | None] = None
    takes_attributes: ClassVar[bool] = False  # Whether a corpus may have several.
    takes_degrees: ClassVar[bool] = False  # Whether a style may be graded.
    writes_text: ClassVar[bool] = True  # Otherwise it has no rewriter.
    decodes: ClassVar[bool] = False  # Whether it writes a sentence from one vector for each code.
    reads_any_word: ClassVar[bool] = False  # Even one that its corpus lacks, on any backbone.
    protocol: ClassVar[str] = "mean"  # Its paper transfers to a style's "mean" or an "example".
    __class__ = CHECKED_CLASS

    _trainer_options: Mapping[str, Any] = {}  # Those that `configure_callbacks` has put aside.
    style_vectors: Tensor  # The code that stands for each style.
    fitted_prior: FittedPrior | None = None  # Of the present weights' content codes.

    # Construction

    def __init__(self, blueprint: Blueprint | Mapping, **earlier: Any) -> None:
        """Users call `from_preset`. A checkpoint gives a dictionary, and an old one gives more."""
        super().__init__()
        self.automatic_optimization = False
        if not isinstance(blueprint, Blueprint):
            stored = migrations.blueprint(blueprint, **earlier)
            blueprint = Blueprint.from_stored(stored, self.options)
        self.blueprint, self.loss_options = blueprint, blueprint.loss
        self.beta = self.kl_weight = 1.0  # The annealing callbacks set these.
        self.batches_done = 0  # `global_step` as it was at the start of the current batch.
        self.ends_step = True  # Whether this is the last of the batches that a step accumulates.
        self.in_fixed_step = False  # True under `Capture`, which moves `global_step` on itself.
        self.dev_scores: dict[str, Any] = {}  # Of the present weights.
        self.build_networks()
        shown = shareable(blueprint.to_dict() | {"styles": list(blueprint.styles)})
        # The length of a run, its batches and its corpus are not the module's to say.
        optimiser = "learning_rate", "warmup", "decay", "clip"
        shown["train"] = {name: shown["train"][name] for name in optimiser}
        del shown["data"]
        self.save_hyperparameters({"loss": shown.pop("loss"), "blueprint": shown})  # For loggers.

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
        """An untrained model. `commits` keeps its pretrained models as a run first had them."""
        cls.check_styles(config.method, corpus.styles)
        needed = cls.pretrained(config.model, config.loss, corpus.tokenizer.language)
        stop_words, style_words = cls.lexicon(corpus)
        blueprint = Blueprint(
            **{setting.name: getattr(config, setting.name) for setting in fields(Config)},
            styles=corpus.styles,
            tokenizer=corpus.tokenizer,
            vocabulary=corpus.vocabulary,
            max_length=corpus.max_length,
            longest=corpus.longest,
            stop_words=stop_words,
            style_words=style_words,
            pretrained={name: commits.get(name, now) for name, now in needed.items()},
            marks=corpus.style_marks,
            parallel=bool(corpus.train.pairs.any()),
            origin=origin,
            sides=() if corpus.styles.several or not cls.writes_text else corpus.sides[0],
            subwords=_learnt_subwords(corpus, config.model) if config.model.subwords else None,
        )
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(config.seed)
            module = cls(blueprint)
            module.start_from(corpus)
        return module

    @classmethod
    def check_styles(cls, method: str, styles: Styles) -> None:
        """Refuse a corpus with more attributes or styles than the method takes."""
        if styles.several and not cls.takes_attributes:
            raise DisentextError(
                f"{method} takes one attribute, and this corpus has {len(styles.attributes)}; name "
                "one with --label-column, or choose --method idel, drlst, bt, prompt or erase"
            )
        if styles.graded and not cls.takes_degrees:
            raise DisentextError(
                f"{method} takes classes, and this corpus has degrees; choose --method idel or "
                "drlst, or make each number a class with --no-graded"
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
        return {name: hub.commit(name) for name in model.pretrained_names}

    @property
    def styles(self) -> Styles:
        """The names of its corpus's styles."""
        return self.blueprint.styles

    def build_networks(self) -> None:
        """Make the backbone and its word vectors, and then whatever `build` adds."""
        blueprint, model = self.blueprint, self.blueprint.model
        self.has_many_styles, widths = False, [model.style_dim] * len(self.styles.attributes)
        for place, size in enumerate(self.styles.sizes):
            if place in self.styles.graded:
                widths[place] = 1  # Any more numbers would only take up content.
            elif size >= (model.many_styles or math.inf):
                self.has_many_styles = True
                widths[place] = max(widths[place], WIDTH_PER_BIT * math.ceil(math.log2(size)))
        self.parts = Parts(self.styles, widths)
        model = replace(model, style_dim=sum(self.parts.widths))
        self.backbone = backbone_class(model.backbone)(
            model, blueprint.vocabulary, blueprint.pretrained, blueprint.subwords
        )
        self.tokens, self.embedding = self.backbone.tokens, self.backbone.embedding
        # The most tokens of a training sentence. Few words have more than two subwords.
        self.max_length = blueprint.max_length * (2 if model.subwords else 1)
        self.register_buffer("style_vectors", torch.zeros(len(self.styles), model.style_dim))
        self.build(model)

    def build(self, model: ModelConfig) -> None:
        """Ask `self.backbone` for encoders and decoders, and add the method's own heads."""
        raise NotImplementedError

    def start_from(self, corpus: Corpus) -> None:
        """Before training, load the word vectors and `study` the training split."""
        with torch.random.fork_rng(devices=[]):  # Loading a pretrained model draws numbers.
            vectors = word_vectors(self.backbone, corpus)
        if vectors is not None:
            self.backbone.load_word_vectors(vectors)
        self.study(self.spelt(corpus, corpus.train))

    def study(self, train: Split) -> None:
        """Fill buffers with statistics of the training split, once, before training."""

    def forget_text(self) -> bool:
        """Before an export, drop what it can of the training text. True if none is then left.

        A model that writes in subwords can spell out an address that it was trained on.
        """
        return not self.blueprint.model.subwords

    # Text

    def transfer(self, text: str | Iterable[str], to: Named | None = None, **options: Any) -> Any:
        """Rewrite raw text. The arguments are those of `disentext.load(run).transfer`."""
        return self._up_to_date().transfer(text, to, **options)

    def generate(self, style: Named, n: int = 1, **options: Any) -> list[str]:
        """Write new sentences. The arguments are those of `disentext.load(run).generate`."""
        return self._up_to_date().generate(style, n, **options)

    def encode(self, text: Batch | str | Iterable[str], **options: Any) -> Any:
        """The two codes: for a training batch as distributions, and for raw text as arrays."""
        if isinstance(text, Batch):
            return self.encode_batch(text)
        return self._up_to_date().encode(text, **options)

    def as_model(self, origin: str = "a LightningModule", finished: bool = True) -> Model:
        """The module as `disentext.load` gives it. `origin` says in messages where it is from."""
        rewriter = self.rewriter if self.writes_text else None
        warning = warning_of(self.dev_scores) if finished else UNFINISHED.format(origin)
        method = self.blueprint.method
        return Model(method, self.styles, rewriter, self.embedder, origin, self.strength, warning)

    def _up_to_date(self) -> Model:
        if self._trainer and self._trainer.world_size == 1:  # Training may have been interrupted.
            self.catch_up()
        return self.as_model()

    def catch_up(self) -> None:
        """Bring whatever is worked out from the training so far up to date."""

    @property
    def rewriter(self) -> Rewriter:
        """What rewrites texts with these weights, if it `writes_text`."""
        raise DisentextError(NO_TEXT.format(self.blueprint.method))

    @property
    def embedder(self) -> Embedder:
        """What gives the codes of texts with these weights."""
        return SentenceEmbedder(self)

    @property
    def strength(self) -> Strength:
        """The default strength of a rewrite: as it was chosen on dev, or else 1."""
        unchosen = dict.fromkeys(self.styles.attributes, 1.0) if self.styles.several else 1.0
        return self.dev_scores.get("default", {}).get("strength", unchosen)

    @property
    def text_reader(self) -> Reader:
        """What finds the sentences and the facts of a text, as its corpus was read."""
        blueprint, language = self.blueprint, self.blueprint.tokenizer.language
        model = blueprint.model
        any_word = self.reads_any_word or model.subwords or model.backbone == "pretrained"
        facts = Facts(blueprint.vocabulary, blueprint.marks, language, any_word)
        return Reader(blueprint.tokenizer, facts, blueprint.longest)

    def encode_batch(self, batch: Batch) -> tuple[Code, Code]:
        """q(s | x) and q(c | x)."""
        raise NotImplementedError

    # The networks' tokens: the corpus's words, or the backbone's subwords

    def spelt(self, corpus: Corpus, split: Split) -> Split:
        """A split of its corpus, with the ids that its networks read."""
        subwords = self.backbone.subwords
        return corpus.in_subwords(split, subwords, self.max_length) if subwords else split

    def ids_of(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of each natural text."""
        if subwords := self.backbone.subwords:
            return subwords.ids(texts)
        blueprint = self.blueprint
        return [blueprint.vocabulary.encode(blueprint.tokenizer.tokenize(text)) for text in texts]

    def text_of(self, ids: Sequence[int], source: str = "") -> str:
        """The natural text of some ids. Whole words take the capitals and the rest of `source`."""
        if subwords := self.backbone.subwords:
            return subwords.text(ids)
        tokenizer = self.blueprint.tokenizer
        words = self.blueprint.vocabulary.text(ids, " ".join(tokenizer.tokenize(source)))
        return natural(words.split(), tokenizer, source)

    def batch_of_texts(self, texts: Sequence[str]) -> Batch:
        """Natural texts as a batch on its device."""
        return self.batch_of(self.ids_of(texts))

    def batch_of_tokens(self, sentences: Sequence[Sequence[str]]) -> Batch:
        """Tokenised sentences as a batch on its device."""
        blueprint = self.blueprint
        if self.backbone.subwords:
            return self.batch_of_texts([plain(tokens, blueprint.tokenizer) for tokens in sentences])
        return self.batch_of(list(map(blueprint.vocabulary.encode, sentences)))

    def batch_of(self, sentences: Sequence[Sequence[int]], labels: Any = None) -> Batch:
        """Sentences of ids as a batch on its device."""
        return Batch.of(sentences, labels, tokens=self.tokens).to(self.device)

    # Callbacks

    def schedules(self) -> list[pl.Callback]:
        """The annealing of β and of the KL weight, where the options give each a warm-up."""
        options = vars(self.loss_options)
        annealing = {"beta_warmup": callbacks.BetaAnnealing, "kl_warmup": callbacks.KLAnnealing}
        return [schedule(options[name]) for name, schedule in annealing.items() if name in options]

    def default_callbacks(self) -> list[pl.Callback]:
        """The callbacks that it adds to any Trainer."""
        return [
            *self.schedules(),
            callbacks.RateDecay(self.blueprint.train.decay, self.blueprint.train.warmup),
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
        """The default callbacks, less any whose class or subclass the Trainer was given."""
        check_trainer(self.trainer)  # This is the first hook that Lightning calls.
        # Lightning refuses these to a module with its own updates, before it calls `setup`.
        self._trainer_options = {name: getattr(self.trainer, name) for name in LEFT_TO_MODULE}
        vars(self.trainer).update(LEFT_TO_MODULE)
        defaults = self.default_callbacks()
        present = self.trainer.callbacks  # type: ignore[attr-defined]
        # A Trainer that is used again still has the defaults that a model gave it before.
        present[:] = [callback for callback in present if callback not in _DEFAULTS_GIVEN_OUT]
        _DEFAULTS_GIVEN_OUT.update(defaults)
        return [
            default
            for default in defaults
            if not any(isinstance(c, type(default)) for c in present)
        ]

    def setup(self, stage: str) -> None:
        vars(self.trainer).update(self._trainer_options)
        # It only says that this module's hook is the one that is used.
        warnings.filterwarnings("ignore", "You have overridden `on_after_batch_transfer`")
        corpus = self.data.corpus
        self._require_same(corpus.vocabulary.words, corpus.styles, "this DataModule")

    @property
    def data(self) -> CorpusDataModule:
        """The DataModule that its Trainer was given."""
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
        self.batches_done, batches = self.global_step, self.trainer.accumulate_grad_batches
        self.ends_step = (batch_idx + 1) % batches == 0 or self.trainer.is_last_batch
        self.reseed(batch_idx % batches)
        if self.writes_text:  # The step makes these out of date.
            self.fitted_prior, self.dev_scores = None, {}

    def reseed(self, place_in_step: int = 0) -> None:
        """A batch's random draws depend on its number alone, so a resume needs no random state."""
        entropy = self.blueprint.seed, self.global_step, self.global_rank, place_in_step
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def configure_optimizers(self) -> list[Optimizer]:
        """The autoencoder's optimiser comes first; only its learning rate decays."""
        return [self.adam()]

    def adam(self, *apart: nn.Module) -> Optimizer:
        """Adam on every weight but those of the modules that are trained `apart`."""
        excluded = {weight for module in apart for weight in module.parameters()}
        weights = [w for w in self.parameters() if w.requires_grad and w not in excluded]
        return torch.optim.Adam(weights, self.blueprint.train.learning_rate, fused=True)

    def adams(
        self, *apart: nn.Module, rate: float, betas: tuple[float, float] = (0.9, 0.999)
    ) -> list[Optimizer]:
        """`adam`, and then an Adam at this `rate` for each module that is trained `apart`."""
        others = (torch.optim.Adam(part.parameters(), rate, betas, fused=True) for part in apart)
        return [self.adam(*apart), *others]

    update, counted_step = updates.update, updates.counted_step

    # Validation, test and prediction. Each rewrites into the corpus's targets, at strength 1.

    def validation_step(self, batch: Batch, batch_idx: int) -> Any:
        style, content = (code.mean for code in self.encode(batch))
        return Validated(style, content, self._rewrites(batch, self.trainer.testing))

    def test_step(self, batch: Batch, batch_idx: int) -> Any:
        return self.validation_step(batch, batch_idx)

    def predict_step(self, batch: Batch, batch_idx: int) -> list[str]:
        """Tokenised rewrites of the test set, which `disentext.score` takes."""
        return self._rewrites(batch, testing=True)

    def _rewrites(self, batch: Batch, testing: bool) -> list[str]:
        corpus = self.data.corpus
        split = corpus.test if testing else corpus.dev
        return HeldOut(self.rewriter, corpus, split, batch.rows.tolist()).tokenised_rewrites()

    # Checkpoints

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        prior = self.fitted_prior and self.fitted_prior._asdict()
        findings = {"dev_scores": self.dev_scores, "prior": prior}
        checkpoint["disentext"] = {"format": migrations.FORMAT} | findings
        checkpoint["hyper_parameters"] = {"blueprint": (blueprint := self.blueprint.stored())}
        # Tables tell models apart by their settings, and these are the Trainer's to say.
        trainer, train = self.trainer, blueprint["config"]["train"]
        limits = {"max_steps": trainer.max_steps, "epochs": trainer.max_epochs or -1}
        train |= {name: limit for name, limit in limits.items() if limit > 0}
        train["batch_size"] = self.data.batch_size or train["batch_size"]

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if "blueprint" in checkpoint.get("hyper_parameters", {}):
            migrations.checkpoint(checkpoint, "the checkpoint")
            stored = checkpoint["hyper_parameters"]["blueprint"]
            self._require_same(stored["vocabulary"], stored["styles"], "the checkpoint")
            if stored["subwords"] != self.blueprint.subwords:
                raise DisentextError(
                    "the checkpoint has other subwords than this model; build the model with "
                    "load_from_checkpoint, which keeps to the checkpoint's"
                )
            for name, commit in stored["pretrained"].items():
                if self.blueprint.pretrained.get(name, commit) != commit:
                    raise DisentextError(
                        f"the checkpoint has another commit of {name} than this model; build the "
                        "model with load_from_checkpoint, which keeps to the checkpoint's"
                    )
        findings = checkpoint.get("disentext", {})
        prior = {name: moment.cpu() for name, moment in (findings.get("prior") or {}).items()}
        self.fitted_prior = FittedPrior(**prior) if prior else None
        self.dev_scores = findings.get("dev_scores", {})

    @classmethod
    def load_from_checkpoint(cls, *args: Any, **options: Any) -> Self:
        """As Lightning's, but a checkpoint from a URL is not trusted to run code either."""
        options.setdefault("weights_only", True)
        return super().load_from_checkpoint(*args, **options)


def _learnt_subwords(corpus: Corpus, model: ModelConfig) -> str | None:
    """The tokeniser that a backbone learns from a corpus, if it learns one."""

    def texts() -> list[str]:
        return corpus.written(corpus.train, corpus.sample(corpus.train, SUBWORD_SAMPLE))

    return backbone_class(model.backbone).learn_subwords(model, texts)
