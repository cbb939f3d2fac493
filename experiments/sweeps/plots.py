"""What a sweep has found, as figures."""

import numpy as np

from disentext.experiments.reports.figures import ACCURACY, CONTENT, Plot, Series
from disentext.experiments.sweeps.state import Sweep, Trial


def sweep_plots(sweep: Sweep) -> dict[str, Plot]:
    """The metric against each parameter, and then the trade-off, by names for their files."""
    if not (trials := sweep.ranked()):
        return {}
    plots = {key: _against(sweep, key, trials) for key in sweep.spec.parameters}
    points, front = sweep.accuracy_and_content(), sweep.unbeaten()

    def series(label: str, numbers: list[int], line: bool) -> Series:
        y, x = ([points[number][axis] for number in numbers] for axis in (0, 1))
        return Series(label, x, y, line, notes=[sweep.trials[number].name for number in numbers])

    others = [number for number in points if number not in front]
    both = [series("Beaten by none", front, True), series("Other trials", others, False)]
    return plots | {"trade-off": Plot("Trials on dev, at strength 1", CONTENT, ACCURACY, both)}


def _against(sweep: Sweep, key: str, trials: list[Trial]) -> Plot:
    space, values = sweep.spec.parameters[key], [trial.values[key] for trial in trials]
    names = [str(value) for value in space] if isinstance(space, list) else []
    x = [space.index(value) for value in values] if names else values
    order = np.argsort(x, kind="stable")
    series = Series(
        sweep.spec.metric,
        np.array(x)[order],
        np.transpose([trials[i].scores for i in order]),
        line=len(sweep.spec.parameters) == 1,  # Otherwise neighbours differ in more than this.
        notes=[trials[i].name for i in order],
    )
    title, log = f"{sweep.spec.metric} against {key}", not names and space["log"]
    return Plot(title, key, sweep.spec.metric, [series], log_x=log, categories=names)
