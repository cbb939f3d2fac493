"""All the metrics of a system's sentences on one corpus."""

import copy
import functools
import itertools
import logging
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from disentext.evaluation import judges, language_model
from disentext.evaluation.attributes import Changes
from disentext.evaluation.benchmark import POOL, Benchmark, Spelt, draw
from disentext.evaluation.bleu import Pool, bleu, bleu_counts, chrf, chrf_counts, source_counts
from disentext.evaluation.language_model import TrigramModel, perplexity
from disentext.evaluation.metrics import METRICS, drlst_mean, geometric_mean, signatures_of
from disentext.evaluation.quality import Quality, Signals, predict
from disentext.evaluation.selection import balanced_sample
from disentext.evaluation.statistics import Measure, combine, mean_of, number, summarise
from disentext.evaluation.text_metrics import (
    JointScore,
    Panel,
    cosine_similarity,
    distinct,
    tfidf,
    word_overlap,
)
from disentext.files import digest

log = logging.getLogger(__name__)

DEV_SAMPLE = 4000
BACKGROUND = 500
WITHOUT_REFERENCES = [k for k, metric in METRICS.items() if "{references}" not in metric.signature]


class Evaluator:
    """Scores one tokenised output for each test sentence, with judges that learn from the corpus.

    Attributes:
        directions: Each test sentence's direction, as in "negative → positive".
        names: What each judge is, by the word that stands for it in a metric's signature.
        signature: A digest of the data and of the judges that need no pretrained model.
    """

    def __init__(self, data: Benchmark) -> None:
        self.data, styles = data, data.styles
        self.targets = data.targets
        ways = zip(styles.before(data.labels, self.targets), self.targets, strict=True)
        self.directions = [f"{styles[a]} → {styles[b]}" for a, b in ways]
        train = functools.cache(data.train)
        self.lstm, self.cnn = (
            judges.style_judge(kind, styles, train, data.train_labels, data.train_fingerprint)
            for kind in ("lstm", "cnn")
        )
        self.trigrams = TrigramModel.fit_cached(train, data.train_fingerprint)
        self.vectors = {w: v for w, v in data.vectors.items() if w not in data.style_words}
        self.joint: dict[str, JointScore] = {}
        self.quality: Quality | None = None
        self.judge_accuracy = {"lstm": self._check(self.lstm), "cnn": self._check(self.cnn)}

        pool_name, pool = data.pool()
        self.pool = Pool(pool)
        words = digest(sorted(data.style_words), sorted(data.stop_words))[:8]
        self.names = {
            "cnn": f"cnn:{judges.VERSION}",
            "pool": f"{pool_name}:{len(pool)}",
            "references": f"references:{max(map(len, data.references))}",
            "vectors": data.vectors_name,
            "words": f"words:{words}",
        } | ({"attributes": f"attributes:{len(styles.sizes)}"} if styles.several else {})
        names = {
            "style": f"lstm:{judges.VERSION}",
            "content": f"tfidf:{words}",
            "fluency": f"trigram:{language_model.VERSION}",
        }
        content = tfidf(self.data.dev_sample(DEV_SAMPLE), data.style_words)
        self.add_panel("", Panel(self.lstm, content, self.trigrams, names))
        # Taken now, so that adding the pretrained judges' columns does not change it.
        self.signed = dict(self.names)
        self.signature = _sign(self.signed, data.fingerprint)

    def signature_on(self, fingerprint: str, dev_sentences: int) -> str:
        """What the signature would be on a corpus that differed only in its dev split."""
        return _sign(self.signed | {"pool": f"dev:{min(POOL, dev_sentences)}"}, fingerprint)

    def add_panel(self, prefix: str, panel: Panel) -> None:
        """Add a joint score by these judges. Its metrics' names begin with `prefix`."""
        self.joint[prefix] = JointScore(
            panel, self.data.sources, self.targets, self.data.dev_sample(BACKGROUND)
        )
        self.names |= {prefix + role: name for role, name in panel.names.items()}

    def add_quality(self, quality: Quality) -> None:
        """Add `quality` and its factors. They need the pretrained panel."""
        self.quality, self.names["quality"] = quality, quality.signature

    def on_pairs(
        self, sources: Sequence[str], targets: np.ndarray, references: Sequence[Sequence[str]]
    ) -> Self:
        """The same judges, for other sources than the test set's. Their own styles are unknown."""
        other, data = copy.copy(self), self.data
        fingerprint = f"{data.fingerprint}+{digest(2, sources, targets.tolist(), references)[:8]}"
        changes: Any = {"sources": sources, "targets": targets, "references": references}
        other.data = replace(data, fingerprint=fingerprint, labels=targets[:0], **changes)
        other.targets, other.directions = targets, [f"→ {data.styles[k]}" for k in targets]
        other.names = self.names | {"references": f"references:{max(map(len, references))}"}
        other.signature = f"{self.signature}|pairs:{fingerprint[-8:]}"
        other.joint = {}
        for prefix, joint in self.joint.items():
            other.add_panel(prefix, joint.panel)
        return other

    @property
    def signatures(self) -> dict[str, str]:
        """For each metric: its definition, its judges and the data."""
        return signatures_of(self.names, self.data.fingerprint)

    def measures(
        self, outputs: Sequence[str], *, only: Container[str] = METRICS, spelt: Spelt | None = None
    ) -> dict[str, Measure]:
        """Each metric that these judges can give, or `only` some, ready to be resampled."""
        data = self.data
        pairs = list(zip(data.sources, outputs, strict=True))
        ignored = data.style_words | data.stop_words
        measures = self._without_source(outputs, self.directions)
        words = spelt or Spelt(data.sources, outputs, data.references)
        measures["self_bleu"] = Measure(source_counts(words.outputs, words.sources), bleu)
        measures["gm"] = combine(
            geometric_mean, measures["acc"], measures["bleu"], measures["self_bleu"]
        )
        measures["sta"] = mean_of(self._hits(self.cnn, outputs))
        measures["cs"] = mean_of(
            np.array([cosine_similarity(*pair, self.vectors) for pair in pairs])
        )
        measures["wo"] = mean_of(np.array([word_overlap(*pair, ignored) for pair in pairs]))
        measures["ppl_mean"] = mean_of(perplexity(measures["ppl"].rows))
        measures["gm_drlst"] = combine(drlst_mean, measures["sta"], measures["wo"], measures["ppl"])
        if "ref_bleu" in only and any(data.references):
            measures["ref_bleu"] = _against_references(words, bleu_counts, bleu)
            measures["ref_chrf"] = _against_references(words, chrf_counts, chrf)
        if data.styles.several:
            measures |= self._changes(outputs).measures()
        measures |= {
            name: mean_of(100 * factor) for name, factor in self._factors(outputs, spelt).items()
        }
        return {name: measures[name] for name in METRICS if name in measures and name in only}

    def transfer(
        self,
        outputs: Sequence[str],
        *,
        only: Container[str] = METRICS,
        spelt: Spelt | None = None,
        more: Mapping[str, Measure] = {},
    ) -> dict[str, Any]:
        """The scores of rewrites with their intervals, overall and by direction.

        `more` are measures of the same rewrites that were made elsewhere.
        """
        measures = self.measures(outputs, only=only, spelt=spelt)
        scores = summarise({**measures, **more}, self.directions)
        if self.data.styles.several:
            scores["attributes"] = self._changes(outputs).by_attribute(scores["directions"])
        return scores | _sizes(outputs)

    def per_sentence(
        self, outputs: Sequence[str], spelt: Spelt | None = None
    ) -> dict[str, list[Any]]:
        """A column for each thing that is known of a rewrite, in the test set's order."""
        data = self.data
        words = spelt or Spelt(data.sources, outputs, ())
        scores = {
            "in_target_style": self._hits(self.lstm, outputs).astype(int),
            "self_bleu": bleu(source_counts(words.outputs, words.sources)),
            "ppl": perplexity(self._without_source(outputs, self.directions)["ppl"].rows),
        }
        scores |= self._factors(outputs, spelt)
        targets = [data.styles[target] for target in self.targets]
        texts = {"source": list(data.sources), "output": list(outputs), "target": targets}
        return texts | {name: np.round(values, 4).tolist() for name, values in scores.items()}

    def tradeoff(self, outputs: Sequence[str]) -> dict[str, Any]:
        """The few scores that make a point of the curve of accuracy against content."""
        measures = {
            "acc": mean_of(100 * self._hits(self.lstm, outputs)),
            "self_bleu": Measure(source_counts(outputs, self.data.sources), bleu),
            "joint": mean_of(100 * self.joint[""](outputs)["joint"]),
        }
        if self.data.styles.several:
            measures["kept"] = self._changes(outputs).measures()["kept"]
        return summarise(measures, self.directions)

    def generation(self, outputs: Sequence[str]) -> dict[str, Any]:
        """Scores of sentences made from nothing but `self.targets`."""
        groups = [self.data.styles[target] for target in self.targets]
        measures = self._without_source(outputs, groups)
        measures["gm"] = combine(geometric_mean, measures["acc"], measures["bleu"])
        scores = summarise({name: measures[name] for name in METRICS if name in measures}, groups)
        return scores | _sizes(outputs)

    def reference_outputs(self) -> dict[str, Sequence[str]]:
        """The input itself, unrelated real text of the target style, and a human rewrite."""
        data = self.data
        rows = {"copy": data.sources}
        if all(data.styles.meets(data.labels, target).any() for target in set(self.targets)):
            rows["real"] = draw(data.sources, data.labels, self.targets, data.styles.meets)
        if all(data.references):
            rows["human"] = [texts[0] for texts in data.references]
        return rows

    def reference_rows(self) -> dict[str, dict[str, Any]]:
        """The scores of each of `reference_outputs`."""
        return {  # The human rewrite is one of the references, so it is not scored against them.
            name: self.transfer(outputs, only=WITHOUT_REFERENCES if name == "human" else METRICS)
            for name, outputs in self.reference_outputs().items()
        }

    def _factors(self, outputs: Sequence[str], spelt: Spelt | None) -> dict[str, np.ndarray]:
        """The scores from 0 to 1 that each rewrite has of its own."""
        factors: dict[str, np.ndarray] = {}
        for prefix, joint in self.joint.items():
            factors |= {prefix + name: values for name, values in joint(outputs).items()}
        if self.quality:
            factors |= predict(self.quality_signals(outputs, spelt), self.quality.weights)
        return factors

    def quality_signals(self, outputs: Sequence[str], spelt: Spelt | None = None) -> Signals:
        """What `quality` is predicted from, for each rewrite."""
        assert self.quality
        judges = self.joint["pretrained_"]
        joint = judges(outputs) | {"style_before": judges.source_style}
        return self.quality.signals(self.data.sources, outputs, joint, spelt)

    def _without_source(self, outputs: Sequence[str], groups: Sequence[str]) -> dict[str, Measure]:
        # Corpus perplexity would hardly notice an empty output, so it stands as unknown words.
        pairs = zip(outputs, self.data.sources, strict=True)
        filled = [output or "\0 " * len(source.split()) for output, source in pairs]
        return {
            "acc": mean_of(100 * self._hits(self.lstm, outputs)),
            "bleu": Measure(self.pool.counts(outputs), bleu),
            "ppl": Measure(self.trigrams(filled), perplexity),
            "distinct_2": distinct([list(itertools.pairwise(o.split())) for o in outputs], groups),
            "unique": distinct([[output] if output else [] for output in outputs], groups),
        }

    def _hits(self, judge: judges.StyleJudge, outputs: Sequence[str]) -> np.ndarray:
        return self.data.styles.meets(judge.predict(outputs), self.targets) & [*map(bool, outputs)]

    def _changes(self, outputs: Sequence[str]) -> Changes:
        return Changes(self.data, outputs, self.lstm, self.directions)

    def _check(self, judge: judges.StyleJudge) -> float | None:
        """The judge's accuracy on dev, as a mean over styles. One near chance draws a warning."""
        labels = self.data.dev_labels[balanced_sample(self.data.dev_labels, DEV_SAMPLE)]
        styles = self.data.styles
        labels = styles.before(labels, styles.targets(labels))  # One attribute of each sentence.
        hits = styles.meets(judge.predict(self.data.dev_sample(DEV_SAMPLE)), labels)
        accuracy = float(np.mean([hits[labels == style].mean() for style in np.unique(labels)]))
        chance = len(styles.sizes) / sum(styles.sizes)
        if accuracy < chance + 0.2 * (1 - chance):
            log.warning(
                f"A style judge is near chance on dev ({accuracy:.1%} against {chance:.1%}): "
                "the accuracies and the joint score say little on this corpus"
            )
        return number(100 * accuracy)


def _sizes(outputs: Sequence[str]) -> dict[str, int]:
    return {"sentences": len(outputs), "empty": outputs.count("")}


def _against_references(texts: Spelt, count: Callable, score: Callable) -> Measure:
    have = [i for i, references in enumerate(texts.references) if references]
    counts = count([texts.outputs[i] for i in have], [texts.references[i] for i in have])
    rows = np.zeros((len(texts.outputs), counts.shape[1]))
    rows[have] = counts
    return Measure(rows, lambda sums: np.where(sums.any(-1), score(sums), np.nan))


def _sign(names: dict[str, str], fingerprint: str) -> str:
    return f"data:{fingerprint}|metrics:{digest(signatures_of(names, fingerprint))[:8]}"
