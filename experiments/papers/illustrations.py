"""The papers' example sentences and t-SNE figures, each from the first seed that has a result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from disentext.datamodules.corpus import Corpus
from disentext.evaluation.benchmark import draw
from disentext.evaluation.selection import balanced_sample
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.table_or_figure import TableOrFigure, method_note
from disentext.experiments.reports import tsne
from disentext.experiments.reports.table import Table, shared_signature, write_sections
from disentext.experiments.runs import marks
from disentext.experiments.runs.directory import Run
from disentext.inference.rewriter import Rewriter

Samples = dict[str, dict[str, Any]]  # For each row that has one.
HEAD = "format", "signature", "leaky_signature", "leaky_dev", "provenance", "config", "training"


@dataclass(frozen=True)
class Illustration(TableOrFigure):
    """`sample` needs the weights, so it is kept with the results, and `show` reads it there."""

    part: ClassVar[str]

    def sample(self, model: Rewriter, corpus: Corpus) -> dict[str, Any]:
        raise NotImplementedError

    def show(self, samples: Samples, title: str, note: str, stem: Path) -> Table | Path:
        raise NotImplementedError

    def gather(self, results: Results, data: str, runs: Path) -> None:
        for variant in self.rows.values():
            for result in results.read(data, variant)[:1]:
                seed = result["provenance"]["seed"]
                head = {key: result[key] for key in HEAD if key in result}
                run = Run(results.run(runs, data, variant, seed), [variant.method])
                sample = self.sample(Rewriter(run.load()), run.corpus())
                write_sections(results.file(data, variant, seed, self.part), head | sample)

    def save(self, results: Results, data: str) -> Table | Path | None:
        found = {label: results.read(data, row, self.part) for label, row in self.rows.items()}
        samples = {
            marks.marked(label, marks.of_result(seeds[0])): seeds[0]
            for label, seeds in found.items()
            if seeds
        }
        if not samples:
            return None
        shared_signature(samples)
        note = method_note(results, samples.values())
        title = self.heading(data, samples.values())
        return self.show(samples, title, note, results.stem(data, self.name))


class Rewrites(Illustration):
    """Random test sentences, in the next style's mean code (DRLST's Table 5)."""

    part = "rewrites"

    def sample(self, model: Rewriter, corpus: Corpus) -> dict[str, Any]:
        sources, targets = _sources(corpus, 10)
        given = {"Source": sources, "To": [model.styles[target] for target in targets]}
        return {"given": given, "rewrites": model.rewrite(sources, targets)}

    def show(self, samples: Samples, title: str, note: str, stem: Path) -> Table:
        columns = next(iter(samples.values()))["given"] | {
            label: sample["rewrites"] for label, sample in samples.items()
        }
        rows = list(zip(*columns.values(), strict=True))
        table = Table(title, list(columns), rows, [f"Drawn at random; strength 1. {note}"])
        table.save(stem)
        return table


class RewritesLike(Rewrites):
    """Each in the style of three random training sentences (IDEL's Table 4)."""

    part = "like"

    def sample(self, model: Rewriter, corpus: Corpus) -> dict[str, Any]:
        sources, targets = _sources(corpus, 4)
        sources, targets = [text for text in sources for _ in range(3)], targets.repeat(3)
        train = corpus.train
        examples = draw(train.texts(), train.labels, targets, train.styles.meets)
        given = {"Content source": sources, "Style source": examples}
        return {"given": given, "rewrites": model.rewrite(sources, targets, examples=examples)}


class CodeMaps(Illustration):
    """t-SNE of both codes, on 1,000 test sentences."""

    part = "tsne"

    def sample(self, model: Rewriter, corpus: Corpus) -> dict[str, Any]:
        return tsne.project(model, corpus.test)

    def show(self, samples: Samples, title: str, note: str, stem: Path) -> Path:
        tsne.save(samples, stem, f"{title}\n{note}")
        return Path(f"{stem}.png")


def _sources(corpus: Corpus, count: int) -> tuple[list[str], np.ndarray]:
    test = corpus.test
    rows, texts = balanced_sample(test.labels, count), test.texts()
    return [texts[row] for row in rows], test.targets[rows]
