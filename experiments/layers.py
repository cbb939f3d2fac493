"""A preset's layers: the settings for every profile, for one profile, and for one corpus."""

import logging
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from disentext.datamodules.config import BUILT_IN, DataConfig
from disentext.errors import DisentextError, unknown
from disentext.experiments.settings import flatten, merge, nest, read_yaml

log = logging.getLogger(__name__)

PRESETS = Path(__file__).parent / "presets"
PROFILES = ("smoke", "cpu", "gpu", "plain", "paper")
LAYERS = ("all", *PROFILES)
# Those that build on `cpu`. What a preset says for `cpu` wins over what `plain` gives every method.
STAGES: dict[str, list[tuple[str, ...]]] = {
    "gpu": [("all", "cpu"), ("gpu",)],
    "plain": [("all", "cpu", "plain")],
}
SECTIONS = ("data", "model", "loss", "train")
Layers = Mapping[str, Any]  # By the names in `LAYERS`, and the same again under `corpora`.


def at_profile(own: Layers, profile: str, source: str | None) -> dict[str, Any]:
    """A preset's settings, laid over those that the profile gives every method.

    In either file, a corpus's section comes right after the settings that it amends.
    """
    if profile not in PROFILES:
        raise unknown("profile", profile, PROFILES)
    shared, corpus = _shared(), source and _section_name(source)
    stages = STAGES.get(profile, [("all", profile)])
    values: dict[str, Any] = {}
    for stage, layers in product(stages, (shared, own)):
        for part, key in product((layers, layers.get("corpora", {}).get(corpus, {})), stage):
            values = merge(values, part.get(key) or {})
    return values


def default_source(own: Layers, profile: str) -> str:
    return at_profile(own, profile, None).get("data", {}).get("source", DataConfig.source)


def section_used(own: Layers, profile: str, source: str) -> str | None:
    """The entry under `corpora:` that changes a setting for this source, if one does."""
    name = _section_name(source)
    file_names = [str(key) for key in own.get("corpora", {}) if key not in BUILT_IN]
    if name and name not in file_names:
        for near in get_close_matches(name, file_names, n=1, cutoff=0.75):
            log.warning("the preset's settings for %s are not used: this corpus is %s", near, name)
    return name if at_profile(own, profile, source) != at_profile(own, profile, None) else None


def extended(parent: Layers, heir: Layers) -> dict[str, Any]:
    """The heir's layers over its parent's. What it sets also wins over the parent's `corpora:`."""
    inherited = {
        corpus: _without(section, merge(heir, heir.get("corpora", {}).get(corpus, {})))
        for corpus, section in parent.get("corpora", {}).items()
    }
    return merge({**parent, "corpora": inherited}, heir)


def layers_of(file: Path, preset: Mapping[str, Any], other_keys: Sequence[str]) -> dict[str, Any]:
    """The checked layers of a preset that was read from `file`."""
    _check(file, preset, (*other_keys, "corpora"))
    corpora = preset.get("corpora") or {}
    if not isinstance(corpora, Mapping) or not all(
        isinstance(section, Mapping) for section in corpora.values()
    ):
        raise DisentextError(
            f"{file}: under `corpora:` go a corpus, a profile and its settings, as in "
            "amazon: {cpu: {loss: {bound: 5}}}"
        )
    for section in corpora.values():
        _check(file, section)
    return {key: preset[key] or {} for key in (*LAYERS, "corpora") if key in preset}


@cache
def _shared() -> Layers:
    return read_yaml(PRESETS / "_profiles.yaml")


def _section_name(source: str) -> str | None:
    """A built-in corpus's name, or that of a file or folder. Your folder `yelp` is not Yelp."""
    name = Path(source).name
    return name if source in BUILT_IN or name not in BUILT_IN else None


def _without(section: Layers, chosen: Layers) -> dict[str, Any]:
    kept = {}
    for layer, values in section.items():
        overlapping = (name for name in LAYERS if name == layer or "all" in (name, layer))
        keys = {key for name in overlapping for key in flatten(chosen.get(name) or {})}
        kept[layer] = nest({k: v for k, v in flatten(values or {}).items() if k not in keys})
    return kept


def _check(file: Path, layers: Layers, other_keys: Sequence[str] = ()) -> None:
    for key, value in layers.items():
        if key not in (keys := (*other_keys, *LAYERS)):
            hint = f"; {key} goes under `all:` or a profile" * (key in SECTIONS)
            raise DisentextError(f"{file}: {unknown('key', str(key), keys)}{hint}")
        if key in LAYERS and not _has_sections(value or {}):
            raise DisentextError(
                f"{file}: under `{key}:` go {', '.join(SECTIONS)}, as in loss: {{bound: 5}}"
            )


def _has_sections(layer: Any) -> bool:
    return isinstance(layer, Mapping) and all(
        section in SECTIONS and isinstance(settings, Mapping) for section, settings in layer.items()
    )
