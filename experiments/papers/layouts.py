"""From the results to a saved table or figure. Nothing here needs a run's weights or its corpus."""

import logging
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path

from disentext.evaluation.metrics import column, ranking_note
from disentext.experiments.papers.claims import claims_table
from disentext.experiments.papers.results import Evidence, Results
from disentext.experiments.papers.tables import PaperTable, read_data
from disentext.experiments.reports import tsne
from disentext.experiments.reports.evaluation_tables import NO_GUARANTEE, reference_label
from disentext.experiments.reports.figures import Plot, Series
from disentext.experiments.reports.records import Record, Runs, over_seeds, with_flags
from disentext.experiments.reports.table import Cell, Spread, Table
from disentext.files import read_record

log = logging.getLogger(__name__)

PUBLISHED = read_data("published")


def save(table: PaperTable, results: Results, data: str) -> Table | Path | None:
    """Write a table, or a figure, of one corpus. Nothing is written while no run has a result."""
    runs = Evidence(table, results, data)
    if not (runs.all or (runs.failed and table.layout == "scores")):
        return None
    if table.layout == "tsne":
        tsne.save(_first_seeds(runs), runs.stem, f"{runs.title}\n{runs.origin()}")
        return Path(f"{runs.stem}.png")
    made = LAYOUTS[table.layout](runs)
    if absent := [k for k, seeds in runs.records.items() if not (seeds or k in runs.failed)]:
        log.info("%s leaves out what has not been run: %s", table.name, ", ".join(absent))
    # A note that names a row is about that row.
    notes = [n for n in table.notes if not any(f" {label} " in f" {n}" for label in absent)]
    made.notes = [" ".join([*notes, *made.notes])]
    made.label = f"{table.name}-{Path(data).stem}-{results.profile}"
    made.save(runs.stem)
    if table.figure and runs.all:
        title = f"{runs.title}\n{runs.provenance('data')}; {results.profile} profile"
        if plot := FIGURES[table.figure](runs, title):
            plot.save(runs.stem)
    return made


def _scores(runs: Evidence) -> Table:
    """Each of our rows, its authors' outputs and the paper's figures, and then reference rows."""
    table, file = runs.table, Path(f"{runs.stem}-released.json")
    released = read_record(file) if file.exists() else {}
    signature = runs.signature({"the released outputs": released} if released else {})
    published = PUBLISHED.get(table.name, {}).get(runs.data, {})

    def cells(scores: Record) -> list[Cell]:
        """The row of text that no model of ours wrote, and so has no protocol or strength."""
        record = scores | {"transfer": scores, "transfer_default": scores}
        return Runs({"": [record]}).cells("", table.columns)

    rows: list[list[Cell]] = []
    rivals = []  # The paper's figures and the reference rows do not compete with ours.
    for label, seeds in runs.records.items():
        versions: list[list[Cell]] = []
        if label in runs.failed:
            versions.append(["ours", *["failed"] * len(table.columns)])
        elif seeds:
            count = "1 seed" if len(seeds) == 1 else f"{len(seeds)} seeds"
            rivals.append(len(rows))
            source = with_flags(f"ours, {count}", runs.flags(label))
            versions.append([source, *runs.cells(label, table.columns)])
        if label in released:
            versions.append(["its authors' outputs", *cells(released[label])])
        if versions and label in published:
            versions.append(["the paper's", *map(float, published[label])])
        rows += [["" if place else label, *row] for place, row in enumerate(versions)]
    notes = []
    if any(isinstance(cell, Spread) for row in rows for cell in row):
        notes.append("± is the standard deviation over seeds.")
    if published:
        notes.append("The paper's rows come from other data and other judges.")
    if any(shown.key.startswith("transfer") for shown in table.columns):
        notes.append(ranking_note(table.columns))
    if runs.all:
        record = max(runs.all, key=lambda record: record["signature"] == signature)
        for name, scores in record["reference_rows"].items():
            if set(row := cells(scores)) != {None}:
                rows.append([reference_label(name, record), "reference", *row])
        notes += [runs.origin(), f"Signature: {signature}"]
    return Table(runs.title, ["", "Source", *table.columns], rows, notes, rivals=rivals)


def _first_seeds(runs: Evidence) -> dict[str, Record]:
    """The first record of each row that has one."""
    runs.signature()  # It refuses runs of different data.
    return {runs.flagged(label): seeds[0] for label, seeds in runs.records.items() if seeds}


def _rewrites(runs: Evidence) -> Table:
    """The same sentences, with a column for each model's rewrites."""
    samples = _first_seeds(runs)
    columns = runs.all[0]["given"] | {label: samples[label]["rewrites"] for label in samples}
    rows = list(zip(*columns.values(), strict=True))
    return Table(runs.title, list(columns), rows, [runs.origin()], prose=True)


def _attributes(runs: Evidence) -> Table:
    """For each method, each way of changing an attribute, at the strength chosen on dev."""
    rows: list[list[Cell]] = []
    for label, seeds in runs.records.items():
        ways = seeds[0]["transfer_default"]["directions"] if seeds else ()
        for place, way in enumerate(sorted(ways)):
            source, _, target = way.rpartition(" → ")
            name, scores = target.partition("=")[0], f"transfer_default.directions.{way}"
            columns = [
                column(f"default_strength.{name}", "default_strength"),
                column(f"{scores}.acc", heading="Changed"),
                column(f"{scores}.kept"),
                column(f"{scores}.self_bleu"),
            ]
            shown = target if source else f"{target}, from no label"
            leaks = [_leak(record, name) for record in seeds]
            leak = over_seeds(leaks) if all(leaks) else None
            head = "" if place else runs.flagged(label)
            rows.append([head, shown, *runs.cells(label, columns), leak])
    return _with_failed_rows(runs, Table(runs.title, ["", "To", *columns, "Leak"], rows))


def _leak(record: Record, attribute: str) -> float:
    """The most that a probe reads of another attribute from this one's part, or else 0."""
    read = record["probe_matrix"].get(f"{attribute} part", {})
    return max((value or 0 for other, value in read.items() if other != attribute), default=0)


def _codes(runs: Evidence) -> Table:
    """Each method's codes without the first attribute, as features."""
    features = runs.all[0]["features"]
    removed, *others = features["probes"]
    probes = [(removed, "linear"), (removed, "MLP"), *((name, "linear") for name in others)]
    columns = [
        column(f"features.probes.{name}.{kind.lower()}", "probes", heading=f"{name}, {kind}")
        for name, kind in probes
    ]
    columns += [column("features.neighbours"), column("features.finds_rewrite")]
    rows = [
        [runs.flagged(label), *runs.cells(label, columns)]
        for label, seeds in runs.records.items()
        if seeds
    ]
    note = (
        f"Fresh probes learn from {features['probe_sentences']:,} sentences that no eraser saw. "
        f"A source looks for its human rewrite among {features.get('rewrites', 'none')}. IDEL and "
        "DRLST give their content code with the other attributes' parts of the style code."
    )
    return _with_failed_rows(runs, Table(runs.title, ["", *columns], rows, [note, NO_GUARANTEE]))


def _with_failed_rows(runs: Evidence, table: Table) -> Table:
    """Add an empty row for each model that has just failed, and the note on the runs' origin."""
    blank = [None] * (len(table.columns) - 1)
    table.rows = [*table.rows, *([f"{label} (failed)", *blank] for label in sorted(runs.failed))]
    table.notes = [*table.notes, runs.origin()]
    return table


def _against_bound(runs: Evidence, title: str) -> Plot:
    """The table's last two columns against the weight of IDEL's bound."""
    weights = {
        label: 0 if config["method"] == "idel-minus" else config["loss"]["bound"]
        for label, seeds in runs.records.items()
        for config in (record["config"] for record in seeds)
    }
    labels = sorted(weights, key=weights.__getitem__)
    series = []
    for shown in runs.table.columns[-2:]:
        if by_seed := list(zip_longest(*(runs.values(label, shown.key) for label in labels))):
            series.append(Series(shown.heading, range(len(labels)), by_seed))
    categories = [f"{weights[label]:g}" for label in labels]
    return Plot(title, "The bound's weight", "Score", series, categories=categories)


def _leak_against_use(runs: Evidence, title: str) -> Plot:
    """What a probe still reads of the removed attribute, against the neighbours that remain."""
    removed, *_ = runs.all[0]["features"]["probes"]
    keys = "features.neighbours", f"features.probes.{removed}.best"
    series = []
    for label in (label for label, seeds in runs.records.items() if seeds):
        x, y = ([[value] for value in runs.values(label, key)] for key in keys)
        series.append(Series(label, x, y, line=False))
    return Plot(
        title, "Nearest neighbours kept", "The removed attribute, by the best probe", series
    )


LAYOUTS: dict[str, Callable[[Evidence], Table]] = {
    "scores": _scores,
    "claims": claims_table,
    "rewrites": _rewrites,
    "attributes": _attributes,
    "codes": _codes,
}
FIGURES: dict[str, Callable[[Evidence, str], Plot]] = {
    "curves": Evidence.curves,
    "bound": _against_bound,
    "leak": _leak_against_use,
}
