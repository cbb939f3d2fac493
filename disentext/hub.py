"""Pretrained models, by name or from a folder. No code of theirs is ever run.

transformers is only ever given a folder, so a model that is in the cache needs no network.
"""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from disentext.errors import DisentextError
from disentext.files import cause_of, digest

# The files of a model that are fetched: its settings, its tokeniser and its weights. The only
# folders fetched are the numbered layers of a sentence encoder, such as 1_Pooling and 2_Dense.
FILES: dict[str, Any] = {
    "allow_patterns": [
        *("*.json", "*.jinja", "*.txt", "vocab.*", "*.model", "*.spm"),
        *("model*.safetensors", "*/model.safetensors"),
    ],
    "ignore_patterns": "[!0-9]*/*",
}


def optional(package: str) -> ModuleType:
    """Import a package of one of our extras, or say how to install it."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise DisentextError(f"this needs {package}; run pip install {package}") from error


def commit(name: str) -> str | None:
    """A hub model's commit: the one in the cache, if there is one. A folder has none."""
    return None if Path(name).is_dir() else _snapshot(name, None).name


def revision(name: str, pinned: str | None = None) -> str:
    """The start of the model's commit or, for a folder, a digest of its files' sizes and times."""
    if known := pinned or commit(name):
        return known[:8]
    files = sorted(Path(name).iterdir())
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime) for file in files])[:8]


def folder(name: str, pinned: str | None = None) -> Path:
    """Where a model's settings, tokeniser and weights lie, once what is missing is fetched."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    snapshot = _snapshot(name, pinned)
    if not _is_whole(name, snapshot):
        with _fetching(name):
            snapshot_download(name, revision=snapshot.name, **FILES)
    return snapshot


def load_tokenizer(name: str, revision: str | None = None) -> Any:
    """The tokeniser of a model on the hub or in a folder."""
    return _load(name, revision, "AutoTokenizer")


def load_config(name: str, revision: str | None = None) -> Any:
    """The transformers config of a model on the hub or in a folder. No weights are fetched."""
    place = name if Path(name).is_dir() else str(_snapshot(name, revision))
    return _load(place, None, "AutoConfig")


def load_model(name: str, architecture: str, revision: str | None = None, **options: Any) -> Any:
    """A model in evaluation mode. `architecture` is a class such as "AutoModelForCausalLM"."""
    return _load(name, revision, architecture, use_safetensors=True, **options).eval()


def _load(name: str, pinned: str | None, kind: str, **options: Any) -> Any:
    import transformers

    return load(getattr(transformers, kind).from_pretrained, name, pinned, **options)


def load(loader: Callable[..., Any], name: str, pinned: str | None, **options: Any) -> Any:
    """Call a library's `loader` on a model's folder, and forbid it to run the model's code."""
    try:
        return loader(str(folder(name, pinned)), trust_remote_code=False, **options)
    except (OSError, ValueError, ImportError, TypeError) as error:
        raise DisentextError(f"cannot load {name}: {cause_of(error)}") from error


def _snapshot(name: str, pinned: str | None) -> Path:
    """The cache's folder for a commit, which is named after it."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    with _fetching(name):
        file = try_to_load_from_cache(name, "config.json", revision=pinned)
        if not isinstance(file, str):
            file = hf_hub_download(name, "config.json", revision=pinned)
    return Path(file).parent


def _is_whole(name: str, snapshot: Path) -> bool:
    """Whether the cache has all of `FILES`, by the hub's listing, which a download stores first."""
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError
    from huggingface_hub.utils import filter_repo_objects

    try:
        paths = [file.path for file in get_cached_repo_tree(name, revision=snapshot.name)]
    except CachedRepoTreeNotFoundError:
        return False
    return all((snapshot / path).exists() for path in filter_repo_objects(paths, **FILES))


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    from huggingface_hub.errors import GatedRepoError, HFValidationError

    try:
        yield
    except HFValidationError as error:
        raise DisentextError(
            f"there is no folder {name}, and no model on the hub can have that name; say where "
            "the model is with --set"
        ) from error
    except GatedRepoError as error:
        raise DisentextError(
            f"{name} is gated; accept its terms on its page, and log in with `hf auth login`"
        ) from error
    except Exception as error:  # The hub's own errors, and those of its HTTP client.
        raise DisentextError(
            f"cannot fetch {name} ({cause_of(error)}); check the name, or run `disentext "
            "prepare` on a machine with a network and point HF_HOME at its cache"
        ) from error
