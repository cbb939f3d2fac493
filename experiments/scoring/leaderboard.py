"""The published systems on Yelp, all under one evaluator."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from disentext.datamodules import download
from disentext.errors import DisentextError
from disentext.evaluation.cheats import cheats
from disentext.evaluation.metrics import METRICS
from disentext.experiments.reports.evaluation_tables import REFERENCE_ROWS
from disentext.experiments.reports.table import Table, estimate, write_sections
from disentext.experiments.scoring import rated
from disentext.experiments.scoring.outputs import (
    Outputs,
    build_evaluator,
    describe,
    open_corpus,
    read_outputs,
)
from disentext.experiments.training import machine
from disentext.files import write_text

OVERALL = ("joint", "quality", "pretrained_joint")  # The last that is there ranks the systems.
FACTORS = ("style", "content", "fluency")
PANELS = {
    "Ranking": ("acc", "self_bleu", "ref_bleu", "ref_chrf"),
    "Quality's factors": tuple(f"quality_{name}" for name in FACTORS),
    "The joint score's factors": (*FACTORS, *(f"pretrained_{name}" for name in FACTORS)),
    "IDEL's metrics, and diversity": ("bleu", "gm", "distinct_2", "unique"),
    "DRLST's metrics": ("sta", "cs", "wo", "ppl", "ppl_mean", "gm_drlst"),
}


def leaderboard(extra: Mapping[str, Outputs], *, pretrained: bool = False) -> dict[str, Any]:
    """Score the published systems, the `extra` ones, the reference rows and the cheats."""
    corpus = open_corpus("yelp")
    published: dict[str, Any] = {**download.published_outputs(), **download.later_outputs()}
    if taken := sorted(published.keys() & extra.keys()):
        raise DisentextError(f"{taken[0]} is a published system; give yours another name")
    outputs = {name: read_outputs(corpus, given) for name, given in {**published, **extra}.items()}
    evaluator = build_evaluator(corpus, pretrained=pretrained)
    tricks = cheats(evaluator.data.sources, evaluator.targets)
    result = describe(corpus, evaluator) | {
        "hardware": machine.describe(1),
        "systems": {name: evaluator.transfer(texts) for name, texts in outputs.items()},
        "reference_rows": evaluator.reference_rows(),
        "cheats": {name: evaluator.transfer(texts) for name, texts in tricks.items()},
    }
    if pretrained:
        result["reading"] = rated.shares(rated.ours("test-pretrained"))
    return result


def tables(result: Mapping[str, Any]) -> list[Table]:
    """The ranking, the blind reading if there is one, and then the other metrics."""
    joint = [name for name in OVERALL if name in result["signatures"]]

    def ranked(systems: Mapping[str, Any]) -> dict[str, Any]:
        return dict(sorted(systems.items(), key=lambda item: -item[1][joint[-1]]))

    rows = [
        *ranked(result["systems"]).items(),
        *((f"({REFERENCE_ROWS[name]})", own) for name, own in result["reference_rows"].items()),
        *((f"(cheat: {name})", own) for name, own in result["cheats"].items()),
    ]
    made: list[Table] = []
    for title, wanted in PANELS.items():
        names = [name for name in wanted if name in result["signatures"]]
        if not names:
            continue
        lead = [] if made else joint[::-1]
        made.append(
            Table(
                title,
                ["system", *_headings([*lead, *names])],
                [
                    [system, *(estimate(own, name) for name in lead), *map(own.get, names)]
                    for system, own in rows
                ],
                [] if made else [_method_note(result)],
                {metric.heading: metric.digits for metric in METRICS.values()},
            )
        )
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
    rows = [[name, estimate(own, "usable"), *map(own.get, FACTORS)] for name, own in ranked]
    return Table(
        "A blind reading",
        ["system", "usable", *FACTORS],
        rows,
        [note],
        dict.fromkeys(["usable", *FACTORS], 0),
    )


def save(result: Mapping[str, Any], folder: Path, page: Path | None = None) -> None:
    made = tables(result)
    write_sections(folder / "leaderboard.json", result)
    write_text(folder / "leaderboard.tex", "\n".join(table.latex() for table in made))
    text = "\n".join(["# Leaderboard\n", *(table.markdown() for table in made)])
    write_text(page or folder / "leaderboard.md", text)


def _headings(names: Sequence[str]) -> list[str]:
    return [METRICS[name].heading for name in names]


def _method_note(result: Mapping[str, Any]) -> str:
    judges = result["judge_accuracy"]
    return (
        "Rewrites of Yelp's test set. (P) marks the pretrained judges, ranges are 95% bootstrap "
        "intervals, and rows in parentheses are yardsticks. The other judges were trained with "
        f"seed 0 on: {result['data']}. On dev, the LSTM judge has {judges['lstm']:.1f}% accuracy "
        f"and the CNN judge {judges['cnn']:.1f}%. {result['hardware']}. "
        f"Signature: {result['signature']}"
    )
