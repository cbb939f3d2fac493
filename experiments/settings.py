"""Settings as YAML and the command line give them: nested or dotted, and checked by type."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml

from disentext.errors import DisentextError, unknown

T = TypeVar("T")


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


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in flat.items():
        section, dot, name = key.partition(".")
        values = merge(values, {section: {name: value} if dot else value})
    return values


def merge(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both else value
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


def typed(kind: type[T], section: str, values: Mapping[str, Any]) -> T:
    """Build a config dataclass, with jsonargparse checking each value against its annotation."""
    types = {setting.name: setting.type for setting in fields(kind)}  # type: ignore[arg-type]
    for name in values:
        if name not in types:
            raise unknown("config key", f"{section}.{name}", (f"{section}.{n}" for n in types))
    from jsonargparse import ArgumentError

    checked = {}
    for name, value in values.items():
        textual = "str" in str(types[name]) or "Literal['" in str(types[name])
        given = str(value) if textual and type(value) in (int, float) else value
        if type(value) is bool and "on" in get_args(types[name]):  # As YAML reads on and off.
            given = "on" if value else "off"
        try:
            checked[name] = _checked(types[name], given)
            if value is None and "None" not in str(types[name]):
                raise TypeError
        except (ArgumentError, TypeError):
            expected = getattr(types[name], "__args__", None) and types[name]
            wanted = str(expected or getattr(types[name], "__name__", "")).removeprefix("typing.")
            raise DisentextError(f"{section}.{name} must be {wanted}, not {value!r}") from None
    return kind(**checked)
