"""`disentext data`: what was read from a source."""

import argparse
from collections.abc import Iterator
from typing import Any

from disentext.cli.flags import add_json, add_reading, add_test_set, add_verb, data_flags, show
from disentext.datamodules.config import DataConfig

MAX_STYLE_ROWS = 30
COVERAGE = "% of tokens known"
OF_A_SPLIT = {  # The rows that follow the styles', with their keys in the report.
    "all sentences": "sentences",
    "mean tokens": "mean_length",
    "most tokens": "longest",
    COVERAGE: "coverage",
    "duplicates": "duplicates",
}


def register(commands: Any) -> None:
    """Add the verb `data` to the command."""
    parser = add_verb(
        commands,
        "data",
        run,
        "show what is read from a corpus",
        "Read a corpus as training would, and show its counts. Nothing is prepared.",
    )
    add = parser.add_argument
    add(
        "source",
        help="yelp, amazon, personality, paradetox, cebab, toy, a path or a Hugging Face id",
    )
    add_reading(parser)
    add_test_set(parser)
    add("--min-count", type=int, help="rarer training words become <unk>")
    add("--max-vocabulary", type=int, help="the most words to keep")
    add("--max-length", type=int, help="the most tokens of a sentence to train on")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    """Read the corpus, and print what is in it."""
    from disentext.datamodules.sources import describe

    report = describe(DataConfig(**data_flags(args)))
    show(args, report, _tables(report))


def _tables(report: dict[str, Any]) -> Iterator[Any]:
    """The counts of each split above the facts of the corpus, and those of each two attributes."""
    from disentext.experiments.reports.table import Table

    splits = report["splits"].values()
    rows = [
        [style[:40], *(split["styles"][style] for split in splits)]
        for style in list(report["styles"])[:MAX_STYLE_ROWS]
    ]
    rows += [[label, *(split[key] for split in splits)] for label, key in OF_A_SPLIT.items()]
    headings = [f"{name}*" if split["made"] else name for name, split in report["splits"].items()]
    facts = [f"{name:<11}{fact}" for name, fact in _facts(report).items() if fact]
    yield Table(report["description"], ["", *headings], rows, ["", *facts], {COVERAGE: 2})

    for pair in report["together"]:
        first, second = pair["attributes"]
        title = f"{first} by {second}, in train"
        if pair["cramers_v"] is not None:
            title += f": Cramér's V is {pair['cramers_v']} (0 is unrelated, 1 the same)"
        values = zip(report["attributes"][first], pair["counts"], strict=True)
        rows = [[value, *counts] for value, counts in values]
        yield Table(title, ["", *report["attributes"][second]], rows)


def _facts(report: dict[str, Any]) -> dict[str, Any]:
    """How the corpus was read. A fact that does not apply is empty."""
    facts = {kind: report[kind] for kind in ("layout", "encoding", "separator", "language")}
    if report["pairs"]:
        facts["pairs"] = f"{report['pairs']:,}, each within one split"
    facts["columns"] = ", ".join(
        f"{role} from {name!r}" for role, name in report["columns"].items()
    )
    if others := report["other_columns"]:
        every = ",".join([report["columns"]["label"], *others])
        facts["unused"] = f"{', '.join(others)}; for several attributes, use --label-column {every}"
    if (count := len(report["styles"])) > MAX_STYLE_ROWS:
        facts["styles"] = f"{count} (--json lists them all)"
    facts["vocabulary"] = f"{report['vocabulary']:,}"
    facts["split by"] = report["split_by"]
    facts["overlap"] = ", ".join(f"{count:,} {pair}" for pair, count in report["overlap"].items())
    facts["skipped"] = f"{sum(report['skipped'].values()):,} rows or rewrites"
    if any(split["made"] for split in report["splits"].values()):
        facts["*"] = "held out from the source's training rows"
    return facts
