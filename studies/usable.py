"""`make study-usable`: how well `usable` agrees with the blind readings.

The test readings had no part in choosing its questions or in fitting its weights. `--dev` prints
the same figures for the dev readings, cross-validated by source, and saves nothing.
"""

import argparse
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from disentext.errors import DisentextError
from disentext.evaluation import quality
from disentext.evaluation.ratings import agreement_with_raters
from disentext.evaluation.statistics import mean_of, overall
from disentext.evaluation.usable import Usable
from disentext.experiments.reports.table import Cell, Interval, Table, estimate
from disentext.experiments.scoring import rated
from disentext.experiments.training import machine
from disentext.files import read_json
from studies import fit_quality
from studies.small_corpora import CORPORA, saved, small_grades

OUT = Path("results/yelp/cpu/study-usable")
COLUMNS = "Text", "AUC", "By target alone", "System", "Read as usable", "Usable"

# A text's name, its graded rewrites, and their scores by each variant of `usable`.
Reading = tuple[str, rated.Rated, Mapping[str, np.ndarray]]


def on_test() -> Iterator[Reading]:
    """The small corpora's test readings, and that of the leaderboard."""
    small, weights = small_grades("test"), read_json(quality.WEIGHTS)
    readings = {name: (small[name], str(saved(name))) for name in CORPORA}
    readings["Yelp, tokenised"] = rated.ours("test-pretrained"), "yelp"
    judges = {meaning: Usable(meaning) for meaning in quality.MEANINGS}
    for name, (graded, data) in readings.items():
        meaning = "kept" if name in fit_quality.KEEPING else "flipped"
        signals = fit_quality.usable_signals(graded, data, judges[meaning])
        each = ((key, weights[meaning][key]) for key in fit_quality.variants(meaning))
        yield (
            name,
            graded,
            {key: quality.predict(signals, fitted)["quality"] for key, fitted in each},
        )


def on_dev() -> Iterator[Reading]:
    """The dev readings, each rewrite scored by weights that were fitted without its source."""
    for meaning in quality.MEANINGS:
        readings, (signals, grades) = fit_quality.dev_readings(meaning), fit_quality.pooled(meaning)
        sources = [source for graded, _ in readings.values() for source in graded.sources]
        scores = {}
        for key, chosen in fit_quality.variants(meaning).items():
            folds = fit_quality.fit_folds(signals, grades, sources, chosen)
            members = [np.isin(sources, fold["sources"]) for fold in folds]
            each = [quality.predict(signals, fold["weights"])["quality"] for fold in folds]
            scores[key] = np.select(members, each)
        texts = np.repeat(list(readings), [len(graded.sources) for graded, _ in readings.values()])
        for name, (graded, _) in readings.items():
            yield name, graded, {key: values[texts == name] for key, values in scores.items()}


def rows_of(name: str, graded: rated.Rated, scores: Mapping[str, np.ndarray]) -> list[list[Cell]]:
    """A row for each system on one text, the best by the reading first."""
    systems = {system: rows for system, rows in graded.by_system().items() if system != "failed"}
    grades, members = graded.grades.prod(1), list(systems.values())
    agreement = agreement_with_raters(scores, grades, graded.usable, graded.sources, members)
    head: list[Cell] = [name, *(Interval(*agreement[key]["auc"]) for key in scores)]
    rows: list[list[Cell]] = []
    for system in sorted(systems, key=lambda system: -graded.usable[systems[system]].mean()):
        written = systems[system]
        measures = {"read": graded.usable[written], "usable": scores["usable"][written]}
        means = overall({k: mean_of(100.0 * v) for k, v in measures.items()})
        rows.append(
            [*(["", "", ""] if rows else head), system, *(estimate(means, k) for k in measures)]
        )
    return rows


def table(readings: Iterator[Reading]) -> Table:
    """The agreement on each text, and each system's score beside its share of usable rewrites."""
    note = (
        "The readings are model-labelled, and the ranges are 95% intervals. By target alone is the "
        f"AUC where the sources' styles are not known. {machine.describe(1)}."
    )
    rows = [row for reading in readings for row in rows_of(*reading)]
    digits = dict.fromkeys(COLUMNS[1:3], 2) | dict.fromkeys(COLUMNS[3:], 0)
    return Table("Usable, beside the blind readings", COLUMNS, rows, [note], digits)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make study-usable", description=__doc__)
    parser.add_argument("--dev", action="store_true")
    dev = parser.parse_args().dev
    try:
        made = table(on_dev() if dev else on_test())
    except DisentextError as error:
        sys.exit(str(error))
    if not dev:
        made.save(OUT)
    print(made.text())
