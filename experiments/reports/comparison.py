"""One HTML page that compares the runs under a directory."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from disentext.errors import DisentextError
from disentext.evaluation.curve import STRENGTHS
from disentext.evaluation.failures import failures_of
from disentext.experiments.reports import page
from disentext.experiments.reports.attribute_tables import (
    MATRIX_HEIGHT,
    MATRIX_TITLE,
    NO_GUARANTEE,
    changes_table,
    draw_matrix,
    features_table,
)
from disentext.experiments.reports.curves import CURVES
from disentext.experiments.reports.figures import COLOURS, Plot, Series, render
from disentext.experiments.reports.runs_table import PROTOCOLS, TESTED
from disentext.experiments.reports.strength_curves import curve_series, curves_plot
from disentext.experiments.reports.table import Table, lookup
from disentext.experiments.reports.tsne import plot_tsne
from disentext.experiments.runs import marks
from disentext.experiments.runs.directory import Run
from disentext.experiments.runs.opening import models_under, open_model
from disentext.experiments.runs.stored import StoredModel
from disentext.experiments.sweeps.plots import sweep_plots
from disentext.experiments.sweeps.state import RECORD, Sweep
from disentext.experiments.training.callbacks.samples import sample_rewrites
from disentext.files import read_record, write_text
from disentext.inference.calibration import dev_curve
from disentext.inference.rewriter import Rewriter

log = logging.getLogger(__name__)

SAMPLE = 400  # Dev sentences, for each trade-off curve and t-SNE plot.
TEST_COLUMNS = (
    "Every run is at strength 1, as in the papers, and not at its own default strength. ACC is the "
    "percentage of rewrites that a classifier puts in the target style. BLEU is their likeness to "
    "real sentences, and S-BLEU to their sources. GM is the geometric mean of these three. Joint "
    "multiplies each rewrite's style, content and fluency. All go from 0 to 100. A copy of the "
    "input has the best S-BLEU, so read it beside ACC."
)


@dataclass
class Entry:
    """What a run's JSON files say. They stay readable when its weights no longer load."""

    name: str
    run: StoredModel
    rows: list[dict[str, float]]
    best: dict[str, float]
    rewrites: list[dict[str, Any]]
    evaluation: dict[str, Any] | None
    about: list[Any]
    marks: list[str]

    @classmethod
    def read(cls, name: str, run: StoredModel) -> "Entry":
        config, evaluation = run.record["config"], run.evaluation()
        if not isinstance(run, Run):  # It has no history but its own validation, if it has that.
            best, rewrites, state = run.metrics.get("best", {}), [], "checkpoint"
            rows = [best] if best else []
        elif not run.history_file.exists():
            raise DisentextError("it has not reached its first validation")
        else:
            history = read_record(run.history_file)
            rows = history["rows"]
            best = max(
                reversed([r for r in rows if "dev/score" in r]), key=lambda r: r["dev/score"]
            )
            rewrites = [row for row in history["rewrites"] if row["step"] == best["step"]]
            state = "finished" if run.finished else f"at step {rows[-1]['step']}"
        about = [config["method"], config["profile"], config["seed"], state]
        own = failures_of(run.metrics) + [marks.LEAKY_DEV] * bool(
            evaluation and evaluation["leaky_dev"]
        )
        return cls(
            name, run, rows, best | run.metrics.get("best", {}), rewrites, evaluation, about, own
        )

    @property
    def label(self) -> str:
        return marks.marked(self.name, self.marks)


def write_report(
    root: Path,
    out: Path,
    top: int = 8,
    methods: Sequence[str] = (),
    figures: Path | None = None,
    data: Mapping[str, Any] | None = None,
) -> None:
    """Every run is in the tables. Of each corpus, the `top` with the best dev score are plotted.

    `methods` and `data` are as for a `StoredModel`. The curves are also saved under `figures`.
    """
    if not 0 <= top <= len(COLOURS):
        raise DisentextError(f"--top must be from 0 to {len(COLOURS)}")
    problems: list[list[str]] = []
    corpora: dict[str, list[Entry]] = {}
    tables, sweeps = [], []
    trials: dict[Path, str] = {}  # What each run of a sweep was given.
    for file in _files(root):
        name = _name(file.parent, root)
        if file.name != RECORD:
            tables.append(_attempt(problems, f"{name}/{file.name}", "The table", _saved, file))
        elif sweep := _attempt(problems, name, "The sweep", Sweep.load, file.parent):
            sweeps.append(_attempt(problems, name, "The sweep", _sweep, sweep))
            trials |= {sweep.folder(t, s): t.name for t in sweep.trials for s in sweep.spec.seeds}
    for path in models_under(root):
        name = _name(path, root) + f" ({trials.get(path)})" * (path in trials)
        if entry := _attempt(
            problems, name, "The run", Entry.read, name, open_model(path, methods, data)
        ):
            corpora.setdefault(entry.run.record["data"]["fingerprint"], []).append(entry)
    if not (corpora or tables or sweeps or problems):
        raise DisentextError(f"there are no runs, sweeps or tables under {root}")

    sections = [
        ("Tables", list(filter(None, tables))),
        ("Sweeps", list(filter(None, sweeps))),
    ]
    for entries in corpora.values():
        entries.sort(key=lambda entry: -entry.best.get("dev/score", 0))
        corpus = entries[0].run.record["data"]
        mark = f"{corpus['name']}-{corpus['fingerprint']!s:.6}".replace("/", "-")
        folder_for = figures and figures / mark
        sections.append((corpus["description"], list(_corpus(entries, top, problems, folder_for))))
    if problems:
        table = Table("", ["Where", "What", "Why"], problems)
        sections.append(("Could not be opened", [page.table(table.json())]))
    write_text(out, page.document(f"disentext: {root.resolve().name}", sections))


def _name(path: Path, root: Path) -> str:
    return root.resolve().name if path == root else path.relative_to(root).as_posix()


def _files(root: Path) -> Iterator[Path]:
    """The records of sweeps, and saved tables, which have a .tex beside them."""
    for folder, children, names in os.walk(root):
        inside = "run.json" in names
        children[:] = [] if inside else sorted(c for c in children if c not in ("wandb", "slurm"))
        for name in sorted(names):
            saved = name.endswith(".json") and f"{name.removesuffix('.json')}.tex" in names
            if saved or name == RECORD:
                yield Path(folder, name)


def _attempt(problems: list[list[str]], where: str, what: str, work: Callable, *args: Any) -> Any:
    try:
        return work(*args)
    except Exception as error:  # One bad run must not cost the page.
        why = str(error) if isinstance(error, DisentextError) else f"unreadable: {error!r}"
        log.warning("%s: %s", where, why)
        problems.append([where, what, why])
        return None


def _sweep(sweep: Sweep) -> str:
    table, plots = sweep.table(), [page.plot(p, legend=True) for p in sweep_plots(sweep).values()]
    return page.table(table.json(), table.digits) + page.figures(
        f"{sweep.path.name}: trials", plots
    )


def _saved(file: Path) -> str:
    return page.table(read_record(file))


def _corpus(
    entries: Sequence[Entry], top: int, problems: list[list[str]], folder: Path | None
) -> Iterator[str]:
    yield from _codes(entries)
    if not (entries := [entry for entry in entries if not entry.run.is_eraser]):
        return
    yield from _scores(entries)
    # A second seed of one config comes after the first seed of every other.
    firsts: dict[str, Entry] = {}
    for entry in entries:
        firsts.setdefault(repr(entry.run.record["config"] | {"seed": None}), entry)
    leaders = {entry.name for entry in firsts.values()}
    ordered = sorted(entries, key=lambda entry: entry.name not in leaders)
    for entry in ordered[top:]:
        _attempt(problems, entry.name, "Its model", lambda run: run.config.cls, entry.run)
    if not (shown := ordered[:top]):
        return
    figures = [_attempt(problems, e.name, "Its model", _examine, e) for e in shown]

    def drawn(name: str, plot: Plot) -> str:
        if folder and plot:
            plot.save(folder / name.replace("/", "-"))
        return page.plot(plot)

    def trade_off(name: str, title: str, curves: Sequence[Any]) -> str:
        series = [curve_series(e.name, [curve]) for e, curve in zip(shown, curves, strict=True)]
        return drawn(f"trade-off-{name}", curves_plot(title, series))

    def by_step(key: str, title: str) -> str:
        own = ((e.name, [row for row in e.rows if key in row]) for e in shown)
        series = [Series(n, [r["step"] for r in rows], [r[key] for r in rows]) for n, rows in own]
        return drawn(key, Plot(title, "Step", title if folder else "", series))

    plots = [
        trade_off(
            "dev", "Dev, judged by the selection classifier", [f[0] if f else [] for f in figures]
        ),
        trade_off("test", "Test", [(e.evaluation or {}).get("curve", []) for e in shown]),
    ]
    note = (
        f"Each line goes from strength 0 to {max(STRENGTHS):g}, with a marker at 1. Up and right "
        f"is better. On dev there are up to {SAMPLE} sentences."
    )
    parts = [page.figures("Trade-off between style and content", plots, note)]
    for heading, titles in CURVES.items():
        parts.append(page.figures(heading, [by_step(*curve) for curve in titles.items()]))
    yield page.under_legend([entry.name for entry in shown], parts)

    plots = [page.image(f[1], "png", e.name) for e, f in zip(shown, figures, strict=True) if f]
    note = f"Up to {SAMPLE} dev sentences. The styles should part on the left and mix on the right."
    yield page.figures("t-SNE of the codes", plots, note, wide=True)
    yield _rewrites(shown)


def _codes(entries: Sequence[Entry]) -> Iterator[str]:
    """The erasers, and what evaluated runs do with several attributes."""
    dev = {"Score": "dev/score", "Probe": "dev/probe", "Neighbours kept": "dev/neighbours"}
    erasers = [entry for entry in entries if entry.run.is_eraser]
    if rows := [[entry.label, *map(entry.best.get, dev.values())] for entry in erasers]:
        yield page.table(Table("Erasers, on dev", ["Run", *dev], rows, [NO_GUARANTEE]).json())
    matrices = []
    for entry, result in ((entry, entry.evaluation or {}) for entry in entries):
        tables = [features_table(result)] if result and entry in erasers else []
        if matrix := result.get("probe_matrix"):
            tables.append(changes_table(result["transfer_default"], result["default_strength"]))
            drawn = render(draw_matrix(matrix), MATRIX_HEIGHT, "svg")
            matrices.append(page.image(drawn, "svg+xml", entry.name))
        yield from (
            page.table(own.json() | {"title": f"{entry.name}: {own.title}"}) for own in tables
        )
    if matrices:
        yield page.figures(MATRIX_TITLE, matrices, "The accuracy of fresh probes.")


def _scores(entries: Sequence[Entry]) -> Iterator[str]:
    """Tables of the runs' dev scores, of their test scores, and of those that have none yet."""
    dev = {"Score": "dev/score", "ACC": "dev/acc", "S-BLEU": "dev/self_bleu", "NLL": "dev/nll"}
    table = Table(
        "On dev, at each run's best validation and strength 1",
        ["Run", "Method", "Profile", "Seed", "State", "Best step", *dev],
        [[e.label, *e.about, e.best.get("step"), *map(e.best.get, dev.values())] for e in entries],
        [
            "Score is the geometric mean of ACC, by the selection classifier, and S-BLEU. NLL is "
            "the loss of reconstruction, in nats a word.",
            *marks.legend(mark for entry in entries for mark in entry.marks),
        ],
    )
    yield page.table(table.json(), dict.fromkeys(dev, 1) | {"NLL": 3})
    signed: dict[Any, list[Any]] = {}  # Scores from different judges never share a table.
    for entry in entries:
        if result := entry.evaluation:
            scores = [lookup(result, f"transfer.{key}") for key in TESTED.values()]
            row = [entry.label, *scores, PROTOCOLS.get(result.get("protocol", ""))]
            signed.setdefault(result.get("signature"), []).append(row)
    for signature, rows in signed.items():
        columns = ["Run", *TESTED, "The style comes from"]
        notes = [TEST_COLUMNS, f"Signature: {signature}"]
        table = Table("Transfer on the test set, at strength 1", columns, rows, notes)
        yield page.table(table.json(), dict.fromkeys(TESTED, 1))
    if rows := [[entry.label] for entry in entries if not entry.evaluation]:
        advice = "Run `disentext evaluate RUN` on each, and make this report again."
        yield page.table(Table("Without test scores", ["Run"], rows, [advice]).json())


def _examine(entry: Entry) -> tuple[list[dict[str, float]], bytes]:
    """The trade-off curve and the t-SNE plot, which need the weights and the corpus."""
    log.info("Plotting %s", entry.name)
    model, corpus, curve = Rewriter(entry.run.load()), entry.run.corpus(), []
    options = model.module.loss_options
    if not ("served" in options.rewriting and options.served):  # Each rewrite would be a request.
        curve = list(dev_curve(model, corpus, SAMPLE, STRENGTHS))
        entry.rewrites = entry.rewrites or sample_rewrites(model.module, corpus)
    with TemporaryDirectory() as folder:
        plot_tsne(model, corpus.dev, path := Path(folder, "tsne.png"), SAMPLE)
        return curve, path.read_bytes()


def _rewrites(entries: Sequence[Entry]) -> str:
    found = [{(row["source"], row["to"]): row["rewrite"] for row in e.rewrites} for e in entries]
    keys = dict.fromkeys(key for own in found for key in own)
    table = Table(
        "Dev sentences, rewritten by each run's best weights at strength 1",
        ["Source", "To", *(entry.label for entry in entries)],
        [[*key, *(own.get(key) for own in found)] for key in keys],
    )
    return page.table(table.json(), prose=True)
