"""The functions of the Python API. Each imports torch only when it is called."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from disentext.model import Model


def load(run: str | Path) -> "Model":
    """Open a run directory. It needs neither the corpus nor any cache."""
    from disentext.experiments.trained import TrainedModel
    from disentext.model import Model

    return Model(TrainedModel.load(run))


def train(
    data: str | Path = "yelp",
    *,
    method: str | None = None,
    profile: str | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> "Model":
    """Train or resume a run as `disentext train` does, and load it.

    `settings` are what `--set` takes, as in `{"train.epochs": 5, "data.text_column": "review"}`.
    """
    from disentext.experiments import training
    from disentext.experiments.config import resolve
    from disentext.experiments.continuing import default_folder

    named = {"data.source": str(data), "method": method, "profile": profile, "seed": seed}
    config = resolve(named, settings or {})
    out = out or default_folder(config)
    training.train(config, out)
    return load(out)


def score(data: str | Path, outputs: Sequence[Any], *, pretrained: bool = False) -> dict[str, Any]:
    """Score any system's rewrites of a test set: what `disentext score --json` prints.

    `outputs` is a list of sentences in the test set's order, or one list or `Path` for each
    source style. `pretrained` adds the pretrained judges.
    """
    from disentext.experiments import scoring

    return scoring.score(data, outputs, pretrained=pretrained)
