"""`disentext report`: one HTML page that compares the runs under a directory.

Jinja escapes all text, and the page fetches nothing.
"""

import base64
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from disentext.errors import DisentextError
from disentext.evaluation.metrics import STRENGTHS, Column, column, columns_of, ranking_note
from disentext.experiments.reports import tsne
from disentext.experiments.reports.evaluation_tables import (
    MATRIX_TITLE,
    NO_GUARANTEE,
    changes_table,
    features_table,
    matrix_figure,
)
from disentext.experiments.reports.figures import (
    COLOURS,
    CURVES,
    Drawing,
    Plot,
    Series,
    curve_series,
    curves_plot,
)
from disentext.experiments.reports.records import Record, Runs, read_run
from disentext.experiments.reports.runs_table import PROTOCOLS, TESTED, added_keys
from disentext.experiments.reports.table import Table, estimate
from disentext.experiments.runs.directory import Run
from disentext.experiments.runs.opening import models_under, open_model
from disentext.experiments.runs.stored import StoredModel
from disentext.experiments.sweeps.state import RECORD, Sweep, sweep_plots
from disentext.experiments.training.history import sample_rewrites
from disentext.files import read_record, write_text
from disentext.inference.calibration import dev_curve
from disentext.inference.embedding import SentenceEmbedder

log = logging.getLogger(__name__)

SAMPLE = 400  # Dev sentences, for each trade-off curve and t-SNE plot.
BEST = "training.best"  # Where a record has the dev scores of the weights that were kept.
DEV_COLUMNS = [column(f"{BEST}.dev/{name}") for name in ("score", "acc", "self_bleu", "nll")]
ERASER_COLUMNS = [column(f"{BEST}.dev/{name}") for name in ("score", "probe", "neighbours")]
TEST_NOTE = (
    "Every run is at strength 1, as in the papers, and not at its own default strength. The first "
    "five scores go from 0 to 100. A copy has the best self-BLEU, so read it beside ACC."
)

_templates = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True)
html: Any = _templates.get_template("parts.html").module


@dataclass
class Entry:
    """One run of the page. All but `dev_curve` is from JSON, which opens even if weights do not."""

    name: str
    run: StoredModel
    record: Record
    state: str
    history: list[dict[str, float]]
    rewrites: list[dict[str, Any]] = field(default_factory=list)
    dev_curve: list[dict[str, float]] = field(default_factory=list)

    @classmethod
    def read(cls, name: str, run: StoredModel) -> "Entry":
        """Read a run's files. The dev scores of an unfinished run are its best so far."""
        record = read_run(run)
        if not isinstance(run, Run):
            return cls(name, run, record, "checkpoint", [record["training"].setdefault("best", {})])
        if not run.history_file.exists():
            raise DisentextError("it has not reached its first validation")
        history = read_record(run.history_file)
        rows = history["rows"]
        best = max((r for r in reversed(rows) if "dev/score" in r), key=lambda r: r["dev/score"])
        record["training"].setdefault("best", best)
        state = "finished" if run.finished else f"at step {rows[-1]['step']}"
        rewrites = [row for row in history["rewrites"] if row["step"] == best["step"]]
        return cls(name, run, record, state, rows, rewrites)

    def examine(self) -> Drawing:
        """Measure `dev_curve` and draw the t-SNE plot, which need the weights and the corpus."""
        log.info("Plotting %s", self.name)
        module, corpus = self.run.load(), self.run.corpus()
        options = module.loss_options
        if not ("served" in options.rewriting and options.served):  # A rewrite would be a request.
            self.dev_curve = dev_curve(module.rewriter, corpus, SAMPLE, STRENGTHS)
            self.rewrites = self.rewrites or sample_rewrites(module, corpus)
        return tsne.drawing({"": tsne.project(SentenceEmbedder(module), corpus.dev, SAMPLE)})


class Problems(list[list[str]]):
    """What could not be opened: where it is, what it is, and why."""

    @contextmanager
    def noted(self, where: str, what: str) -> Iterator[None]:
        """Note any error and go on, since one bad run must not cost the page."""
        try:
            yield
        except Exception as error:
            why = str(error) if isinstance(error, DisentextError) else f"unreadable: {error!r}"
            log.warning("%s: %s", where, why)
            self.append([where, what, why])


def write_report(
    root: Path,
    out: Path,
    top: int,
    methods: Sequence[str],
    figures: Path | None,
    data: Mapping[str, Any],
) -> None:
    """Write the page of all the runs, sweeps and saved tables under `root` to the file `out`.

    Of each corpus, the `top` runs with the best dev score are plotted, and their curves are also
    saved under `figures`. `methods` and `data` are as for a `StoredModel`.
    """
    if not 0 <= top <= len(COLOURS):
        raise DisentextError(f"--top must be from 0 to {len(COLOURS)}")
    problems, tables, sweeps = Problems(), [], []
    suffixes: dict[Path, str] = {}  # For the name of each run of a sweep: its trial's values.
    for latex in sorted(root.rglob("*.tex")):  # A saved table has its JSON beside it.
        if (file := latex.with_suffix(".json")).exists():
            with problems.noted(_name(file, root), "The table"):
                tables.append(html.table(Table.load(file)))
    for file in sorted(root.rglob(RECORD)):
        with problems.noted(_name(file.parent, root), "The sweep"):
            sweep = Sweep.load(file.parent)
            for trial in sweep.trials:
                suffixes |= {run.path: f" ({trial.name})" for run in sweep.runs(trial)}
            plots = [_plot(plot, legend=True) for plot in sweep_plots(sweep).values()]
            sweeps += [html.table(sweep.table()), html.figures(f"{sweep.path.name}: trials", plots)]
    corpora: dict[str, list[Entry]] = {}
    for path in models_under(root):
        with problems.noted(name := _name(path, root) + suffixes.get(path, ""), "The run"):
            entry = Entry.read(name, open_model(path, methods, data))
            corpora.setdefault(entry.run.record["data"]["fingerprint"], []).append(entry)
    if not (corpora or tables or sweeps or problems):
        raise DisentextError(f"there are no runs, sweeps or tables under {root}")

    sections = [("Tables", tables), ("Sweeps", sweeps)]
    for entries in corpora.values():
        entries.sort(key=lambda entry: -entry.record["training"]["best"].get("dev/score", 0))
        corpus = entries[0].run.record["data"]
        folder = f"{corpus['name']}-{corpus['fingerprint']!s:.6}".replace("/", "-")
        parts = _corpus(entries, top, problems, figures and figures / folder)
        sections.append((corpus["description"], list(parts)))
    if problems:
        table = Table("", ["Where", "What", "Why"], problems)
        sections.append(("Could not be opened", [html.table(table)]))
    page, title = _templates.get_template("page.html"), f"disentext: {root.resolve().name}"
    write_text(out, page.render(title=title, sections=sections))


def _name(path: Path, root: Path) -> str:
    return root.resolve().name if path == root else path.relative_to(root).as_posix()


def _corpus(
    entries: Sequence[Entry], top: int, problems: Problems, folder: Path | None
) -> Iterator[str]:
    """The parts of one corpus's section."""
    runs = Runs({entry.name: [entry.record] for entry in entries})
    yield from _codes(entries, runs)
    if not (entries := [entry for entry in entries if not entry.run.is_eraser]):
        return
    yield from map(html.table, _scores(entries, runs))

    # A second seed of one config comes after the first seed of every other.
    firsts = {repr(e.record["config"] | {"seed": None}): e.name for e in reversed(entries)}
    ordered = sorted(entries, key=lambda entry: entry.name not in firsts.values())
    shown, maps = ordered[:top], []
    for place, entry in enumerate(ordered):
        with problems.noted(entry.name, "Its model"):
            # Even a run that is not plotted says if its method is missing.
            _ = entry.run.config.cls
            if place < top:
                maps.append(_image(entry.examine(), "png", entry.name))
    if not shown:
        return
    yield html.under_legend(
        zip([e.name for e in shown], COLOURS, strict=False), _curves(shown, folder)
    )
    note = f"Up to {SAMPLE} dev sentences. The styles should part on the left and mix on the right."
    yield html.figures("t-SNE of the codes", maps, note, wide=True)

    rewrites = [{(r["source"], r["to"]): r["rewrite"] for r in entry.rewrites} for entry in shown]
    keys = dict.fromkeys(key for of_run in rewrites for key in of_run)
    table = Table(
        "Dev sentences, rewritten by each run's best weights at strength 1",
        ["Source", "To", *(runs.flagged(entry.name) for entry in shown)],
        [[*key, *(of_run.get(key) for of_run in rewrites)] for key in keys],
        prose=True,
    )
    yield html.table(table)


def _codes(entries: Sequence[Entry], runs: Runs) -> Iterator[str]:
    """The HTML of the erasers' scores, and of what evaluated runs do with several attributes."""
    if erasers := [entry.name for entry in entries if entry.run.is_eraser]:
        rows = [[runs.flagged(name), *runs.cells(name, ERASER_COLUMNS)] for name in erasers]
        yield html.table(Table("Erasers, on dev", ["Run", *ERASER_COLUMNS], rows, [NO_GUARANTEE]))
    matrices = []
    for name, (record,) in runs.records.items():
        if matrix := record.get("probe_matrix"):
            table = changes_table(record["transfer_default"], record["default_strength"])
            matrices.append(_image(matrix_figure(matrix), "svg", name))
        elif name in erasers and "features" in record:
            table = features_table(record)
        else:
            continue
        yield html.table(replace(table, title=f"{name}: {table.title}"))
    yield html.figures(MATRIX_TITLE, matrices, "The accuracy of fresh probes.")


def _scores(entries: Sequence[Entry], runs: Runs) -> Iterator[Table]:
    """The runs' dev scores, their test scores, and a list of those that have none yet."""
    columns = column(f"{BEST}.step"), *DEV_COLUMNS
    dev = []
    by_signatures = defaultdict(list)  # Different judges or metrics never share a table.
    for entry in entries:
        label, record = runs.flagged(entry.name), entry.record
        about = (record["config"][key] for key in ("method", "profile", "seed"))
        dev.append([label, *about, entry.state, *runs.cells(entry.name, columns)])
        added = (record["signatures"][key] for key in added_keys(record))
        by_signatures["; ".join([record.get("signature", ""), *added])].append(entry)
    yield Table(
        "On dev, at each run's best validation and strength 1",
        ["Run", "Method", "Profile", "Seed", "State", *columns],
        dev,
        [" ".join(shown.explained() for shown in DEV_COLUMNS), *runs.legend()],
    )
    untested = by_signatures.pop("", [])
    for signatures, alike in by_signatures.items():
        yield _test_scores(alike, runs, signatures)
    if untested:
        advice = "Run `disentext evaluate RUN` on each, and make this report again."
        names = [[runs.flagged(entry.name)] for entry in untested]
        yield Table("Without test scores", ["Run"], names, [advice])


def _test_scores(entries: Sequence[Entry], runs: Runs, signatures: str) -> Table:
    """The test scores of runs that have the same judges and the same added metrics."""
    first = entries[0].record
    columns = [columns_of(first)[key] for key in (*TESTED, *added_keys(first))]
    rows = [
        [
            runs.flagged(entry.name),
            *(estimate(entry.record["transfer"], shown.key) for shown in columns),
            PROTOCOLS.get(entry.record.get("protocol", "")),
        ]
        for entry in entries
    ]
    notes = [" ".join([*map(Column.explained, columns), TEST_NOTE, ranking_note(columns)])]
    notes.append(f"Signature: {signatures}")
    title = "Transfer on the test set, at strength 1"
    return Table(title, ["Run", *columns, "The style comes from"], rows, notes)


def _curves(entries: Sequence[Entry], folder: Path | None) -> list[str]:
    """The trade-off and the training curves, under their headings. They are saved in `folder`."""

    def drawn(name: str, plot: Plot) -> str:
        if folder and plot:
            plot.save(folder / name.replace("/", "-"))
        return _plot(plot)

    def by_step(key: str, title: str) -> str:
        series = []
        for entry in entries:
            points = {row["step"]: row[key] for row in entry.history if key in row}
            series.append(Series(entry.name, [*points], [*points.values()]))
        return drawn(key, Plot(title, "Step", title if folder else "", series))

    dev = [curve_series(entry.name, [entry.dev_curve]) for entry in entries]
    test = [curve_series(entry.name, [entry.record.get("curve", [])]) for entry in entries]
    plots = [
        drawn("trade-off-dev", curves_plot("Dev, judged by the selection classifier", dev)),
        drawn("trade-off-test", curves_plot("Test", test)),
    ]
    note = (
        f"Each line goes from strength 0 to {max(STRENGTHS):g}, with a marker at 1. Up and right "
        f"is better. On dev there are up to {SAMPLE} sentences."
    )
    return [html.figures("Trade-off between style and content", plots, note)] + [
        html.figures(heading, [by_step(*curve) for curve in titles.items()])
        for heading, titles in CURVES.items()
    ]


def _plot(plot: Plot, legend: bool = False) -> str:
    """The HTML of a plot, which is empty if the plot has no points."""
    drawing = Drawing(lambda figure: plot.draw(figure, legend), 2.4 if legend else 2.2)
    return _image(drawing, "svg", plot.title) if plot else ""


def _image(drawing: Drawing, kind: str, caption: str) -> str:
    media, data = "svg+xml" if kind == "svg" else kind, base64.b64encode(drawing.render(kind))
    return html.image(f"data:image/{media};base64,{data.decode()}", caption)
