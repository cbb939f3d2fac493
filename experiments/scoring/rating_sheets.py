"""Export blind rating sheets, and read them back once they are filled in."""

import csv
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from disentext.datamodules.corpus import Corpus
from disentext.datamodules.text.edits import natural
from disentext.datamodules.text.lines import read_lines
from disentext.errors import DisentextError, unknown
from disentext.evaluation.metrics import geometric_mean
from disentext.evaluation.ratings import (
    ASPECTS,
    PROTOCOLS,
    Protocol,
    agreed_grade,
    krippendorff_alpha,
)
from disentext.evaluation.statistics import combine, mean_of, number, summarise
from disentext.experiments.scoring.tasks import Outputs, read_systems
from disentext.files import inert, read_record, write_csv, write_json, write_text

ASKED = "id", "source", "rewrite", "target"  # A rater who names the style does not see the last.


def export_sheets(
    corpus: Corpus,
    systems: Mapping[str, Outputs],
    folder: Path,
    *,
    protocol: str = "idel",
    raters: int = 2,
    sentences: int = 100,
    seed: int = 0,
) -> list[Path]:
    """Write a sheet for each rater under `folder`/sheets, and the key that they must not see.

    All systems are rated on the same sources, and an output that several share is rated once.
    """
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if raters < 1 or sentences < 1:
        raise DisentextError("there must be at least one rater and one sentence")
    if folder.is_file() or any(folder.glob("*")):
        raise DisentextError(f"{folder} exists and may hold ratings; choose a new folder")
    rules, rng, styles = PROTOCOLS[protocol], random.Random(seed), corpus.styles
    if rules.names_style and styles.several:
        raise DisentextError(f"{protocol}'s raters name one style; use --protocol drlst")
    task, read = read_systems(corpus, systems.values())
    assert task.labels is not None
    owners, rows = defaultdict(list), range(len(task.sources))
    for row in rng.sample(rows, min(sentences, len(rows))):
        for name, texts in zip(systems, read, strict=True):
            owners[row, corpus.tokenize(texts[row])].append(name)

    paths = [folder / "sheets" / f"rater-{rater + 1}.csv" for rater in range(raters)]
    items, cells, sheets = {}, {}, {path.name: list[str]() for path in paths}
    for i, (row, output) in enumerate(rng.sample(list(owners), len(owners))):
        item, target = f"item-{i + 1}", styles[task.targets[row]]
        items[item] = {
            "systems": owners[row, output],
            "from": styles[task.labels[row]],
            "to": target,
        }
        # One spelling for all, so that tokenisation cannot give a system away.
        pair = (natural(t.split(), corpus.tokenizer) for t in (task.sources[row].tokens, output))
        cells[item] = dict(zip(ASKED, (item, *pair, target), strict=True))
        for rater in range(raters)[: rules.raters_each]:
            sheets[paths[(i + rater) % raters].name].append(item)

    key = {"format": 1, "data": corpus.description, "protocol": protocol, "styles": styles}
    write_json(folder / "key.json", key | {"systems": [*systems], "items": items, "sheets": sheets})
    write_text(folder / "sheets" / "instructions.txt", _instructions(rules, styles))
    head = *(ASKED[:-1] if rules.names_style else ASKED), *ASPECTS
    for path in paths:
        rng.shuffle(ids := sheets[path.name])
        write_csv(path, [head, *(map(cells[item].get, head) for item in ids)], for_excel=True)
    return paths


def read_sheets(folder: Path) -> dict[str, Any]:
    """Each system's mean grades and their GM, and the raters' agreement."""
    key = read_record(folder / "key.json")
    rules, items, styles = PROTOCOLS[key["protocol"]], key["items"], key["styles"]
    answers = pd.DataFrame({aspect: {item: [] for item in items} for aspect in ASPECTS})
    named = {"style": styles} if rules.names_style else {}  # The others are graded.
    for name, ids in key["sheets"].items():
        for where, row in _rows(folder / "sheets" / Path(name).name, set(ids)):
            for aspect in ASPECTS:
                if cell := (row[aspect] or "").strip():
                    answer = _parse(cell, named.get(aspect), rules.scale, where)
                    answers[aspect][row["id"]].append(answer)
    if not (answered := int(answers.map(len).to_numpy().sum())):
        raise DisentextError(f"the sheets in {folder / 'sheets'} have not been filled in")

    # Agreement is measured first: leaving out the disagreements would flatter it.
    alpha = {a: number(krippendorff_alpha(answers[a], ordinal=a not in named)) for a in ASPECTS}
    if rules.names_style:
        answers["style"] = [
            [rules.scale[-1] if styles[style] == items[item]["to"] else 0 for style in unit]
            for item, unit in answers["style"].items()
        ]
    grades = answers.map(agreed_grade, tolerance=rules.tolerance)
    disputed, systems = answers.map(bool) & grades.isna(), {}
    for system in key["systems"]:
        rated = [i for i, item in items.items() if system in item["systems"]]
        measures = {aspect: mean_of(grades[aspect][rated].to_numpy()) for aspect in ASPECTS}
        measures["gm"] = combine(geometric_mean, *measures.values())
        systems[system] = summarise(measures, ["{from} → {to}".format_map(items[i]) for i in rated])
        systems[system]["disputed"] = disputed.loc[rated].sum().to_dict()
    blank = len(ASPECTS) * sum(map(len, key["sheets"].values())) - answered
    head = {name: key[name] for name in ("format", "data", "protocol")}
    return head | {"systems": systems, "alpha": alpha, "blank": blank}


def _rows(path: Path, ids: set[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """The rows of a sheet in any order, with whichever separator a spreadsheet saved it."""
    lines = list(read_lines(path))
    reader = csv.DictReader(lines, delimiter=max(",;\t", key="".join(lines[:1]).count))
    try:
        if missing := {"id", *ASPECTS} - set(reader.fieldnames or ()):
            raise DisentextError(f"{path} has lost the column {min(missing)!r}; put it back")
        for row in reader:
            where = f"{path}, line {reader.line_num}"
            if row["id"] in ids:
                ids.remove(row["id"])
                yield where, row
            elif any(row.values()):
                raise DisentextError(f"{where}: {row['id']!r} is repeated, or is another sheet's")
    except csv.Error as error:
        raise DisentextError(f"{path}, line {reader.line_num}: {error}; save it as CSV") from error


def _parse(cell: str, styles: Sequence[str] | None, scale: range, where: str) -> int:
    if styles is None:
        answers = {f"{grade}{end}": grade for grade in scale for end in ("", ".0", ",0")}
    else:
        answers = {form: i for i, name in enumerate(styles) for form in (name.lower(), inert(name))}
        answers |= {name: i for i, name in enumerate(styles)}
    if (answer := answers.get(cell, answers.get(cell.lower()))) is None:
        raise DisentextError(
            f"{where}: {cell!r} is not one of {', '.join(map(str, styles or scale))}"
        )
    return answer


def _instructions(rules: Protocol, styles: Sequence[str]) -> str:
    grade = f"from {rules.scale[0]} (not at all) to {rules.scale[-1]} (fully)"
    style = (
        f"which style does the rewrite have? Write one of: {', '.join(styles)}"
        if rules.names_style
        else f"how well does the rewrite have the target style, {grade}?"
    )
    return (
        "Fill in three cells of each row, on your own, and save the sheet as CSV.\n\n"
        f"style: {style}\n"
        f"content: style aside, how well does it keep what the source says, {grade}?\n"
        f"fluency: how natural is the rewrite as a sentence, {grade}?\n\n"
        "# stands for a number. Give an empty rewrite the lowest grades.\n"
    )
