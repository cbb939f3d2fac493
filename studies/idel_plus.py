"""`make study-idel-plus`: IDEL+'s ablations, and some of its rewrites.

It reads the Yelp runs of `make reproduce-idel-plus`, and trains nothing.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from disentext.errors import DisentextError
from disentext.evaluation.selection import (
    score_rewrites,
)
from disentext.experiments.reports.table import Cell, Table
from disentext.experiments.runs.directory import Run
from disentext.inference.calibration import HeldOut

DEV_SENTENCES = 600
ABLATIONS: dict[str, dict[str, Any]] = {
    "IDEL+": {},
    "only the strongest word's cut": {"shares": [1.0], "widen": False},
    "no wider cuts": {"widen": False},
    "no beam": {"beam": 1},
    "ranked without fluency": {"rank_fluency": 0},
    "ranked without edits": {"rank_edits": 0},
    "ranked without meaning": {"rank_meaning": 0},
    "ranked without style": {"rank_style": 0},
}


def ablations(run: Run) -> Table:
    """Each part of the search, switched off in turn, on dev and without the judges."""
    module: Any = run.load()
    corpus, whole = run.corpus(), module.loss_options
    table: list[list[Cell]] = []
    dev = HeldOut.dev_sample(module.rewriter, corpus, DEV_SENTENCES)
    sources, targets = dev.sources, dev.targets
    ignored = corpus.stop_words() | corpus.style_words()
    topics = [set(source.split()) - ignored for source in sources]
    for name, changes in ABLATIONS.items():
        module.loss_options = replace(whole, **changes)
        outputs = dev.rewrites()
        words = [output.split() for output in outputs]
        kept = sum(len(topic & set(output)) for topic, output in zip(topics, words, strict=True))
        batch = module.batch_of_tokens(words)
        nll = module.infiller.language_model.nll(batch, module.style_vectors[targets])
        perplexity = float((nll.sum() / len(batch.targets)).exp())
        scores = score_rewrites(corpus.selection_classifier, sources, outputs, targets).values()
        table.append([name, *scores, 100 * kept / sum(map(len, topics)), perplexity])
    module.loss_options = whole
    columns = "", "ACC", "self-BLEU", "GM", "Content words kept", "Own PPL"
    seed = run.config.seed
    note = (
        f"{len(sources)} dev sentences, seed {seed}. ACC is the selection classifier's, and PPL "
        "that of the model's own language model."
    )
    return Table("Ablations of the search", columns, table, [note, _method(run)])


def examples(run: Run) -> Table:
    """Ten dev sentences, drawn at random, with their rewrites."""
    corpus = run.corpus()
    rows = np.random.default_rng(0).choice(len(corpus.dev), 10, replace=False)
    dev = HeldOut(run.load().rewriter, corpus, corpus.dev, rows)
    table = zip(dev.sources, (corpus.styles[t] for t in dev.targets), dev.rewrites(), strict=True)
    title = f"Ten dev sentences, drawn at random, seed {run.config.seed}"
    return Table(title, ["Source", "To", "Rewrite"], list(table))


def _method(run: Run) -> str:
    return "{data}; {profile} profile; {hardware}.".format_map(run.provenance)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make study-idel-plus", description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs/yelp/cpu/idel-plus"))
    parser.add_argument("--results", type=Path, default=Path("runs/results"))
    args = parser.parse_args()
    try:
        files = sorted(args.runs.glob("seed-*/evaluation.json"))
        if not (models := [Run(file.parent) for file in files]):
            raise DisentextError(
                f"{args.runs} has no finished run; `make reproduce-idel-plus` first"
            )
        tables = {
            "ablations": ablations(models[0]),
            "examples": examples(models[0]),
        }
    except DisentextError as error:
        sys.exit(str(error))
    for name, table in tables.items():
        table.save(args.results / "yelp" / models[0].config.profile / f"study-{name}")
        print(table.text())
