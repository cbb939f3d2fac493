"""A run's settings: a method's preset at one profile, then a config file, then overrides."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disentext.backbone.config import ModelConfig, TrainConfig
from disentext.datamodules.config import BUILT_IN, DataConfig
from disentext.devices import gpu_count
from disentext.errors import DisentextError, unknown
from disentext.experiments.layers import PRESETS, SECTIONS, at_profile, default_source, section_used
from disentext.experiments.layers import PROFILES as PROFILES
from disentext.experiments.methods import Preset, built_in, find_preset, registered
from disentext.experiments.settings import flatten, merge, nest, typed
from disentext.files import digest

if TYPE_CHECKING:
    from disentext.datamodules.corpus import Corpus
    from disentext.lightning_modules.base import TransferModule

log = logging.getLogger(__name__)

GPU_PROFILES = ("gpu", "paper")
DEFAULT_METHOD = "idel-plus"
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
# Settings that the first stored configs lack. Their defaults are what those runs did.
LATER_SETTINGS = {
    "data.encoding",
    "data.separator",
    "data.keep_case",
    "data.sentence_ends",
    "model.backbone",
    "model.pretrained",
    "model.pretrained_layers",
    "model.pretrained_bf16",
    "model.adapter_rank",
    "train.checkpoint_minutes",
    "train.sentences",
    "train.capture",
    "model.swap_salience",
    "model.stray_discount",
    "loss.penalty",
    "loss.fixed_variance",
    "loss.bound_on_means",
}
# Files may move, and a run may go on with or without capture, as it may on other devices.
FREE_TO_CHANGE = ("data.source", "train.capture")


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
                f"this run is of the outside method {self.method}, and a run never chooses code to "
                f"import; give --method path/to/{self.method}.yaml again (method= in Python), or "
                "install the package that registers it"
            )
        return self.preset

    @property
    def cls(self) -> "type[TransferModule]":
        return self.require_preset().cls

    def build(self, corpus: "Corpus") -> "TransferModule":
        """The untrained module."""
        settings = self.method, self.seed, self.model, self.loss, self.train
        return self.cls.for_corpus(corpus, *settings)

    def laid_over(self, stored: "RunConfig") -> "RunConfig":
        """What the user named, with `stored` in the place of today's preset."""
        if self.named is None or ("method" in self.named and self.method != stored.method):
            return self
        own = flatten(self.to_dict())
        values = merge(stored.to_dict(), nest({key: own[key] for key in self.named}))
        same = self.preset if self.method == stored.method else None
        config = replace(RunConfig.from_dict(values, same), named=self.named)
        return replace(config, corpus_section=self.corpus_section) if config == self else config

    def changes(self, other: "RunConfig") -> list[str]:
        """How `other` differs, in what makes it another run."""
        before, now = flatten(self.to_dict()), flatten(other.to_dict())
        return [
            f"{key} was {before.get(key)!r}, now {value!r}"
            for key, value in now.items()
            if before.get(key) != value and key not in FREE_TO_CHANGE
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
        name, data = values["method"], values.get("data", {})
        if data.get("split_sentences") and {"all_traits", "split_seed"} <= data.keys():
            # A whole config without this key is of a run that was split at the marks alone.
            values = {**values, "data": {"sentence_ends": "marks", **data}}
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


def method_class(method: str) -> "type[TransferModule]":
    return preset(method).cls


def default_profile(*, apart: bool = False) -> str:
    return "gpu" if gpu_count(apart=apart) else "cpu"


def resolve(*layers: Mapping[str, Any]) -> RunConfig:
    """The config that some settings ask for, later layers winning. Keys may be nested or dotted."""
    asked: dict[str, Any] = {}
    for layer in layers:
        asked |= {"data.source" if k == "data" else k: v for k, v in flatten(layer).items()}
    named = frozenset(key for key, value in asked.items() if value is not None or "." in key)
    own = preset(asked.pop("method", None) or DEFAULT_METHOD)
    profile = str(asked.pop("profile", None) or default_profile())
    values = {"method": own.name, "profile": profile, "seed": asked.pop("seed", 0)}
    source = str(asked.get("data.source") or default_source(own.layers, profile))
    values |= at_profile(own.layers, profile, source)
    _check_preset(own, values)
    _check_sections(asked, values, own.cls.options)
    config = RunConfig.from_dict(merge(values, nest(asked)), own)
    if flatten(config.to_dict()).keys() - named <= LATER_SETTINGS:
        # A run's whole config, such as a sweep's best.yaml, takes nothing from today's preset.
        return RunConfig.from_dict(values | nest(asked), own)
    return replace(config, named=named, corpus_section=section_used(own.layers, profile, source))


def module_settings(
    cls: "type[TransferModule]",
    source: str,
    method: str | None,
    profile: str | None,
    seed: int | None,
    settings: Mapping[str, Any],
) -> tuple[str, int, ModelConfig, Any, TrainConfig]:
    """What `from_preset` builds a class from. A class without a preset takes its parent's."""
    from disentext.datamodules.base import default_seed

    method = method or _preset_of(cls)
    own = preset(method) if method else None
    if own and not issubclass(cls, own.cls):
        theirs = own.cls.__name__
        raise DisentextError(f"{method} is a preset of {theirs}; use {theirs}.from_preset")
    asked = flatten(settings)
    seed = asked.pop("seed", default_seed() if seed is None else seed)
    for key in asked:
        section, _, name = key.partition(".")
        if section == "data":
            raise DisentextError(f"{key} is not the model's to set; give it to the DataModule")
        if section == "train" and name in TRAINERS_OWN:
            log.warning("%s is for `disentext train`; here the Trainer's own options decide", key)
    name = own.name if own and own.cls is cls else cls.__name__
    values = {"method": name, "profile": profile or default_profile(apart=True), "seed": seed}
    values |= at_profile(own.layers if own else {}, values["profile"], source)
    _check_sections(asked, values, cls.options)
    config = RunConfig.from_dict(merge(values, nest(asked)), options=cls.options)
    return config.method, config.seed, config.model, config.loss, config.train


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
