"""Finding a method: one of our presets, a preset file, or one that an installed package registers.

Only a user's own word leads here. A stored run holds a method's name, and never a path to code.
"""

import importlib
import importlib.util
import logging
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from fnmatch import fnmatch
from functools import cached_property, lru_cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from disentext.backbone.config import BACKBONES
from disentext.datamodules.config import BUILT_IN
from disentext.errors import DisentextError, unknown
from disentext.experiments.settings import merge, read_yaml
from disentext.files import digest
from disentext.lightning_modules import options as our_options

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

log = logging.getLogger(__name__)

PRESETS = Path(__file__).parent / "presets"
ENTRY_POINTS = "disentext.methods"
OURS = "disentext.lightning_modules"
TEXT_KEYS = ("title", "module", "extends", "options")
SECTIONS = ("data", "model", "loss", "train")
# The parts of a preset file that each profile takes, later ones winning.
PROFILES = {
    "smoke": ("all", "smoke"),
    "cpu": ("all", "cpu"),
    "gpu": ("all", "cpu", "gpu"),
    "plain": ("all", "cpu", "plain"),
    "paper": ("all", "paper"),
}
USUAL = {"model.backbone": "rnn", "model.subwords": False}
# The settings that have no effect on our methods while another setting has some value.
UNUSED_WHEN = {
    ("model.backbone", "rnn"): (
        *("model.pretrained*", "model.adapter_rank", "model.encoder_layers"),
        *("model.content_vectors", "model.gradient_checkpointing"),
    ),
    ("model.backbone", "transformer"): ("model.pretrained*", "model.adapter_rank"),
    ("model.backbone", "pretrained"): (
        *("model.vectors", "model.embedding_dim", "model.max_subwords"),
        *("model.encoder_*", "model.attention_heads", "model.decoder_*"),
    ),
    ("model.subwords", False): ("model.max_subwords",),
    ("model.variational", False): ("loss.kl_*",),
}


@dataclass
class Preset:
    """A method: its class, and its settings for each profile."""

    name: str  # What runs store, and their folders are called.
    source: str = ""  # What finds it again, from any working directory.
    title: str = ""
    files: tuple[dict[str, Any], ...] = ()  # The contents of those that it extends, then its own.
    module: str = ""
    module_named_in: Path = PRESETS
    # Our presets say these of their class, so that settings are checked without importing torch.
    options_name: str | None = None
    unused: Sequence[str] = ()  # Patterns of the keys that it never reads.

    def settings(
        self, profile: str, source: str | None = None, backbone: str | None = None
    ) -> dict[str, Any]:
        """Its dotted settings at a profile, with those for the corpus `source` and the `backbone`.

        They are laid over what the profile gives every method, and over the preset that it extends.
        What a backbone brings is laid over our presets, and under a user's.
        """
        if profile not in PROFILES:
            raise unknown("profile", profile, PROFILES)

        def of(*files: Mapping[str, Any]) -> dict[str, Any]:
            corpus = source and _corpus_name(source)
            parts = (p for file in files for p in (file, file.get("corpora", {}).get(corpus, {})))
            return merge(*(part.get(key) or {} for part in parts for key in PROFILES[profile]))

        files = _read(PRESETS / "_profiles.yaml"), *self.files
        ours, theirs = (of(*(f for f in files if f["ours"] == side)) for side in (True, False))
        backbone = backbone or theirs.get("model.backbone")
        if not backbone or backbone == ours.get("model.backbone"):
            return ours | theirs
        brought = of(read_yaml(PRESETS / "_backbones.yaml").get(backbone, {}))
        return ours | {key: value for key, value in brought.items() if self.has(key)} | theirs

    def corpus_section(self, profile: str, source: str) -> str | None:
        """The entry under `corpora:` that changes a setting for this source, if one does."""
        name = _corpus_name(source)
        listed = {str(key) for file in self.files for key in file["corpora"]} - {*BUILT_IN}
        if name and name not in listed:
            for near in get_close_matches(name, listed, n=1, cutoff=0.75):
                log.warning(
                    "the preset's settings for %s are not used: this corpus is %s", near, name
                )
        return name if self.settings(profile, source) != self.settings(profile) else None

    @property
    def options(self) -> "type[our_options.Options]":
        """The dataclass of its `loss` section."""
        return getattr(our_options, self.options_name) if self.options_name else self.cls.options

    def has(self, key: str) -> bool:
        """False for a dotted key of the `loss` section that this method lacks."""
        return not key.startswith("loss.") or key[5:] in {f.name for f in fields(self.options)}

    def uses(self, key: str, settings: Mapping[str, Any]) -> bool:
        """Whether a dotted key has any effect, beside these `settings`.

        A user's class is taken to use every key that it has.
        """
        if not self.has(key):
            return False
        settings, patterns = USUAL | dict(settings), [*self.unused]
        for (other, value), idle in UNUSED_WHEN.items():
            if self.options_name and settings.get(other) == value:
                patterns += idle
        return not any(fnmatch(key, pattern) for pattern in patterns)

    @cached_property
    def cls(self) -> "type[BaseModule]":
        """Its LightningModule. This imports torch, and the user's code if the method is theirs."""
        from disentext.lightning_modules.base import BaseModule

        file, (module, _, name) = self.module_named_in, self.module.rpartition(".")
        cls = getattr(_import(module, file), name, None)
        if cls is None:
            raise DisentextError(f"{file}: {module} has no class {name}")
        if not (isinstance(cls, type) and issubclass(cls, BaseModule)):
            raise DisentextError(
                f"{file}: {self.module} is not a method; subclass one of {OURS}, or its base.Method"
            )
        return cls


def is_file_name(method: str) -> bool:
    """Whether a method is named by the path of its preset."""
    return method.endswith((".yaml", ".yml")) or os.sep in method


def method_name(method: str) -> str:
    """What runs store, given a method's name or the path of its preset."""
    return Path(method).stem if is_file_name(method) else method


def check_distinct(methods: Sequence[str]) -> None:
    """Refuse two presets with one name, since runs are filed under their method's name."""
    names = [method_name(method) for method in methods]
    for name in {name for name in names if names.count(name) > 1}:
        raise DisentextError(f"two of the methods are called {name}; rename one preset file")


def methods() -> list[str]:
    """The names of the built-in methods."""
    return sorted(path.stem for path in PRESETS.glob("[!_]*.yaml"))


def registered() -> list[str]:
    """The names of the methods that installed packages add."""
    return sorted(entry_points(group=ENTRY_POINTS).names)


def preset(method: str | os.PathLike, heirs: tuple[Path, ...] = ()) -> Preset:
    """The preset with this name, or in this file. `heirs` are the files that extend it."""
    name = method_name(method := str(method))
    if is_file_name(method):
        file = (heirs[-1].parent if heirs else Path()) / Path(method).expanduser()
        method = str(file := file.resolve())
        if name in methods() and file.parent != PRESETS.resolve():
            raise DisentextError(f"{file} has the name of the built-in method {name}; rename it")
    elif name in methods():
        file = PRESETS / f"{name}.yaml"
    elif name in registered():
        file = _registered_file(name)
    else:
        error = unknown("method", name, [*methods(), *registered(), "a preset's .yaml file"])
        raise DisentextError(f"{heirs[-1]}: {error}") if heirs else error
    if file in heirs:
        raise DisentextError(f"{file} extends itself")

    content = _read(file)
    parent = preset(content["extends"], (*heirs, file)) if "extends" in content else Preset(name)
    title, files = content.get("title", name), (*parent.files, content)
    if "module" in content:
        about = content["module"], file, content.get("options"), content.get("unused", ())
        result = Preset(name, method, title, files, *about)
    else:
        result = replace(parent, name=name, source=method, title=title, files=files)
    if "." not in result.module or not all(map(str.isidentifier, result.module.split("."))):
        raise DisentextError(
            f"{file} needs `module: file_beside_it.Class`, or `extends:` and a method's name"
        )
    return result


def _read(file: Path) -> dict[str, Any]:
    """A preset file's content. A table resolves thousands of configs, so it is parsed once."""
    return _parse(file, file.exists() and file.stat().st_mtime_ns)


@lru_cache
def _parse(file: Path, modified: int) -> dict[str, Any]:
    content = read_yaml(file)
    content["corpora"] = content.get("corpora") or {}
    for problem in _problems(content, (*TEXT_KEYS, "unused", "corpora")):
        raise DisentextError(f"{file}: {problem}")
    return content | {"ours": file.resolve().parent == PRESETS.resolve()}


def _problems(content: Mapping[str, Any], other_keys: Sequence[str] = ()) -> Iterator[str]:
    """What is wrong with the layout of a preset file, or of one corpus's part of it."""
    for key, value in content.items():
        if key in SECTIONS:
            yield f"{key} goes under `all:` or a profile"
        elif key not in (keys := (*other_keys, "all", *PROFILES)):
            yield str(unknown("key", str(key), keys))
        elif key in TEXT_KEYS and not isinstance(value, str):
            yield f"{key} must be text, not {value!r}"
        elif key == "corpora" and _holds_mappings(value):
            yield from (problem for part in value.values() for problem in _problems(part))
        elif key == "corpora":
            yield (
                "under `corpora:` go a corpus, a profile and its settings, as in "
                "amazon: {cpu: {loss: {bound: 5}}}"
            )
        elif key in other_keys or not value:
            continue
        elif not _holds_mappings(value) or value.keys() - {*SECTIONS}:
            yield f"under `{key}:` go {', '.join(SECTIONS)}, as in loss: {{bound: 5}}"


def _holds_mappings(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(v, Mapping) for v in value.values())


def _corpus_name(source: str) -> str | None:
    """A built-in corpus's name, or that of a file or folder. Your folder `yelp` is not Yelp."""
    name = Path(source).name
    return name if source in BUILT_IN or name not in BUILT_IN else None


def _registered_file(name: str) -> Path:
    entry = entry_points(group=ENTRY_POINTS)[name]
    if not isinstance(file := entry.load(), str | os.PathLike):
        raise DisentextError(f"the entry point {entry.value} must be the path of a preset file")
    return Path(file)


def _import(module: str, preset: Path) -> ModuleType:
    """The module that a preset names: a file beside it, one of ours, or any that Python finds."""
    beside = preset.parent.joinpath(*module.split(".")).with_suffix(".py")
    if beside.is_file():
        return import_file(beside, preset.parent)
    for name in f"{OURS}.{module}", module:
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise  # The user's own code lacks something, and needs its traceback.
    raise DisentextError(f"{preset}: there is no {beside.name} beside it, and no module {module}")


def import_named(name: str, folder: Path = Path()) -> ModuleType:
    """The module of a user's FILE.NAME: a file in `folder` or here, or what Python finds."""
    module = name.rpartition(".")[0]
    for place in folder, Path():
        if (file := (place / f"{module.removesuffix('.py')}.py").absolute()).is_file():
            return import_file(file, file.parent)
    try:
        return importlib.import_module(module)
    except (ModuleNotFoundError, TypeError) as error:
        raise DisentextError(
            f"there is no {file}, and {module} does not import: {error}"
        ) from error


def import_backbone(name: str, folder: Path = Path()) -> None:
    """Let runs use the backbone that a user has named, if it is their own FILE.CLASS."""
    if name not in BACKBONES:
        from disentext.backbone.interface import NAMED_FILES, backbone_class

        NAMED_FILES[Path(name.rpartition(".")[0]).stem] = import_named(name, folder)
        backbone_class(name)


def import_file(file: Path, folder: Path) -> ModuleType:
    """Import a user's file under a unique name, since its own may be that of another module."""
    name = f"{file.stem}_{digest(str(file))[:8]}"
    if name not in sys.modules:
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # For the other files that it imports.
        spec: Any = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
