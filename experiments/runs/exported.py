"""A model that is handed over: safetensors, its settings and a card, in a folder or on the hub."""

import hashlib
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import regex

from disentext import migrations
from disentext.datamodules.config import BUILT_IN, DataConfig
from disentext.datamodules.text.sentences import ADDRESS
from disentext.datamodules.text.vocabulary import SPECIALS, WITHHELD
from disentext.errors import DisentextError
from disentext.experiments.runs.stored import Record, StoredModel
from disentext.files import complete_update, json_text, read_json, reading, update_together
from disentext.lightning_modules.base import BaseModule
from disentext.privacy import portable

log = logging.getLogger(__name__)

WEIGHTS, SETTINGS, CARD = FILES = "model.safetensors", "disentext.json", "README.md"
PRIOR = "/prior/"  # No weight's name begins so.
# A word that points to someone: a link, an email address or a @name, whole or as the tokeniser has
# cut it; a path; or five digits, as in a telephone or an order number. A #tag is a word.
IDENTIFIER = regex.compile(
    rf"^(?![\#&]) .*? (?: {ADDRESS.pattern} | \w@\w | /.+/ | (?:\d\D*+){{5}}"
    r" | \w/\w{4} | [\w-]{20} | \p{L}_?\d{3} )",  # A user's name, or a key.
    ADDRESS.flags,
)
# The data options whose text is one of our own words. Any other may name a file or a column.
NAMELESS_OPTIONS = ("test_set", "encoding", "separator", "sentence_ends", "language")


class Exported(StoredModel):
    """A folder that `write_export` wrote."""

    @property
    def weights_file(self) -> Path:
        return self.path / WEIGHTS

    def checkpoint(self) -> Record:
        from safetensors.torch import load_file

        stored = read_json(self.path / SETTINGS)
        migrations.format_of(stored, self.path / SETTINGS)  # It refuses a newer format.
        with reading(self.weights_file, "it is missing or damaged"):
            tensors = load_file(self.weights_file)
        if stored.get("weights") not in (None, self.weights_digest()):
            raise DisentextError(f"{self.weights_file} does not belong to the {SETTINGS} beside it")
        prior = {k.removeprefix(PRIOR): tensors.pop(k) for k in list(tensors) if PRIOR in k}
        findings = {"format": stored["format"], "dev_scores": stored["dev_scores"], "prior": prior}
        weights = tensors | {name: tensors[same] for name, same in stored["tied"].items()}
        whole = {"state_dict": weights, "hyper_parameters": stored["hyper_parameters"]}
        return migrations.checkpoint(whole | {"disentext": findings}, self.path)


def exported_blueprint(module: BaseModule, with_text: bool) -> Record:
    """What builds the module again, with no path and, unless `with_text`, the least of its corpus.

    A private word keeps its place in the vocabulary, as a stand-in that acts as the unknown word.
    """
    blueprint = portable(module.blueprint.stored())
    if with_text:
        return blueprint
    stand_ins = {
        word: f"{WITHHELD}{place}>"
        for place, word in enumerate(blueprint["vocabulary"])
        if word not in SPECIALS and (IDENTIFIER.match(word) or not module.writes_text)
    }
    blueprint["vocabulary"] = [stand_ins.get(word, word) for word in blueprint["vocabulary"]]
    for lexicon in "stop_words", "style_words":  # They may decide the size of a layer.
        blueprint[lexicon] = sorted(stand_ins.get(word, word) for word in blueprint[lexicon])
    blueprint["marks"] = sorted({*blueprint["marks"]} - {*map(str.lower, stand_ins)})

    config, origin = blueprint["config"], blueprint["origin"]
    if config["data"]["source"] not in BUILT_IN:
        nameless = {
            key: value
            for key, value in config["data"].items()
            if key in NAMELESS_OPTIONS or not isinstance(value, str | list)
        }
        config["data"] = asdict(DataConfig("")) | nameless
        corpus = origin["data"] | migrations.UNNAMED_DATA
        blueprint["origin"] = origin | {"data": corpus, "corpus_section": None, "id": None}
    return blueprint


def write_export(module: BaseModule, blueprint: Record, card: str, out: Path) -> None:
    """Write all three files or none, into a folder that is empty or holds an earlier export."""
    from safetensors.torch import save

    complete_update(out)
    occupied = out.is_file() or any(path.suffix != ".partial" for path in out.glob("*"))
    if occupied and not (out / SETTINGS).exists():
        raise DisentextError(f"{out} holds other files; choose an empty --out")
    keeps_card = occupied and _has_edited_card(out, out)
    tensors, tied, first = {}, {}, dict[int, str]()
    for name, tensor in module.state_dict(keep_vars=True).items():
        if first.setdefault(id(tensor), name) == name:
            tensors[name] = tensor.detach().cpu().contiguous()
        else:
            tied[name] = first[id(tensor)]
    if module.fitted_prior:
        tensors |= {PRIOR + k: v.contiguous() for k, v in module.fitted_prior._asdict().items()}
    # With the settings in it, the file's checksum tells apart two exports of the same weights.
    weights = save(tensors, {"settings": json.dumps(blueprint["config"]["loss"])})
    settings = {
        "format": migrations.FORMAT,
        "hyper_parameters": {"blueprint": blueprint},
        "dev_scores": module.dev_scores,
        "tied": tied,
        "weights": _checksum(weights),
        "card": _checksum(card.encode()),
    }
    contents = {WEIGHTS: weights, SETTINGS: json_text(settings).encode(), CARD: card.encode()}
    if keeps_card:
        del contents[CARD]
    update_together(out, contents)


def push(folder: Path, name: str, public: bool) -> str:
    """Upload an exported folder to a new repository or over an export, and give its address."""
    with _hub(f"upload to {name}") as hub:
        api, files = hub.HfApi(), list(FILES)
        address = api.create_repo(name, private=not public, exist_ok=True)
        repository = api.model_info(address.repo_id)
        if not public and not repository.private:
            raise DisentextError(f"{name} is public; add --public, or choose another name")
        present = {file.rfilename for file in repository.siblings} - {".gitattributes"}
        if present and SETTINGS not in present:
            raise DisentextError(f"{name} holds other files than an export; choose another name")
        if CARD in present:
            snapshot = hub.snapshot_download(address.repo_id, allow_patterns=[SETTINGS, CARD])
            if _has_edited_card(Path(snapshot), name):
                files.remove(CARD)
        api.upload_folder(repo_id=address.repo_id, folder_path=folder, allow_patterns=files)
        return str(address)


def download(name: str) -> Path:
    """The cache's folder for an export on the hub. Another kind of model's weights stay there."""
    with _hub(f"fetch hf:{name}") as hub:
        folder = Path(hub.snapshot_download(name, allow_patterns=SETTINGS))
        if not (folder / SETTINGS).exists():
            raise DisentextError(f"hf:{name} is not a model that disentext has exported")
        hub.hf_hub_download(name, WEIGHTS, revision=folder.name)
    return folder


def _has_edited_card(folder: Path, shown_as: object) -> bool:
    """Whether an export has a card that it cannot show to be the one written with it, and warn."""
    migrations.format_of(settings := read_json(folder / SETTINGS), folder / SETTINGS)
    card = folder / CARD
    if not card.exists() or _checksum(card.read_bytes()) == settings.get("card"):
        return False
    log.warning(
        "%s in %s may hold your edits, so it stays; delete it to get this model's card",
        *(CARD, shown_as),
    )
    return True


def _checksum(content: bytes) -> str:
    """The checksum that `StoredModel.weights_digest` would give for a file with this content."""
    return hashlib.sha256(content).hexdigest()[:16]


@contextmanager
def _hub(deed: str) -> Iterator[Any]:
    """The hub's client, with its failures in one line that says what could not be done."""
    import huggingface_hub

    try:
        yield huggingface_hub
    except DisentextError:
        raise
    except Exception as error:  # Its own errors, and those of its HTTP client.
        message = f"cannot {deed} ({' '.join(str(error).split())})"
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
            message += "; check the name, and log in with `hf auth login`"
        raise DisentextError(message) from error
