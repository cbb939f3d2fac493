"""What some tables need beyond the runs' scores, such as example sentences.

It takes the weights or the corpus to make, so it is kept among the results, where it outlives them.
"""

from collections.abc import Callable, Container
from pathlib import Path

from disentext import migrations
from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.download import published_outputs
from disentext.datamodules.sources import load_corpus
from disentext.errors import DisentextError
from disentext.evaluation.benchmark import draw
from disentext.evaluation.selection import balanced_sample
from disentext.evaluation.statistics import number, resample
from disentext.experiments.papers.results import Results
from disentext.experiments.papers.tables import PaperTable
from disentext.experiments.reports import tsne
from disentext.experiments.reports.records import Record
from disentext.experiments.reports.runs_table import TESTED, outputs_file
from disentext.experiments.reports.table import write_sections
from disentext.experiments.runs.directory import Run
from disentext.experiments.scoring.features import feature_judge
from disentext.experiments.scoring.outputs import build_evaluator, describe
from disentext.experiments.scoring.tasks import read_outputs
from disentext.inference.calibration import HeldOut
from disentext.inference.embedding import SentenceEmbedder

# What a part repeats of its run's record, so that it can be shown alone.
HEAD = ("signature", "leaky_signature", "leaky_dev", "weights", "provenance", "config", "training")


def fetch(table: PaperTable, results: Results, data: str) -> None:
    """Check that a corpus suits a table, and download what `gather` will need."""
    if _has_released_outputs(settings := _data_settings(table, results, data), table):
        published_outputs()
    if table.defaults and not load_corpus(settings).styles.several:
        raise DisentextError(
            f"{table.name} needs several attributes; name them, as in --set "
            "data.label_column=sentiment,tense"
        )
    if table.part == "features":
        _with_human_rewrites(load_corpus(settings))


def gather(
    table: PaperTable, results: Results, data: str, runs: Path, methods: Container[str]
) -> None:
    """Once the runs of `methods` have ended, add to `results` what the table needs of them."""
    if _has_released_outputs(settings := _data_settings(table, results, data), table):
        corpus, files = load_corpus(settings), published_outputs()
        evaluator = build_evaluator(corpus)
        scores = {
            label: evaluator.transfer(read_outputs(corpus, files[system])[1])
            for label, system in table.released.items()
        }
        file = results.stem(data, f"{table.name}-released.json")
        write_sections(file, describe(corpus, evaluator) | scores)
    for row in (row for row in table.rows.values() if table.part and row.method in methods):
        for record in results.read(data, row)[: table.most_seeds]:
            seed = record["config"]["seed"]
            head = {"format": migrations.FORMAT} | {k: record[k] for k in HEAD if k in record}
            file = results.file(data, row, seed, table.part)
            if not (file.exists() and head.items() <= migrations.result(file).items()):
                run = Run(results.run(runs, data, row, seed), [row.method])
                write_sections(file, head | PARTS[table.part](run, run.corpus()))


def _data_settings(table: PaperTable, results: Results, data: str) -> DataConfig:
    return results.config(data, next(iter(table.rows.values())), 0).data


def _has_released_outputs(settings: DataConfig, table: PaperTable) -> bool:
    return bool(table.released) and (settings.source, settings.test_set) == ("yelp", "references")


def _with_human_rewrites(corpus: Corpus) -> Corpus:
    """The corpus whose human rewrites are searched for: Yelp, if an English one has none."""
    borrows = not corpus.test.references and corpus.tokenizer.language == "en"
    return load_corpus(DataConfig("yelp")) if borrows else corpus


def _rewrites(run: Run, corpus: Corpus) -> Record:
    """Ten random test sentences, in their target style's mean code (DRLST's Table 5)."""
    rows = balanced_sample(corpus.test.labels, 10)
    test = HeldOut(run.load().rewriter, corpus, corpus.test, rows)
    inputs = {"Source": test.sources, "To": [corpus.styles[target] for target in test.targets]}
    return {"given": inputs, "rewrites": test.tokenised_rewrites()}


def _rewrites_like(run: Run, corpus: Corpus) -> Record:
    """Four test sentences, each in the style of three training sentences (IDEL's Table 4)."""
    rows = balanced_sample(corpus.test.labels, 4).repeat(3)
    test = HeldOut(run.load().rewriter, corpus, corpus.test, rows)
    examples = draw(corpus.train.texts(), corpus.train.labels, test.targets, corpus.styles.meets)
    inputs = {"Content source": test.sources, "Style source": examples}
    return {"given": inputs, "rewrites": test.rewrites(examples=examples)}


def _tsne(run: Run, corpus: Corpus) -> Record:
    """Both codes of 1,000 test sentences, as points in the plane."""
    return tsne.project(SentenceEmbedder(run.load()), corpus.test)


def _features(run: Run, corpus: Corpus) -> Record:
    """The codes without the first attribute, judged as features."""
    judge, rewritten = feature_judge(run.load(), corpus), _with_human_rewrites(corpus)
    return {"features": judge.scores(removed=[0], pretrained=True, rewrites_of=rewritten)}


def _resamples(run: Run, corpus: Corpus) -> Record:
    """The scores of transfer on the test set and on its resamples, which the claims' test needs."""
    task, outputs = read_outputs(corpus, outputs_file(run))
    measures = build_evaluator(corpus, task).score(outputs, [*TESTED, "gm_drlst"]).measures
    scores, _ = resample(measures, task.directions, task.repeats)
    return {"resamples": {name: list(map(number, draws)) for name, draws in scores.items()}}


PARTS: dict[str, Callable[[Run, Corpus], Record]] = {
    "rewrites": _rewrites,
    "like": _rewrites_like,
    "tsne": _tsne,
    "features": _features,
    "resamples": _resamples,
}
