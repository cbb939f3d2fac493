"""The functions of the Python API. Each imports torch only when it is called."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from disentext.errors import DisentextError

if TYPE_CHECKING:
    from disentext.experiments.scoring.score import Scores
    from disentext.inference.model import Model


def load(
    run: str | Path, *, method: str | Path | None = None, settings: Mapping[str, Any] | None = None
) -> "Model":
    """Open a run directory, a Lightning checkpoint, an exported folder or `hf:OWNER/NAME`.

    It needs neither the corpus nor any cache. For a method of your own, `method` is its preset
    file, unless a package registers it. `settings` may change what only rewriting uses.
    """
    from disentext.experiments.runs.opening import open_one

    stored = open_one(run, method)
    return stored.load(settings).as_model(str(run), stored.finished)


def rewriter(
    *,
    examples: str | Path | None = None,
    to: str | None = None,
    describe: str | None = None,
    like: str | Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
) -> "Model":
    """A model with no corpus and no training, which rewrites into the last of its `styles`.

    Give it a file of `examples` with the target `to`, or `describe` the style, as in "politely",
    or give it some texts to write `like`.
    """
    from disentext.experiments.settings import flatten, typed
    from disentext.inference.model import Model
    from disentext.inference.prompting.untrained import untrained
    from disentext.lightning_modules.options import PromptOptions

    loss = {key.removeprefix("loss."): value for key, value in flatten(settings or {}).items()}
    if examples:
        from disentext.experiments.scoring.pairs import Pairs

        loss["examples"] = Pairs.read(Path(examples)).rows()
    writer = untrained(typed(PromptOptions, "loss", loss), to, describe, _listed(like or ()))
    return Model("prompt", writer.styles, writer, None, "a description" if describe else "examples")


def train(
    data: str | Path = "yelp",
    *,
    method: str | Path | None = None,
    profile: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> "Model":
    """Train or resume a run as `disentext train` does, and load it.

    `settings` are what `--set` takes, as in `{"train.epochs": 5, "data.text_column": "review"}`.
    """
    from disentext.experiments.choice import resolve_for_corpus
    from disentext.experiments.training import fit

    named = {"data.source": str(data), "method": method, "profile": profile, "seed": seed}
    config = resolve_for_corpus([named, settings or {}], out)
    out = out or config.folder(Path("runs"))
    fit.train(config, out)
    return load(out, method=(settings or {}).get("method", method))


def score(
    data: str | Path | None = None,
    outputs: Any = None,
    *,
    pairs: Any = None,
    metrics: Sequence[str | Callable[..., Any]] = (),
    directions: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    **judges: Any,
) -> "Scores":
    """Score any system's rewrites: what `disentext score --json` prints, with `.sentences`.

    Args:
        data: The corpus that the papers' judges learn from. `pairs` need none.
        outputs: Rewrites of its test set: a list of sentences in its order, or one list or `Path`
            for each source style.
        pairs: In their place, a file, a DataFrame or rows, with a source, an output, and perhaps
            a target and references.
        metrics: More to measure: names as `--metric` takes them, or functions of sources, outputs,
            targets and references that give a number for each sentence.
        directions: With more than two styles: "all", "next", or some such as "formal:casual".
        settings: How the corpus is read, as in `{"data.text_column": "review"}`.
        judges: The other flags of the command: `style_judge`, `style_labels` (a dictionary),
            `pretrained`, `meaning`, `judge`, `judge_url` and `vectors`.
    """
    from disentext.datamodules.config import DataConfig
    from disentext.experiments.scoring.pairs import Pairs
    from disentext.experiments.scoring.score import score as score_outputs
    from disentext.experiments.training.tracking import log_scores

    if (outputs is None) == (pairs is None):
        raise DisentextError("give either the outputs for a corpus's test set, or pairs")
    rewrites = outputs if pairs is None else Pairs.named(pairs)
    reading = _reading(data, settings)
    if pairs is not None and reading and "source" not in reading:
        raise DisentextError(f"{min(reading)} says how a corpus is read, so it needs --data")
    corpus = DataConfig(**reading) if reading else None
    result = score_outputs(
        corpus, rewrites, _listed(directions), metrics=_listed(metrics), **judges
    )
    log_scores(result, result["signatures"], "test")
    return result


def evaluate(
    run: "str | Path | Model",
    *,
    method: str | Path | None = None,
    data: str | Path | None = None,
    strengths: Sequence[float] = (),
    metrics: Sequence[str | Callable[..., Any]] = (),
    directions: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    **judges: Any,
) -> "Scores":
    """Score a trained model on its test set and save that, as `disentext evaluate` does.

    The result's `.sentences` are its rewrites at the default strength. `run` and `method` are as
    for `load`, `data` finds a corpus that has moved, and `strengths` adds points to the curve of
    accuracy against content. The other arguments are those of `score`.
    """
    from disentext.experiments.reports.evaluation_tables import save_figures
    from disentext.experiments.runs.opening import open_one
    from disentext.experiments.scoring.run import evaluate_run
    from disentext.experiments.training.tracking import log_scores

    path: Any = getattr(run, "_origin", run)  # A loaded model knows where it is from.
    stored = open_one(path, method, _reading(data, settings))
    result = evaluate_run(
        stored,
        strengths=strengths,
        directions=_listed(directions),
        metrics=_listed(metrics),
        codes=True,
        **judges,
    )
    save_figures(result, stored.title, stored.folder)
    if "transfer" in result:
        log_scores(result["transfer"], result["signatures"], "test", stored)
    return result


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str) or callable(items) else list(items)


def _reading(data: str | Path | None, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """The fields of `DataConfig` that a user has named."""
    from disentext.datamodules.config import DataConfig
    from disentext.experiments.settings import checked, flatten

    named = {key.removeprefix("data."): value for key, value in flatten(settings or {}).items()}
    named |= {"source": str(data)} if data else {}
    return {key: checked(DataConfig, "data", key, value) for key, value in named.items()}
