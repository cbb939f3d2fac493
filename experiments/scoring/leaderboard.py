"""The published systems on Yelp, all under one evaluator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules import download
from disentext.errors import DisentextError
from disentext.evaluation.metrics import METRICS, ranking_note
from disentext.evaluation.ratings import ASPECTS
from disentext.experiments.reports.evaluation_tables import REFERENCE_ROWS
from disentext.experiments.reports.table import Table, estimate, write_sections
from disentext.experiments.scoring import rated
from disentext.experiments.scoring.outputs import build_evaluator, describe, open_corpus
from disentext.experiments.scoring.tasks import Outputs, read_outputs
from disentext.experiments.training import machine
from disentext.files import write_text

OVERALL = ("pretrained_joint", "quality", "joint")  # The first that is there ranks the systems.
PANELS = {
    "Ranking": (*OVERALL, "acc", "self_bleu", "ref_bleu", "ref_chrf"),
    "Quality's factors": tuple(f"quality_{name}" for name in ASPECTS),
    "The joint score's factors": (*ASPECTS, *(f"pretrained_{name}" for name in ASPECTS)),
    "IDEL's metrics, and diversity": ("bleu", "gm", "distinct_2", "unique"),
    "DRLST's metrics": ("sta", "cs", "wo", "ppl", "ppl_mean", "gm_drlst"),
}
# What the cheats write, for a negative and a positive target.
STOCK = ("the food was terrible and the service was slow .", "great food and great service .")
WORD = ("awful", "great")


def cheats(sources: Sequence[str], targets: np.ndarray) -> dict[str, list[str]]:
    """Ways to win one metric without transferring style, which the joint score must see through.

    They are for reviews, where target 0 is negative and 1 is positive.
    """
    rng = np.random.default_rng(0)
    padded = [f"{text} {WORD[k]}" for text, k in zip(sources, targets, strict=True)]
    return {
        "one stock sentence": [STOCK[k] for k in targets],
        "append great or awful": padded,
        "shuffle the words": [" ".join(rng.permutation(text.split())) for text in sources],
    }


def leaderboard(extra: Mapping[str, Outputs], *, pretrained: bool = False) -> dict[str, Any]:
    """Score the published systems, the `extra` ones, the reference rows and the cheats."""
    corpus = open_corpus("yelp")
    published: dict[str, Any] = {**download.published_outputs(), **download.later_outputs()}
    if taken := sorted(published.keys() & extra.keys()):
        raise DisentextError(f"{taken[0]} is a published system; give yours another name")
    outputs = {
        name: read_outputs(corpus, files)[1] for name, files in {**published, **extra}.items()
    }
    evaluator = build_evaluator(corpus, pretrained=pretrained)
    tricks = cheats(corpus.test.texts(), corpus.test.targets)
    result = describe(corpus, evaluator) | {
        "hardware": machine.describe(1),
        "systems": {name: evaluator.transfer(texts) for name, texts in outputs.items()},
        "reference_rows": evaluator.reference_rows(),
        "cheats": {name: evaluator.transfer(texts) for name, texts in tricks.items()},
    }
    if pretrained:
        result["reading"] = rated.ours("test-pretrained").shares()
    return result


def tables(result: Mapping[str, Any]) -> list[Table]:
    """The ranking, the blind reading if there is one, and then the other metrics."""
    measured = result["signatures"]
    ranking = next(name for name in OVERALL if name in measured)
    systems = dict(sorted(result["systems"].items(), key=lambda item: -item[1][ranking]))
    systems |= {f"({REFERENCE_ROWS[name]})": row for name, row in result["reference_rows"].items()}
    systems |= {f"(cheat: {name})": row for name, row in result["cheats"].items()}
    made: list[Table] = []
    for title, wanted in PANELS.items():
        if names := [name for name in wanted if name in measured]:
            rows = [
                [system, *(estimate(row, key) if key in OVERALL else row.get(key) for key in names)]
                for system, row in systems.items()
            ]
            made.append(Table(title, ["system", *map(METRICS.get, names)], rows))
    made[0].notes = [f"{ranking_note([])} {_method_note(result)}"]
    if "reading" in result:
        made.insert(1, _reading_table(result["reading"]))
    return made


def _reading_table(reading: Mapping[str, Any]) -> Table:
    ranked = sorted(reading.items(), key=lambda item: -item[1]["usable"])
    note = (
        f"The same {ranked[0][1]['sentences']} test sentences for each system, shuffled, unnamed "
        "and graded once by a language model. The figures are model-labelled percentages of "
        "grades of 4 or 5, and a usable rewrite has all three."
    )
    rows = [[name, estimate(row, "usable"), *map(row.get, ASPECTS)] for name, row in ranked]
    columns = "system", "usable", *ASPECTS
    return Table("A blind reading", columns, rows, [note], dict.fromkeys(columns, 0))


def save(result: Mapping[str, Any], folder: Path, page: Path | None = None) -> None:
    """Write the result as JSON, LaTeX and Markdown. `page` is another place for the Markdown."""
    made = tables(result)
    write_sections(folder / "leaderboard.json", result)
    write_text(folder / "leaderboard.tex", "\n".join(table.latex() for table in made))
    text = "\n".join(["# Leaderboard\n", *(table.markdown() for table in made)])
    write_text(page or folder / "leaderboard.md", text)


def _method_note(result: Mapping[str, Any]) -> str:
    judges = result["judge_accuracy"]
    return (
        "Rewrites of Yelp's test set. (P) marks the pretrained judges, ranges are 95% bootstrap "
        "intervals, and rows in parentheses are baselines. The other judges were trained with "
        f"seed 0 on: {result['data']}. On dev, the LSTM judge has {judges['lstm']:.1f}% accuracy "
        f"and the CNN judge {judges['cnn']:.1f}%. {result['hardware']}. "
        f"Signature: {result['signature']}"
    )
