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
    transformers = optional("transformers")
    try:
        yield transformers
    except (OSError, ValueError) as error:
        raise DisentextError(
            f"cannot load {name} ({str(error).splitlines()[0]}); check the name, or fetch it once "
            "on a machine with a network and point HF_HOME at that cache"
        ) from error


def revision(name: str) -> str:
    """The start of the model's commit or, for a folder, a digest of its files' sizes and times."""
    with loading(name) as transformers:
        folder = Path(transformers.utils.cached_file(name, "config.json")).parent
    if Path(name).is_dir():
        files = sorted(folder.iterdir())
        return digest([(f.name, f.stat().st_size, f.stat().st_mtime) for f in files])[:8]
    return folder.name[:8]  # The hub's cache names a model's folder after its commit.


def load_tokenizer(name: str) -> Any:
    with loading(name) as transformers:
        return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_model(name: str, architecture: str, **options: Any) -> Any:
    """`architecture` is a class of transformers, such as "AutoModelForCausalLM"."""
    with loading(name) as transformers:
        load = getattr(transformers, architecture).from_pretrained
        return load(name, use_safetensors=True, trust_remote_code=False, **options).eval()
