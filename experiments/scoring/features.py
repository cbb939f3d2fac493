"""What a model's codes hold: divergences, fresh probes, and their use as features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.datamodules.corpus import Corpus, Split
from disentext.evaluation.benchmark import Benchmark
from disentext.evaluation.cache import cached_embeddings
from disentext.evaluation.disentanglement import disentanglement, mutual_information
from disentext.evaluation.divergences import divergences
from disentext.evaluation.probes import (
    KINDS,
    content_words,
    finds_rewrite,
    neighbours_kept,
    probes,
    style_probe,
    word_probe,
)
from disentext.evaluation.selection import balanced_sample
from disentext.evaluation.statistics import Measure, number, overall, summarise
from disentext.evaluation.unseen import character_ngrams, few_shot_accuracy
from disentext.inference.embedding import Codes, SentenceEmbedder
from disentext.inference.reading import MAX_SENTENCE
from disentext.lightning_modules.base import BaseModule
from disentext.lightning_modules.erase import Erase
from disentext.lightning_modules.options import EraseOptions

SEEN, UNSEEN, REWRITES = 7500, 2000, 1000

LEAKAGE_SEEN = 4000  # The training sentences of `examine_codes`' probes.
NGRAMS = 5000  # The commonest, which make the baseline for unseen styles.
TOPICS = 10  # The commonest content words, which make the factor that stands for content.


class Texts(NamedTuple):
    """Some sentences, both as the corpus's tokens and as they were written."""

    tokenised: list[str]
    written: list[str]


class FeatureJudge:
    """Measures a model's codes as features.

    Probes learn from training sentences that no eraser sees, and are scored on the test set.
    """

    def __init__(self, module: BaseModule, corpus: Corpus) -> None:
        self.module, self.corpus, self.styles = module, corpus, corpus.styles
        train, test = corpus.train, corpus.test
        seen, unseen = corpus.for_probes(SEEN), balanced_sample(test.labels, UNSEEN)
        self.labels = train.labels[seen], test.labels[unseen]
        self.seen, self.unseen = _texts(corpus, train, seen), _texts(corpus, test, unseen)
        self.codes = self._encode(self.seen), self._encode(self.unseen)

    def disentanglement(self) -> dict[str, Any]:
        """MIG, SAP and DCI of both codes together, and the mutual information between them.

        The factors are the attributes. DCI has one more: which common content word a sentence has.
        """
        rows, corpus = balanced_sample(self.labels[0], LEAKAGE_SEEN // 2), self.corpus
        style, content = (np.vstack([a[rows], b]) for a, b in zip(*self.codes, strict=True))
        texts = [self.seen.tokenised[row] for row in rows], self.unseen.tokenised
        words = np.vstack(content_words(*texts, corpus.style_words() | corpus.stop_words()))
        topics = np.c_[words[:, :TOPICS], np.ones(len(words))].argmax(1)
        factors = np.c_[self.styles.values[np.r_[self.labels[0][rows], self.labels[1]]], topics]
        width, divided = style.shape[1], self.styles.several and self.module.writes_text
        parts = [
            *(self.module.parts.slices.values() if divided else [slice(width)]),
            slice(width, None),
        ]
        codes, labelled = np.hstack([style, content]), len(self.styles.sizes)
        scores = disentanglement(codes, factors, len(rows), parts, labelled)
        shared = overall(mutual_information(style, content, len(rows)))
        return scores["by_dimension"] | shared | {"by_code": scores["by_code"]}

    def unseen_styles(self, pretrained: bool) -> dict[str, float | None]:
        """The five-shot accuracy on the styles that were held out: of each code, and baselines."""
        corpus, every = self.corpus, np.array([row.style for row in self.corpus.unseen])
        rows = [corpus.unseen[place] for place in balanced_sample(every, SEEN)]
        written = [row.raw or corpus.plain(row.text) for row in rows]
        codes = self._encode(Texts([row.text for row in rows], written))
        ngrams = character_ngrams(max_features=NGRAMS).fit(self.seen.written)
        embeddings = {
            "style code": codes.style,
            "content code": codes.content,
            "character n-grams": ngrams.transform(written).toarray(),
        }
        if (encoder := self._encoder(pretrained)) is not None:
            embeddings["sentence encoder"] = cached_embeddings(encoder, written)
        labels = np.array([row.style for row in rows])
        groups = np.array([row.group or -place for place, row in enumerate(rows)])
        accuracies = {name: few_shot_accuracy(v, labels, groups) for name, v in embeddings.items()}
        return accuracies | {"chance": number(100 / len({*labels}))}

    def matrix(self) -> dict[str, dict[str, float | None]]:
        """For each part of the style code and for the content code: what it reveals of each."""
        scores = {
            f"{name} part": self._read([codes.style[:, part] for codes in self.codes], place)
            for place, (name, part) in enumerate(self.module.parts.slices.items())
        }
        scores["content"] = self._read([codes.content for codes in self.codes])
        return {
            code: {name: read["best"] for name, read in row.items()} for code, row in scores.items()
        }

    def scores(
        self,
        *,
        removed: Sequence[int] | None = None,
        pretrained: bool = False,
        rewrites_of: Corpus | None = None,
    ) -> dict[str, Any]:
        """Probes of each attribute, the neighbours that remain, and the search for rewrites.

        Args:
            removed: For a style code with parts, the attributes to be rid of, if not all. The
                other parts join the content code.
            pretrained: Whether to fetch an encoder to define the neighbours, if it has none.
            rewrites_of: A corpus whose test set has human rewrites, in the place of its own.
        """
        names, removed = list(self.styles.attributes), self._removed(removed)
        features = [self._features(codes, removed) for codes in self.codes]
        scores: dict[str, Any] = {
            "removed": [names[place] for place in removed],
            "probes": self._read(features),
            "probe_sentences": len(features[0]),
        }
        if (encoder := self._encoder(pretrained)) is not None:
            _, distinct = np.unique(self.unseen.tokenised, return_index=True)
            before = cached_embeddings(encoder, self.unseen.written)
            scores["neighbours"] = number(neighbours_kept(before[distinct], features[1][distinct]))
        return scores | self._retrieval(rewrites_of or self.corpus, removed)

    def _retrieval(self, corpus: Corpus, removed: Sequence[int]) -> dict[str, Any]:
        """How often the features of a corpus's test sentence find its human rewrite."""
        references = corpus.test.references or []
        rows = np.flatnonzero(list(map(bool, references)))
        if not len(rows := rows[balanced_sample(corpus.test.labels[rows], REWRITES)]):
            return {}
        sources, first = _texts(corpus, corpus.test, rows), [references[row][0] for row in rows]
        known = dict(zip(corpus.test.texts(), corpus.test.raw(), strict=True))
        rewrites = Texts(
            list(map(corpus.tokenize, first)),
            [known.get(text) or corpus.plain(text) for text in first],
        )
        if corpus is not self.corpus:
            sources, rewrites = (
                side._replace(tokenised=list(map(self.corpus.tokenize, side.written)))
                for side in (sources, rewrites)
            )
        old, new = (self._features(self._encode(side), removed) for side in (sources, rewrites))
        measure = finds_rewrite(sources.tokenised, old, rewrites.tokenised, new)
        scores = overall({"finds_rewrite": measure})
        return scores | {"rewrites": f"{len(rows):,} of {corpus.name}'s test set"}

    def _removed(self, asked: Sequence[int] | None) -> Sequence[int]:
        return asked or self.styles.places

    def _encoder(self, fetch: bool) -> SentenceEncoder | None:
        """The sentence encoder whose nearest neighbours the content code should keep."""
        usual = EraseOptions().encoder_for(self.corpus.tokenizer.language)
        return SentenceEncoder(usual).to(self.module.device) if fetch else None

    def _encode(self, texts: Texts) -> Codes:
        written = self.module.blueprint.model.subwords
        read = texts.written if written else texts.tokenised
        cut = [" ".join(text.split()[:MAX_SENTENCE]) for text in read]
        return SentenceEmbedder(self.module).codes(cut, written=written)

    def _features(self, codes: Codes, removed: Sequence[int]) -> np.ndarray:
        """The content code, with the style code's parts for the attributes that are to stay."""
        parts = self.module.parts.slices
        staying = (name for a, name in enumerate(self.styles.attributes) if a not in removed)
        return np.hstack(
            [codes.content, *(codes.style[:, parts[n]] for n in staying if n in parts)]
        )

    def _read(self, codes: Sequence[np.ndarray], beside: int | None = None) -> dict[str, Any]:
        """What probes read of each attribute, given the training and the test sentences' codes."""
        arrays = codes[0], self.labels[0], codes[1], self.labels[1]
        names = enumerate(self.styles.attributes)
        return {name: probes(self.styles, *arrays, place, beside) for place, name in names}


class ErasedJudge(FeatureJudge):
    """An eraser has its own encoder, and its content code lacks only what it was to remove."""

    module: Erase

    def _removed(self, asked: Sequence[int] | None) -> Sequence[int]:
        return self.module.removed

    def _encoder(self, fetch: bool) -> SentenceEncoder:
        return self.module.encoder

    def _encode(self, texts: Texts) -> Codes:
        return self.module.split(cached_embeddings(self.module.encoder, texts.written))

    def _features(self, codes: Codes, removed: Sequence[int]) -> np.ndarray:
        return codes.content


def feature_judge(module: BaseModule, corpus: Corpus) -> FeatureJudge:
    """The judge that suits a model: an eraser's codes are read in another way than a rewriter's."""
    return (ErasedJudge if isinstance(module, Erase) else FeatureJudge)(module, corpus)


def _texts(corpus: Corpus, split: Split, rows: np.ndarray) -> Texts:
    return Texts(split.texts(rows), corpus.written(split, rows))


def examine_codes(model: SentenceEmbedder, data: Benchmark) -> dict[str, Any]:
    """The `divergences`, `latent_accuracy` and `leakage` of a model's two codes.

    Probes learn from training sentences, and are scored on test sentences that are not among those.
    """
    rows = balanced_sample(data.test_labels, UNSEEN)
    unseen, labels = [data.test[i] for i in rows], data.test_labels[rows]
    train, held_out = data.train(), set(unseen)
    fresh = np.flatnonzero([text not in held_out for text in train])
    rows = fresh[balanced_sample(data.train_labels[fresh], LEAKAGE_SEEN)]
    seen, seen_labels = [train[i] for i in rows], data.train_labels[rows]

    style, content = model.codes([*seen, *unseen])
    _, samples = model.codes([*seen, *unseen], sample=True)
    n = len(seen)
    seen_words, words = content_words(seen, unseen, data.style_words | data.stop_words)

    def reads_style(kind: str, codes: np.ndarray) -> Measure:
        return style_probe(kind, codes[:n], seen_labels, codes[n:], labels)

    leaks = {
        f"style_in_content_{name}_{kind}": reads_style(kind, codes)
        for name, codes in (("means", content), ("samples", samples))
        for kind in KINDS
    } | {
        f"words_in_style_{kind}": word_probe(kind, style[:n], seen_words, style[n:], words, labels)
        for kind in KINDS
    }
    spaces = {
        "content": leaks["style_in_content_means_linear"],
        "style": reads_style("linear", style),
        "both": reads_style("linear", np.hstack([style, content])),
    }
    groups = [data.styles[label] for label in labels]
    chance = {"chance": number(100 / len(np.unique(labels)))}
    leakage: dict[str, Any] = chance | summarise(leaks, groups)
    # A probe that reads less has only missed what the other found.
    leakage["style_in_content"] = max(leakage[f"style_in_content_means_{kind}"] for kind in KINDS)
    return {
        "divergences": {
            "content": divergences(content[n:], labels),
            "style": divergences(style[n:], labels),
        },
        "latent_accuracy": chance | summarise(spaces, groups),
        "leakage": leakage,
    }
