"""A run's settings: a method's preset at one profile, then a config file, then overrides."""

import importlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import yaml

from disentext.backbone.config import ModelConfig
from disentext.datamodules.config import DataConfig
from disentext.errors import DisentextError, require_at_least, require_share, unknown
from disentext.files import digest

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Method

T = TypeVar("T")
PRESETS = Path(__file__).parent / "presets"
PROFILES = ("smoke", "cpu", "gpu", "paper")
GPU_PROFILES = ("gpu", "paper")
SECTIONS = ("data", "model", "loss", "train")
BUILT_IN = ("yelp", "amazon", "personality", "toy")
DEFAULT_METHOD = "idel-plus"
# Settings that the first stored configs lack. Their defaults are what those runs did.
LATER_SETTINGS = {
    "model.swap_salience",
    "model.stray_discount",
    "loss.fixed_variance",
    "loss.bound_on_means",
}


@dataclass
class TrainConfig:
    epochs: int = 20
    max_steps: int | None = None  # Ends a run before its epochs are over.
    batch_size: int = 128  # Of all devices together.
    bucket: int = 16  # How many batches are sorted by length together.
    learning_rate: float = 1e-3
    decay: float = 0.0  # The share of the run, at its end, over which the rate falls to zero.
    clip: float | None = None  # The largest gradient norm.
    precision: Literal["auto", "32", "bf16"] = "auto"  # auto: bf16 on a GPU that has it.
    validations: int = 10
    dev_size: int = 4000  # At most this many dev sentences are used.
    style_sample: int | None = None  # How many training sentences the style means come from.
    log_every: int = 50
    checkpoint_every: int = 1000

    def __post_init__(self) -> None:
        require_at_least(1, self, "epochs", "max_steps", "batch_size", "bucket", "validations")
        require_at_least(1, self, "dev_size", "style_sample", "log_every", "checkpoint_every")
        require_at_least(0, self, "learning_rate", "clip")
        require_share(self, "decay")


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

    def laid_over(self, stored: "RunConfig") -> "RunConfig":
        """What the user named, with `stored` in the place of today's preset."""
        if self.named is None or ("method" in self.named and self.method != stored.method):
            return self
        own = flatten(self.to_dict())
        values = _merge(stored.to_dict(), _nest({key: own[key] for key in self.named}))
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
    def from_dict(cls, values: Mapping[str, Any]) -> "RunConfig":
        """Check every key and value, and fill in the defaults."""
        options = method_class(values["method"]).options
        kinds: list[Any] = [DataConfig, ModelConfig, options, TrainConfig]
        seed = values["seed"]
        if type(seed) is not int or not 0 <= seed < 2**32:
            raise DisentextError(f"the seed must be a whole number from 0 to 2³² - 1, not {seed!r}")
        named = zip(kinds, SECTIONS, strict=True)
        sections: list[Any] = [_typed(kind, name, values.get(name, {})) for kind, name in named]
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
    return _merge(preset(own["extends"]), own) if "extends" in own else own


def method_class(method: str) -> "type[Method]":
    module, _, name = preset(method)["module"].rpartition(".")
    return getattr(importlib.import_module(f"disentext.lightning_modules.{module}"), name)


def default_profile() -> str:
    import torch

    return "gpu" if torch.cuda.is_available() else "cpu"


def resolve(*layers: Mapping[str, Any]) -> RunConfig:
    """The config that some settings ask for, later layers winning. Keys may be nested or dotted."""
    asked: dict[str, Any] = {}
    for layer in layers:
        asked |= {"data.source" if k == "data" else k: v for k, v in flatten(layer).items()}
    named = frozenset(key for key, value in asked.items() if value is not None or "." in key)
    method = str(asked.pop("method", None) or DEFAULT_METHOD)
    profile = str(asked.pop("profile", None) or default_profile())
    if profile not in PROFILES:
        raise unknown("profile", profile, PROFILES)
    values: dict[str, Any] = {"method": method, "profile": profile, "seed": asked.pop("seed", 0)}
    own, shared = preset(method), read_yaml(PRESETS / "_profiles.yaml")
    base = "cpu" if profile == "gpu" else profile
    larger = [shared["gpu"], own.get("gpu")] if profile == "gpu" else []
    for part in shared[base], own.get("all"), own.get(base), *larger:
        values = _merge(values, part or {})

    for key in asked:
        section, _, name = key.partition(".")
        if section not in SECTIONS or not name:
            raise unknown("config key", key, flatten(RunConfig.from_dict(values).to_dict()))
    config = RunConfig.from_dict(_merge(values, _nest(asked)))
    if flatten(config.to_dict()).keys() - named <= LATER_SETTINGS:
        # A run's whole config, such as a sweep's best.yaml, takes nothing from today's preset.
        return RunConfig.from_dict(values | _nest(asked))
    return replace(config, named=named)


def parse_overrides(pairs: Iterable[str]) -> dict[str, Any]:
    """`key=value` pairs from a command line. The values are read as YAML."""
    settings = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise DisentextError(f"{pair!r} is not of the form key=value, as in train.epochs=5")
        try:
            value = yaml.safe_load(text)
            # YAML reads `no` and `on` as booleans, but they may be a column's name.
            named = isinstance(value, bool) and text.lower() not in ("true", "false")
            settings[key] = text if named else value
        except yaml.YAMLError:
            settings[key] = text
    return settings


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        values = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise DisentextError(f"cannot read {path}: {error.strerror}") from error
    except yaml.YAMLError as error:
        raise DisentextError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict):
        raise DisentextError(f"{path} must hold `key: value` lines")
    return values


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def _nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in flat.items():
        section, dot, name = key.partition(".")
        values = _merge(values, {section: {name: value} if dot else value})
    return values


def _merge(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _merge(merged[key], value) if both else value
    return merged


def _checked(annotation: Any, value: Any) -> Any:
    """A table resolves thousands of configs, of much the same values, and parsing is slow."""
    scalar = isinstance(value, str | int | float | None)
    return (_parse if scalar else _parse.__wrapped__)(annotation, value)


@lru_cache(maxsize=4096, typed=True)
def _parse(annotation: Any, value: Any) -> Any:
    from jsonargparse import ArgumentParser

    parser = ArgumentParser(exit_on_error=False)
    parser.add_argument("--value", type=annotation)
    return parser.parse_object({"value": value}).value


def _typed(kind: type[T], section: str, values: Mapping[str, Any]) -> T:
    """Build a config dataclass, with jsonargparse checking each value against its annotation."""
    types = {setting.name: setting.type for setting in fields(kind)}  # type: ignore[arg-type]
    for name in values:
        if name not in types:
            raise unknown("config key", f"{section}.{name}", (f"{section}.{n}" for n in types))
    from jsonargparse import ArgumentError

    checked = {}
    for name, value in values.items():
        textual = "str" in str(types[name]) or "Literal" in str(types[name])
        given = str(value) if textual and type(value) in (int, float) else value
        try:
            checked[name] = _checked(types[name], given)
            if value is None and "None" not in str(types[name]):
                raise TypeError
        except (ArgumentError, TypeError):
            expected = getattr(types[name], "__args__", None) and types[name]
            wanted = str(expected or getattr(types[name], "__name__", "")).removeprefix("typing.")
            raise DisentextError(f"{section}.{name} must be {wanted}, not {value!r}") from None
    return kind(**checked)
