"""`make study-idel-plus`: IDEL+ against the published systems, its ablations, and some rewrites.

It reads the Yelp runs of `make reproduce-idel-plus`, and trains nothing.
"""

import argparse
import statistics
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from disentext.datamodules.download import published_outputs
from disentext.errors import DisentextError
from disentext.evaluation.evaluator import Evaluator
from disentext.evaluation.metrics import METRICS
from disentext.evaluation.selection import (
    next_style,
    score_rewrites,
)
from disentext.evaluation.significance import compare_methods
from disentext.experiments.reports.table import Cell, Spread, Table
from disentext.experiments.runs.loading import TrainedModel
from disentext.experiments.scoring.outputs import build_evaluator, read_outputs

COLUMNS = "acc", "sst2", "self_bleu", "ref_bleu", "ppl", "joint", "pretrained_joint"
RUNNER_UP = "DualRL"  # The leaderboard's first.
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


def against_published(models: list[TrainedModel], evaluator: Evaluator) -> Table:
    corpus = models[0].corpus()
    theirs = read_outputs(corpus, published_outputs()[RUNNER_UP])
    ours = [read_outputs(corpus, m.run.path / "outputs" / "transfer_default.txt") for m in models]
    scores = [_score(evaluator, outputs) for outputs in ours]
    rows: list[list[Cell]] = [
        [f"IDEL+, seed {model.run.config.seed}", *(score[key] for key in COLUMNS)]
        for model, score in zip(models, scores, strict=True)
    ]
    if len(scores) > 1:
        columns = ([score[key] for score in scores] for key in COLUMNS)
        rows.append(
            ["IDEL+, mean", *(Spread(statistics.mean(c), statistics.stdev(c)) for c in columns)]
        )
    rows.append([f"{RUNNER_UP}'s released outputs", *map(_score(evaluator, theirs).get, COLUMNS)])
    notes, other = [], evaluator.measures(theirs)
    for model, outputs in zip(models, ours, strict=True):
        test = compare_methods([evaluator.measures(outputs)], [other], evaluator.directions)[
            "metrics"
        ]
        gaps = (
            f"{METRICS[key].heading} {test[key]['difference']:+.1f} (p = {test[key]['p']:.3f})"
            for key in ("joint", "pretrained_joint")
        )
        notes.append(
            f"Paired bootstrap, seed {model.run.config.seed} less {RUNNER_UP}: {', '.join(gaps)}."
        )
    headings = ["", *(METRICS[key].heading if key in METRICS else "ACC (SST-2)" for key in COLUMNS)]
    return Table("Yelp test set", headings, rows, [*notes, _method(models[0])])


def ablations(model: TrainedModel) -> Table:
    """Each part of the search, switched off in turn, on dev and without the judges."""
    module: Any = model.module
    corpus, whole = model.corpus(), module.loss_options
    table: list[list[Cell]] = []
    sources, labels = corpus.dev_sample(DEV_SENTENCES)
    targets = next_style(labels, len(corpus.styles))
    ignored = corpus.stop_words() | corpus.style_words()
    topics = [set(source.split()) - ignored for source in sources]
    for name, changes in ABLATIONS.items():
        module.loss_options = replace(whole, **changes)
        outputs = model.rewrite(sources, targets)
        words = [output.split() for output in outputs]
        kept = sum(len(topic & set(own)) for topic, own in zip(topics, words, strict=True))
        batch = module.batch_of([model.vocabulary.encode(own) for own in words])
        nll = module.infiller.language_model.nll(batch, module.style_vectors[targets])
        perplexity = float((nll.sum() / len(batch.targets)).exp())
        scores = score_rewrites(corpus.selection_classifier, sources, outputs, targets).values()
        table.append([name, *scores, 100 * kept / sum(map(len, topics)), perplexity])
    module.loss_options = whole
    columns = "", "ACC", "self-BLEU", "GM", "Content words kept", "Own PPL"
    seed = model.run.config.seed
    note = (
        f"{len(sources)} dev sentences, seed {seed}. ACC is the selection classifier's, and PPL "
        "that of the model's own language model."
    )
    return Table("Ablations of the search", columns, table, [note, _method(model)])


def examples(model: TrainedModel) -> Table:
    dev = model.corpus().dev
    rows, texts = np.random.default_rng(0).choice(len(dev), 10, replace=False), dev.texts()
    sources, targets = [texts[row] for row in rows], 1 - dev.labels[rows]
    table = zip(
        sources, (model.styles[t] for t in targets), model.rewrite(sources, targets), strict=True
    )
    title = f"Ten dev sentences, drawn at random, seed {model.run.config.seed}"
    return Table(title, ["Source", "To", "Rewrite"], list(table))


def _score(evaluator: Evaluator, outputs: list[str]) -> dict[str, Any]:
    verdicts = evaluator.joint["pretrained_"].panel.style(outputs).argmax(1)
    return evaluator.transfer(outputs) | {
        "sst2": 100 * float(np.mean(verdicts == evaluator.targets))
    }


def _method(model: TrainedModel) -> str:
    return "{data}; {profile} profile; {hardware}.".format_map(model.provenance)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make study-idel-plus", description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs/yelp/cpu/idel-plus"))
    parser.add_argument("--results", type=Path, default=Path("runs/results"))
    args = parser.parse_args()
    try:
        found = sorted(args.runs.glob("seed-*/evaluation.json"))
        if not (models := [TrainedModel.load(file.parent) for file in found]):
            raise DisentextError(
                f"{args.runs} has no finished run; `make reproduce-idel-plus` first"
            )
        tables = {
            "published": against_published(
                models, build_evaluator(models[0].corpus(), pretrained=True)
            ),
            "ablations": ablations(models[0]),
            "examples": examples(models[0]),
        }
    except DisentextError as error:
        sys.exit(str(error))
    for name, table in tables.items():
        table.save(args.results / "yelp" / models[0].run.config.profile / f"study-{name}")
        print(table.text())
