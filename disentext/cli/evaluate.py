"""The verbs that measure: evaluate, score, sources, leaderboard, validity and ratings."""

import argparse
import sys
from contextlib import redirect_stdout
from itertools import chain
from pathlib import Path
from typing import Any

from disentext import api
from disentext.cli.flags import (
    FILES,
    add_corpus,
    add_data,
    add_json,
    add_judges,
    add_model,
    add_verb,
    add_wandb,
    data_flags,
    judges,
    named_corpus,
    show,
)
from disentext.errors import DisentextError
from disentext.files import require_apart, write_columns


def register(commands: Any) -> None:
    """Add the verbs that measure."""
    parser = add_verb(commands, "evaluate", _evaluate, "score a trained model on its test set")
    add_model(parser)
    add_data(parser)
    parser.add_argument(
        "--strength",
        nargs="+",
        type=float,
        default=[],
        metavar="X",
        help="more strengths for the curve of accuracy against content, as in 2.5 4",
    )
    add_scoring(parser)
    add_wandb(parser)

    parser = add_verb(commands, "score", _score, "score any system's rewrites")
    add_corpus(parser)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--outputs", nargs="+", type=Path, metavar="FILE", help=FILES)
    source.add_argument(
        "--pairs",
        type=Path,
        metavar="FILE",
        help="a table of source, output, target and any references; it needs no --data",
    )
    parser.add_argument(
        "--per-sentence", type=Path, metavar="OUT.csv", help="also save each rewrite's own scores"
    )
    add_scoring(parser)
    add_wandb(parser)

    parser = add_verb(
        commands, "sources", _sources, "print the test sentences for a system to rewrite"
    )
    add_corpus(parser)
    parser.add_argument("--style", help="only the sentences of this style")
    _add_directions(parser, "next; with any other, each line also has a tab and its target")

    parser = add_verb(commands, "leaderboard", _leaderboard, "score the published systems on Yelp")
    _add_systems(parser, required=False)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="save Markdown, LaTeX and JSON here"
    )
    parser.add_argument("--page", type=Path, metavar="FILE", help="another place for the Markdown")
    add_judges(parser, vectors=False)

    parser = add_verb(
        commands, "validity", _validity, "report how well the metrics agree with raters"
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="save Markdown and JSON here")
    add_json(parser)

    steps = commands.add_parser("ratings", help="run a blind human evaluation").add_subparsers(
        required=True, metavar="STEP"
    )
    parser = add_verb(steps, "export", _export, "write blind, shuffled rating sheets and their key")
    add_corpus(parser)
    _add_systems(parser, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument("--protocol", default="idel", help="idel (the default) or drlst")
    parser.add_argument("--raters", type=int, default=2, help="default: 2")
    parser.add_argument("--sentences", type=int, default=100, help="sources to rate (default: 100)")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser = add_verb(steps, "report", _report, "read the filled sheets: means, GM and agreement")
    parser.add_argument("folder", type=Path, metavar="DIR")
    add_json(parser)


def add_metrics(parser: argparse.ArgumentParser) -> None:
    """Add `--metric`."""
    parser.add_argument(
        "--metric",
        action="append",
        default=[],
        dest="metrics",
        metavar="NAME",
        help="add usable, bertscore, ref_bertscore, sari, j, or your own FILE.FUNCTION; repeatable",
    )


def add_scoring(parser: argparse.ArgumentParser) -> None:
    """Add every flag that chooses a judge, a metric or the directions."""
    add_metrics(parser)
    add = parser.add_argument
    add("--style-judge", metavar="MODEL", help="a classifier, an entailment model or an embedder")
    add(
        "--style-labels",
        nargs="+",
        default=[],
        metavar="LABEL=STYLE",
        help="the style that each of its labels, or each description, stands for",
    )
    add("--judge", metavar="MODEL", help="a language model that grades the rewrites too")
    add("--judge-url", metavar="URL", help="an OpenAI-compatible server that has it")
    _add_directions(parser, "all, or what a file's length implies")
    add_judges(parser)


def scoring(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `disentext.score` that the flags of `add_scoring` give."""
    if not all("=" in pair for pair in args.style_labels):
        raise DisentextError("--style-labels takes LABEL=STYLE, as in LABEL_0=negative")
    names = "metrics", "directions", "style_judge", "judge", "judge_url"
    labels = {"style_labels": dict(pair.split("=", 1) for pair in args.style_labels)}
    return judges(args) | labels | {name: getattr(args, name) for name in names}


def aside() -> redirect_stdout:
    """Keep what a user's metric or a library prints out of the result, on standard output."""
    return redirect_stdout(sys.stderr)


def _add_directions(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument(
        "--directions",
        nargs="+",
        default=[],
        metavar="FROM:TO",
        help=f"with over two styles: all, next, or those named (default: {default})",
    )


def _add_systems(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument(
        "--system",
        nargs="+",
        action="append",
        default=[],
        required=required,
        metavar=("NAME", "FILE"),
        help=f"a name, then {FILES}; repeat for each system",
    )


def _systems(args: argparse.Namespace) -> dict[str, list[Path]]:
    systems = {name: list(map(Path, files)) for name, *files in args.system}
    if len(systems) < len(args.system) or not all(systems.values()):
        raise DisentextError("each --system takes a name of its own, then its files")
    return systems


def _evaluate(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.evaluation_tables import run_tables

    options: Any = scoring(args) | {"strengths": args.strength, "settings": data_flags(args)}
    with aside():
        result = api.evaluate(args.model, method=args.method, **options)
    show(args, result, run_tables(result))


def _score(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.evaluation_tables import changes_table, score_table

    data = Path(args.source or "yelp")
    read = *(args.outputs or [args.pairs]), data, *data.rglob("*")
    require_apart(args.per_sentence, "--per-sentence", *read, args.vectors)
    options: Any = scoring(args) | {"pairs": args.pairs, "settings": data_flags(args)}
    with aside():
        result = api.score(outputs=args.outputs, **options)
    if args.per_sentence:
        write_columns(args.per_sentence, result.columns)
    tables = [score_table("Transfer", result, result, result["reference_rows"])]
    show(args, result, [changes_table(result), *tables] if "attributes" in result else tables)


def _sources(args: argparse.Namespace) -> None:
    from disentext.evaluation.task import NEXT, plan

    corpus = named_corpus(args)
    test, styles, texts = corpus.test, corpus.styles, corpus.test.texts()
    rows, targets = plan(styles, test.labels, test.targets, tuple(args.directions) or NEXT)
    wanted = styles.meets(test.labels[rows], styles.find(args.style)) if args.style else rows >= 0
    for row, target in zip(rows[wanted], targets[wanted], strict=True):
        print(
            f"{texts[row]}\t{styles[target]}" if styles.several or args.directions else texts[row]
        )


def _leaderboard(args: argparse.Namespace) -> None:
    from disentext.experiments.scoring.leaderboard import leaderboard, save, tables

    if args.page and not args.out:
        raise DisentextError("--page needs --out")
    systems = _systems(args)
    require_apart(args.page, "--page", *chain(*systems.values()))
    result = leaderboard(systems, pretrained=args.pretrained)
    if args.out:
        save(result, args.out, args.page)
    show(args, result, tables(result))


def _validity(args: argparse.Namespace) -> None:
    from disentext.experiments.scoring.validity import save, tables, validity

    result = validity()
    if args.out:
        save(result, args.out)
    show(args, result, tables(result))


def _export(args: argparse.Namespace) -> None:
    from disentext.experiments.scoring.rating_sheets import export_sheets

    options = {name: getattr(args, name) for name in ("protocol", "raters", "sentences", "seed")}
    print(*export_sheets(named_corpus(args), _systems(args), args.out, **options), sep="\n")


def _report(args: argparse.Namespace) -> None:
    from disentext.experiments.reports.evaluation_tables import ratings_table
    from disentext.experiments.scoring.rating_sheets import read_sheets

    result = read_sheets(args.folder)
    show(args, result, [ratings_table(result)])
