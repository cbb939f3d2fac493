"""A model that is handed over: safetensors, its settings and a card, in a folder or on the hub."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from disentext import migrations
from disentext.errors import DisentextError
from disentext.experiments.runs.stored import Record, StoredModel
from disentext.files import atomic_write, read_json, write_json, write_text
from disentext.lightning_modules.base import Coder
from disentext.privacy import without_folders, without_paths

WEIGHTS, SETTINGS, CARD = FILES = "model.safetensors", "disentext.json", "README.md"
PRIOR = "/prior/"  # No weight's name begins so.


class Exported(StoredModel):
    @property
    def weights_file(self) -> Path:
        return self.path / WEIGHTS

    def checkpoint(self) -> Record:
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        stored = read_json(self.path / SETTINGS)
        migrations.is_old(stored, self.path / SETTINGS)  # It refuses a newer format.
        try:
            tensors = load_file(self.weights_file)
        except (OSError, SafetensorError) as error:
            raise DisentextError(f"{self.weights_file} is missing or damaged") from error
        prior = {k.removeprefix(PRIOR): tensors.pop(k) for k in list(tensors) if PRIOR in k}
        own = {"format": stored["format"], "dev_scores": stored["dev_scores"], "prior": prior}
        weights = tensors | {name: tensors[same] for name, same in stored["tied"].items()}
        whole = {"state_dict": weights, "hyper_parameters": stored["hyper_parameters"]}
        return migrations.checkpoint(whole | {"disentext": own}, self.path)


def write_export(module: Coder, card: str, out: Path) -> None:
    from safetensors.torch import save

    if out.exists() and not (
        out.is_dir() and (not any(out.iterdir()) or (out / SETTINGS).exists())
    ):
        raise DisentextError(f"{out} holds other files; choose an empty --out")
    tensors, tied, first = {}, {}, dict[int, str]()
    for name, tensor in module.state_dict(keep_vars=True).items():
        if first.setdefault(id(tensor), name) == name:
            tensors[name] = tensor.detach().cpu().contiguous()
        else:
            tied[name] = first[id(tensor)]
    if module.fitted_prior:
        tensors |= {PRIOR + k: v.contiguous() for k, v in module.fitted_prior._asdict().items()}
    blueprint, loss = module.stored_settings().values()
    blueprint["model"] = without_paths(blueprint["model"])
    blueprint["pretrained"] = {without_folders(k): v for k, v in blueprint["pretrained"].items()}
    settings: Record = {
        "format": migrations.FORMAT,
        "hyper_parameters": {"blueprint": blueprint, "loss": without_paths(loss)},
        "dev_scores": module.dev_scores,
        "tied": tied,
    }
    # The weights carry the settings' mark, so that scores tell two exports apart.
    content = save(tensors, {"settings": json.dumps(settings["hyper_parameters"]["loss"])})
    write_json(out / SETTINGS, settings)
    with atomic_write(out / WEIGHTS) as file:
        file.write(content)
    write_text(out / CARD, card)


def push(folder: Path, name: str, public: bool) -> str:
    """Upload an exported folder, and give its address."""
    with _hub(f"upload to {name}") as hub:
        api = hub.HfApi()
        address = api.create_repo(name, private=not public, exist_ok=True)
        if not public and not api.model_info(name).private:
            raise DisentextError(f"{name} is public; add --public, or choose another name")
        api.upload_folder(repo_id=name, folder_path=folder, allow_patterns=list(FILES))
        return str(address)


def download(name: str) -> Path:
    with _hub(f"fetch hf:{name}") as hub:
        folder = Path(hub.snapshot_download(name, allow_patterns=list(FILES)))
    if not (folder / SETTINGS).exists():
        raise DisentextError(f"hf:{name} is not a model that disentext has exported")
    return folder


@contextmanager
def _hub(deed: str) -> Iterator[Any]:
    import huggingface_hub

    try:
        yield huggingface_hub
    except DisentextError:
        raise
    except Exception as error:  # Its own errors, and those of its HTTP client.
        cause = str(error).strip().partition("\n")[0]
        raise DisentextError(
            f"cannot {deed} ({cause}); check the name, and log in with `hf auth login`"
        ) from error
