"""Finding a method: one of our presets, a preset file, or one that an installed package registers.

Only a user's own word leads here. A stored run holds a method's name, and never a path to code.
"""

import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from disentext.errors import DisentextError, unknown
from disentext.experiments.layers import extended, layers_of
from disentext.experiments.settings import read_yaml
from disentext.files import digest

if TYPE_CHECKING:
    from disentext.lightning_modules.base import Coder

ENTRY_POINTS = "disentext.methods"
TEXT_KEYS = ("title", "module", "extends")
OURS = "disentext.lightning_modules"


@dataclass
class Preset:
    name: str  # What runs store, and their folders are called.
    source: str  # What finds it again, from any working directory.
    title: str
    layers: dict[str, Any]  # The settings under `all` and each profile, and the same by corpus.
    module: str
    module_named_in: Path

    @cached_property
    def cls(self) -> "type[Coder]":
        from disentext.lightning_modules.base import Coder

        file, (module, _, name) = self.module_named_in, self.module.rpartition(".")
        found = getattr(_import(module, file), name, None)
        if found is None:
            raise DisentextError(f"{file}: {module} has no class {name}")
        if not (isinstance(found, type) and issubclass(found, Coder)):
            raise DisentextError(
                f"{file}: {self.module} is not a method; subclass one of {OURS}, or its base.Method"
            )
        return found


def is_file_name(method: str) -> bool:
    return method.endswith((".yaml", ".yml")) or os.sep in method


def method_name(method: str) -> str:
    return Path(method).stem if is_file_name(method) else method


def check_distinct(methods: Sequence[str]) -> None:
    """Runs are filed under their method's name, so two presets must not share one."""
    names = [method_name(method) for method in methods]
    for name in {name for name in names if names.count(name) > 1}:
        raise DisentextError(f"two of the methods are called {name}; rename one preset file")


def built_in(folder: Path) -> list[str]:
    return sorted(path.stem for path in folder.glob("[!_]*.yaml"))


def registered() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINTS).names)


def find_preset(method: str, ours: Path, within: tuple[Path, ...] = ()) -> Preset:
    """`ours` is the folder of built-in presets, and `within` the presets that extend this one."""
    name = method_name(method)
    if is_file_name(method):
        file = (within[-1].parent if within else Path()) / Path(method).expanduser()
        method = str(file := file.resolve())
        if name in built_in(ours) and file.parent != ours.resolve():
            raise DisentextError(f"{file} has the name of the built-in method {name}; rename it")
    elif name in built_in(ours):
        file = ours / f"{name}.yaml"
    elif name in registered():
        file = _registered_file(name)
    else:
        error = unknown("method", name, [*built_in(ours), *registered(), "a preset's .yaml file"])
        raise DisentextError(f"{within[-1]}: {error}") if within else error
    if file in within:
        raise DisentextError(f"{file} extends itself")

    own = read_yaml(file)
    layers = layers_of(file, own, TEXT_KEYS)
    for key in TEXT_KEYS:
        if not isinstance(own.get(key, ""), str):
            raise DisentextError(f"{file}: {key} must be text, not {own[key]!r}")
    module, named_in = own.get("module"), file
    if "extends" in own:
        parent = find_preset(own["extends"], ours, (*within, file))
        layers = extended(parent.layers, layers)
        module, named_in = (module, file) if module else (parent.module, parent.module_named_in)
    if not module or not all(map(str.isidentifier, module.split("."))) or "." not in module:
        raise DisentextError(
            f"{file} needs `module: file_beside_it.Class`, or `extends:` and a method's name"
        )
    return Preset(name, method, own.get("title", name), layers, module, named_in)


def _registered_file(name: str) -> Path:
    entry = entry_points(group=ENTRY_POINTS)[name]
    if not isinstance(file := entry.load(), str | os.PathLike):
        raise DisentextError(f"the entry point {entry.value} must be the path of a preset file")
    return Path(file)


def _import(module: str, preset: Path) -> ModuleType:
    """From beside the preset, or else from ours, or else from wherever Python finds it."""
    beside = preset.parent.joinpath(*module.split(".")).with_suffix(".py")
    if beside.is_file():
        return _import_file(beside, preset.parent)
    for name in f"{OURS}.{module}", module:
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise  # The user's own code lacks something, and needs its traceback.
    raise DisentextError(f"{preset}: there is no {beside.name} beside it, and no module {module}")


def _import_file(file: Path, folder: Path) -> ModuleType:
    """Under a name of its own, as it may be called model.py or like one of Python's modules."""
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
