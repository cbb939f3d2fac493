"""`disentext validity`: each metric against each set of ratings."""

import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules import download
from disentext.evaluation.bootstrap import number
from disentext.evaluation.metrics import METRICS
from disentext.evaluation.quality import cross_validate
from disentext.evaluation.ratings import ASPECTS, USABLE, krippendorff_alpha
from disentext.evaluation.validity import STATISTICS, agreement_with_readers
from disentext.experiments.reports.table import Cell, Interval, Table, write_sections
from disentext.experiments.scoring import rated
from disentext.experiments.scoring.outputs import build_evaluator, open_corpus
from disentext.experiments.training import machine
from disentext.files import write_text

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
GAP = "quality", "pretrained_joint"
DEV, TEST = (
    "Our model-labelled grades of Yelp dev rewrites",
    "Our model-labelled grades of Yelp test rewrites",
)


def validity() -> dict[str, Any]:
    sets = {DEV: rated.ours("dev"), TEST: rated.ours("test")}
    for name, (title, read) in rated.PUBLIC.items():
        if path := download.find(name):
            sets[title] = rated.public(path, read)
        else:
            log.warning("There is no %s, so it is left out", name)
    corpus = functools.cache(open_corpus)
    judges = functools.cache(lambda name: build_evaluator(corpus(name), pretrained=True))
    result: dict[str, Any] = {"format": 1, "hardware": machine.describe(1), "sets": {}}
    for title, own in sets.items():
        log.info("Scoring %s", title)
        evaluator, outputs = own.judged_by(judges(own.corpus), corpus(own.corpus))
        measures = evaluator.measures(outputs)
        scores = {name: measures[name].score(measures[name].rows) for name in SCORES}
        scores["ppl"] = -scores["ppl"]
        kept = np.array(
            [not all(s.startswith(rated.CORRUPTED) for s in names) for names in own.systems]
        )
        if title == DEV:  # The weights have seen these.
            scores["quality"] = cross_validate(
                evaluator.quality_signals(outputs), own.grades, own.sources
            )
        systems = [
            rows[kept]
            for name, rows in own.by_system().items()
            if not name.startswith(rated.CORRUPTED)
        ]
        readers = own.grades.prod(1)[kept], own.usable[kept], np.array(own.sources)[kept].tolist()
        result["sets"][title] = {
            "data": corpus(own.corpus).description,
            "quality": evaluator.signatures["quality"],
            "ratings": int(kept.sum()),
            "systems": len(systems),
            "usable": number(100 * own.usable[kept].mean()),
            "agreement": agreement_with_readers(
                {n: v[kept] for n, v in scores.items()}, *readers, systems, [GAP]
            ),
        }
    return result | {"readers": between_readers(sets[DEV].grades, rated.second_reading())}


def between_readers(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    from sklearn.metrics import cohen_kappa_score

    twice = np.isfinite(second).all(1)
    usable = [(grades[twice] >= USABLE).all(1) for grades in (first, second)]
    units = np.stack([first[twice], second[twice]], -1).transpose(1, 0, 2).tolist()
    return {
        "rewrites": int(twice.sum()),
        "same_verdict": number(100 * np.mean(usable[0] == usable[1])),
        "kappa": number(cohen_kappa_score(*usable)),
        "alpha": {
            a: number(krippendorff_alpha(own, ordinal=True))
            for a, own in zip(ASPECTS, units, strict=True)
        },
    }


def tables(result: Mapping[str, Any]) -> list[Table]:
    columns = ["Metric", "AUC for usable", "By sentence", "By system"]
    readers, made = result["readers"], []
    for title, own in result["sets"].items():
        rows: list[list[Cell]] = [
            [
                " less ".join(METRICS[part].heading for part in name.split(" - ")),
                *(None if None in found[s] else Interval(*found[s]) for s in STATISTICS),
            ]
            for name, found in own["agreement"].items()
        ]
        notes = [
            f"{own['ratings']:,} ratings of {own['systems']} systems, {own['usable']:.0f}% of them "
            f"usable. The corpus's judges learnt from: {own['data']}. {result['hardware']}."
        ]
        if title == DEV:
            alphas = ", ".join(
                f"{value:.2f} for {aspect}" for aspect, value in readers["alpha"].items()
            )
            notes.append(
                "Quality is cross-validated by source, and the deliberate corruptions are left "
                f"out. A second reading of {readers['rewrites']} rewrites gave the same verdict on "
                f"{readers['same_verdict']:.1f}% (κ {readers['kappa']:.2f}). Krippendorff's α is "
                f"{alphas}."
            )
        made.append(Table(title, columns, rows, notes, dict.fromkeys(columns, 2)))
    return made


def overview(result: Mapping[str, Any]) -> Table:
    """The first column of each of `tables`, side by side."""
    names = {DEV: "Our dev set", TEST: "Our test set"}
    sets = {names.get(title, title.split(" (")[0]): own for title, own in result["sets"].items()}
    rows: list[list[Cell]] = [
        [METRICS[name].heading, *(own["agreement"][name]["auc"][0] for own in sets.values())]
        for name in SCORES
    ]
    sizes = ", ".join(f"{own['ratings']:,}" for own in sets.values())
    note = (
        f"From left to right, the sets have {sizes} ratings. Our two are model-labelled, and on "
        f"the first, Quality is cross-validated. {result['hardware']}."
    )
    title = "How well each metric finds the usable rewrites (AUC)"
    return Table(title, ["Metric", *sets], rows, [note], dict.fromkeys(sets, 2))


def save(result: Mapping[str, Any], folder: Path) -> None:
    write_sections(folder / "validity.json", result)
    write_text(folder / "validity.md", "\n".join(table.markdown() for table in tables(result)))
