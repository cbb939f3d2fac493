"""Which trial comes next, and which to give up on.

The Optuna study is rebuilt from the trials for each question, so `sweep.json` is the only state.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from disentext.experiments.settings import flatten
from disentext.experiments.sweeps.spec import SweepSpec
from disentext.experiments.sweeps.state import Trial
from disentext.files import digest

DRAWS = 10  # How often to look for values that no trial has had.


class Search:
    """Chooses a sweep's next trial, and those to prune."""

    def __init__(self, spec: SweepSpec) -> None:
        self.spec = spec
        # The key's own type says whether a range is of whole numbers.
        first = flatten(spec.config(next(spec.corners()), 0).to_dict())
        self.whole = {key for key in spec.parameters if type(first[key]) is int}

    def suggest(self, trials: Sequence[Trial]) -> dict[str, Any]:
        """The values of the trial that comes after these."""
        spec = self.spec
        if spec.search == "grid":
            return next(itertools.islice(spec.grid(), len(trials), None))
        from optuna.samplers import RandomSampler, TPESampler

        for draw in range(DRAWS):
            seed = int(digest(spec.search_seed, len(trials), draw), 16) % 2**32
            if spec.search == "optuna" and not draw:
                sampler = TPESampler(seed=seed, n_startup_trials=spec.startup, constant_liar=True)
                study = self._study(trials, sampler)
            else:
                study = self._study([], RandomSampler(seed))
            drawn = study.ask(self._distributions()).params
            values = {key: _rounded(drawn[key], space) for key, space in spec.parameters.items()}
            if all(values != trial.values for trial in trials):
                break
        return values

    def to_prune(self, trials: Sequence[Trial], candidates: Sequence[Trial]) -> list[Trial]:
        """The candidates whose best so far is worse than the finished trials' median by then."""
        if self.spec.prune_after is None or not candidates:
            return []
        from optuna.pruners import MedianPruner

        pruner = MedianPruner(self.spec.startup, n_warmup_steps=self.spec.prune_after)
        study = self._study(trials)
        frozen = study.get_trials(deepcopy=False)
        return [trial for trial in candidates if pruner.prune(study, frozen[trial.number])]

    def _distributions(self) -> dict[str, Any]:
        from optuna import distributions as kinds

        by_key: dict[str, Any] = {}
        for key, space in self.spec.parameters.items():
            if isinstance(space, list):
                by_key[key] = kinds.CategoricalDistribution(space)
            else:
                kind = kinds.IntDistribution if key in self.whole else kinds.FloatDistribution
                by_key[key] = kind(**space)
        return by_key

    def _study(self, trials: Sequence[Trial], sampler: Any = None) -> Any:
        import optuna
        from optuna.trial import TrialState as State

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        direction: Any = "maximize" if self.spec.maximizes else "minimize"
        study = optuna.create_study(direction=direction, sampler=sampler)
        states = {"finished": State.COMPLETE, "pruned": State.PRUNED, "failed": State.FAIL}
        distributions = self._distributions()
        for trial in trials:
            curve = {i: v for i, v in enumerate(trial.curve, 1) if math.isfinite(v)}
            study.add_trial(
                optuna.trial.create_trial(
                    state=states.get(trial.state, State.RUNNING),
                    value=trial.score if trial.state == "finished" else None,
                    params=trial.values,
                    distributions=distributions,
                    intermediate_values=curve,
                )
            )
        return study


def _rounded(drawn: Any, space: Any) -> Any:
    """A number from a range keeps four digits, so that a config with it can be read."""
    if isinstance(space, dict) and isinstance(drawn, float):
        return min(max(float(f"{drawn:.4g}"), space["low"]), space["high"])
    return drawn
