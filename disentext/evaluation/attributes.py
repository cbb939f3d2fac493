"""Attributes: a classifier for each, whether a rewrite changed only some, and to what degree."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import compress, starmap
from statistics import geometric_mean
from typing import Any

import numpy as np

from disentext.evaluation.metrics import Values
from disentext.evaluation.selection import StylePredictor
from disentext.evaluation.statistics import Measure, combine, mean_of, summarise
from disentext.evaluation.task import Task, Texts, tokens_of
from disentext.evaluation.text_metrics import filled
from disentext.styles import OPEN, Styles

Training = Callable[[], Sequence[str]]  # Gives the training sentences, if they are needed.


@dataclass(eq=False)
class EachAttribute:
    """A classifier of styles, made of one classifier for each attribute."""

    styles: Styles
    classifiers: Sequence[Any]

    def predict(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's style, as the label of a combination."""
        return self.styles.label(np.stack([one.predict(texts) for one in self.classifiers], 1))

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """The probability of each style. An attribute that it leaves open is certain to fit."""
        each = zip(self.classifiers, self.styles.values.T, strict=True)
        factors = [np.c_[classify(texts), np.ones(len(texts))][:, v] for classify, v in each]
        return np.prod(factors, axis=0)


def for_each_attribute(
    fit: Callable[[Training, np.ndarray, str], Any],
    styles: Styles,
    texts: Training,
    labels: np.ndarray,
    fingerprint: str,
) -> Any:
    """A classifier of styles, which `fit` makes from texts, their labels and a key for the cache.

    With several attributes, each one's classifier learns from sentences in which the others tell it
    nothing.
    """
    if not styles.several:
        return fit(texts, labels, fingerprint)

    def fit_one(place: int, name: str) -> Any:
        rows = unconfounded(values := styles.values[labels], place)
        key = f"{fingerprint}/{name}"
        return fit(lambda: np.array(texts(), object)[rows].tolist(), values[rows, place], key)

    return EachAttribute(styles, list(starmap(fit_one, enumerate(styles.attributes))))


def unconfounded(values: np.ndarray, place: int) -> np.ndarray:
    """Rows, some repeated, among which one column of `values` is independent of the others.

    Where every complaint is in the present tense, a classifier would take "was" for praise. So
    rows that are alike in the other attributes get as many of each value: their geometric mean.
    """
    column, rng = values[:, place], np.random.default_rng(0)
    labelled = np.flatnonzero(column != OPEN)
    strata = np.unique(np.delete(values, place, 1)[labelled], axis=0, return_inverse=True)[1]
    chosen: list[int] = []
    for alike in (labelled[strata == stratum] for stratum in np.unique(strata)):
        groups = [alike[column[alike] == value] for value in np.unique(column[alike])]
        size = round(geometric_mean(map(len, groups))) if len(groups) > 1 else 0
        chosen += [row for group in groups for row in np.resize(rng.permutation(group), size)]
    # A value that never has a contrast cannot be told from the attributes that it goes with.
    return np.sort(chosen) if {*column[chosen]} == {*column[labelled]} else labelled


def changes(
    task: Task, outputs: Texts, judge: StylePredictor, train_labels: np.ndarray
) -> dict[str, Measure]:
    """`kept`, a `kept:NAME` for each attribute, and with human rewrites `right` and `right_unseen`.

    An attribute is kept if the judge reads it alike in the source and the rewrite. One that the
    source has no label for is free to change. An empty rewrite keeps nothing.
    """
    styles, sources, rewrites = task.styles, tokens_of(task.sources), tokens_of(outputs)
    before, after = judge.predict(sources), judge.predict(rewrites)
    same = (styles.values[before] == styles.values[after]) & filled(outputs)[:, None]
    should_stay = styles.values[task.targets] == OPEN
    if task.labels is not None:
        should_stay &= styles.values[task.labels] != OPEN
    measures = {
        f"kept:{name}": mean_of(100.0 * same[:, place], should_stay[:, place])
        for place, name in enumerate(styles.attributes)
    }
    kept = (same | ~should_stay).all(1)
    measures["kept"] = mean_of(100.0 * kept, should_stay.any(1))
    if (counted := np.array(list(map(bool, task.references)))).any():
        minimal = list(map(_edits_no_more, sources, rewrites, map(tokens_of, task.references)))
        right = 100.0 * (styles.meets(after, task.targets) & filled(outputs) & kept & minimal)
        measures["right"] = mean_of(right, counted)
        if task.labels is not None:
            wanted = styles.changed(task.labels, task.targets)
            if (unseen := counted & ~np.isin(wanted, train_labels)).any():
                measures["right_unseen"] = mean_of(right, unseen)
    return measures


def by_attribute(
    task: Task, measures: Mapping[str, Any], directions: dict[str, Any]
) -> dict[str, Any]:
    """For each attribute, the scores of the rewrites that were to change it.

    Args:
        measures: `acc`, `self_bleu`, and those of `changes`.
        directions: The scores of each direction, to which every `kept:NAME` is added.
    """
    names = list(task.styles.attributes)
    kept = {key: measures[key] for key in measures if key.startswith("kept:")}
    for way, scores in summarise(kept, task.directions)["directions"].items():
        directions[way] |= {key: scores[key] for key in kept}
    asked = [" and ".join(compress(names, row)) for row in task.styles.values[task.targets] != OPEN]
    shown = {key: measures[key] for key in ("acc", "self_bleu", *kept)}
    scores = summarise(shown, asked)["directions"]
    return {name: scores[name] for name in (*names, *scores) if name in scores}


def degrees(task: Task, outputs: Texts, judge: Callable[[list[str]], np.ndarray]) -> Values:
    """The degree of each rewrite that was asked for one, as a judge of the levels expects it."""
    from scipy.stats import rankdata

    styles, probabilities = task.styles, judge(tokens_of(outputs))
    asked, written = np.full((2, len(outputs)), np.nan)
    for place in styles.graded:
        wanted, levels = styles.values[task.targets, place], styles.levels(place)
        rows = wanted != OPEN
        asked[rows] = levels[wanted[rows]]
        written[rows] = probabilities[rows][:, styles.alone(place)] @ levels
    x, y = rankdata([asked, written], axis=1, nan_policy="omit")
    rho = combine(_correlation, *map(mean_of, (x, y, x * x, y * y, x * y)))
    return {"degree": written, "degree_rho": rho, "degree_error": abs(written - asked)}


def _correlation(x: Any, y: Any, xx: Any, yy: Any, xy: Any) -> np.ndarray:
    """Pearson's, from the means of two variables and of their products. NaN if one is constant."""
    variances = (xx - x * x) * (yy - y * y)
    return (xy - x * y) / np.sqrt(np.where(variances > 1e-9 * xx * yy, variances, np.nan))


def _edits_no_more(source: str, output: str, references: Sequence[str]) -> bool:
    """Whether it has, in order, every word that some reference keeps, and is no longer."""
    old, new = source.split(), output.split()
    for reference in map(str.split, references):
        blocks = SequenceMatcher(None, old, reference, autojunk=False).get_matching_blocks()
        rest = iter(new)
        staying = (word for start, _, size in blocks for word in old[start : start + size])
        if all(word in rest for word in staying) and len(new) <= max(len(old), len(reference)):
            return True
    return False
