"""What earlier releases stored, brought up to date as it is read. No other file knows of it.

Format 2 is today's. In format 1, a run kept its model in four files and resumed from checkpoints
of a kind of its own. Two releases wrote it: 0.1.0, and 0.2.0, which had more settings.
"""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError
from disentext.files import read_json, write_json
from disentext.privacy import without_paths

Record = dict[str, Any]

FORMAT = 2
# The settings that have been added, with the values that earlier runs behaved by.
ADDED: dict[str, Record] = {
    "data": {
        "encoding": None,
        "separator": None,
        "keep_case": False,
        "sentence_ends": "sentencex",
        "style_columns": None,
        "language": None,
        "rules": 1,
        "agreement": 0.5,
        "held_out": None,
        "group_column": None,
        "files": None,
        "quote": "auto",
    },
    "model": {
        "swap_salience": None,
        "stray_discount": 0.0,
        "backbone": "rnn",
        "pretrained": "facebook/bart-base",
        "pretrained_layers": None,
        "pretrained_bf16": True,
        "adapter_rank": 32,
    },
    "train": {"checkpoint_minutes": 5.0, "sentences": None, "capture": "auto"},
}
# The same for a method's own settings, each under some that tell its options, and their heirs.
ADDED_TO_LOSS: dict[tuple[str, ...], Record] = {
    ("bound_moves_style", "estimator_rate"): {
        "beta": 1.0,
        "penalty": "club",
        "fixed_variance": False,
    },
    ("bound_moves_style", "content_decoder_dim"): {
        "bound_on_means": False,
        "parts_bound": 10.0,
        "joined_labels": False,
        "weigh_faint_style": False,
    },
    ("mul_style", "adversary_rate"): {"weigh_faint_style": False},
    ("rank_lost", "rank_invented"): {"rank_odds": 0.0, "rank_repeated": 0.0, "attempts": 1},
    ("writer", "avoid"): {"encoder": None},
    ("writer", "avoid", "encoder"): {"encoder_prompt": False},
    ("eraser", "probe_sentences"): {"encoder_prompt": False},
    ("beta_warmup", "back_translation", "translated"): {"beta": 1.0},
    ("beta_warmup", "soft_words", "temperature"): {"beta": 1.0},
}
BUILT_IN = ("yelp", "amazon", "personality", "paradetox", "cebab", "toy")
RULES = 3  # Today's `data.rules`.
# How the corpus of a checkpoint that names none was read, unless its user chose otherwise.
UNNAMED_CORPUS = {"source": "", "rules": 1, "split_sentences": False}
YARDSTICKS = {"copy_acc": 5.0, "real_acc": 95.0, "unrelated_self_bleu": 0.5}  # 0.1.0 stored none.
LIGHTNING = "2.6.0"  # The version whose checkpoints are imitated here.


def is_old(record: Any, source: object) -> bool:
    """Whether it is in format 1. One that this version cannot read is refused."""
    if not isinstance(record, dict) or record.get("format") not in (1, FORMAT):
        raise DisentextError(
            f"{source} is not in format {FORMAT}; if a newer disentext wrote it, upgrade this one"
        )
    return record["format"] == 1


# Settings


def config(stored: Mapping[str, Any]) -> Record:
    """A stored config, with the settings that have been added since."""
    sections = {section: added | stored[section] for section, added in ADDED.items()}
    loss = _loss(stored["loss"], stored["data"].get("source"))
    return {**stored, **sections, "data": _data(stored["data"]), "loss": loss}


def _data(stored: Record) -> Record:
    """The section that says how a corpus is read."""
    data = ADDED["data"] | stored
    if stored.get("split_sentences") and "sentence_ends" not in stored:
        data["sentence_ends"] = "marks"
    if stored.get("source") in BUILT_IN:  # These settings never touched them.
        data["rules"] = RULES
        if "rules" not in stored:
            data["split_sentences"] = True
    return data


def _loss(stored: Record, source: str | None) -> Record:
    added: Record = {}
    for signs, own in ADDED_TO_LOSS.items():
        added |= own if stored.keys() >= {*signs} else {}
    if "lesson_tokens" in stored:
        added = {"subwords": False} | {k: v for k, v in added.items() if k != "encoder"}
    if "weigh_faint_style" in added and source in ("yelp", "toy"):
        added["weigh_faint_style"] = True  # Their style is clear, so it changes nothing.
    return added | stored


def is_whole_config(unnamed: Collection[str]) -> bool:
    """Whether a file that leaves out these keys is a run's whole config, such as a best.yaml."""
    added = {"loss.subwords", *(f"{part}.{key}" for part, own in ADDED.items() for key in own)}
    return {*unnamed} <= added | {f"loss.{key}" for own in ADDED_TO_LOSS.values() for key in own}


# Runs and results


def run_record(file: Path) -> Record:
    if not is_old(record := read_json(file), file):
        return record | {"config": config(record["config"])}
    defaults: Record = {"title": None, "corpus_section": None, "pretrained": {}}
    return defaults | record | {"config": config(record["config"])}


def metrics(stored: Record, source: object) -> Record:
    if not is_old(stored, source):
        return stored
    at_one = {name: stored["best"][f"dev/{name}"] for name in ("acc", "self_bleu", "score")}
    return {"yardsticks": YARDSTICKS, "default": {"strength": 1.0} | at_one} | stored


def result(file: Path) -> Record:
    """A run's evaluation.json, or its file among a table's results."""
    if not is_old(stored := read_json(file), file):
        if "config" in stored:
            stored["config"]["data"] = _data(stored["config"]["data"])
        return stored
    source = stored.get("config", {}).get("data", {}).get("source")
    # Only a run that had finished named its hardware. Which weights were scored is not known.
    finished = bool(stored.get("provenance", {}).get("hardware", True))
    defaults: Record = {"weights": None, "finished": finished, "failures": []}
    stored = defaults | {"leaky_dev": source in ("yelp", "amazon", "personality")} | stored
    if "config" in stored:
        stored["config"] = config(stored["config"])
    if "training" in stored:
        stored["training"] = metrics(stored["training"], file)
    if leaks := stored.get("leakage"):
        probes = (leaks[f"style_in_content_means_{kind}"] for kind in ("linear", "mlp"))
        leaks["style_in_content"] = max(probes)
    return stored


# 0.1.0 left the test sentences in dev. That gave the same files another fingerprint and their
# scores another signature, so a corpus knows its `leaky_fingerprint` too.


def had_leaky_dev(fingerprint: str | None, corpus: Any) -> bool:
    return fingerprint is not None and fingerprint == corpus.leaky_fingerprint


def leaky_signature(corpus: Any, sign: Callable[[str, int], str]) -> str | None:
    """`sign` gives the evaluator's signature for another fingerprint and size of dev."""
    sentences = len(corpus.dev) + corpus.report["left_out_of_dev"]
    return corpus.leaky_fingerprint and sign(corpus.leaky_fingerprint, sentences)


def signatures(results: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Each result's signature. One from a leaky dev takes that of a later one on the same files."""
    later = {result.get("leaky_signature"): result["signature"] for result in results.values()}
    return {name: later.get(r["signature"], r["signature"]) for name, r in results.items()}


# Models


def module_arguments(blueprint: Mapping[str, Any], loss: Any) -> tuple[Any, Any]:
    """What a module is built from. Lightning does that before it shows it the checkpoint."""
    if not isinstance(loss, Mapping):
        return blueprint, loss
    names = [str(name).strip().lower().rstrip(".") for name in blueprint["styles"]]
    sides = names if sorted(names) == ["negative", "positive"] else []
    corpus = blueprint.get("origin", {}).get("settings", {}).get("source")
    return {"sides": sides, **blueprint}, _loss(dict(loss), corpus)


def checkpoint(stored: Record, source: object) -> Record:
    """A Lightning checkpoint, changed in place."""
    old, given = is_old(stored.get("disentext"), source), stored.get("hyper_parameters", {})
    if "blueprint" in given:
        given["blueprint"], given["loss"] = module_arguments(given["blueprint"], given["loss"])
    if not old:
        return stored
    own = {"dev_scores": {}, "prior": None} | stored["disentext"] | {"format": FORMAT}
    weights = stored["state_dict"]
    if {"prior.mean", "prior.second"} <= weights.keys():  # Some methods fitted one as they trained.
        own["prior"] = {name: weights.pop(f"prior.{name}") for name in ("mean", "second")}
    if "foreign" not in weights and any(name.startswith("infiller.") for name in weights):
        styles, words = len(weights["style_vectors"]), len(weights["embedding.weight"])
        weights["foreign"] = weights["style_vectors"].new_zeros(styles, words)
    stored["disentext"] = own
    return stored


def weights_file(folder: Path, record: Record) -> Path:
    return folder / ("model.ckpt" if record["format"] == FORMAT else "model.pt")


def model_of_run(folder: Path, record: Record) -> Record | None:
    """For a run in format 1, the checkpoint that it would have today."""
    from disentext.tensor_files import load_tensors

    if record["format"] == FORMAT:
        return None
    scores: Record = {}
    if (file := folder / "metrics.json").exists():
        stored = metrics(read_json(file), file)
        scores = {key: stored[key] for key in ("best", "yardsticks", "default")}
    elif (file := folder / "history.json").exists():
        rows = [row for row in read_json(file)["rows"] if "dev/score" in row]
        best = max(reversed(rows), key=lambda row: row["dev/score"])
        scores = {"best": {k: v for k, v in best.items() if k == "step" or k.startswith("dev/")}}
    prior = load_tensors(file) if (file := folder / "prior.pt").exists() else None
    own = {"dev_scores": scores, "prior": prior and dict(prior)}
    step = scores.get("best", {}).get("step", 0)
    return _checkpoint_of(folder, record, load_tensors(weights_file(folder, record)), step, own)


def upgrade_run(folder: Path) -> None:
    """Rewrite a run that is about to be changed. Until run.json is written, it is as it was."""
    from disentext.tensor_files import load_tensors, save_tensors

    if (record := run_record(folder / "run.json"))["format"] == FORMAT:
        return
    model = None
    for file in (checkpoints := sorted(folder.glob("checkpoints/step-*.pt"))):
        try:
            state = load_tensors(file)
        except DisentextError:
            continue  # The run goes back to the one before.
        save_tensors(file.with_suffix(".ckpt"), _resumable(folder, record, state))
        if (kept := state["callbacks"].get("KeepBest", {})).get("weights"):  # Surer than the file.
            own = {"dev_scores": {"best": kept["best"]}}
            model = _checkpoint_of(folder, record, kept["weights"], kept["best"]["step"], own)
    if not model and weights_file(folder, record).exists():
        model = model_of_run(folder, record)
    if model:
        save_tensors(folder / "model.ckpt", model)
    write_json(folder / "run.json", record | {"format": FORMAT})
    old = folder / "vocabulary.json", folder / "prior.pt", weights_file(folder, record)
    for file in *old, *checkpoints:
        file.unlink(missing_ok=True)


def _checkpoint_of(folder: Path, record: Record, weights: Any, step: int, own: Record) -> Record:
    if not isinstance(weights, dict):
        raise DisentextError(f"{weights_file(folder, record)} does not belong to this run")
    settings, data, words = record["config"], record["data"], read_json(folder / "vocabulary.json")
    origin = {key: record[key] for key in ("version", "commit", "title", "corpus_section")}
    blueprint = {
        **{key: settings[key] for key in ("method", "seed", "model", "train")},
        **{key: data[key] for key in ("styles", "tokenizer", "max_length")},
        **{key: words[key] for key in ("stop_words", "style_words")},
        "longest": data.get("longest", data["max_length"]),
        "vocabulary": words["words"],
        "pretrained": record["pretrained"],
        "origin": origin
        | {
            "profile": settings["profile"],
            "settings": without_paths(settings["data"]),
            "data": {key: data[key] for key in ("name", "description", "fingerprint")},
        },
    }
    stored = {
        "pytorch-lightning_version": LIGHTNING,
        "global_step": step,
        "state_dict": dict(weights),
        "hyper_parameters": {"blueprint": blueprint, "loss": settings["loss"]},
        "disentext": {"format": 1} | own,
    }
    return checkpoint(stored, folder)


def _resumable(folder: Path, record: Record, state: Record) -> Record:
    """With Lightning's counters as they would stand after so many steps, in a new epoch."""
    step = state["step"]

    def counters(*names: str) -> Record:
        return {"total": dict.fromkeys(names, step), "current": dict.fromkeys(names, 0)}

    batches = counters("ready", "started", "processed", "completed") | {"is_last_batch": False}
    loop = {
        "epoch_loop.batch_progress": batches,
        "epoch_loop.manual_optimization.optim_step_progress": counters("ready", "completed"),
        "epoch_loop.state_dict": {"_batches_that_stepped": step},
    }
    callbacks = {key: own for key, own in state["callbacks"].items() if own and key != "KeepBest"}
    if "History" in callbacks:
        callbacks["History"].setdefault("pending", [[]])
    return _checkpoint_of(folder, record, state["weights"], step, {}) | {
        "optimizer_states": state["optimizers"],
        "lr_schedulers": [],
        "callbacks": callbacks,
        "loops": {"fit_loop": loop},
    }
