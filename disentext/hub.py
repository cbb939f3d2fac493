"""Pretrained models, by name or from a folder. No code of theirs is ever run."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from disentext.errors import DisentextError
from disentext.files import digest


def optional(package: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except ImportError as error:
        raise DisentextError(f"this needs {package}; run pip install {package}") from error


@contextmanager
def loading(name: str) -> Iterator[Any]:
    """Gives `transformers`, and turns a failure to load the model `name` into one line."""
    import transformers

    try:
        yield transformers
    except (OSError, ValueError) as error:
        raise DisentextError(
            f"cannot load {name} ({str(error).splitlines()[0]}); check the name, or fetch it once "
            "on a machine with a network and point HF_HOME at that cache"
        ) from error


def commit(name: str) -> str | None:
    """That of a model on the hub, whose cache names a folder after it. Your folder has none."""
    with loading(name) as transformers:
        folder = Path(transformers.utils.cached_file(name, "config.json")).parent
    return None if Path(name).is_dir() else folder.name


def revision(name: str) -> str:
    """The start of the model's commit or, for a folder, a digest of its files' sizes and times."""
    if found := commit(name):
        return found[:8]
    files = sorted(Path(name).iterdir())
    return digest([(file.name, file.stat().st_size, file.stat().st_mtime) for file in files])[:8]


def fetch(name: str) -> None:
    """Put a model's settings, tokeniser and weights in the cache."""
    patterns = ["*.json", "*.jinja", "*.txt", "*.model", "*.safetensors"]
    from huggingface_hub import snapshot_download

    with loading(name):
        snapshot_download(name, allow_patterns=patterns)


def load_tokenizer(name: str, **options: Any) -> Any:
    with loading(name) as transformers:
        return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)


def load_model(name: str, architecture: str, **options: Any) -> Any:
    """`architecture` is a class of transformers, such as "AutoModelForCausalLM"."""
    with loading(name) as transformers:
        load = getattr(transformers, architecture).from_pretrained
        return load(name, use_safetensors=True, trust_remote_code=False, **options).eval()
