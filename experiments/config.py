"""A run's settings: a method's preset at one profile, then a config file, then overrides."""

import functools
import logging
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disentext import __version__, migrations
from disentext.backbone.config import ModelConfig, TrainConfig
from disentext.datamodules.config import BUILT_IN, DataConfig
from disentext.devices import gpu_count, refuse_unusable_gpu
from disentext.errors import DisentextError, unknown
from disentext.experiments.methods import (
    SECTIONS,
    Preset,
    import_backbone,
    methods,
    preset,
    registered,
)
from disentext.experiments.settings import checked, flatten, merge, section_of, typed
from disentext.files import digest
from disentext.lightning_modules.options import Config
from disentext.privacy import without_paths

if TYPE_CHECKING:
    from disentext.datamodules.base import CorpusDataModule
    from disentext.datamodules.corpus import Corpus
    from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)


GPU_PROFILES = ("gpu", "paper")
IDENTITY = ("method", "profile", "seed")  # The keys outside any section.
SHARED_SECTIONS: dict[str, type] = {"data": DataConfig, "model": ModelConfig, "train": TrainConfig}
# Settings of `disentext train` that a Lightning Trainer has options of its own for.
TRAINERS_OWN = (
    "train.epochs",
    "train.max_steps",
    "train.precision",
    "train.validations",
    "train.log_every",
    "train.checkpoint_every",
    "train.checkpoint_minutes",
)
# Files may move or be saved anew, since their content is checked. A run may go on with or without
# capture, as it may on other devices.
FREE_TO_CHANGE = ("data.source", "data.files", "data.encoding", "train.capture")
Changes = dict[str, tuple[Any, Any]]  # The old and the new value, by the dotted key.


@dataclass
class RunConfig(Config):
    """A checked config, with where its settings came from."""

    preset: Preset | None = field(default=None, compare=False, repr=False)
    # The keys that the user gave, where the rest came from a preset. None stands for all.
    named: frozenset[str] | None = field(default=None, compare=False, repr=False)
    # The entry under a preset's `corpora:` that gave some of the settings.
    corpus_section: str | None = field(default=None, compare=False, repr=False)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any], method: Preset | None) -> "RunConfig":
        """Check nested or dotted settings, and give those that are missing their defaults."""
        values = merge(values)
        name, profile, seed = (values[key] for key in IDENTITY)
        seed = checked(Config, "", "seed", seed)
        sections: dict[str, Any] = {key: section_of(values, key) for key in SECTIONS}
        for key, kind in _section_types(method).items():
            sections[key] = typed(kind, key, sections[key])
        return cls(name, profile, seed, **sections, preset=method)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], method: Preset | None = None) -> "RunConfig":
        """The config of a run or a result. `method` is the preset that the user has named for it.

        The stored name is never taken for a path, so that a file cannot choose code to import.
        """
        if not method and stored["method"] in (*methods(), *registered()):
            method = preset(stored["method"])
        if method:
            stored = migrations.for_options(stored, method.options)
        return cls.from_dict(stored, method)

    def require_preset(self) -> Preset:
        """Its preset. A stored run of an outside method has one only if the user names it."""
        if self.preset is None:
            raise DisentextError(
                f"this model is of the outside method {self.method}, and a file never chooses code "
                f"to import; give --method path/to/{self.method}.yaml again (method= in Python), "
                "install the package that registers it, or use its class's load_from_checkpoint"
            )
        return self.preset

    @property
    def cls(self) -> "type[BaseModule]":
        """Its method's LightningModule."""
        return self.require_preset().cls

    def build(
        self, corpus: "Corpus", commits: Mapping[str, str | None] | None = None
    ) -> "BaseModule":
        """The untrained module. Its pretrained models are today's, unless `commits` names them."""
        about = {key: getattr(corpus, key) for key in ("name", "description", "fingerprint")}
        origin = code_version() | {
            "title": self.require_preset().title,
            "corpus_section": self.corpus_section,
            "data": about | {"styles": list(corpus.styles)},
        }
        data = DataConfig(**without_paths(asdict(self.data)))
        return self.cls.for_corpus(corpus, replace(self, data=data), origin, commits or {})

    def laid_over(self, stored: "RunConfig") -> "RunConfig":
        """The settings that the user named, with the rest from `stored` and not from a preset."""
        if self.named is None or ("method" in self.named and self.method != stored.method):
            return self
        named = {key: value for key, value in flatten(self.to_dict()).items() if key in self.named}
        method = self.preset if self.method == stored.method else stored.preset
        config = RunConfig.from_dict(merge(stored.to_dict(), named), method)
        return self if config == self else replace(config, named=self.named)

    def changes(self, other: "RunConfig", ignored: Collection[str] = ()) -> Changes:
        """How `other` differs, in the settings that make it another run."""
        before, now = flatten(self.to_dict()), flatten(other.to_dict())
        return {
            key: (before.get(key), value)
            for key, value in now.items()
            if before.get(key) != value and key not in (*FREE_TO_CHANGE, *ignored)
            if not other.preset or other.preset.uses(key, now)
        }

    def folder(self, root: Path, name: str = "") -> Path:
        """Where this run goes by default, so that `train` and every table share it."""
        folder = root / profile_folder(self.data.source, self.profile)
        return folder / (name or self.method) / f"seed-{self.seed}"


def describe(changes: Changes, most: int = 2) -> str:
    """The first few changes in words, with a count of the rest."""
    each = [f"{key} was {old!r}, now {new!r}" for key, (old, new) in changes.items()]
    if len(each) > most:
        each[most:] = [f"and {len(each) - most} more"]
    return "; ".join(each)


def profile_folder(source: str, profile: str) -> Path:
    """CORPUS/PROFILE, under which both runs and results lie.

    The corpus's short name tells a/train.csv from b/train.csv, and mine/yelp.csv from Yelp.
    """
    if source in BUILT_IN:
        return Path(source, profile)
    path = Path(source)
    suffix = digest(str(path.resolve()) if path.exists() else source)[:6]
    return Path(f"{path.stem}-{suffix}", profile)


def default_profile(*, apart: bool = False) -> str:
    """`gpu` where there is one, or else `cpu`. `apart` tries the GPU in another process."""
    refuse_unusable_gpu(apart=apart)
    return "gpu" if gpu_count(apart=apart) else "cpu"


def resolve(
    *layers: Mapping[str, Any], method: Preset | None = None, strict: bool = True
) -> RunConfig:
    """The config that some settings ask for, later layers winning. Keys may be nested or dotted.

    `method` is the preset, where the settings do not name it. Unless `strict`, a setting that has
    no effect passes, as it must in a sweep that was begun with it.
    """
    asked = {key: value for key, value in merge(*layers).items() if value is not None or "." in key}
    method = method or preset(asked.get("method") or default_method(asked))
    (check if strict else _check_types)(asked, method)
    if _is_whole(asked, method):
        whole = {key: asked.get(key, section_of(asked, key)) for key in (*IDENTITY, *SECTIONS)}
        whole["method"] = method.name
        import_backbone(asked.get("model.backbone", "rnn"))
        return RunConfig.from_stored(migrations.config(whole), method)

    profile = str(asked.get("profile") or default_profile())
    source = str(merge(method.settings(profile), asked).get("data.source", DataConfig.source))
    defaults = method.settings(profile, source, asked.get("model.backbone"))
    if method.name not in methods():
        try:
            _check_types(defaults, method)
        except DisentextError as error:
            raise DisentextError(f"{method.source}: {error}") from error
    values = merge({"seed": 0}, defaults, asked, {"method": method.name, "profile": profile})
    config = RunConfig.from_dict(values, method)
    import_backbone(config.model.backbone, Path(method.source).parent)
    config.named, config.corpus_section = frozenset(asked), method.corpus_section(profile, source)
    return config


def check(asked: Mapping[str, Any], method: Preset | None = None) -> None:
    """Refuse dotted settings that are unknown, ill-typed or of no use to the method.

    For our own methods it imports no torch, so a mistake is reported at once. While the method is
    still to be chosen, a key under `loss` passes if any method has it.
    """
    if asked.get("method"):
        method = method or preset(asked["method"])
    _check_types(asked, method)
    if method and not _is_whole(asked, method):
        profile, backbone = asked.get("profile") or "cpu", asked.get("model.backbone")
        settings = merge(method.settings(profile, None, backbone), asked)
        for key in asked:
            if not method.uses(key, settings):
                raise DisentextError(f"{key} has no effect on {method.name} here; leave it out")


def _is_whole(asked: Mapping[str, Any], method: Preset) -> bool:
    """Whether settings are a run's whole config, such as a best.yaml, which needs no preset."""
    return migrations.is_whole_config(_keys(method) - asked.keys())


def _section_types(method: Preset | None) -> dict[str, type]:
    return SHARED_SECTIONS | {"loss": method.options} if method else SHARED_SECTIONS


def _keys(method: Preset) -> set[str]:
    types = _section_types(method).items()
    return {*IDENTITY, *(f"{section}.{f.name}" for section, kind in types for f in fields(kind))}


def _check_types(settings: Mapping[str, Any], method: Preset | None) -> None:
    types = _section_types(method)
    for key, value in settings.items():
        section, _, name = key.partition(".")
        if section in types:
            checked(types[section], section, name, value)
        elif key not in IDENTITY:
            candidates = [method] if method else map(preset, [*methods(), *registered()])
            if key not in (keys := set().union(*map(_keys, candidates))):
                raise unknown("config key", key, sorted(keys))


def default_method(asked: Mapping[str, Any]) -> str:
    """The method of dotted settings that name none, where no corpus is read to choose one."""
    source, labels = (str(asked.get(f"data.{key}") or "") for key in ("source", "label_column"))
    several = DataConfig(source, label_column=labels).names_several_attributes
    return "idel" if several else "idel-plus"


def config_for(
    cls: "type[BaseModule]",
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
    chosen = preset(method) if method else Preset("")
    if method and not issubclass(cls, chosen.cls):
        theirs = chosen.cls.__name__
        raise DisentextError(f"{method} is a preset of {theirs}; use {theirs}.from_preset")
    if not method or chosen.cls is not cls:
        chosen = Preset(cls.__name__, chosen.source, cls.__name__, chosen.files)
        chosen.cls = cls
    for key in merge(settings):
        if key.startswith("data."):
            raise DisentextError(f"{key} is not the model's to set; give it to the DataModule")
        if key in TRAINERS_OWN:
            log.warning("%s is for `disentext train`; here the Trainer's own options decide", key)
    usual = asdict(DataConfig(""))
    reading = {key: value for key, value in asdict(data.config).items() if value != usual[key]}
    seed = default_seed() if seed is None else seed
    named = {"profile": profile or default_profile(apart=True), "seed": seed, "data": reading}
    config = resolve(named, settings, method=chosen)
    data.use(config.data)
    return config


def _preset_of(cls: type) -> str | None:
    """The plainest preset of the nearest class that has one: drlst, and not drlst-dae."""
    classes = {preset(name).cls: name for name in sorted(methods(), key=len, reverse=True)}
    return next((classes[parent] for parent in cls.__mro__ if parent in classes), None)


@functools.cache
def code_version() -> dict[str, str | None]:
    """This package's version, and its commit if it is installed from a checkout."""
    return {"version": __version__, "commit": _commit()}


def _commit() -> str | None:
    """The checkout's commit, or nothing when the package is not installed from one."""
    source = Path(__file__).resolve()

    def git(*words: str) -> str:
        command = ["git", "-C", str(source.parent), *words]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    try:
        # An installed copy may lie inside someone else's repository, which does not track it.
        tracked = git("ls-files", source.name)
        return git("describe", "--always", "--dirty", "--abbrev=12") if tracked else None
    except OSError:
        return None
