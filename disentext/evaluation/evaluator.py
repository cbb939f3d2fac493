"""Scores a system's rewrites by some metrics. The default ones are defined here."""

import copy
import functools
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from disentext.evaluation import judges, language_model
from disentext.evaluation.attributes import by_attribute, changes, degrees
from disentext.evaluation.benchmark import POOL, Benchmark, draw
from disentext.evaluation.bleu import Pool, bleu, bleu_counts, chrf, chrf_counts, source_counts
from disentext.evaluation.language_model import TrigramModel, perplexity
from disentext.evaluation.metrics import (
    METRICS,
    Column,
    Metric,
    Values,
    declared,
    drlst_mean,
    geometric_mean,
)
from disentext.evaluation.quality import Quality, Signals
from disentext.evaluation.selection import balanced_sample
from disentext.evaluation.statistics import Measure, combine, mean_of, number, summarise
from disentext.evaluation.task import Task, Text, Texts, tokens_of, written
from disentext.evaluation.text_metrics import (
    Classifier,
    JointScore,
    cosine_similarity,
    distinct,
    filled,
    tfidf,
    word_overlap,
)
from disentext.files import digest

log = logging.getLogger(__name__)

DEV_SAMPLE = 4000
BACKGROUND = 500
# The scores that are made of others: each one's formula, and its parts.
COMBINED: dict[str, tuple[Callable[..., np.ndarray], tuple[str, ...]]] = {
    "gm": (geometric_mean, ("acc", "bleu", "self_bleu")),
    "gm_drlst": (drlst_mean, ("sta", "wo", "ppl")),
}
GENERATION = "acc", "bleu", "gm", "ppl", "distinct_2", "unique"
TRADE_OFF = "acc", "self_bleu", "joint", "kept"
SENTENCE_HEADINGS = {"acc": "in_target_style", "ppl_mean": "ppl"}


class Evaluator:
    """Scores a rewrite of each of a task's sources.

    Args:
        data: The corpus that the papers' judges learn from. It may be absent.
        style: The judge of style, in the place of the corpus's LSTM.

    Attributes:
        metrics: All that it measures. More may be appended.
        judges: What stands for each word in braces in the default metrics' signatures.
        judge_accuracy: Each style judge's accuracy on real text.
    """

    def __init__(
        self, task: Task, data: Benchmark | None = None, style: Classifier | None = None
    ) -> None:
        self.task, self.data, self.style = task, data, style
        self.judge_accuracy: dict[str, float | None] = {}
        self.judges: dict[str, str] = {}
        self.quality: Quality | None = None
        self.metrics = [
            Metric(declared("self_bleu"), _against_source),
            Metric(declared("ref_bleu ref_chrf"), _against_references),
            Metric(declared("distinct_2 unique"), _diversity),
        ]
        if data:
            self._learn(data)
        if self.style:
            self.judges["style"] = self.style.signature
            self.metrics.append(Metric(declared("acc"), self._accuracy, slow=not data))
            self.judge_accuracy = {**self.style.accuracy, **self.judge_accuracy}
        self._signed = self.columns  # What is added later leaves the signature as it is.

    def on(self, task: Task) -> Self:
        """The same judges, for another task."""
        other = copy.copy(self)
        other.task = task
        return other

    @property
    def columns(self) -> dict[str, Column]:
        """Its metrics' columns by their keys: ours in their usual order, and then a user's."""
        present = {shown.key: shown for metric in self.metrics for shown in metric.columns}
        return {key: present[key] for key in (*METRICS, *present) if key in present}

    @property
    def signatures(self) -> dict[str, str]:
        """For each column, a line that names its definition, its judges and the data."""
        names = {"references": f"references:{max(map(len, self.task.references))}"} | self.judges
        for metric in self.metrics:
            names |= metric.judges
        return {
            key: f"{shown.signature.format_map(names)}|data:{self.task.fingerprint}"
            for key, shown in self.columns.items()
        }

    @property
    def signature(self) -> str:
        """A digest of the data, and of the default metrics' signatures."""
        signed = {key: text for key, text in self.signatures.items() if key in self._signed}
        return f"data:{self.task.fingerprint}|metrics:{digest(signed)[:8]}"

    def signature_on(self, fingerprint: str, dev_sentences: int) -> str:
        """What the signature would be on a corpus that differed only in its dev split."""
        other = self.on(replace(self.task, fingerprint=fingerprint))
        other.judges = self.judges | {"pool": f"dev:{min(POOL, dev_sentences)}"}
        return other.signature

    def score(self, outputs: Sequence[str | Text], only: Sequence[str] | None = None) -> "Scored":
        """Score a rewrite of each source, tokenised or not, in all columns or `only` in some."""
        task, columns, values = self.task, self.columns, dict[str, Any]()
        texts = tuple(
            output if isinstance(output, Text) else task.read(output, source)
            for output, source in zip(outputs, task.sources, strict=True)
        )
        wanted = columns if only is None else only
        needed = set(wanted).union(*(COMBINED[key][1] for key in COMBINED.keys() & wanted))
        for metric in self.metrics:
            if any(shown.key in needed for shown in metric.columns):
                values |= metric.function(task, texts)
        measures = {key: as_measure(columns[key], values[key]) for key in needed & set(values)}
        for key in COMBINED.keys() & wanted:
            formula, parts = COMBINED[key]
            measures[key] = combine(formula, *(measures[part] for part in parts))
        return Scored(task, texts, values, {k: measures[k] for k in wanted if k in measures})

    def transfer(
        self, outputs: Sequence[str | Text], only: Sequence[str] | None = None
    ) -> dict[str, Any]:
        """The scores of rewrites with their intervals, overall and by direction."""
        return self.score(outputs, only).summary()

    def tradeoff(self, outputs: Sequence[str]) -> dict[str, Any]:
        """The few scores that make a point of the curve of accuracy against content."""
        measures = self.score(outputs, TRADE_OFF).measures
        return summarise(measures, self.task.directions, self.task.repeats)

    def generation(self, outputs: Sequence[str | Text]) -> dict[str, Any]:
        """Scores of sentences made from nothing but the task's targets."""
        scored = self.on(replace(self.task, labels=None)).score(outputs, GENERATION)
        measures = scored.measures
        measures["gm"] = combine(geometric_mean, measures["acc"], measures["bleu"])
        return summarise(measures, self.task.target_names) | scored.sizes()

    def reference_outputs(self) -> dict[str, Texts]:
        """The input itself, unrelated real text of the target style, and a human rewrite."""
        task, meets = self.task, self.task.styles.meets
        rows = {"copy": task.sources}
        if task.labels is not None and all(meets(task.labels, k).any() for k in set(task.targets)):
            rows["real"] = tuple(draw(task.sources, task.labels, task.targets, meets))
        if all(task.references):
            rows["human"] = tuple(texts[0] for texts in task.references)
        return rows

    def reference_rows(self) -> dict[str, dict[str, Any]]:
        """The scores of each of `reference_outputs`, by all but the slow metrics."""
        slow = [shown for metric in self.metrics if metric.slow for shown in metric.columns]
        every = [key for key, shown in self.columns.items() if shown not in slow]
        # The human rewrite is one of the references, so it is not scored against them.
        alone = [key for key in every if "{references}" not in self.columns[key].signature]
        return {
            name: self.transfer(outputs, alone if name == "human" else every)
            for name, outputs in self.reference_outputs().items()
        }

    def quality_signals(self, outputs: Sequence[str]) -> Signals:
        """What `quality` is predicted from, for each rewrite."""
        assert self.quality
        return self.quality.signals(self.task, self.score(outputs, ()).outputs)

    def _learn(self, data: Benchmark) -> None:
        """Add the metrics whose judges learn from a corpus."""
        cnn = _classifier("cnn", data)
        self.style = self.style or _classifier("lstm", data)
        self.judge_accuracy |= cnn.accuracy
        trigrams = TrigramModel.fit_cached(data.train, data.train_fingerprint)
        vectors = {w: v for w, v in data.vectors.items() if w not in data.style_words}
        ignored, (pool_name, sentences) = data.style_words | data.stop_words, data.pool()
        pool, content = Pool(sentences), tfidf(data.dev_sample(DEV_SAMPLE), data.style_words)

        def against_pool(task: Task, outputs: Texts) -> Values:
            return {"bleu": Measure(pool.counts(tokens_of(outputs)), bleu)}

        def fluency(task: Task, outputs: Texts) -> Values:
            # Corpus perplexity would hardly notice an empty output, so it stands as unknown words.
            pairs = zip(tokens_of(outputs), tokens_of(task.sources), strict=True)
            rows = trigrams([output or "\0 " * len(source.split()) for output, source in pairs])
            return {"ppl": Measure(rows, perplexity), "ppl_mean": perplexity(rows)}

        def drlst(task: Task, outputs: Texts) -> Values:
            pairs = list(zip(tokens_of(task.sources), tokens_of(outputs), strict=True))
            return {
                "sta": cnn.hits(outputs, task.targets),
                "cs": np.array([cosine_similarity(*pair, vectors) for pair in pairs]),
                "wo": np.array([word_overlap(*pair, ignored) for pair in pairs]),
            }

        words = digest(sorted(data.style_words), sorted(data.stop_words))[:8]
        self.judges = {
            "cnn": cnn.signature,
            "pool": f"{pool_name}:{len(sentences)}",
            "vectors": data.vectors_name,
            "words": f"words:{words}",
            "content": f"tfidf:{words}",
            "fluency": f"trigram:{language_model.VERSION}",
            "attributes": f"attributes:{len(data.styles.sizes)}",
        }
        functions: dict[str, Callable[[Task, Texts], Values]] = {
            "bleu gm": against_pool,
            "ppl ppl_mean": fluency,
            "sta cs wo gm_drlst": drlst,
            "style content fluency joint": JointScore(
                self.style, content, trigrams, data.dev_sample(BACKGROUND)
            ),
        }
        if data.styles.several:
            functions["kept right right_unseen"] = functools.partial(
                changes, judge=data.judge("lstm"), train_labels=data.train_labels
            )
        if data.styles.graded:
            functions["degree degree_rho degree_error"] = functools.partial(
                degrees, judge=data.judge("lstm")
            )
        self.metrics += [Metric(declared(keys), f) for keys, f in functions.items()]

    def _accuracy(self, task: Task, outputs: Texts) -> Values:
        assert self.style
        return {"acc": self.style.hits(outputs, task.targets)}


@dataclass
class Scored:
    """The rewrites of a task's sources, with their scores.

    Attributes:
        values: What the metrics' functions gave, by key.
        measures: The scores that were asked for, ready to be resampled.
    """

    task: Task
    outputs: Texts
    values: dict[str, Any]
    measures: dict[str, Measure]

    def summary(self) -> dict[str, Any]:
        """The scores with their intervals, overall and by direction."""
        task = self.task
        scores = summarise(self.measures, task.directions, task.repeats)
        if "kept" in self.measures:
            measures = self.values | self.measures
            scores["attributes"] = by_attribute(task, measures, scores["directions"])
        if "degree" in self.measures:  # Each level of the first scale, with what was written.
            place, found = task.styles.graded[0], self.values["degree"]
            asked = task.styles.values[task.targets, place]
            levels = enumerate(task.styles.levels(place).tolist())
            scores["degrees"] = [
                [x, number(found[asked == k].mean())] for k, x in levels if k in asked
            ]
        if "judge_usable" in self.measures:
            scores["judge_missing"] = int(np.isnan(self.values["judge_usable"]).sum())
        return scores | self.sizes()

    def sizes(self) -> dict[str, int]:
        """How many rewrites there are, and how many of them are empty."""
        return {"sentences": len(self.outputs), "empty": int(np.sum(~filled(self.outputs)))}

    def sentences(self) -> dict[str, list[Any]]:
        """A column for each thing that is known of a single rewrite, in the task's order."""
        shown = written if self.task.as_written else tokens_of
        columns: dict[str, list[Any]] = {
            "source": shown(self.task.sources),
            "output": shown(self.outputs),
            "target": self.task.target_names,
        }
        for key, measure in self.measures.items():
            values = measure.score(measure.rows) if key == "self_bleu" else self.values.get(key)
            if isinstance(values, np.ndarray):
                convert = int if values.dtype == bool else functools.partial(number, digits=6)
                columns[SENTENCE_HEADINGS.get(key, key)] = list(map(convert, values))
        return columns


def as_measure(shown: Column, values: np.ndarray | Measure) -> Measure:
    """What a metric's function gave for a column, ready to be resampled."""
    return (
        values if isinstance(values, Measure) else mean_of(values * (100 if shown.percent else 1))
    )


def checked_accuracy(hits: np.ndarray, labels: np.ndarray, chance: float) -> float | None:
    """A judge's accuracy on real text, as a mean over styles. One near chance draws a warning."""
    accuracy = float(np.mean([hits[labels == style].mean() for style in np.unique(labels)]))
    if accuracy < chance + 0.2 * (1 - chance):
        log.warning(
            f"A style judge is near chance, or under it, on real text ({accuracy:.1%} against "
            f"{chance:.1%}): the accuracies and the joint score say little here"
        )
    return number(100 * accuracy)


def _classifier(kind: str, data: Benchmark) -> Classifier:
    """The corpus's "lstm" or "cnn" judge, with its accuracy on dev."""
    judge, styles = data.judge(kind), data.styles
    labels = data.dev_labels[balanced_sample(data.dev_labels, DEV_SAMPLE)]
    labels = styles.before(labels, styles.targets(labels))  # One attribute of each sentence.
    hits = styles.meets(judge.predict(data.dev_sample(DEV_SAMPLE)), labels)
    return Classifier(
        f"{kind}:{judges.VERSION}",
        lambda texts: judge(tokens_of(texts)),
        {kind: checked_accuracy(hits, labels, len(styles.sizes) / sum(styles.sizes))},
        lambda texts, targets: styles.meets(judge.predict(tokens_of(texts)), targets),
    )


def _words(texts: Sequence[Text]) -> list[str]:
    return [text.words for text in texts]


def _against_source(task: Task, outputs: Texts) -> Values:
    return {"self_bleu": Measure(source_counts(_words(outputs), _words(task.sources)), bleu)}


def _against_references(task: Task, outputs: Texts) -> Values:
    if not (have := [row for row, texts in enumerate(task.references) if texts]):
        return {}

    def measure(count: Callable, score: Callable) -> Measure:
        counts = count([outputs[i].words for i in have], [_words(task.references[i]) for i in have])
        rows = np.zeros((len(outputs), counts.shape[1]))
        rows[have] = counts
        return Measure(rows, lambda sums: np.where(sums.any(-1), score(sums), np.nan))

    return {"ref_bleu": measure(bleu_counts, bleu), "ref_chrf": measure(chrf_counts, chrf)}


def _diversity(task: Task, outputs: Texts) -> Values:
    texts, groups = tokens_of(outputs), task.directions
    return {
        "distinct_2": distinct([list(itertools.pairwise(text.split())) for text in texts], groups),
        "unique": distinct([[text] if text else [] for text in texts], groups),
    }
