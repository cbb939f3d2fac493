"""A run's settings: a method's preset at one profile, then a config file, then overrides."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disentext import migrations
from disentext.backbone.config import ModelConfig, TrainConfig
from disentext.datamodules.config import BUILT_IN, DataConfig
from disentext.devices import gpu_count, refuse_unusable_gpu
from disentext.errors import DisentextError, unknown
from disentext.experiments.layers import PRESETS, SECTIONS, at_profile, default_source, section_used
from disentext.experiments.methods import Preset, built_in, find_preset, registered
from disentext.experiments.origin import code_version
from disentext.experiments.settings import flatten, merge, nest, typed
from disentext.files import digest
from disentext.privacy import without_paths

if TYPE_CHECKING:
    from disentext.datamodules.base import CorpusDataModule
    from disentext.datamodules.corpus import Corpus
    from disentext.lightning_modules.base import Coder

log = logging.getLogger(__name__)

GPU_PROFILES = ("gpu", "paper")
# Settings of `disentext train` that a Lightning Trainer has options of its own for.
TRAINERS_OWN = (
    "epochs",
    "max_steps",
    "precision",
    "validations",
    "log_every",
    "checkpoint_every",
    "checkpoint_minutes",
)
# Files may move or be saved anew, since their content is checked. A run may go on with or without
# capture, as it may on other devices.
FREE_TO_CHANGE = ("data.source", "data.encoding", "train.capture")


@dataclass
class RunConfig:
    method: str
    profile: str
    seed: int
    data: DataConfig
    model: ModelConfig
    loss: Any  # The method's `options` class, or a dictionary while its code is not at hand.
    train: TrainConfig
    # The keys that the user gave, where the rest came from a preset. None stands for all.
    named: frozenset[str] | None = field(default=None, compare=False, repr=False)
    preset: Preset | None = field(default=None, compare=False, repr=False)
    # The entry under a preset's `corpora:` that gave some of the settings.
    corpus_section: str | None = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        values = asdict(replace(self, preset=None))
        return {key: values[key] for key in ("method", "profile", "seed", *SECTIONS)}

    def require_preset(self) -> Preset:
        if self.preset is None:
            raise DisentextError(
                f"this model is of the outside method {self.method}, and a file never chooses code "
                f"to import; give --method path/to/{self.method}.yaml again (method= in Python), "
                "install the package that registers it, or use its class's load_from_checkpoint"
            )
        return self.preset

    @property
    def cls(self) -> "type[Coder]":
        return self.require_preset().cls

    def build(self, corpus: "Corpus", commits: Mapping[str, str | None] | None = None) -> "Coder":
        """The untrained module. Its pretrained models are today's, unless `commits` names them."""
        origin = code_version() | {
            "title": self.require_preset().title,
            "profile": self.profile,
            "corpus_section": self.corpus_section,
            "settings": without_paths(asdict(self.data)),
            "data": {key: getattr(corpus, key) for key in ("name", "description", "fingerprint")},
        }
        settings = self.method, self.seed, self.model, self.loss, self.train
        return self.cls.for_corpus(corpus, *settings, origin, commits or {})

    def laid_over(self, stored: "RunConfig") -> "RunConfig":
        """What the user named, with `stored` in the place of today's preset."""
        if self.named is None or ("method" in self.named and self.method != stored.method):
            return self
        own = flatten(self.to_dict())
        values = merge(stored.to_dict(), nest({key: own[key] for key in self.named}))
        same = self.preset if self.method == stored.method else None
        config = replace(RunConfig.from_dict(values, same), named=self.named)
        return replace(config, corpus_section=self.corpus_section) if config == self else config

    def changes(self, other: "RunConfig", ignored: Collection[str] = ()) -> list[str]:
        """How `other` differs, in what makes it another run."""
        before, now = flatten(self.to_dict()), flatten(other.to_dict())
        return [
            f"{key} was {before.get(key)!r}, now {value!r}"
            for key, value in now.items()
            if before.get(key) != value and key not in (*FREE_TO_CHANGE, *ignored)
        ]

    def folder(self, root: Path, name: str = "") -> Path:
        """Where this run goes by default, so that `train` and every table share it."""
        shelf = root / profile_folder(self.data.source, self.profile)
        return shelf / (name or self.method) / f"seed-{self.seed}"

    @classmethod
    def from_dict(
        cls, values: Mapping[str, Any], own: Preset | None = None, options: type | None = None
    ) -> "RunConfig":
        """Check every key and value, and fill in the defaults.

        The loss is checked against `options`, or else those of the method: its `own` preset, or
        a built-in or registered one. The name in `values` is never taken for a path.
        """
        name = values["method"]
        if not (own or options) and (name in methods() or name in registered()):
            own = preset(name)
        options = options or (own and own.cls.options)  # type: ignore[assignment]
        kinds: list[Any] = [DataConfig, ModelConfig, options, TrainConfig]
        seed = values["seed"]
        if type(seed) is not int or not 0 <= seed < 2**32:
            raise DisentextError(f"the seed must be a whole number from 0 to 2³² - 1, not {seed!r}")
        named = zip(kinds, SECTIONS, strict=True)
        sections: list[Any] = [
            typed(kind, key, values.get(key, {})) if kind else dict(values.get(key, {}))
            for kind, key in named
        ]
        data, model, loss, train = sections
        return cls(name, values["profile"], seed, data, model, loss, train, preset=own)


def profile_folder(source: str, profile: str) -> Path:
    """CORPUS/PROFILE, under which both runs and results lie.

    The corpus's short name tells a/train.csv from b/train.csv, and mine/yelp.csv from Yelp.
    """
    if source in BUILT_IN:
        return Path(source, profile)
    path = Path(source)
    mark = digest(str(path.resolve()) if path.exists() else source)[:6]
    return Path(f"{path.stem}-{mark}", profile)


def methods() -> list[str]:
    """The names of the built-in methods."""
    return built_in(PRESETS)


def preset(method: str) -> Preset:
    """By a method's name, or by the path of a preset file."""
    return find_preset(str(method), PRESETS)


def method_class(method: str) -> "type[Coder]":
    return preset(method).cls


def default_profile(*, apart: bool = False) -> str:
    refuse_unusable_gpu(apart=apart)
    return "gpu" if gpu_count(apart=apart) else "cpu"


def named_in(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Their settings by dotted keys, later layers winning."""
    each = (item for layer in layers for item in flatten(layer).items())
    return {"data.source" if key == "data" else key: value for key, value in each}


def resolve(*layers: Mapping[str, Any], own: Preset | None = None) -> RunConfig:
    """The config that some settings ask for, later layers winning. Keys may be nested or dotted.

    `own` is the method's preset, where the settings do not name it.
    """
    asked = named_in(layers)
    named = frozenset(key for key, value in asked.items() if value is not None or "." in key)
    own = own or preset(asked.pop("method", None) or _default_method(asked))
    profile = str(asked.pop("profile", None) or default_profile())
    values = {"method": own.name, "profile": profile, "seed": asked.pop("seed", 0)}
    source = str(asked.get("data.source") or default_source(own.layers, profile))
    values |= at_profile(own.layers, profile, source)
    _check_preset(own, values)
    _check_sections(asked, values, own.cls.options)
    config = RunConfig.from_dict(merge(values, nest(asked)), own)
    if migrations.is_whole_config(flatten(config.to_dict()).keys() - named):
        # A run's whole config, such as a sweep's best.yaml, takes nothing from today's preset.
        return RunConfig.from_dict(migrations.config(values | nest(asked)), own)
    return replace(config, named=named, corpus_section=section_used(own.layers, profile, source))


def _default_method(asked: Mapping[str, Any]) -> str:
    source, labels = (str(asked.get(f"data.{key}") or "") for key in ("source", "label_column"))
    return (
        "idel" if DataConfig(source, label_column=labels).names_several_attributes else "idel-plus"
    )


def config_for(
    cls: "type[Coder]",
    data: "CorpusDataModule",
    method: str | None,
    profile: str | None,
    seed: int | None,
    settings: Mapping[str, Any],
) -> RunConfig:
    """What `from_preset` builds a class from. A class without a preset takes its parent's.

    The DataModule takes the preset's data options, where it was given none of its own.
    """
    from disentext.datamodules.base import default_seed

    method = method or _preset_of(cls)
    own = preset(method) if method else Preset("", "", "", {}, "", Path())
    if method and not issubclass(cls, own.cls):
        theirs = own.cls.__name__
        raise DisentextError(f"{method} is a preset of {theirs}; use {theirs}.from_preset")
    if not method or own.cls is not cls:
        own = replace(own, name=cls.__name__, title=cls.__name__)
        own.cls = cls
    for key in flatten(settings):
        section, _, name = key.partition(".")
        if section == "data":
            raise DisentextError(f"{key} is not the model's to set; give it to the DataModule")
        if section == "train" and name in TRAINERS_OWN:
            log.warning("%s is for `disentext train`; here the Trainer's own options decide", key)
    usual = asdict(DataConfig(""))
    given = {f"data.{k}": v for k, v in asdict(data.config).items() if v != usual[k]}
    seed = default_seed() if seed is None else seed
    named = {"profile": profile or default_profile(apart=True), "seed": seed}
    config = resolve(named, given, settings, own=own)
    data.use(config.data)
    return config


def _preset_of(cls: type) -> str | None:
    """The plainest preset of the nearest class that has one: drlst, and not drlst-dae."""
    classes = {method_class(name): name for name in sorted(methods(), key=len, reverse=True)}
    return next((classes[parent] for parent in cls.__mro__ if parent in classes), None)


def _check_preset(own: Preset, values: Mapping[str, Any]) -> None:
    """A mistake in a user's preset is reported with its file."""
    if own.name not in methods():
        options = own.cls.options
        try:
            RunConfig.from_dict({**values, "seed": 0}, options=options)
        except DisentextError as error:
            raise DisentextError(f"{own.source}: {error}") from error


def _check_sections(keys: Iterable[str], values: Mapping[str, Any], options: type) -> None:
    for key in keys:
        section, _, name = key.partition(".")
        if section not in SECTIONS or not name:
            known = RunConfig.from_dict(values, options=options).to_dict()
            raise unknown("config key", key, flatten(known))
