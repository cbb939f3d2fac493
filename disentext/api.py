"""The functions of the Python API. Each imports torch only when it is called."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
    settings: Mapping[str, Any] | None = None,
) -> "Model":
    """A model with no corpus and no training, which rewrites into the last of its `styles`.

    Give it a file of `examples` with the target `to`, or `describe` the style, as in "politely".
    """
    from disentext.experiments.settings import flatten, typed
    from disentext.inference.model import Model
    from disentext.inference.prompting.untrained import UntrainedRewriter
    from disentext.lightning_modules.options import PromptOptions

    loss = {key.removeprefix("loss."): value for key, value in flatten(settings or {}).items()}
    if examples:
        from disentext.experiments.scoring.pairs import Pairs

        loss["examples"] = Pairs.read(Path(examples)).rows()
    untrained = UntrainedRewriter(typed(PromptOptions, "loss", loss), to, describe)
    origin = "examples" if examples else "a description"
    return Model("prompt", untrained.styles, untrained, None, origin)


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
    data: str | Path,
    outputs: Sequence[Any],
    *,
    pretrained: bool = False,
    meaning: str | None = None,
) -> dict[str, Any]:
    """Score any system's rewrites of a test set: what `disentext score --json` prints.

    `outputs` is a list of sentences in the test set's order, or one list or `Path` for each
    source style. `pretrained` adds the pretrained judges, and `quality`. For that, `meaning` says
    whether the style leaves it "flipped" or "kept", where the corpus's styles do not.
    """
    from disentext.experiments.scoring.score import score as score_outputs

    return score_outputs(data, outputs, pretrained=pretrained, meaning=meaning)
