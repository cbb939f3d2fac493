"""The evaluator that a user's choice of judges and metrics makes."""

import inspect
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np

from disentext import migrations
from disentext.datamodules.config import DataConfig
from disentext.datamodules.corpus import Corpus
from disentext.datamodules.sources import load_corpus
from disentext.datamodules.text.edits import plain
from disentext.datamodules.text.tokenizer import Tokenizer
from disentext.datamodules.vectors import corpus_word2vec, read_vectors
from disentext.errors import DisentextError, unknown
from disentext.evaluation import standard
from disentext.evaluation.benchmark import Benchmark
from disentext.evaluation.evaluator import BACKGROUND, Evaluator, checked_accuracy
from disentext.evaluation.metrics import (
    METRICS,
    RESERVED,
    Column,
    Metric,
    declared,
    from_function,
    users_code,
)
from disentext.evaluation.pretrained import SENTIMENTS, sentiment_judge
from disentext.evaluation.quality import MEANINGS, Quality
from disentext.evaluation.rubric import RubricJudge
from disentext.evaluation.selection import balanced_sample
from disentext.evaluation.style_models import style_model
from disentext.evaluation.task import Task, written
from disentext.evaluation.text_metrics import Classifier
from disentext.evaluation.usable import Usable
from disentext.experiments.methods import import_named
from disentext.experiments.scoring.tasks import corpus_task
from disentext.experiments.settings import typed
from disentext.files import digest

log = logging.getLogger(__name__)

VECTOR_SIZE = 100
ENTRY_POINTS = "disentext.metrics"
BY_ANY_MODEL = "bertscore", "ref_bertscore", "j"  # Each may be followed by =MODEL.
ON_REQUEST = "usable", "sari", *BY_ANY_MODEL
EXAMPLES, CHECKED = 2000, 300  # The real sentences that teach a style embedder, and test a judge.

Data = str | os.PathLike | DataConfig | Corpus
Named = str | Callable[..., Any]  # A metric's name, as `--metric` takes it, or its function.


def open_corpus(data: Data) -> Corpus:
    """From what `--data` takes, or from a `DataConfig`. A corpus is passed through."""
    if isinstance(data, Corpus):
        return data
    return load_corpus(data if isinstance(data, DataConfig) else DataConfig(os.fspath(data)))


def describe(corpus: Corpus | None, evaluator: Evaluator) -> dict[str, Any]:
    """The head of every result: the data, the signatures, and how good the judges are."""
    task = evaluator.task
    head = {
        "format": 1,
        "data": corpus.description if corpus else "pairs, with no corpus",
        "signature": evaluator.signature,
        "leaky_signature": corpus and migrations.leaky_signature(corpus, evaluator.signature_on),
        "signatures": evaluator.signatures,
        "judge_accuracy": evaluator.judge_accuracy,
    }
    if others := {k: asdict(shown) for k, shown in evaluator.columns.items() if k not in METRICS}:
        head["columns"] = others
    if task.labels is not None and max(task.styles.sizes) > 2:
        ways = set(zip(task.styles.before(task.labels, task.targets), task.targets, strict=True))
        possible = sum(size * (size - 1) for size in task.styles.sizes)
        head["coverage"] = {
            "tested": sum(bool(task.styles[old]) for old, _ in ways),
            "of": possible,
        }
    return head


def build_evaluator(
    corpus: Corpus | None,
    task: Task | None = None,
    *,
    metrics: Sequence[Named] = (),
    style_judge: str | None = None,
    style_labels: Mapping[str, str] | None = None,
    pretrained: bool = False,
    meaning: str | None = None,
    judge: str | None = None,
    judge_url: str | None = None,
    vectors: str | os.PathLike | None = None,
) -> Evaluator:
    """The evaluator of a task: by default, a corpus's test set. `disentext.score` has the options.

    A corpus's judges are trained on first use, and then cached. What a user has named is checked
    before that.
    """
    task = task or corpus_task(corpus)
    if meaning not in (None, *MEANINGS):
        raise unknown("meaning", str(meaning), MEANINGS)
    if judge_url and not judge:
        raise DisentextError("--judge-url needs --judge, the name of the model on that server")
    if style_labels and not style_judge:
        raise DisentextError("--style-labels needs --style-judge, the model that has those labels")
    ours, added = {}, []  # `ours` has the model, or "", for each of our metrics that is named.
    for name in dict.fromkeys(metrics):
        key, _, model = str(name).partition("=")
        if key not in METRICS:
            added.append(find_metric(name))
        elif model and key not in BY_ANY_MODEL:
            raise DisentextError(f"{key} takes no model; only {', '.join(BY_ANY_MODEL)} do")
        elif "{references}" in METRICS[key].signature and not any(task.references):
            raise DisentextError(f"{key} needs human rewrites, and these sentences have none")
        else:
            ours[key] = model
    if judge:
        (grader := RubricJudge(judge, judge_url)).check()
        added.append(grader.metric())

    if "usable" in ours:
        added.append(Usable(meaning or _meaning(corpus, task)).metric(task))
    if "sari" in ours:
        added.append(Metric(declared("sari"), from_function(standard.sari, "sari")))
    style = _style_judge(style_judge, style_labels or {}, corpus, task) if style_judge else None
    evaluator = Evaluator(task, _benchmark(corpus, vectors) if corpus else None, style)
    if pretrained or any(key.startswith(("pretrained_", "quality")) for key in ours):
        evaluator.quality = _quality(corpus, evaluator, style, meaning or _meaning(corpus, task))
        added.append(evaluator.quality.metric())
    if "j" in ours and evaluator.style:
        added.append(standard.detoxification(evaluator.style, ours["j"] or standard.LABSE))
    usual = standard.ENGLISH if task.language == "en" else standard.MULTILINGUAL
    added += [standard.bertscore(key, ours[key] or usual) for key in ours if "bertscore" in key]
    evaluator.metrics += added
    for key in ours.keys() - evaluator.columns.keys():
        raise DisentextError(f"{key} needs a judge that is not here; see --data and --style-judge")
    if sum(len(metric.columns) for metric in evaluator.metrics) > len(evaluator.columns):
        raise DisentextError("two of the metrics have the same name; rename one's function")
    return evaluator


def key_of(name: str) -> str:
    """The key under which results hold the metric that a user has named."""
    return name.partition("=")[0].rpartition(".")[2]


def registered() -> list[str]:
    """The names of the metrics that installed packages add."""
    return sorted(entry_points(group=ENTRY_POINTS).names)


def find_metric(name: Named) -> Metric:
    """A user's metric: a function, one that a package registers, or FILE.FUNCTION.

    Only a user's own word leads here. A result holds a metric's key, and never a path to code.
    """
    if callable(name):
        return users_metric(name, getattr(name, "__name__", ""))
    with users_code(name):
        if name in registered():
            return users_metric(entry_points(group=ENTRY_POINTS)[name].load(), name)
        module, _, function = name.rpartition(".")
        if not module or function == "py":
            raise unknown("metric", name, [*ON_REQUEST, *registered(), "your FILE.FUNCTION"])
        code = import_named(name)
    if not callable(getattr(code, function, None)):
        raise DisentextError(f"{module} has no function {function}")
    return users_metric(getattr(code, function), function)


def users_metric(function: Callable[..., Any], key: str) -> Metric:
    """A user's function as a metric. Its attributes may give a `heading`, `better` and `digits`."""
    if not key.isidentifier() or key in RESERVED:
        raise DisentextError(
            f"a metric goes by its function's name, and {key!r} cannot be one; rename it"
        )
    usual = {"heading": key, "better": "higher", "digits": 3}
    fields = {name: getattr(function, name, value) for name, value in usual.items()}
    signature = f"{key}|code:{_version(function)}"
    fields |= {"key": key, "meaning": "a metric of your own", "signature": signature}
    return Metric([typed(Column, key, fields)], from_function(function, key))


def _version(function: Any) -> str:
    """A digest of the file that defines a function or, in a notebook, of the function alone."""
    for code in inspect.getmodule(function) or function, function:
        with suppress(OSError, TypeError):
            return digest(inspect.getsource(code))[:8]
    return "unknown"


def _benchmark(corpus: Corpus, vectors: str | os.PathLike | None) -> Benchmark:
    """`vectors` is a file of GloVe vectors for CS, in the place of the corpus's word2vec."""
    words = corpus.vocabulary.words
    if vectors is None:
        table = corpus_word2vec(corpus, VECTOR_SIZE)
        vectors_name = f"word2vec:{VECTOR_SIZE}"
    else:
        table = read_vectors(Path(vectors), words)
        vectors_name = f"file:{digest(table.tobytes().hex())[:8]}"
    return Benchmark(
        styles=corpus.styles,
        train_fingerprint=corpus.train_fingerprint,
        train=corpus.train.texts,
        train_labels=corpus.train.labels,
        dev=corpus.dev.texts(),
        dev_labels=corpus.dev.labels,
        test=corpus.test.texts(),
        test_labels=corpus.test.labels,
        style_words=corpus.style_words(),
        stop_words=corpus.stop_words(),
        vectors={word: row for word, row in zip(words, table, strict=True) if row.any()},
        vectors_name=vectors_name,
    )


def _style_judge(
    name: str, labels: Mapping[str, str], corpus: Corpus | None, task: Task
) -> Classifier:
    """A pretrained judge of style, with its accuracy on the corpus's dev set.

    Without a corpus, the real text is some sources, which should lack their target style, and their
    human rewrites, which should have it.
    """
    if task.styles.several:
        raise DisentextError("--style-judge reads one attribute; give it --pairs without --data")

    def sample(split: Any, size: int) -> tuple[list[str], np.ndarray]:
        assert corpus
        rows = balanced_sample(split.labels, max(size, 2 * len(task.styles)))
        return corpus.written(split, rows), split.labels[rows]

    examples = (lambda: sample(corpus.train, EXAMPLES)) if corpus else None
    judge, signature = style_model(name, task.styles, labels, examples)
    if corpus:
        texts, truth = sample(corpus.dev, CHECKED)
        hits, chance = judge(texts).argmax(1) == truth, 1 / len(task.styles)
    else:
        rows = balanced_sample(task.targets, CHECKED // 2)
        cases = [(task.sources[row], row, False) for row in rows]
        cases += [(text, row, True) for row in rows for text in task.references[row][:1]]
        real, places, truth = map(np.array, zip(*cases, strict=True))
        hits, chance = (judge(written([*real])).argmax(1) == task.targets[places]) == truth, 0.5
    shown = signature.partition("@")[0] + ("" if truth.any() else " (on the sources alone)")
    accuracy = {shown: checked_accuracy(hits, truth, chance)}
    return Classifier(signature, lambda texts: judge(written(texts)), accuracy)


def _sentiments(task: Task) -> tuple[str, ...]:
    """The styles' names, if each is one of `SENTIMENTS`, and then any of those that is left."""
    names = dict.fromkeys([*(name.lower() for name in task.styles), *SENTIMENTS])
    return tuple(names) if len(names) == len(SENTIMENTS) else ()


def _meaning(corpus: Corpus | None, task: Task) -> str:
    """What a change of style does to the meaning, where the user does not say."""
    if corpus:
        return corpus.meaning
    meaning = "flipped" if _sentiments(task) else "kept"
    log.info("A rewrite's meaning is taken to be %s; --meaning says otherwise", meaning)
    return meaning


def _quality(
    corpus: Corpus | None, evaluator: Evaluator, style: Classifier | None, meaning: str
) -> Quality:
    """The pretrained judges. `style` is the judge of style that the user has named, if any."""
    task, data = evaluator.task, evaluator.data
    if corpus and data:
        sentiments = (
            corpus.sides[0] if corpus.meaning == "flipped" and len(corpus.styles) == 2 else ()
        )
        detokenize = corpus.plain
        unrelated, ignored = data.dev_sample(BACKGROUND), data.style_words | data.stop_words
    else:
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        def detokenize(text: str) -> str:
            return plain(text.split(), Tokenizer())

        sentiments = _sentiments(task)
        unrelated, ignored = [], ENGLISH_STOP_WORDS
    if sentiments and not style:
        style = sentiment_judge(sentiments, detokenize)
    elif not evaluator.style:
        raise DisentextError("--pretrained needs a judge of style; give --style-judge, or --data")
    elif not style:
        style = evaluator.style
        log.warning("These styles are not negative and positive, so the corpus's judge reads them")
    return Quality(style, detokenize, unrelated, ignored, meaning)
