"""A run's settings: a method's preset at one profile, then a config file, then overrides."""

import importlib
import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disentext.backbone.config import ModelConfig, TrainConfig
from disentext.datamodules.config import BUILT_IN, DataConfig
from disentext.devices import gpu_count
from disentext.errors import DisentextError, unknown
from disentext.experiments.settings import flatten, merge, nest, read_yaml, typed
from disentext.files import digest

if TYPE_CHECKING:
    from disentext.datamodules.corpus import Corpus
    from disentext.lightning_modules.base import TransferModule

log = logging.getLogger(__name__)

PRESETS = Path(__file__).parent / "presets"
PROFILES = ("smoke", "cpu", "gpu", "paper")
GPU_PROFILES = ("gpu", "paper")
SECTIONS = ("data", "model", "loss", "train")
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
    "model.backbone",
    "train.checkpoint_minutes",
    "model.swap_salience",
    "model.stray_discount",
    "loss.fixed_variance",
    "loss.bound_on_means",
}


@dataclass
class RunConfig:
    method: str
    profile: str
    seed: int
    data: DataConfig
    model: ModelConfig
    loss: Any  # The method's `options` class.
    train: TrainConfig
    # The keys that the user gave, where the rest came from a preset. None stands for all.
    named: frozenset[str] | None = field(default=None, compare=False, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "named"}

    def build(self, corpus: "Corpus") -> "TransferModule":
        """The untrained module."""
        settings = self.method, self.seed, self.model, self.loss, self.train
        return method_class(self.method).for_corpus(corpus, *settings)

    def laid_over(self, stored: "RunConfig") -> "RunConfig":
        """What the user named, with `stored` in the place of today's preset."""
        if self.named is None or ("method" in self.named and self.method != stored.method):
            return self
        own = flatten(self.to_dict())
        values = merge(stored.to_dict(), nest({key: own[key] for key in self.named}))
        return replace(RunConfig.from_dict(values), named=self.named)

    def changes(self, other: "RunConfig") -> list[str]:
        """How `other` differs. A corpus's path does not count, since files may move."""
        before, now = flatten(self.to_dict()), flatten(other.to_dict())
        return [
            f"{key} was {before.get(key)!r}, now {value!r}"
            for key, value in now.items()
            if before.get(key) != value and key != "data.source"
        ]

    def folder(self, root: Path, name: str = "") -> Path:
        """Where this run goes by default, so that `train` and every table share it."""
        shelf = root / profile_folder(self.data.source, self.profile)
        return shelf / (name or self.method) / f"seed-{self.seed}"

    @classmethod
    def from_dict(cls, values: Mapping[str, Any], options: type | None = None) -> "RunConfig":
        """Check every key and value, and fill in the defaults. `options` is the loss's class."""
        options = options or method_class(values["method"]).options
        kinds: list[Any] = [DataConfig, ModelConfig, options, TrainConfig]
        seed = values["seed"]
        if type(seed) is not int or not 0 <= seed < 2**32:
            raise DisentextError(f"the seed must be a whole number from 0 to 2³² - 1, not {seed!r}")
        named = zip(kinds, SECTIONS, strict=True)
        sections: list[Any] = [typed(kind, name, values.get(name, {})) for kind, name in named]
        return cls(values["method"], values["profile"], seed, *sections)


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
    return sorted(path.stem for path in PRESETS.glob("[!_]*.yaml"))


def preset(method: str) -> dict[str, Any]:
    """A method's preset, laid over the one that it `extends`."""
    if method not in methods():
        raise unknown("method", method, methods())
    own = read_yaml(PRESETS / f"{method}.yaml")
    return merge(preset(own["extends"]), own) if "extends" in own else own


def method_class(method: str) -> "type[TransferModule]":
    module, _, name = preset(method)["module"].rpartition(".")
    return getattr(importlib.import_module(f"disentext.lightning_modules.{module}"), name)


def default_profile() -> str:
    return "gpu" if gpu_count() else "cpu"


def resolve(*layers: Mapping[str, Any]) -> RunConfig:
    """The config that some settings ask for, later layers winning. Keys may be nested or dotted."""
    asked: dict[str, Any] = {}
    for layer in layers:
        asked |= {"data.source" if k == "data" else k: v for k, v in flatten(layer).items()}
    named = frozenset(key for key, value in asked.items() if value is not None or "." in key)
    method = str(asked.pop("method", None) or DEFAULT_METHOD)
    profile = str(asked.pop("profile", None) or default_profile())
    values = {"method": method, "profile": profile, "seed": asked.pop("seed", 0)}
    values |= _at_profile(preset(method), profile)
    _check_sections(asked, values)
    config = RunConfig.from_dict(merge(values, nest(asked)))
    if flatten(config.to_dict()).keys() - named <= LATER_SETTINGS:
        # A run's whole config, such as a sweep's best.yaml, takes nothing from today's preset.
        return RunConfig.from_dict(values | nest(asked))
    return replace(config, named=named)


def module_settings(
    cls: "type[TransferModule]",
    method: str | None,
    profile: str | None,
    seed: int | None,
    settings: Mapping[str, Any],
) -> tuple[str, int, ModelConfig, Any, TrainConfig]:
    """What `from_preset` builds a class from. A class without a preset takes its parent's."""
    from disentext.datamodules.base import default_seed

    method = method or _preset_of(cls)
    if method and not issubclass(cls, method_class(method)):
        theirs = method_class(method).__name__
        raise DisentextError(f"{method} is a preset of {theirs}; use {theirs}.from_preset")
    asked = flatten(settings)
    seed = asked.pop("seed", default_seed() if seed is None else seed)
    for key in asked:
        section, _, name = key.partition(".")
        if section == "data":
            raise DisentextError(f"{key} is not the model's to set; give it to the DataModule")
        if section == "train" and name in TRAINERS_OWN:
            log.warning("%s is for `disentext train`; here the Trainer's own options decide", key)
    name = method if method and method_class(method) is cls else cls.__name__
    values = {"method": name, "profile": profile or default_profile(), "seed": seed}
    values |= _at_profile(preset(method) if method else {}, values["profile"])
    _check_sections(asked, values, cls.options)
    config = RunConfig.from_dict(merge(values, nest(asked)), cls.options)
    return config.method, config.seed, config.model, config.loss, config.train


def _preset_of(cls: type) -> str | None:
    """The plainest preset of the nearest class that has one: drlst, and not drlst-dae."""
    classes = {method_class(name): name for name in sorted(methods(), key=len, reverse=True)}
    return next((classes[parent] for parent in cls.__mro__ if parent in classes), None)


def _at_profile(own: Mapping[str, Any], profile: str) -> dict[str, Any]:
    """A preset's settings, laid over those that the profile gives every method."""
    if profile not in PROFILES:
        raise unknown("profile", profile, PROFILES)
    shared, values = read_yaml(PRESETS / "_profiles.yaml"), {}  # type: ignore[var-annotated]
    base = "cpu" if profile == "gpu" else profile
    larger = [shared["gpu"], own.get("gpu")] if profile == "gpu" else []
    for part in shared[base], own.get("all"), own.get(base), *larger:
        values = merge(values, part or {})
    return values


def _check_sections(
    keys: Iterable[str], values: Mapping[str, Any], options: type | None = None
) -> None:
    for key in keys:
        section, _, name = key.partition(".")
        if section not in SECTIONS or not name:
            known = RunConfig.from_dict(values, options).to_dict()
            raise unknown("config key", key, flatten(known))
