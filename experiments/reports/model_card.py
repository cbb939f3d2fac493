"""`disentext export`: a model without the user's paths or sentences, and the card beside it."""

import json
import shlex
from pathlib import Path
from typing import Any

from disentext.errors import DisentextError
from disentext.evaluation.failures import warning_of
from disentext.experiments.reports.evaluation_tables import NO_GUARANTEE, features_table
from disentext.experiments.reports.table import Cell, Table
from disentext.experiments.runs.exported import exported_blueprint, write_export
from disentext.experiments.runs.stored import Record, StoredModel, record_of
from disentext.lightning_modules.base import BaseModule

INTRODUCTION = """\
This model rewrites a sentence in another style. It runs with the `disentext` package:

    {command}
"""
ERASER = """\
# Embeddings without a style

This model gives a sentence's embedding with the style taken out. It writes no text. It runs with
the `disentext` package:

    disentext encode FOLDER --out codes.npz 'Your sentence.'
"""
ERASER_LIMITS = f"""\
## Limits

- {NO_GUARANTEE}
- It removes the style from the kind of text that it was fitted to.
"""
LIMITS = """\
## Limits

- Automatic scores flatter rewrites. Read some before you rely on them:
  a rewrite can keep the old style, or lose a fact.
- It knows the kind of text that it was trained on, and repeats that text's biases.
- Its vocabulary lists the words of that text, names among them, and its weights may recall
  sentences of it.
"""
LICENCE = """\
## Licence

{weights} The terms of its corpus and of any pretrained model apply too.
The code of `disentext` is under the MIT licence.
"""


def export(model: StoredModel, out: Path, with_text: bool, licence: str | None) -> None:
    """Write a finished model to the folder `out`. `with_text` hands over what names its corpus."""
    if not model.finished:
        raise DisentextError(f"{model.path} is not finished; run its `train` command again")
    module = model.load()
    if not with_text and not module.forget_text():
        raise DisentextError(
            f"this {module.blueprint.method} model carries example sentences of yours, or can "
            "spell them in subwords; add --with-text to hand them over"
        )
    blueprint = exported_blueprint(module, with_text)
    licence = licence and "-".join(licence.lower().split())  # As the hub spells it.
    write_export(
        module, blueprint, card(model, module, record_of(blueprint), with_text, licence), out
    )


def card(
    model: StoredModel, module: BaseModule, record: Record, with_text: bool, licence: str | None
) -> str:
    """The model card. It names corpus and pretrained models as the exported `record` does."""
    blueprint, about, corpus = module.blueprint, model.provenance, record["data"]["description"]
    facts: list[list[Cell]] = [
        ["Method", model.title],
        ["Styles", ", ".join(module.styles.choices)],
        ["Corpus", corpus],
        ["Training", f"{about['profile']} profile, seed {about['seed']}, {about['hardware']}"],
        ["Longest training sentence", f"{blueprint.longest} tokens"],
        ["Example sentences", "may be included" if with_text else "none"],
    ]
    facts += [["Also needs", name] for name in record["pretrained"]]
    style = shlex.quote(" ".join(module.styles.choices[-1].split()))
    weights = (
        f"The weights are under `{licence}`." if licence else "Their owner has named no licence."
    )
    warning = warning_of(module.dev_scores)
    test, table = model.evaluation(), Table("About it", ["", ""], facts).markdown()
    if module.writes_text:
        body = [
            "# A style-transfer model\n",
            INTRODUCTION.format(command=f"disentext transfer FOLDER --to {style} 'Your sentence.'"),
            table,
            _scores(module.dev_scores.get("default"), test).markdown(),
            LIMITS + (f"- On dev, {warning.partition(';')[0]}.\n" if warning else ""),
        ]
    else:
        scores = [features_table(test | {"data": corpus}).markdown()] if test else []
        body = [ERASER, table, *scores, ERASER_LIMITS]
    head = f"---\nlibrary_name: disentext\nlicense: {json.dumps(licence or 'unknown')}\n---\n"
    return "\n".join([head, *body, LICENCE.format(weights=weights)])


def _scores(dev: dict[str, Any] | None, test: dict[str, Any] | None) -> Table:
    splits = {"Dev, on which it was chosen": dev, "Test": test and test["transfer_default"]}
    rows: list[list[Cell]] = [
        [name, row["acc"], row["self_bleu"]] if row else [name, "not measured", None]
        for name, row in splits.items()
    ]
    note = (
        "Accuracy is the percentage of rewrites in which a classifier finds the new style. "
        "Self-BLEU, from 0 to 100, is how much of the wording they keep."
    )
    return Table("Scores at its default strength", ["", "Accuracy", "Self-BLEU"], rows, [note])
