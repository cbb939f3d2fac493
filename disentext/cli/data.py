"""`disentext data`: what was read from a source."""

import argparse
import json
from collections.abc import Iterable
from typing import Any

from disentext.cli.flags import add_json, add_reading, add_test_set, add_verb, data_flags
from disentext.datamodules.config import DataConfig

MAX_STYLE_ROWS = 30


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
    print(json.dumps(report, indent=1) if args.json else _render(report))


def _cross_table(pair: dict[str, Any], attributes: dict[str, Any]) -> str:
    """How many training sentences have each two values of two attributes."""
    first, second = pair["attributes"]
    title = f"{first} by {second}, in train"
    if pair["cramers_v"] is not None:
        title += f": Cramér's V is {pair['cramers_v']} (0 is unrelated, 1 the same)"
    rows = [
        [name, *map("{:,}".format, counts)]
        for name, counts in zip(attributes[first], pair["counts"], strict=True)
    ]
    return f"{title}\n{_table(rows, attributes[second])}"


def _table(rows: list[list[str]], headings: Iterable[str]) -> str:
    """Rows that each begin with their name, with the other cells set to the right."""
    width = max(len(name) for name, *_ in rows)
    return "\n".join(
        name.ljust(width) + "".join(f" {cell:>10}" for cell in cells)
        for name, *cells in [["", *headings], *rows]
    )


def _render(report: dict[str, Any]) -> str:
    """A table of the splits, above a line for each fact that applies."""
    splits, styles = report["splits"].values(), list(report["styles"])

    def row(label: str, field: str, form: str = "{:,}") -> list[str]:
        return [label, *(form.format(split[field]) for split in splits)]

    rows = [
        row("sentences", "sentences"),
        *(
            [f"  {style:.40}", *(f"{split['styles'][style]:,}" for split in splits)]
            for style in styles[:MAX_STYLE_ROWS]
        ),
        row("mean tokens", "mean_length"),
        row("most tokens", "longest"),
        row("known tokens", "coverage", "{:.2f}%"),
        row("duplicates", "duplicates"),
    ]
    headings = [f"{name}*" if split["made"] else name for name, split in report["splits"].items()]
    facts = {kind: report[kind] for kind in ("layout", "encoding", "separator", "language")}
    if report["pairs"]:
        facts["pairs"] = f"{report['pairs']:,}, each within one split"
    facts["columns"] = ", ".join(
        f"{role} from {name!r}" for role, name in report["columns"].items()
    )
    if others := report["other_columns"]:
        every = ",".join([report["columns"]["label"], *others])
        facts["unused"] = f"{', '.join(others)}; for several attributes, use --label-column {every}"
    if len(styles) > MAX_STYLE_ROWS:
        facts["styles"] = f"{len(styles)} (--json lists them all)"
    facts["vocabulary"] = f"{report['vocabulary']:,}"
    facts["split by"] = report["split_by"]
    facts["overlap"] = ", ".join(f"{count:,} {pair}" for pair, count in report["overlap"].items())
    facts["skipped"] = f"{sum(report['skipped'].values()):,} rows or rewrites"
    if any(split["made"] for split in splits):
        facts["*"] = "held out from the source's training rows"
    paragraphs = [
        report["description"],
        _table(rows, headings),
        *(_cross_table(pair, report["attributes"]) for pair in report["together"]),
        "\n".join(f"{name:<11}{fact}" for name, fact in facts.items() if fact),
    ]
    return "\n\n".join(paragraphs)
