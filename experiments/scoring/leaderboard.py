"""The published systems on Yelp, all under one evaluator, and the evidence for its metrics."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from disentext.datamodules import download
from disentext.errors import DisentextError
from disentext.evaluation.cheats import cheats
from disentext.evaluation.metrics import METRICS
from disentext.experiments.reports.evaluation_tables import REFERENCE_ROWS, estimate
from disentext.experiments.reports.table import Table, write_sections
from disentext.experiments.scoring import rated
from disentext.experiments.scoring.agreement import agreement
from disentext.experiments.scoring.outputs import (
    Outputs,
    build_evaluator,
    describe,
    open_corpus,
    read_outputs,
)
from disentext.experiments.training import machine
from disentext.files import write_text

log = logging.getLogger(__name__)

RATINGS = "human-ratings/yelp.tsv"
OVERALL = ("joint", "pretrained_joint", "quality")  # The last that is there ranks the systems.
# Each blind reading's key in the result, its grades and its title.
READINGS = {
    "reading": ("test", "A blind reading"),
    "second_reading": ("test-pretrained", "A second blind reading, with the pretrained methods"),
}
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
        result |= {key: rated.shares(rated.ours(name)) for key, (name, _) in READINGS.items()}
    if ratings := download.find(RATINGS):
        result["agreement"] = agreement(corpus, evaluator, ratings)
    else:
        log.warning("There is no %s, so agreement with people is left out", RATINGS)
    return result


def tables(result: Mapping[str, Any]) -> list[Table]:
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
                digits={metric.heading: metric.digits for metric in METRICS.values()},
            )
        )
    made[1:1] = [
        _reading_table(title, result[key]) for key, (_, title) in READINGS.items() if key in result
    ]
    if found := result.get("agreement"):
        scales = [*FACTORS, "product"]
        made += [
            Table(
                f"Spearman's correlation with {found['ratings']:,} human ratings",
                ["metric", *scales],
                [[METRICS[n].heading, *own.values()] for n, own in found["correlations"].items()],
                [
                    "Each output is scored alone. The last column is the product of its three "
                    "ratings. ref-BLEU and ref-chrF leave out the rated human rewrites, which are "
                    "among their references. Diversity has no value for one sentence."
                ],
                dict.fromkeys(scales, 2),
            ),
            Table(
                "The rated systems, on the rated sentences",
                ["system", "rated above 3 on all scales (%)", *_headings(joint)],
                [
                    [system, *(estimate(own, name) for name in ["good", *joint])]
                    for system, own in ranked(found["systems"]).items()
                ],
            ),
        ]
    return made


def _reading_table(title: str, reading: Mapping[str, Any]) -> Table:
    ranked = sorted(reading.items(), key=lambda item: -item[1]["usable"])
    note = (
        f"The same {ranked[0][1]['sentences']} test sentences for each system, shuffled, unnamed "
        "and graded once by a language model. The figures are model-labelled percentages of "
        "grades of 4 or 5, and a usable rewrite has all three."
    )
    rows = [[name, estimate(own, "usable"), *map(own.get, FACTORS)] for name, own in ranked]
    return Table(
        title,
        ["system", "usable", *FACTORS],
        rows,
        [note],
        dict.fromkeys(["usable", *FACTORS], 0),
    )


def save(result: Mapping[str, Any], folder: Path, page: Path | None = None) -> None:
    made = tables(result)
    write_sections(folder / "leaderboard.json", result)
    write_text(folder / "leaderboard.tex", "\n".join(table.latex() for table in made))
    text = "\n".join([_introduction(result), *(table.markdown() for table in made)])
    write_text(page or folder / "leaderboard.md", text)


def _headings(names: Sequence[str]) -> list[str]:
    return [METRICS[name].heading for name in names]


def _introduction(result: Mapping[str, Any]) -> str:
    judges = result["judge_accuracy"]
    return f"""# Leaderboard

Published systems' rewrites of Yelp's 1,000-line test set, all scored by one evaluator.
`make leaderboard` writes this page, and a JSON file with every interval and direction.
[Evaluation](evaluation.md) defines the columns. The systems are ranked by
[quality](quality.md), which underrates good rewrites, so read it beside the blind readings.
(P) marks the pretrained judges, ranges are 95% bootstrap intervals, and rows in parentheses are
yardsticks.

- DiRR, TSST, NAST, LEWIS and ChatGPT are [as they were released](data.md#sources-and-terms).
  The other published outputs were collected by Luo et al. (2019). IDEL+ and the
  [pretrained methods](pretrained.md), prompt and IDEL-pretrained, are ours, with seed 0.
- The ratings in the last two tables, from 1 to 5, are by Li et al.'s (2018) crowd workers.
- The other judges were trained with seed 0 on: {result["data"]}.
  On dev, the LSTM judge has {judges["lstm"]:.1f}% accuracy and the CNN judge {judges["cnn"]:.1f}%.
- Hardware: {result["hardware"]}. Signature: `{result["signature"]}`.
"""
