"""Prompt and rerank: a pretrained language model drafts rewrites, and a corpus shows it the style.

The corpus gives example rewrites, and trains what helps to verify a draft: a classifier of words,
and a probe of pretrained embeddings.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from disentext import hub
from disentext.backbone.batch import Batch
from disentext.backbone.config import ModelConfig
from disentext.backbone.decoding import style_fit
from disentext.backbone.encoder import Code, mean_over_tokens
from disentext.backbone.salience import word_counts
from disentext.backbone.sentence_encoder import SentenceEncoder
from disentext.backbone.style_classifier import WindowClassifier
from disentext.datamodules.corpus import Corpus, Split
from disentext.datamodules.text.edits import plain
from disentext.datamodules.text.kinds import flips_meaning
from disentext.errors import DisentextError
from disentext.inference.embedding import SentenceEmbedder
from disentext.inference.meaning import nli_commit
from disentext.inference.prompting.pipeline import Evidence, PromptRewriter
from disentext.inference.prompting.task import Task
from disentext.inference.prompting.untrained import Imitator
from disentext.inference.prompting.writers import steering
from disentext.inference.reading import Sentence
from disentext.lightning_modules.base import BaseModule, Terms, report
from disentext.lightning_modules.base.parts import Parts
from disentext.lightning_modules.labelled import CLASSIFIER_DIM
from disentext.lightning_modules.options import PromptAloneOptions
from disentext.lightning_modules.prompt.classifiers import Mentions, Probe
from disentext.lightning_modules.prompt.examples import FEWEST, learn_styles, tasks_for
from disentext.styles import OPEN

PROBE_SENTENCES = 8000  # The most that the probe is fitted to.
SUREST = 6.0  # Log-odds. A draft gains little by gushing past this.
EACH_CLASSIFIER = 0.6  # The two agree in part, so their plain sum would be too sure.
SHOWN = 0.75  # A text that shows an attribute less than this gets no draft for it.
NO_CONTENT_CODE = (
    "prompt learns no content code: this is a mean of word vectors, which keeps the style. "
    "For codes without it, train --method erase"
)


class Prompt(BaseModule):
    """Trains and stores the classifiers that help `CorpusRewriter` to verify a writer's drafts."""

    options = PromptAloneOptions
    reads_any_word = takes_attributes = True
    loss_options: PromptAloneOptions
    counts: Tensor  # Of each word, in each style.

    @classmethod
    def pretrained(
        cls, model: ModelConfig, loss: PromptAloneOptions, language: str
    ) -> dict[str, str | None]:
        if model.content_dim != model.embedding_dim:
            raise DisentextError("prompt needs model.content_dim to equal model.embedding_dim")
        encoder = {name: hub.commit(name)} if (name := loss.encoder_for(language)) else {}
        for name, commit in encoder.items():
            hub.folder(name, commit)  # Its files are fetched now, while there is a network.
        others = loss.writers_commit() | nli_commit(language) | encoder
        return super().pretrained(model, loss, language) | others

    def build(self, model: ModelConfig) -> None:
        styles, options, width = self.styles, self.loss_options, model.embedding_dim
        options.check_examples(styles)
        self.parts = Parts(styles, styles.sizes)
        self.style_vectors = self.parts.one_hot(torch.arange(len(styles)))
        self.reader = WindowClassifier(width, CLASSIFIER_DIM, sum(styles.sizes))
        self.register_buffer("counts", torch.zeros(len(styles), len(self.blueprint.words)))
        self.probe: Probe | None = None
        if name := options.encoder_for(self.blueprint.tokenizer.language):
            encoder = SentenceEncoder(
                name, self.blueprint.pretrained.get(name), options.encoder_prompt
            )
            self.probe = Probe(encoder, styles.sizes, width)
            self.embedding.requires_grad_(False)
        if styles.several:
            self.mentions = Mentions(width, len(styles.attributes))

    def start_from(self, corpus: Corpus) -> None:
        super().start_from(corpus)
        if self.probe is not None:
            rows = corpus.sample(corpus.train, PROBE_SENTENCES)
            self.embedding.weight.copy_(self.probe.fit_words(self.blueprint.words))
            self.embedding.weight[list(self.tokens.special)] = 0
            sentences = [plain(text.split(), corpus.tokenizer) for text in corpus.train.texts(rows)]
            self.probe.fit_sentences(sentences, self.styles.values[corpus.train.labels[rows]])

    def study(self, train: Split) -> None:
        self.counts.copy_(torch.from_numpy(word_counts(train, *self.counts.shape)))
        if self.styles.several:
            self.mentions.usual = (self.parts.values[train.labels] != OPEN).float().mean(0)

    def forget_text(self) -> bool:
        return not (self.loss_options.examples or self.blueprint.pairs)

    def on_fit_start(self) -> None:
        """The writer is needed first, so one that cannot serve fails before any training."""
        learn_styles(self.data.corpus, self.blueprint, self.loss_options, self.rewriter.writer)

    def training_step(self, batch: Batch, batch_idx: int) -> Terms:
        # Hiding some words teaches the classifier what to make of the drafts' unknown ones.
        hidden = torch.rand(batch.words.shape, device=self.device) < 0.1
        vectors = self.embedding(batch.words.masked_fill(hidden, self.tokens.unk))
        vectors = vectors if self.probe is None else F.dropout(vectors)
        logits = self.reader(vectors, batch.lengths)
        terms = {"classifier": self.parts.cross_entropy(logits, batch.labels)}
        if self.styles.several:
            labelled = self.parts.values[batch.labels] != OPEN
            terms["mentions"] = self.mentions.loss(vectors, batch.lengths, labelled)
        loss = torch.stack([*terms.values()]).sum()
        self.update(self.trainer.optimizers[0], loss)
        return report(loss, **terms)

    def encode_batch(self, batch: Batch) -> tuple[Code, Code]:
        """The classifier's probabilities, and the mean of its word vectors."""
        vectors = self.embedding(batch.words)
        style = self.parts.probabilities(self.reader(vectors, batch.lengths))
        return Code(style), Code(mean_over_tokens(vectors, batch.lengths))

    @property
    def embedder(self) -> SentenceEmbedder:
        return SentenceEmbedder(self, NO_CONTENT_CODE)

    @cached_property
    def rewriter(self) -> "CorpusRewriter":
        return CorpusRewriter(self)


class CorpusRewriter(PromptRewriter):
    """The pipeline with all that a `Prompt` has taken from its corpus."""

    def __init__(self, module: Prompt) -> None:
        options, self.module = module.loss_options, module
        commit = module.blueprint.pretrained.get(options.writer)
        super().__init__(module.styles, module.text_reader, module, options, commit)
        self.verifier = replace(self.verifier, commits=module.blueprint.pretrained)
        self.bias = cache(self._bias)  # type: ignore[method-assign]
        self._imitator = lru_cache(1)(lambda texts: Imitator(options, texts, commit))

    @property
    def device(self) -> torch.device:
        return self.module.counts.device

    def tasks(self, label: int) -> Sequence[Task]:
        return tasks_for(self.module.blueprint, self.options, label)

    def imitator(self, texts: Sequence[str]) -> Imitator | None:
        """Too few texts to learn from give only their label. So do those of an attribute, or of a
        style that flips the meaning: a plain rewording would keep that."""
        if len(texts) < FEWEST or self.styles.several or flips_meaning(self.module.blueprint.sides):
            return None
        return self._imitator(tuple(texts))

    def _bias(self, label: int) -> Tensor | float:
        """With several attributes, the other styles' words may belong to one that must stay."""
        if self.styles.several:
            return 0
        counts, words = self.module.counts, self.module.blueprint.words
        return self.options.avoid * steering(self.writer, counts, words, label)

    def evidence(self, label: int, sentence: Sentence, texts: Sequence[str]) -> Evidence:
        logits, shown = self.logits([sentence.tokens_of_draft(text) for text in texts])
        values, drift = self.styles.values[label], torch.zeros(len(texts))
        for attribute, part in enumerate(logits):
            if values[attribute] == OPEN:
                drift += _drift(part, shown[:, attribute])
        attribute = int(values.argmax())
        # On the CPU, since Apple's GPUs lack float64.
        odds = logits[attribute].cpu().double().softmax(1)[:, values[attribute]].logit(1e-9)
        return Evidence(odds.numpy(), (shown[:, attribute] >= SHOWN).cpu().numpy(), drift.numpy())

    def classify(self, sentences: list[list[str]]) -> list[np.ndarray]:
        return [part.float().softmax(-1).cpu().numpy() for part in self.logits(sentences)[0]]

    def logits(self, sentences: list[list[str]]) -> tuple[Sequence[Tensor], Tensor]:
        """Each attribute's logits for tokenised texts, and from 0 to 1 how much it shows."""
        module, known, sizes = self.module, self.reader.facts.known, self.styles.sizes
        batch = module.batch_of_tokens(sentences)
        vectors = module.embedding(batch.words)
        unknown = [word for words in sentences for word in words if word not in known]
        if module.probe is not None and unknown:
            vectors[batch.words == module.tokens.unk] = module.probe.words(unknown).to(vectors)
        logits = module.reader(vectors, batch.lengths)
        if module.probe is not None:
            texts = [plain(words, self.reader.tokenizer) for words in sentences]
            parts = (EACH_CLASSIFIER * (logits + module.probe(texts))).split(sizes, 1)
            logits = torch.cat([part - part.mean(1, keepdim=True) for part in parts], 1)
            logits = SUREST / 2 * (2 * logits / SUREST).tanh()
        if not self.styles.several:
            return [logits], torch.ones_like(logits[:, :1])
        return logits.split(sizes, 1), module.mentions(vectors, batch.lengths)


def _drift(logits: Tensor, shown: Tensor) -> Tensor:
    """What each draft has lost of an attribute's value in the first, which is the source."""
    fit = style_fit(logits.float())[:, logits[0].argmax()]
    return (shown[0] * (fit[0] - fit).clamp(min=0) + (shown - shown[0]).abs() / 2).cpu()
