"""A stored model: a Lightning checkpoint, what it says of its origin, and its scores."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disentext import migrations
from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.sources import load_corpus
from disentext.devices import best_device
from disentext.errors import DisentextError, unknown
from disentext.experiments.config import RunConfig
from disentext.experiments.methods import import_backbone, method_name, methods, preset
from disentext.experiments.settings import checked, flatten
from disentext.files import checksum, complete_update

if TYPE_CHECKING:
    from disentext.lightning_modules.base import BaseModule

Record = dict[str, Any]


class StoredModel:
    """A checkpoint file. A run directory and an exported folder are kinds of it.

    Args:
        methods: The presets that the user has named. A model of an outside method needs its own.
        data: Options of `DataConfig` that the user has named, to find a corpus that has moved.
    """

    def __init__(
        self, path: str | Path, methods: Sequence[str] = (), data: Mapping[str, Any] | None = None
    ) -> None:
        self.path, self.methods, self.data = Path(path).expanduser(), methods, data or {}
        complete_update(self.path)

    @property
    def weights_file(self) -> Path:
        """The file with its best weights."""
        return self.path

    @property
    def folder(self) -> Path:
        """Where its scores and its rewrites of the test set go."""
        return self.path.resolve().with_name(f"{self.path.resolve().name}.scores")

    @property
    def finished(self) -> bool:
        """Whether its training has come to the end."""
        return True

    def checkpoint(self) -> Record:
        """Its Lightning checkpoint, in today's format."""
        from disentext.tensor_files import load_tensors

        stored = load_tensors(self.weights_file)
        if not isinstance(stored, dict) or "disentext" not in stored:
            raise DisentextError(
                f"{self.weights_file} is not a Lightning checkpoint of disentext's; for a run, "
                "name its folder"
            )
        return migrations.checkpoint(stored, self.weights_file)

    @cached_property
    def record(self) -> Record:
        """What a run keeps in run.json."""
        return record_of(blueprint_of(self.checkpoint()))

    @property
    def dev_scores(self) -> Record:
        """The best dev scores and the default strength, as stored with the weights."""
        return self.checkpoint()["disentext"]["dev_scores"]

    @property
    def metrics(self) -> Record:
        """What a finished run keeps in metrics.json, as far as it is known."""
        return self.dev_scores

    # Settings

    @cached_property
    def config(self) -> RunConfig:
        """A file never chooses the code to import: only a preset that the user has named does."""
        values = self.record["config"]
        return RunConfig.from_stored(values, next(map(preset, self.own_presets()), None))

    def own_presets(self) -> list[str]:
        """Those of the presets named by the user that are of its method."""
        method = self.record["config"]["method"]
        return [name for name in self.methods if method in (method_name(name), _class(name))]

    @property
    def title(self) -> str:
        """Its method's name in tables."""
        method = self.record["config"]["method"]
        return self.record["title"] or (preset(method).title if method in methods() else method)

    @property
    def is_eraser(self) -> bool:
        """Whether it gives only codes, and writes no text."""
        return "eraser" in self.record["config"]["loss"]

    @property
    def provenance(self) -> Record:
        """What must be said beside its scores: data, profile, seed, hardware and commit."""
        return {key: self.record["config"][key] for key in ("method", "profile", "seed")} | {
            "data": self.record["data"]["description"],
            "hardware": self.metrics.get("hardware", "hardware not recorded"),
            "commit": self.record["commit"],
        }

    # The model and its corpus

    def load(self, settings: Mapping[str, Any] | None = None) -> "BaseModule":
        """The model, ready to use.

        `settings` may change what only rewriting uses, say where a local pretrained model is,
        and name the user's own backbone again.
        """
        import torch

        cls, stored = self.config.cls, self.checkpoint()
        blueprint = blueprint_of(stored)
        sections = {section: blueprint["config"][section] for section in ("model", "loss")}
        local = {Path(name).name for name, commit in blueprint["pretrained"].items() if not commit}
        folders = {
            key: value
            for key, value in flatten(sections).items()
            if isinstance(value, str) and Path(value).name in local
        }
        allowed = {f"loss.{name}": None for name in cls.options.rewriting} | folders
        settings, backbone = flatten(settings or {}), sections["model"]["backbone"]
        if settings.get("model.backbone") == backbone:
            import_backbone(settings.pop("model.backbone"))
        for key, value in settings.items():
            if key not in allowed:
                error = unknown("setting of rewriting", key, allowed or ["none, for this method"])
                raise DisentextError(f"{error}. The others need a new run")
            section, _, name = key.partition(".")
            is_folder = key in folders
            sections[section][name] = (
                str(value) if is_folder else checked(cls.options, section, name, value)
            )
        try:
            with torch.random.fork_rng(devices=[]):
                module = cls(blueprint)
        except DisentextError as error:
            for key, folder in folders.items():
                if folder in str(error) and not Path(folder).exists():
                    raise DisentextError(
                        f"{self.path} needs the pretrained model that was in the folder {folder}; "
                        f"say where it is with --set {key}=FOLDER (settings= in Python), "
                        "or put it back"
                    ) from error
            raise
        try:
            module.on_load_checkpoint(stored)
            module.load_state_dict(stored["state_dict"])
        except RuntimeError as error:
            raise DisentextError(f"{self.weights_file} does not fit {cls.__name__}") from error
        return module.to(best_device()).eval().requires_grad_(False)

    def corpus(self) -> Corpus:
        """The corpus that it was trained on."""
        mend = f"name the corpus of {self.path} with --data, and the flags that read it"
        if not (settings := self.record["config"]["data"] | dict(self.data)).get("source"):
            raise DisentextError(f"the file does not say what it was trained on; {mend}")
        try:
            corpus = load_corpus(DataConfig(**settings))
        except DisentextError as error:
            raise DisentextError(f"{error}; if it has moved, {mend}") from error
        if not self.was_trained_on(corpus):
            raise DisentextError(
                f"{self.path} was trained on other data ({self.record['data']['description']}) "
                f"than this ({corpus.description}); set DISENTEXT_DATA, or {mend}"
            )
        return corpus

    def was_trained_on(self, corpus: Corpus) -> bool:
        """Whether this is its corpus, by the fingerprint or else by the vocabulary."""
        if (fingerprint := self.record["data"]["fingerprint"]) is None:
            blueprint = blueprint_of(self.checkpoint())
            learnt = [*blueprint["vocabulary"], *blueprint["styles"]]
            return learnt == [*corpus.vocabulary.words, *corpus.styles]
        return fingerprint == corpus.fingerprint or migrations.had_leaky_dev(fingerprint, corpus)

    # Scores

    @property
    def evaluation_file(self) -> Path:
        """Where its test scores are kept."""
        return self.folder / "evaluation.json"

    def weights_digest(self) -> str | None:
        """A checksum of its weights, or None if they have been deleted."""
        return checksum(self.weights_file)[:16] if self.weights_file.exists() else None

    def evaluation(self) -> Record | None:
        """Its stored test scores, unless they are those of other weights."""
        if not self.evaluation_file.exists():
            return None
        result = migrations.result(self.evaluation_file)
        digests = {result["weights"], self.weights_digest()} - {None}  # Weights may be deleted.
        return result if len(digests) < 2 and result["finished"] == self.finished else None


def blueprint_of(checkpoint: Record) -> Record:
    """The plain values that a checkpoint's module is built from, to read or to change in place."""
    return checkpoint["hyper_parameters"]["blueprint"]


def record_of(blueprint: Mapping[str, Any]) -> Record:
    """The part of a stored blueprint that a run keeps in run.json."""
    return blueprint["origin"] | {key: blueprint[key] for key in ("format", "config", "pretrained")}


def _class(method: str) -> str:
    """A class that was built without its preset stores its own name in place of the method's."""
    return preset(method).module.rpartition(".")[2]
