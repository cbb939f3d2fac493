"""What earlier releases stored, brought up to date as it is read. No other file knows of it.

Format 3 is today's: a model's blueprint holds the very config that its run.json has. In format 2,
a checkpoint had that config in pieces. In format 1, a run also kept its model in four files, and
resumed from checkpoints of a kind of its own.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from disentext import files
from disentext.errors import DisentextError
from disentext.files import read_json, write_json
from disentext.privacy import without_paths

Record = dict[str, Any]

FORMAT = 3
# The settings that formats 1 and 2 may lack, with the values that their runs behaved by.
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
        "graded": None,
    },
    "model": {
        "swap_salience": None,
        "stray_discount": 0.0,
        "backbone": "rnn",
        "pretrained": "facebook/bart-base",
        "pretrained_layers": None,
        "pretrained_bf16": True,
        "adapter_rank": 32,
        "pretrained_encoder": None,
        "subwords": False,
        "max_subwords": 8000,
        "encoder_layers": 2,
        "content_vectors": 1,
        "gradient_checkpointing": False,
        "many_styles": None,
    },
    "train": {"checkpoint_minutes": 5.0, "sentences": None, "capture": "auto", "warmup": 0.0},
}
RENAMED = {"loss.subwords": "model.subwords"}  # As stored sweeps name it.
_BETA: Record = {"beta": 1.0}
_BOUND = _BETA | {"penalty": "club", "fixed_variance": False}
_RANKING: Record = {"rank_odds": 0.0, "rank_repeated": 0.0, "attempts": 1}
_FAINT_STYLE: Record = {"weigh_faint_style": False}
_IDEL = _BOUND | {"bound_on_means": False, "parts_bound": 10.0, "joined_labels": False}
# The same for the `loss` section, by method. A user's method goes by the classes of its options.
ADDED_TO_LOSS: dict[tuple[str, ...], Record] = {
    ("IDELOptions", "idel", "idel-star", "idel-minus", "vae", "vae-style", "vae-content"): (
        _IDEL | _FAINT_STYLE
    ),
    ("DRLSTOptions", "drlst", "drlst-dae"): _FAINT_STYLE,
    ("AnnealedOptions", "bt", "ctrlgen", "backtranslate"): _BETA,
    ("PromptAloneOptions", "prompt"): {"attempts": 1, "encoder": None, "encoder_prompt": False},
    ("IDELPretrainedOptions", "idel-pretrained"): _BOUND | _RANKING,
    ("PromptOptions", "prompt", "idel-pretrained"): {"describe": []},
    ("EraseOptions", "erase"): {"encoder_prompt": False},
}
BUILT_IN = ("yelp", "amazon", "personality", "paradetox", "cebab", "toy")
# How the corpus of a checkpoint that names none was read, unless its user chose otherwise.
UNNAMED_CORPUS = {"source": "", "rules": 1, "split_sentences": False}
UNNAMED_DATA = {"name": "unknown", "description": "a corpus that it does not name"}
YARDSTICKS = {"copy_acc": 5.0, "real_acc": 95.0, "unrelated_self_bleu": 0.5}  # 0.1.0 stored none.
LORA = {"down": "lora_A.default.weight", "up": "lora_B.default.weight"}
LIGHTNING = "2.6.0"  # The version whose checkpoints are imitated here.


def format_of(record: Any, source: object) -> int:
    """The format of a run, a model or a result. One newer than `FORMAT` is refused."""
    return files.format_of(record, source, FORMAT)


# Settings


def config(stored: Mapping[str, Any]) -> Record:
    """A config of format 1 or 2, with the settings that have been added since."""
    sections = {section: added | stored[section] for section, added in ADDED.items()}
    data = stored["data"]
    if data.get("split_sentences") and "sentence_ends" not in data:
        sections["data"]["sentence_ends"] = "marks"
    if data.get("source") in BUILT_IN:  # These settings never touched them.
        sections["data"]["rules"] = 3
        if not data.get("all_traits"):
            sections["model"] = sections["model"] | {"many_styles": 10} | stored["model"]
        if "rules" not in data:
            sections["data"]["split_sentences"] = True
    return _with_loss({**stored, **sections}, {stored["method"]})


def for_options(stored: Mapping[str, Any], options: type) -> Record:
    """A stored config with the settings that have been added to the parents of `options`.

    `config` cannot know them for a user's method, whose class a stored file never names.
    """
    return _with_loss(stored, {parent.__name__ for parent in options.__mro__})


def _with_loss(stored: Mapping[str, Any], names: set[str]) -> Record:
    added: Record = {}
    for methods, settings in ADDED_TO_LOSS.items():
        if names & {*methods}:
            added |= settings
    if "weigh_faint_style" in added and stored["data"].get("source") in ("yelp", "toy"):
        added["weigh_faint_style"] = True  # Their style is clear, so it changes nothing.
    loss = added | stored["loss"]
    if names & {"PromptAloneOptions", "prompt"}:  # It now verifies its drafts, and ranks none.
        loss = {name: value for name, value in loss.items() if not name.startswith("rank_")}
    if names & {"IDELPretrainedOptions", "idel-pretrained"} and "subwords" in loss:
        stored = {**stored, "model": stored["model"] | {"subwords": loss.pop("subwords")}}
    return {**stored, "loss": loss}


def is_whole_config(unnamed: Collection[str]) -> bool:
    """Whether a file that leaves out these keys is a run's whole config, such as a best.yaml."""
    added = [*ADDED.items(), *(("loss", settings) for settings in ADDED_TO_LOSS.values())]
    return {*unnamed} <= {f"{section}.{key}" for section, settings in added for key in settings}


# Runs and results


def run_record(file: Path) -> Record:
    """A run's run.json. It stays in format 1 for as long as the run's other files do."""
    if format_of(record := read_json(file), file) == FORMAT:
        return record
    if record["format"] == 2:
        record["format"] = FORMAT
    defaults: Record = {"title": None, "corpus_section": None, "pretrained": {}}
    return defaults | record | {"config": config(record["config"])}


def metrics(stored: Record, source: object) -> Record:
    """A finished run's metrics.json."""
    if format_of(stored, source) > 1:
        return stored
    at_one = {name: stored["best"][f"dev/{name}"] for name in ("acc", "self_bleu", "score")}
    return {"yardsticks": YARDSTICKS, "default": {"strength": 1.0} | at_one} | stored


def result(file: Path) -> Record:
    """A run's evaluation.json, or its file among a table's results."""
    stored = read_json(file)
    if format_of(stored, file) < FORMAT and "config" in stored:
        stored["config"] = config(stored["config"])
    if stored["format"] > 1:
        return stored
    source = stored.get("config", {}).get("data", {}).get("source")
    # Only a run that had finished named its hardware. Which weights were scored is not known.
    finished = bool(stored.get("provenance", {}).get("hardware", True))
    defaults: Record = {"weights": None, "finished": finished, "failures": []}
    stored = defaults | {"leaky_dev": source in ("yelp", "amazon", "personality")} | stored
    if "training" in stored:
        stored["training"] = metrics(stored["training"], file)
    if leaks := stored.get("leakage"):
        probes = (leaks[f"style_in_content_means_{kind}"] for kind in ("linear", "mlp"))
        leaks["style_in_content"] = max(probes)
    return stored


# 0.1.0 left the test sentences in dev. That gave the same files another fingerprint and their
# scores another signature, so a corpus knows its `leaky_fingerprint` too.


def had_leaky_dev(fingerprint: str | None, corpus: Any) -> bool:
    """Whether a run's fingerprint is that of this corpus with the test sentences still in dev."""
    return fingerprint is not None and fingerprint == corpus.leaky_fingerprint


def leaky_signature(corpus: Any, sign: Callable[[str, int], str]) -> str | None:
    """The signature that scores had with the test sentences in dev, if this corpus had any there.

    `sign` gives the evaluator's signature for a fingerprint and a size of dev.
    """
    sentences = len(corpus.dev) + corpus.report["left_out_of_dev"]
    return corpus.leaky_fingerprint and sign(corpus.leaky_fingerprint, sentences)


def signatures(results: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Each result's signature. One from a leaky dev takes that of a later one on the same files."""
    later = {result.get("leaky_signature"): result["signature"] for result in results.values()}
    return {name: later.get(r["signature"], r["signature"]) for name, r in results.items()}


# Models


def blueprint(stored: Mapping[str, Any], loss: Mapping[str, Any] | None = None) -> Record:
    """What a module is built from. Before format 3, its `loss` was an argument of its own."""
    added: Record = {"pairs": [], "described": "", "subwords": None}
    if "format" in stored:
        format_of(stored, "the checkpoint")
        return added | dict(stored)
    origin = stored.get("origin", {})
    pieces = {key: stored[key] for key in ("method", "seed", "model", "train")} | {
        "profile": origin.get("profile", "unknown"),
        "data": origin.get("settings") or UNNAMED_CORPUS,
        "loss": dict(loss or {}),
    }
    corpus = origin.get("data", UNNAMED_DATA | {"fingerprint": None})
    names = [str(name).strip().lower().rstrip(".") for name in stored["styles"]]
    sides = names if sorted(names) == ["negative", "positive"] else []
    return {
        **{"sides": sides, "marks": [], "parallel": False, "pretrained": {}},
        **added,
        **{key: value for key, value in stored.items() if key not in pieces},
        "format": FORMAT,
        "config": config(pieces),
        "origin": {key: origin.get(key) for key in ("version", "commit", "title", "corpus_section")}
        | {"data": corpus | {"styles": stored["styles"]}},
    }


def checkpoint(stored: Record, source: object) -> Record:
    """A Lightning checkpoint, changed in place."""
    stored_format = format_of(stored.get("disentext"), source)
    if "blueprint" in (arguments := stored.get("hyper_parameters", {})):
        stored["hyper_parameters"] = {
            "blueprint": blueprint(arguments["blueprint"], arguments.get("loss"))
        }
    findings = {"dev_scores": {}, "prior": None} | stored["disentext"] | {"format": FORMAT}
    stored["disentext"] = findings
    if stored_format < FORMAT:
        stored["state_dict"] = dict(_with_peft_names(stored["state_dict"]))
    if "mined" in stored["state_dict"]:
        _spell_examples(stored["state_dict"].pop("mined"), stored["hyper_parameters"]["blueprint"])
    if stored_format > 1:
        return stored
    weights = stored["state_dict"]
    if {"prior.mean", "prior.second"} <= weights.keys():  # Some methods fitted one as they trained.
        findings["prior"] = {name: weights.pop(f"prior.{name}") for name in ("mean", "second")}
    if "foreign" not in weights and any(name.startswith("infiller.") for name in weights):
        styles, words = len(weights["style_vectors"]), len(weights["embedding.weight"])
        weights["foreign"] = weights["style_vectors"].new_zeros(styles, words)
    return stored


def _with_peft_names(weights: Record) -> Iterator[tuple[str, Any]]:
    """Weights with our former adapters named as peft's are, and without BART's frozen positions."""
    for name, weight in weights.items():
        stem, _, last = name.rpartition(".")
        if ".stack." in name and last in LORA:
            yield f"{stem}.{LORA[last]}", weight
        elif not name.endswith(".stack.embed_positions.weight"):
            yield name, weight


def _spell_examples(mined: Any, blueprint: Record) -> None:
    """Put `prompt`'s example pairs in its blueprint. They were kept as word ids, in its weights."""

    def text(ids: list[int]) -> str:
        words = " ".join(blueprint["vocabulary"][token] for token in ids if token)
        return re.sub(r" (?=[.,!?;:]|n't|'\w)", "", words).replace("_num_", "2")

    ours = len(sides := blueprint["sides"]) == 2 and all(sides) and not blueprint["parallel"]
    styles = () if ours else zip(blueprint["styles"], mined.tolist(), strict=True)
    blueprint["pairs"] = [
        [text(old), text(new), style] for style, pairs in styles for old, new in pairs if any(old)
    ]


def weights_file(folder: Path, record: Record) -> Path:
    """Where the run with this record keeps its best weights."""
    return folder / ("model.pt" if record["format"] == 1 else "model.ckpt")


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
    findings = {"dev_scores": scores, "prior": prior and dict(prior)}
    step = scores.get("best", {}).get("step", 0)
    return _checkpoint_of(
        folder, record, load_tensors(weights_file(folder, record)), step, findings
    )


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
            findings = {"dev_scores": {"best": kept["best"]}}
            model = _checkpoint_of(folder, record, kept["weights"], kept["best"]["step"], findings)
    if not model and weights_file(folder, record).exists():
        model = model_of_run(folder, record)
    if model:
        save_tensors(folder / "model.ckpt", model)
    write_json(folder / "run.json", record | {"format": FORMAT})
    old = folder / "vocabulary.json", folder / "prior.pt", weights_file(folder, record)
    for file in *old, *checkpoints:
        file.unlink(missing_ok=True)


def _checkpoint_of(
    folder: Path, record: Record, weights: Any, step: int, findings: Record
) -> Record:
    """The checkpoint of a format 1 run with these weights, brought up to date."""
    if not isinstance(weights, dict):
        raise DisentextError(f"{weights_file(folder, record)} does not belong to this run")
    settings, data, words = record["config"], record["data"], read_json(folder / "vocabulary.json")
    pieces = {
        **settings,
        **{key: data[key] for key in ("styles", "tokenizer", "max_length")},
        **{key: words[key] for key in ("stop_words", "style_words")},
        "longest": data.get("longest", data["max_length"]),
        "vocabulary": words["words"],
        "pretrained": record["pretrained"],
        "origin": record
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
        "hyper_parameters": {"blueprint": pieces, "loss": settings["loss"]},
        "disentext": {"format": 1} | findings,
    }
    return checkpoint(stored, folder)


def _resumable(folder: Path, record: Record, state: Record) -> Record:
    """A Lightning checkpoint to resume from, made from a format 1 run's saved `state`.

    Its counters stand as they would after so many steps, at the start of an epoch.
    """
    step = state["step"]

    def counters(*names: str) -> Record:
        return {"total": dict.fromkeys(names, step), "current": dict.fromkeys(names, 0)}

    batches = counters("ready", "started", "processed", "completed") | {"is_last_batch": False}
    loop = {
        "epoch_loop.batch_progress": batches,
        "epoch_loop.manual_optimization.optim_step_progress": counters("ready", "completed"),
        "epoch_loop.state_dict": {"_batches_that_stepped": step},
    }
    callbacks = {
        key: kept for key, kept in state["callbacks"].items() if kept and key != "KeepBest"
    }
    if "History" in callbacks:
        callbacks["History"].setdefault("pending", [[]])
    return _checkpoint_of(folder, record, state["weights"], step, {}) | {
        "optimizer_states": state["optimizers"],
        "lr_schedulers": [],
        "callbacks": callbacks,
        "loops": {"fit_loop": loop},
    }
