"""Settings as YAML and the command line give them: nested or dotted, and checked by type."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import cache
from pathlib import Path
from types import GenericAlias
from typing import Any, TypeVar, get_type_hints

import yaml
from pydantic import ConfigDict, TypeAdapter, ValidationError

from disentext import migrations
from disentext.errors import DisentextError, unknown
from disentext.files import reading

T = TypeVar("T")
ALIASES = {"data": "data.source"} | migrations.RENAMED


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
    """The `key: value` lines of a YAML or JSON file."""
    with reading(path):
        content = path.read_bytes()
    try:
        values = yaml.safe_load(content) or {}
    except yaml.YAMLError as error:
        raise DisentextError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict):
        raise DisentextError(f"{path} must hold `key: value` lines")
    return values


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys: `{"loss": {"bound": 1}}` becomes `{"loss.bound": 1}`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Nested or dotted settings as one dotted dictionary, in which later layers win."""
    pairs = (pair for layer in layers for pair in flatten(layer).items())
    return {ALIASES.get(key, key): value for key, value in pairs}


def section_of(settings: Mapping[str, Any], section: str) -> dict[str, Any]:
    """The dotted settings of one section, such as `loss`, without that prefix."""
    prefix = f"{section}."
    return {k.removeprefix(prefix): v for k, v in settings.items() if k.startswith(prefix)}


def typed(kind: type[T], section: str, values: Mapping[str, Any]) -> T:
    """Build a dataclass of settings, each value checked and converted by its annotation."""
    return kind(**{name: checked(kind, section, name, value) for name, value in values.items()})


def checked(kind: type, section: str, name: str, value: Any) -> Any:
    """The value for one field of a dataclass of settings, converted to that field's type."""
    validators, prefix = _validators(kind), section and f"{section}."
    if name not in validators:
        raise unknown("config key", f"{prefix}{name}", (prefix + known for known in validators))
    try:
        # Strictly, since pydantic would take `true` for the number 1.
        return validators[name].validate_python((value,), strict=isinstance(value, bool))[0]
    except ValidationError as error:
        wanted = " or ".join(e["msg"].removeprefix("Input should be ") for e in error.errors())
        raise DisentextError(f"{prefix}{name} must be {wanted}, not {value!r}") from None


@cache
def _validators(kind: Any) -> dict[str, TypeAdapter]:
    types = get_type_hints(kind, include_extras=True)
    config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
    # Inside a tuple, since pydantic takes no config for a field that is itself a dataclass.
    tuples: dict[str, Any] = {f.name: GenericAlias(tuple, types[f.name]) for f in fields(kind)}
    return {name: TypeAdapter(one, config=config) for name, one in tuples.items()}
