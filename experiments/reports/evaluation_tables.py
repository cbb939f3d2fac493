"""The evaluator's results as tables and figures for people to read."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from disentext.evaluation.disentanglement import KEYS
from disentext.evaluation.metrics import (
    COLUMNS,
    LEVEL,
    METRICS,
    columns_of,
    ranking_note,
    self_bleu_at,
)
from disentext.evaluation.probes import KINDS, NEIGHBOURS
from disentext.evaluation.ratings import ASPECTS
from disentext.experiments.reports.figures import Drawing, Plot, Series, curve_series, curves_plot
from disentext.experiments.reports.records import flags_of, legend, with_flags
from disentext.experiments.reports.table import Cell, Interval, Table, estimate

Result = Mapping[str, Any]

MAX_DIRECTIONS = 3
REFERENCE_ROWS = {"copy": "copy the input", "real": "real text", "human": "human rewrites"}
_PROBES = {
    "style_in_content_means": "style from content means (accuracy)",
    "style_in_content_samples": "style from content samples (accuracy)",
    "words_in_style": "content words from style (AUC, chance 50)",
}

Matrix = Mapping[str, Mapping[str, float | None]]  # By code, then by attribute.
MATRIX_TITLE = "What each part of the code reveals about each attribute"
NO_JUDGE = "For ACC, name a --style-judge, or a corpus to learn one from with --data."
NO_GUARANTEE = "A stronger probe may read more: this is no guarantee of privacy or fairness."


def reference_label(name: str, result: Result) -> str:
    """What a reference row is called. No person wrote the synthetic corpus or its rewrites."""
    synthetic = {"real": "corpus text", "human": "the grammar's rewrites"}
    return (REFERENCE_ROWS | (synthetic if "(synthetic)" in result["data"] else {}))[name]


def score_table(title: str, scores: Result, result: Result, references: Result) -> Table:
    """A row for each metric: overall, by direction, and for each of `references`."""
    directions = scores["directions"]
    shown = [c for c in columns_of(result).values() if c.key in scores]
    notes = [f"{scores['sentences']:,} sentences, {scores['empty']:,} empty. {judges_note(result)}"]
    if "→" in next(iter(directions)):  # Sentences that were generated have only a style.
        notes.append(ranking_note(shown))
    if len(directions) > MAX_DIRECTIONS:
        notes.append("The JSON has each direction.")
    others = directions if 1 < len(directions) <= MAX_DIRECTIONS else {}
    others = others | {reference_label(name, result): references[name] for name in references}
    rows = [
        [c.heading, estimate(scores, c.key), *(other.get(c.key) for other in others.values())]
        for c in shown
    ]
    columns = "metric", "all (95% interval)", *others
    return Table(f"{title}: {result['data']}", columns, rows, notes, _digits(result))


def judges_note(result: Result) -> str:
    """How good a result's judges of style are, which directions it tested, and its signature."""
    accuracies = ", ".join(
        f"{name.upper() if name in ('lstm', 'cnn') else name} {accuracy:.1f}%"
        for name, accuracy in result["judge_accuracy"].items()
    )
    note = f"Judges on real text: {accuracies}." if accuracies else NO_JUDGE
    if coverage := result.get("coverage"):
        note += " {tested:,} of the {of:,} directions are tested.".format_map(coverage)
    return f"{note} Signature {result['signature']}"


def _digits(result: Result) -> dict[str, int]:
    return {shown.heading: shown.digits for shown in columns_of(result).values()}


def run_tables(result: Result) -> list[Table]:
    """All that `disentext evaluate` prints of a run's evaluation."""
    tables = _rewriting_tables(result) if "transfer" in result else []
    if "leakage" in result:
        tables += _code_tables(result)
    if "codes" in result:
        tables.append(_disentanglement_table(result["codes"]))
    if "probe_matrix" in result:
        tables.append(matrix_table(result["probe_matrix"]))
    if unseen := result.get("unseen"):
        rows = [[name, accuracy] for name, accuracy in unseen.items()]
        title = "How often five texts of an unseen style find another text of it"
        tables.append(Table(title, ["by", "accuracy"], rows))
    tables.append(features_table(result))
    if "curve" in result:
        tables.append(_curve_table(result["curve"]))
    flags = flags_of([result])
    for table in tables:
        table.title = with_flags(table.title, flags)
    tables[0].notes = [*tables[0].notes, *legend(flags)]
    return tables


def save_figures(result: Result, title: str, folder: Path) -> None:
    """Draw a run's curve beside the reference rows, and any probes or degrees, into `folder`."""
    if matrix := result.get("probe_matrix"):
        table = matrix_table(matrix)
        matrix_figure(matrix).save(folder / "probes", table.title, [table.columns, *table.rows])
    if asked := result.get("transfer_default", {}).get("degrees"):
        written = Series(title, *np.transpose(asked))
        Plot(title, "Degree asked for", "Mean degree written", [written]).save(folder / "degrees")
    if "curve" in result:
        series = [curve_series(title, [result["curve"]])] + [
            Series(reference_label(name, result), [row["self_bleu"]], [row["acc"]], line=False)
            for name, row in result["reference_rows"].items()
        ]
        caption = f"{title} by strength, marked at 1\n{result['data']}"
        curves_plot(caption, series).save(folder / "curve")


def _rewriting_tables(result: Result) -> list[Table]:
    rows, default = result["reference_rows"], result["transfer_default"]
    strength = result["default_strength"]
    each = strength if isinstance(strength, Mapping) else {"": strength}
    shown = ", ".join(f"{attribute} {value:g}".strip() for attribute, value in each.items())
    transfers = {f"Transfer to the style's mean code, at the default strength ({shown})": default}
    if result["protocol"] == "example":
        title = "Transfer like an example sentence, at strength 1, as in the paper"
        transfers[title] = result["transfer"]
    real = {name: row["generation"] for name, row in rows.items() if "generation" in row}
    return [
        *([changes_table(default, strength)] if "attributes" in default else []),
        *(score_table(title, scores, result, rows) for title, scores in transfers.items()),
        score_table("Conditional generation", result["generation"], result, real),
    ]


def _code_tables(result: Result) -> list[Table]:
    leakage, spaces = result["leakage"], result["latent_accuracy"]
    return [
        Table(
            "Distance between the styles in each code",
            ["code", *map(COLUMNS.get, result["divergences"]["style"])],
            [[code, *values.values()] for code, values in result["divergences"].items()],
        ),
        Table(
            "What fresh probes read from the codes",
            ["probe", "linear", "MLP"],
            [
                [label, estimate(leakage, f"{name}_linear"), estimate(leakage, f"{name}_mlp")]
                for name, label in _PROBES.items()
            ]
            + [
                ["style from style (accuracy)", estimate(spaces, "style"), None],
                ["style from both (accuracy)", estimate(spaces, "both"), None],
            ],
            [f"Accuracy by chance is {leakage['chance']:.1f}."],
        ),
    ]


def _disentanglement_table(codes: Result) -> Table:
    rows = [["dimension", *map(codes.get, KEYS)], ["code", *map(codes["by_code"].get, KEYS)]]
    note = (
        "The published scores are by dimension, and are low if several dimensions share a factor. "
        "The codes share at least {:z.2f} bits ({:z.2f} to {:z.2f}), by InfoNCE on held-out text."
    ).format(codes["mutual_information"], *codes["intervals"]["mutual_information"])
    return Table("Disentanglement", ["by", *map(COLUMNS.get, KEYS)], rows, [note])


def _curve_table(curve: list[Result]) -> Table:
    names = curve[0]["intervals"]
    points = [[f"{p['strength']:g}", *(estimate(p, name) for name in names)] for p in curve]
    columns = "strength", *map(METRICS.get, names)
    kept = self_bleu_at(LEVEL, curve)
    crossing = f"Self-BLEU is {kept:.1f} at" if kept is not None else "It does not cross"
    return Table("Accuracy against content", columns, points, [f"{crossing} {LEVEL}% accuracy."])


def comparison_table(result: Result) -> Table:
    """What `disentext compare` prints: the test of each metric."""
    columns = columns_of(result)
    rows = [
        [
            columns[name].heading,
            test["first"],
            test["second"],
            Interval(test["difference"], *test["interval"]),
            test["p"],
            test["verdict"],
        ]
        for name, test in result["metrics"].items()
    ]
    return Table(
        f"First less second: {result['data']}",
        ["metric", "first", "second", "difference (95% interval)", "p", "verdict"],
        rows,
        [
            result["scope"],
            ranking_note(columns[name] for name in result["metrics"]),
            "The verdict allows for testing many metrics, by Holm's method; p does not. "
            f"{judges_note(result)}",
        ],
        _digits(result) | {"p": 3},
    )


def ratings_table(result: Result) -> Table:
    """What `disentext ratings report` prints: each system's grades, and the raters' agreement."""
    columns = [*ASPECTS, "GM"]
    rows: list[list[Cell]] = [
        [name, *(estimate(grades, c.lower()) for c in columns), sum(grades["disputed"].values())]
        for name, grades in result["systems"].items()
    ]
    rows.append(["Krippendorff's alpha", *result["alpha"].values(), None, None])
    return Table(
        f"Human ratings, {result['protocol'].upper()}'s protocol: {result['data']}",
        ["system", *columns, "disputed"],
        rows,
        [f"{result['blank']:,} cells were left blank. Disputed grades are left out of the means."],
        dict.fromkeys(columns, 2),
    )


def changes_table(scores: Result, strengths: Any = None) -> Table:
    """A row for each attribute that was to change, and under it one for each direction."""
    attributes, rows = scores["attributes"], []
    kept = [key for key in next(iter(attributes.values())) if key.startswith("kept:")]
    for name, overall in attributes.items():
        label = f"{name}, at strength {strengths[name]:g}" if name in (strengths or ()) else name
        ways = {k: v for k, v in scores["directions"].items() if k.startswith(f"{name}=")}
        for heading, row in {label: overall, **ways}.items():
            shown = heading.replace(f"{name}=", "")
            rows.append([shown, estimate(row, "acc"), *map(row.get, (*kept, "self_bleu"))])
    columns = "to change", "changed", *(f"{key[5:]} kept" for key in kept), "self-BLEU"
    note = "An attribute is kept if its judge reads it in the rewrite as in the source."
    return Table("Changing one attribute", columns, rows, [note])


def matrix_table(matrix: Matrix) -> Table:
    """What probes read of each attribute from each part of the code."""
    rows = [[code, *row.values()] for code, row in matrix.items()]
    note = "The balanced accuracy of the better of a linear probe and an MLP."
    return Table(MATRIX_TITLE, ["code", *matrix["content"]], rows, [note])


def matrix_figure(matrix: Matrix) -> Drawing:
    """The probes' accuracies as a heat map."""
    values = np.array([[*row.values()] for row in matrix.values()], float)

    def draw(figure: Any) -> None:
        axes, least = figure.subplots(), np.nanmin(values, initial=50)
        axes.imshow(values, cmap="Blues", vmin=least, vmax=100, aspect="auto")
        for (row, column), value in np.ndenumerate(values):
            if np.isfinite(value):
                colour = "white" if value > 80 else "black"
                axes.text(column, row, f"{value:.0f}", color=colour, ha="center", va="center")
        axes.set_xticks(range(values.shape[1]), matrix["content"])
        axes.set_yticks(range(len(values)), matrix)

    return Drawing(draw, 2.0)


def features_table(result: Result) -> Table:
    """What probes read from the content code, and what a search still finds with it."""
    features = result["features"]
    rows: list[list[Cell]] = [
        [
            f"{name} ({'removed' if name in features['removed'] else 'should stay'}), {kind} probe",
            estimate(probes, kind),
            probes["chance"],
        ]
        for name, probes in features["probes"].items()
        for kind in KINDS
    ]
    if "neighbours" in features:
        rows.append([f"{NEIGHBOURS} nearest neighbours kept", features["neighbours"], None])
    if "finds_rewrite" in features:
        label = f"finds its rewrite, among {features['rewrites']}"
        rows.append([label, estimate(features, "finds_rewrite"), None])
    note = f"The probes learnt from {features['probe_sentences']:,} sentences. {NO_GUARANTEE}"
    title = f"The content code as features: {result['data']}"
    return Table(title, ["", "percent (95% interval)", "by chance"], rows, [note])
