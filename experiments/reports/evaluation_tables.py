"""The evaluator's results as tables for people to read."""

from collections.abc import Mapping
from typing import Any

from disentext.evaluation.curve import LEVEL, self_bleu_at
from disentext.evaluation.metrics import METRICS
from disentext.evaluation.ratings import ASPECTS
from disentext.experiments.reports.attribute_tables import (
    changes_table,
    features_table,
    matrix_table,
)
from disentext.experiments.reports.table import Cell, Interval, Table, estimate
from disentext.experiments.runs import marks

Result = Mapping[str, Any]

MAX_DIRECTIONS = 3
REFERENCE_ROWS = {"copy": "copy the input", "real": "real text", "human": "human rewrites"}
_PROBES = {
    "style_in_content_means": "style from content means (accuracy)",
    "style_in_content_samples": "style from content samples (accuracy)",
    "words_in_style": "content words from style (AUC, chance 50)",
}


def reference_label(name: str, result: Result) -> str:
    """No person wrote the synthetic corpus or its rewrites."""
    synthetic = {"real": "corpus text", "human": "the grammar's rewrites"}
    return (REFERENCE_ROWS | (synthetic if "(synthetic)" in result["data"] else {}))[name]


def score_table(title: str, scores: Result, result: Result, references: Result) -> Table:
    """A row for each metric: overall, by direction, and for each of `references`."""
    few = len(scores["directions"]) <= MAX_DIRECTIONS
    directions = scores["directions"] if few else {}
    others = [*directions.values(), *references.values()]
    names = [name for name in METRICS if name in scores]
    judges = result["judge_accuracy"]
    notes = [
        f"{scores['sentences']:,} sentences, {scores['empty']:,} empty. Judges on dev: LSTM "
        f"{judges['lstm']:.1f}%, CNN {judges['cnn']:.1f}%. Signature {result['signature']}",
        *([] if few else ["The JSON has each direction."]),
    ]
    return Table(
        f"{title}: {result['data']}",
        [
            "metric",
            "all (95% interval)",
            *directions,
            *(reference_label(n, result) for n in references),
        ],
        [[METRICS[n].heading, estimate(scores, n), *(o.get(n) for o in others)] for n in names],
        notes,
        {METRICS[name].heading: METRICS[name].digits for name in names},
    )


def run_tables(result: Result) -> list[Table]:
    tables = _rewriting_tables(result) if "transfer" in result else []
    tables += _code_tables(result) if "leakage" in result else []
    tables += [matrix_table(result["probe_matrix"])] if "probe_matrix" in result else []
    tables += [features_table(result)] if "features" in result else []
    tables += [_curve_table(result["curve"])] if result.get("curve") else []
    own = marks.of_evaluations([result])
    for table in tables:
        table.title = marks.marked(table.title, own)
    tables[0].notes = [*tables[0].notes, *marks.legend(own)]
    return tables


def _rewriting_tables(result: Result) -> list[Table]:
    rows, default = result["reference_rows"], result["transfer_default"]
    strength = result["default_strength"]
    each = strength if isinstance(strength, Mapping) else {"": strength}
    shown = ", ".join(f"{attribute} {value:g}".strip() for attribute, value in each.items())
    transfers = {f"Transfer to the style's mean code, at the default strength ({shown})": default}
    if result["protocol"] == "example":
        title = "Transfer like an example sentence, at strength 1, as in the paper"
        transfers[title] = result["transfer"]
    real = {name: own["generation"] for name, own in rows.items() if "generation" in own}
    return [
        *([changes_table(default, strength)] if "attributes" in default else []),
        *(score_table(title, scores, result, rows) for title, scores in transfers.items()),
        score_table("Conditional generation", result["generation"], result, real),
    ]


def _code_tables(result: Result) -> list[Table]:
    leakage, spaces = result["leakage"], result["latent_accuracy"]
    divergences = ["MAD", "ED", "WD", "MMD"]
    return [
        Table(
            "Distance between the styles in each code",
            ["code", *divergences],
            [[code, *values.values()] for code, values in result["divergences"].items()],
            digits=dict.fromkeys(divergences, 3),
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


def _curve_table(curve: list[Result]) -> Table:
    names = list(curve[0]["intervals"])
    columns = ["strength", *(METRICS[name].heading for name in names)]
    points = [[f"{p['strength']:g}", *(estimate(p, name) for name in names)] for p in curve]
    kept = self_bleu_at(LEVEL, curve)
    crossing = f"Self-BLEU is {kept:.1f} at" if kept is not None else "It does not cross"
    return Table("Accuracy against content", columns, points, [f"{crossing} {LEVEL}% accuracy."])


def comparison_table(result: Result) -> Table:
    rows = [
        [
            METRICS[name].heading,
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
            "The verdict allows for testing many metrics, by Holm's method; p does not. "
            f"Signature {result['signature']}",
        ],
        {metric.heading: metric.digits for metric in METRICS.values()} | {"p": 3},
    )


def ratings_table(result: Result) -> Table:
    columns = [*ASPECTS, "GM"]
    rows: list[list[Cell]] = [
        [name, *(estimate(own, c.lower()) for c in columns), sum(own["disputed"].values())]
        for name, own in result["systems"].items()
    ]
    rows.append(["Krippendorff's alpha", *result["alpha"].values(), None, None])
    return Table(
        f"Human ratings, {result['protocol'].upper()}'s protocol: {result['data']}",
        ["system", *columns, "disputed"],
        rows,
        [f"{result['blank']:,} cells were left blank. Disputed grades are left out of the means."],
        dict.fromkeys(columns, 2),
    )
