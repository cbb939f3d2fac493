"""`disentext validity`: each metric against each set of ratings."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules import download
from disentext.errors import DisentextError
from disentext.evaluation.metrics import METRICS
from disentext.evaluation.quality import Signals, predict
from disentext.evaluation.ratings import (
    ASPECTS,
    STATISTICS,
    USABLE,
    agreement_with_raters,
    krippendorff_alpha,
)
from disentext.evaluation.statistics import number
from disentext.experiments.reports.table import Cell, Interval, Table, write_sections
from disentext.experiments.scoring import rated
from disentext.experiments.scoring.outputs import build_evaluator, open_corpus
from disentext.experiments.training import machine
from disentext.files import read_json, write_text

log = logging.getLogger(__name__)

SCORES = (
    "quality",
    "pretrained_joint",
    "joint",
    "gm",
    "gm_drlst",
    "acc",
    "sta",
    "self_bleu",
    "wo",
    "cs",
    "bleu",
    "ppl",
)
# For each fold of our dev set, its sources and the weights of `quality` fitted without them.
FOLDS = rated.GRADES / "yelp-dev-folds.json"
GAP = "quality", "pretrained_joint"
DEV, TEST = (
    "Our model-labelled grades of Yelp dev rewrites",
    "Our model-labelled grades of Yelp test rewrites",
)


def validity() -> dict[str, Any]:
    """How well each of `SCORES` agrees with each set of ratings that is at hand."""
    sets = {DEV: rated.ours("dev"), TEST: rated.ours("test")}
    for name, (title, parse) in rated.PUBLIC.items():
        if not (path := download.find(name)):
            log.warning("There is no %s, so it is left out", name)
            continue
        try:
            sets[title] = parse(rated.read_table(path))
        except (KeyError, ValueError) as error:
            raise DisentextError(f"{path} lacks a column, or has a broken row: {error}") from error
    return {
        "format": 1,
        "hardware": machine.describe(1),
        "sets": {title: _agreement(title, ratings) for title, ratings in sets.items()},
        "readers": _between_readings(),
    }


def _agreement(title: str, ratings: rated.Rated) -> dict[str, Any]:
    """How well each score agrees with one set of ratings, without its deliberate corruptions."""
    log.info("Scoring %s", title)
    corpus = open_corpus(ratings.corpus)
    evaluator, outputs = ratings.judged_by(build_evaluator(corpus, pretrained=True), corpus)
    measures = evaluator.score(outputs).measures
    scores = {name: measures[name].score(measures[name].rows) for name in SCORES}
    scores["ppl"] = -scores["ppl"]
    if title == DEV:  # The usual weights have seen these.
        scores["quality"] = held_out_quality(evaluator.quality_signals(outputs), ratings.sources)
    systems = [rows for k, rows in ratings.by_system().items() if not k.startswith(rated.CORRUPTED)]
    kept = np.any(systems, axis=0)
    return {
        "data": corpus.description,
        "quality": evaluator.signatures["quality"],
        "ratings": int(kept.sum()),
        "systems": len(systems),
        "usable": number(100 * ratings.usable[kept].mean()),
        "agreement": agreement_with_raters(
            {name: values[kept] for name, values in scores.items()},
            ratings.grades[kept].prod(1),
            ratings.usable[kept],
            np.array(ratings.sources)[kept].tolist(),
            [rows[kept] for rows in systems],
            [GAP],
        ),
    }


def held_out_quality(signals: Signals, sources: Sequence[str]) -> np.ndarray:
    """Each dev rewrite's `quality`, by weights that were fitted without its source."""
    folds = read_json(FOLDS)
    members = [np.isin(sources, fold["sources"]) for fold in folds]
    return np.select(
        members, [predict(signals, fold["weights"])["quality"] for fold in folds], np.nan
    )


def _between_readings() -> dict[str, Any]:
    """How well two readings agree, on the dev rewrites that had a second."""
    from sklearn.metrics import cohen_kappa_score

    table = rated.read_table(rated.GRADES / "yelp-dev.csv")
    first, second = rated.grades_of(table), rated.grades_of(table, "second_")
    twice = np.isfinite(second).all(1)
    usable = [(grades[twice] >= USABLE).all(1) for grades in (first, second)]
    units = np.stack([first[twice].T, second[twice].T], -1)
    return {
        "rewrites": int(twice.sum()),
        "same_verdict": number(100 * np.mean(usable[0] == usable[1])),
        "kappa": number(cohen_kappa_score(*usable)),
        "alpha": {
            aspect: number(krippendorff_alpha(pairs, ordinal=True))
            for aspect, pairs in zip(ASPECTS, units, strict=True)
        },
    }


def tables(result: Mapping[str, Any]) -> list[Table]:
    """A table for each set of ratings."""
    columns = ["Metric", "AUC for usable", "By sentence", "By system"]
    readings, made = result["readers"], []
    for title, scored in result["sets"].items():
        rows: list[list[Cell]] = [
            [
                " less ".join(METRICS[part].heading for part in name.split(" - ")),
                *(None if None in statistics[s] else Interval(*statistics[s]) for s in STATISTICS),
            ]
            for name, statistics in scored["agreement"].items()
        ]
        notes = [
            f"{scored['ratings']:,} ratings of {scored['systems']} systems, "
            f"{scored['usable']:.0f}% of them usable. The corpus's judges learnt from: "
            f"{scored['data']}. {result['hardware']}."
        ]
        if title == DEV:
            alphas = ", ".join(
                f"{value:.2f} for {aspect}" for aspect, value in readings["alpha"].items()
            )
            notes.append(
                "Quality is cross-validated by source, and the deliberate corruptions are left "
                f"out. A second reading of {readings['rewrites']} rewrites gave the same verdict "
                f"on {readings['same_verdict']:.1f}% (κ {readings['kappa']:.2f}). Krippendorff's α "
                f"is {alphas}."
            )
        made.append(Table(title, columns, rows, notes, dict.fromkeys(columns, 2)))
    return made


def save(result: Mapping[str, Any], folder: Path) -> None:
    """Write the result as JSON, and its tables as Markdown."""
    write_sections(folder / "validity.json", result)
    write_text(folder / "validity.md", "\n".join(table.markdown() for table in tables(result)))
